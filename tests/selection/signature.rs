//! What MPI is given on each route, and that C can be the other end.

use std::ffi::CStr;

use launcher::{Job, Peer};
use mpi::ffi::{self, MPI_Datatype};
use mpi::raw::AsRaw;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{Padded, ROUTES, padded, spy};

/// The names of the predefined types in `count` of `datatype`, which is made of structs.
fn signature(count: i32, mut datatype: MPI_Datatype, owned: bool) -> Vec<String> {
    let (mut ints, mut addresses, mut types, mut combiner) = (0, 0, 0, 0);
    // SAFETY: the datatype is live, and each list has the length that MPI asked for.
    let one = unsafe {
        ffi::MPI_Type_get_envelope(datatype, &mut ints, &mut addresses, &mut types, &mut combiner);
        if types == 0 {
            let mut name = [0; ffi::MPI_MAX_OBJECT_NAME as usize];
            ffi::MPI_Type_get_name(datatype, name.as_mut_ptr(), &mut 0);
            return vec![
                CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned();
                count as usize
            ];
        }
        // A resized type has no integers, and so keeps the 1.
        let (mut counts, mut offsets) = (vec![1; types as usize + 1], vec![0; addresses as usize]);
        let mut items = vec![datatype; types as usize];
        let (into_counts, into_offsets) = (counts.as_mut_ptr(), offsets.as_mut_ptr());
        ffi::MPI_Type_get_contents(
            datatype,
            ints,
            addresses,
            types,
            into_counts,
            into_offsets,
            items.as_mut_ptr(),
        );
        let lent = counts[1..].iter().zip(items);
        Vec::from_iter(lent.flat_map(|(&count, item)| signature(count, item, true)))
    };
    if owned {
        // SAFETY: the handle is a derived type that `MPI_Type_get_contents` gave us.
        unsafe { ffi::MPI_Type_free(&mut datatype) };
    }
    (0..count).flat_map(|_| one.clone()).collect()
}

#[test]
fn the_packed_route_keeps_the_signature() {
    launcher::on_ranks(2, |world| {
        if world.rank() == 1 {
            return (0..6).for_each(|_| _ = world.process_at_rank(0).receive_vec::<u8>());
        }
        let other = world.process_at_rank(1);
        let (numbers, cells) = ([1.0; 3], [1, 2, 3].map(padded));
        let (of_numbers, of_cells) = (
            Selection::<f64>::vector(2, 1, 2).unwrap(),
            Selection::<Padded>::vector(2, 1, 2).unwrap(),
        );
        let (numbers_view, cells_view) =
            (of_numbers.view(&numbers).unwrap(), of_cells.view(&cells).unwrap());

        other.send_view(&cells_view.with_route(Route::Datatype)).unwrap();
        assert_eq!(spy::last_send().start, cells.as_ptr().cast());
        assert_eq!(spy::last_send().datatype, cells_view.as_datatype().as_raw());

        let is_mpich = launcher::mpi_family() != "openmpi";
        let expect = |names: &[&str], packed_bytes: Option<usize>| {
            let sent = spy::last_send();
            assert!(sent.start != cells.as_ptr().cast() && sent.start != numbers.as_ptr().cast());
            match packed_bytes.filter(|_| is_mpich) {
                Some(bytes) => assert_eq!(
                    signature(sent.count, sent.datatype, false),
                    vec!["MPI_PACKED"; bytes]
                ),
                None => assert_eq!(signature(sent.count, sent.datatype, false), names),
            }
        };
        let (number, cell) = (["MPI_DOUBLE"], ["MPI_UINT8_T", "MPI_DOUBLE", "MPI_UINT16_T"]);
        other.send_view(&numbers_view.with_route(Route::Packed)).unwrap();
        expect(&number.repeat(2), None);
        other.send_view(&numbers_view.join(numbers_view).with_route(Route::Packed)).unwrap();
        expect(&number.repeat(4), None);
        other.send_view(&cells_view.with_route(Route::Packed)).unwrap();
        expect(&cell.repeat(2), Some(22));
        other.send_view(&cells_view.with_route(Route::Packed).join(numbers_view)).unwrap();
        expect(&[cell.repeat(2), number.repeat(2)].concat(), Some(38));

        // Older releases of MPICH get a long message by its signature too.
        let is_old = launcher::mpi_family() == "intel"
            || mpi::environment::library_version().unwrap().split_whitespace().nth(2) < Some("5");
        other.send_view(&[padded(1); 203]).unwrap();
        expect(&cell.repeat(203), (!is_old).then_some(203 * 11));
    });
}

/// A packed message is described in another way as it outgrows a fragment, and then the cache.
#[test]
fn a_plain_receive_takes_a_packed_message_of_any_size() {
    launcher::on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        for len in [1, 70, 364, 747, 5003, 47_000, 300_001] {
            let all = Selection::<Padded>::contiguous(len).unwrap();
            let evens = Selection::<f32>::vector(len, 1, 2).unwrap();
            let (cells, numbers) = (Vec::from_iter((0..len).map(padded)), [1.5, 0.0].repeat(len));
            if world.rank() == 0 {
                other.send_view(&cells).unwrap();
                let joined = all.view(&cells).unwrap().join(evens.view(&numbers).unwrap());
                other.send_view(&joined).unwrap();
            } else {
                let (mut got, mut more) = (vec![padded(1); len], vec![0.0; 2 * len]);
                other.receive_into(&mut got);
                assert!(got == cells, "{len}");
                got.fill(padded(1));
                let first = all.view_mut(&mut got).unwrap();
                other.receive_into(&mut first.join(evens.view_mut(&mut more).unwrap()));
                assert!(got == cells && more == numbers, "{len}");
            }
        }
    });
}

#[test]
fn c_with_its_own_datatype_is_the_other_end() {
    Job::ranks(1).beside(1, Peer::new("views.c").build()).run(|world| {
        let c = world.process_at_rank(1);
        let odds = Selection::<Padded>::strided(1, &[(5000, 2)]).unwrap();
        for route in ROUTES {
            let mut cells: Vec<_> = (0..10_000).map(padded).collect();
            c.send_view(&odds.view(&cells).unwrap().with_route(route)).unwrap();
            c.receive_view(&mut odds.view_mut(&mut cells).unwrap().with_route(route)).unwrap();
            for (at, cell) in cells.into_iter().enumerate() {
                let sign = if at % 2 == 1 { -1.0 } else { 1.0 };
                assert_eq!(cell, Padded { mass: sign * padded(at).mass, ..padded(at) });
            }
        }
    });
}
