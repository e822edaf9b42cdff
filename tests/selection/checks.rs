//! What `receive_view` refuses, and what is left afterwards.

use std::num::NonZero;

use mpi::datatype::UserDatatype;
use mpi::topology::{AsCommunicator, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Fault};

use crate::{Padded, ROUTES, assert_refused, padded, to_self};

#[test]
fn a_short_or_long_message_is_consumed_and_changes_nothing() {
    launcher::on_ranks(2, |world| {
        let evens = Selection::<f64>::vector(4, 1, 2).unwrap();
        for route in ROUTES {
            if world.rank() == 0 {
                for len in [0, 3, 5, 100_000, 4] {
                    world.process_at_rank(1).send_with_tag(&vec![1.0_f64; len], 9);
                }
                continue;
            }
            let mut grid = [0.0; 8];
            for phrase in ["short: it has 0", "short: it has 24", "long: it has 40", "long"] {
                let mut view = evens.view_mut(&mut grid).unwrap().with_route(route);
                let result = world.any_process().receive_view(&mut view);
                assert!(matches!(
                    result,
                    Err(Error::Receive {
                        source_rank: 0,
                        tag: Some(9),
                        fault: Fault::Length { .. },
                        ..
                    })
                ));
                assert_refused(result, &["`[f64; 4]`", phrase, "takes 32"]);
                assert_eq!(grid, [0.0; 8]);
            }
            let status = world.any_process().receive_view(&mut evens.view_mut(&mut grid).unwrap());
            assert_eq!(status.unwrap().tag(), 9);
            assert_eq!(grid, [1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
        }
    });
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Link {
    Here,
    Ghost(u64, bool),
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Cell {
    alive: bool,
    weight: f64,
    marks: [(u8, char); 2],
    link: Link,
    count: NonZero<u16>,
}

const CELL: Cell = Cell {
    alive: true,
    weight: 2.5,
    marks: [(1, 'x'), (2, 'y')],
    link: Link::Ghost(77, true),
    count: NonZero::<u16>::MIN,
};

#[test]
fn an_invalid_value_is_named_and_never_stored() {
    launcher::on_ranks(1, |world| {
        let blank = Cell { alive: false, link: Link::Here, ..CELL };
        let (len, size) = (2000, Cell::LAYOUT.wire_size());
        let selection = Selection::<Cell>::vector(len, 1, 2).unwrap();
        let good = world.pack(&vec![CELL; len]);
        // The wire has `alive` at 0, `marks` at 9, `link` at 19 and `count` at 29.
        for (index, offset, byte, path) in [
            (0, 0, 7, "[0].alive"),
            (1999, 18, 0xff, "[1999].marks[1].1"),
            (700, 19, 2, "[700].link"),
            (701, 28, 2, "[701].link.Ghost.1"),
            (3, 29, 0, "[3].count"),
        ] {
            let mut bad = good.clone();
            bad[index * size + offset] = byte;
            for route in ROUTES {
                let mut cells = vec![blank; 2 * len];
                let mut view = selection.view_mut(&mut cells).unwrap().with_route(route);
                assert_refused(to_self(world, &bad, &mut view), &[&format!("at `{path}`")]);
                assert!(cells.iter().all(|cell| *cell == blank));

                let mut view = selection.view_mut(&mut cells).unwrap().with_route(route);
                to_self(world, &good, &mut view).unwrap();
                assert!(cells.chunks(2).all(|pair| pair == [CELL, blank]));
            }
        }
        let mut flags = [false; 3];
        assert_refused(
            to_self(world, &[1_u8, 0, 7], &mut flags),
            &["`[2]`", "7 is not a valid `bool`"],
        );
        assert_eq!(flags, [false; 3]);
    });
}

#[test]
fn slices_of_padded_structs_pair_with_plain_calls() {
    launcher::on_ranks(2, |world| {
        for len in [0, 1, 3, 20_000] {
            let all: Vec<_> = (0..len).map(padded).collect();
            let other = world.process_at_rank(1 - world.rank());
            if world.rank() == 0 {
                other.send_view(&all[..]).unwrap();
                let mut back = vec![Padded::default(); len];
                other.receive_view(&mut back).unwrap();
                assert_eq!(back, all);
            } else {
                let got = launcher::receive_vec::<Padded>(&other);
                other.send(&got);
            }
        }
    });
}

#[test]
fn an_opaque_field_travels_only_by_datatype() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[repr(C)]
    struct Legacy(f64, f64);

    // SAFETY: the struct is two `f64`.
    unsafe impl Equivalence for Legacy {
        type Out = UserDatatype;

        fn equivalent_datatype() -> UserDatatype {
            UserDatatype::contiguous(2, &f64::equivalent_datatype())
        }
    }

    #[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
    #[repr(C)]
    struct Holder {
        id: u16,
        #[mpi(equivalence)]
        old: Legacy,
    }

    struct Outer {
        holder: Holder,
    }

    launcher::on_ranks(1, |world| {
        let this = world.this_process();
        let data = [1, 2, 3].map(|id| Holder { id, old: Legacy(4.0, f64::from(id)) });
        let ends = Selection::<Holder>::indexed(&[2, 0]).unwrap();
        let view = ends.view(&data).unwrap();
        assert_refused(this.send_view(&view.with_route(Route::Packed)), &["`Holder`", "`old`"]);

        let mut got = [Holder::default(); 3];
        mpi::request::scope(|scope| {
            let sending = this.immediate_send_view(scope, &view).unwrap();
            let mut target = ends.view_mut(&mut got).unwrap();
            assert_refused(this.receive_view(&mut target), &["`Holder`", "`old`"]);
            this.receive_into(&mut target);
            sending.wait().unwrap();
        });
        assert_eq!(got, [data[0], Holder::default(), data[2]]);

        let (holders, mut outer) =
            (select_fields!(Outer { holder }).unwrap(), [Outer { holder: data[1] }]);
        assert_refused(
            this.receive_view(&mut holders.view_mut(&mut outer).unwrap()),
            &["`holder.old`"],
        );
        assert_eq!(world.pack(&holders.view(&outer).unwrap()), world.pack(&data[1]));
    });
}

/// The neighbour beyond the edge of a grid.
struct Nobody<'a>(&'a SimpleCommunicator);

impl AsCommunicator for Nobody<'_> {
    type Out = SimpleCommunicator;

    fn as_communicator(&self) -> &SimpleCommunicator {
        self.0
    }
}

impl Destination for Nobody<'_> {
    fn destination_rank(&self) -> mpi::Rank {
        // SAFETY: a constant.
        unsafe { mpi::ffi::RSMPI_PROC_NULL }
    }
}

// SAFETY: `MPI_PROC_NULL` is a source, and it is used only with calls that allow for it.
unsafe impl Source for Nobody<'_> {
    fn source_rank(&self) -> mpi::Rank {
        self.destination_rank()
    }
}

#[test]
fn the_null_process_sends_nothing_and_takes_anything() {
    launcher::on_ranks(1, |world| {
        let (nobody, evens) = (Nobody(world), Selection::<Cell>::vector(2, 1, 2).unwrap());
        for route in ROUTES {
            let (data, mut cells) = ([CELL; 3], [CELL; 3]);
            let view = evens.view(&data).unwrap().with_route(route);
            let mut target = evens.view_mut(&mut cells).unwrap().with_route(route);
            nobody.send_view(&view).unwrap();
            nobody.receive_view(&mut target).unwrap();
            nobody.send_receive_view(&view, &nobody, &mut target).unwrap();
            mpi::request::scope(|scope| {
                nobody.immediate_send_view(scope, &view).unwrap().wait().unwrap();
                nobody.immediate_receive_view(scope, &mut target).unwrap().wait().unwrap();
            });
            assert_eq!(cells, data);
        }
    });
}

#[test]
fn impossible_selections_are_refused_before_mpi_sees_them() {
    launcher::on_ranks(1, |world| {
        assert_refused(Selection::<f64>::contiguous(1 << 61), &["overflows", "`f64`"]);
        assert_refused(Selection::<u8>::contiguous(isize::MAX as usize), &["256 TiB"]);
        assert_refused(Selection::<f64>::strided(0, &[(1 << 61, 0)]), &["overflows"]);
        assert_refused(Selection::<f64>::indexed(&[1 << 60]), &[&format!("index {}", 1_u64 << 60)]);
        let one = Selection::<u8>::contiguous(1).unwrap();
        assert_refused(one.tiled(1 << 31, 1), &["2147483648 tiles"]);
        assert_refused(world.this_process().send_view_with_tag(&[1], -5), &["tag -5"]);

        let wide = Selection::<u8>::vector((1 << 32) + 3, 1, 2);
        if launcher::mpi_family() == "intel" {
            assert_refused(wide, &["4294967299 blocks", "fewer than 2^31"]);
        } else {
            assert_refused(wide.unwrap().view(&[0; 9]), &["index 8589934596", "length 9"]);
        }
        let nothing = Selection::<()>::contiguous(1 << 40).unwrap();
        to_self(world, &nothing.view(&[(); 1 << 40]).unwrap(), &mut [(); 5]).unwrap();
    });
}
