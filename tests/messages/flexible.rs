//! `Flexible`, between Rust ranks and against C.

use std::rc::Rc;

use launcher::{Job, Peer, on_ranks};
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::samples::*;

#[derive(Clone, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Label {
    weight: f64,
    kind: u8,
}

#[derive(Clone, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Point {
    id: i16,
    x: f32,
}

fn points(len: i16, sign: i16) -> Flexible<Label, Point> {
    let items = (0..len).map(|id| Point { id: sign * id, x: f32::from(id) / 2.0 });
    Flexible::new(Label { weight: f64::from(sign), kind: 3 }, items)
}

#[test]
fn it_crosses_both_ways_with_c() {
    for route in ["pack", "struct"] {
        Job::ranks(1).beside(1, Peer::new("flexible.c").build().args([route])).run(|world| {
            for len in [0, 1, 30_000] {
                world.process_at_rank(1).send(&points(len, 1));
                assert!(world.process_at_rank(1).receive_flexible().unwrap().0 == points(len, -1));
            }
        });
    }
}

#[test]
fn it_is_a_buffer_for_the_mpi_crate() {
    #[derive(Clone, Debug, PartialEq, MpiDatatype)]
    #[repr(C, align(64))]
    struct Aligned(u8);

    on_ranks(2, |world| {
        let rank = world.rank() as u8;
        let mut value = Flexible::new(rank, vec![Aligned(rank); 5]);
        world.process_at_rank(1).broadcast_into(&mut value);
        assert_eq!((*value.header(), value.items()), (1, &vec![Aligned(1); 5][..]));
        assert_eq!(value.items().as_ptr().addr() - std::ptr::from_ref(value.header()).addr(), 64);

        let datatype = value.clone().as_datatype();
        drop(value);
        assert!(world.pack_size(1, &datatype) >= 6);
    });
}

#[test]
fn it_arrives_whichever_part_has_gaps() {
    fn check<H: MpiDatatype + PartialEq, T: MpiDatatype + PartialEq>(
        world: &impl Communicator,
        value: Flexible<H, T>,
    ) {
        if world.rank() == 0 {
            world.process_at_rank(1).send(&value);
        } else {
            assert!(world.process_at_rank(0).receive_flexible().unwrap().0 == value);
        }
    }
    on_ranks(2, |world| {
        for len in [0, 3, 30_000] {
            let floats = || (0..len).map(f32::from);
            check(world, Flexible::new(Header { x: 1, y: 2 }, floats()));
            check(world, Flexible::new(7u8, floats()));
            check(world, Flexible::new(Label { weight: 0.5, kind: 1 }, floats()));
            check(world, points(len, 1));
        }
    });
}

#[test]
fn it_checks_length_and_values() {
    on_ranks(1, |world| {
        let me = world.this_process();
        assert_fails(
            offering(world, &[0; 8], || me.receive_flexible::<Label, Point>()),
            "its 8 bytes are not a header of 9",
        );
        assert_fails(
            offering(world, &[0; 100_000], || me.receive_flexible::<Label, Point>()),
            "and items of 6 each",
        );
        assert_fails(
            offering(world, &[7, 1], || me.receive_flexible::<Fuel, bool>()),
            "at `header`, 7 is not a valid `Fuel`",
        );
        assert_fails(
            offering(world, &[2, 1, 7], || me.receive_flexible::<Fuel, bool>()),
            "at `items[1]`, 7 is not a valid `bool`",
        );
        offering(world, &[2, 1], || {
            assert_fails(me.receive_flexible::<u8, ()>(), "`()` has no size");
            assert_eq!(me.receive_flexible_with_tag::<(), u8>(9).unwrap().0.items(), [2, 1]);
        });
    });
}

#[test]
fn it_owns_its_contents() {
    let counter = Rc::new(());
    let unknown_length = (0..200).filter(|n| n % 2 == 0).map(|_| Rc::clone(&counter));
    let value = Flexible::new(Rc::clone(&counter), unknown_length);
    assert_eq!((value.items().len(), Rc::strong_count(&counter)), (100, 102));
    drop(value);
    assert_eq!(Rc::strong_count(&counter), 1);
    assert_eq!(Flexible::new((), [(); 9]).items().len(), 9);
}
