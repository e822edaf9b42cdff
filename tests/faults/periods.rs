//! Structs of mixed numbers, which go in whole words where the library may need that.

use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::libraries::NAME_VARIABLE;
use crate::{ROUTES, job};

#[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Entry {
    kind: u8,
    id: u32,
}

/// On the wire, MPI must be told the extent of the first two words, but not of the third.
#[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Record {
    entries: [Entry; 2],
    name: [u8; 6],
    mass: f64,
}

#[test]
fn the_bounds_of_one_word_do_not_replace_those_of_the_element() {
    job(2).env(NAME_VARIABLE, "FUJITSU MPI Library 4.0.0").run(|world| {
        let sent = Vec::from_iter((0..500_u32).map(|id| Record {
            entries: [1, 2].map(|kind| Entry { kind, id }),
            name: [id as u8; 6],
            mass: id.into(),
        }));
        let other = world.process_at_rank(1 - world.rank());
        let all = Selection::<Record>::contiguous(sent.len()).unwrap();
        for route in ROUTES {
            let (view, mut got) = (all.view(&sent).unwrap(), vec![Record::default(); sent.len()]);
            other.send_receive_view(&view.with_route(route), &other, &mut got).unwrap();
            assert!(got == sent, "{route:?}");
        }
    });
}
