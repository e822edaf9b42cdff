//! A bad message is an error that says why, and the next message still arrives.

use std::collections::BTreeSet;
use std::num::NonZero;

use launcher::on_ranks;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Fault};

use crate::samples::*;

/// Receives `value` with the first byte that holds `from` changed to `to`.
#[track_caller]
fn assert_corruption_fails<T: MpiMessage>(
    world: &SimpleCommunicator,
    mut value: T,
    (from, to): (u8, u8),
    text: &str,
) {
    let (me, mut bytes) = (world.this_process(), bytes_of(world, &value));
    *bytes.iter_mut().find(|byte| **byte == from).unwrap() = to;
    assert_fails(offering(world, &bytes, || me.receive_message::<T>()), text);
    assert_fails(offering(world, &bytes, || me.receive_message_into(&mut value)), text);
    to_self::<T>(world, &value).expect("the target is still a valid value");
}

#[test]
fn another_type_is_refused_and_consumed() {
    on_ranks(2, |world| {
        if world.rank() == 1 {
            let master = world.process_at_rank(0);
            for tag in [4, 5] {
                master.send_message_with_tag(&7u8, tag).unwrap();
            }
            master.send_message(&vec![1u32; 100_000]).unwrap();
            return master.send_message(&tile(1, 3)).unwrap();
        }
        let error = world.any_process().receive_message::<bool>().unwrap_err();
        assert!(error.to_string().starts_with(
            "cannot receive `bool` from rank 1 with tag 4: the sender used a different type"
        ));
        let Err(Error::Receive { expected, source_rank, tag, fault, .. }) =
            world.any_process().receive_message::<Fuel>()
        else {
            panic!("7 was taken for a variant")
        };
        assert_eq!((&*expected, source_rank, tag), ("Fuel", 1, Some(5)));
        assert!(matches!(fault, Fault::OtherType { .. }));

        let mut target = tile(2, 200_000);
        assert_fails(world.any_process().receive_message_into(&mut target), "different type");
        world.any_process().receive_message_into(&mut target).unwrap();
        assert_eq!(target, tile(1, 3));
    });
}

#[test]
fn foreign_and_truncated_bytes_are_refused() {
    on_ranks(1, |world| {
        let receive = |bytes: &[u8]| {
            offering(world, bytes, || world.this_process().receive_message::<Tile>())
        };
        assert_fails(receive(&[]), "its 0 bytes have no message envelope");
        assert_fails(
            receive(&[1; 100_000]),
            "with tag 9: its 100000 bytes have no message envelope",
        );
        for len in [4, 40_000] {
            let bytes = bytes_of(world, &tile(1, len));
            assert_fails(receive(&bytes[..bytes.len() - 1]), "cannot receive `Tile`");
            assert_fails(receive(&bytes[4..]), "cannot receive `Tile`");
            assert_fails(
                receive(&[&bytes[..bytes.len() - 1], &[2]].concat()),
                "unknown format version 2",
            );
            let (value, envelope) = bytes.split_at(bytes.len() - 16);
            assert_fails(receive(&[value, &[0; 3], envelope].concat()), "3 bytes are left over");
            assert_eq!(receive(&bytes).unwrap().0, tile(1, len));
        }
    });
}

#[test]
fn an_impossible_length_is_refused() {
    on_ranks(1, |world| {
        fn assert_refused<T: MpiMessage>(world: &SimpleCommunicator, empty: T) {
            let mut bytes = bytes_of(world, &(empty,));
            for len in [1, 1 << 32, u64::MAX >> 1, 1 << 63, u64::MAX] {
                bytes[..8].copy_from_slice(&u64::to_le_bytes(len));
                assert_fails(
                    offering(world, &bytes, || world.this_process().receive_message::<(T,)>()),
                    "at `0`, a length of",
                );
            }
        }
        assert_refused(world, Vec::<f64>::new());
        assert_refused(world, Vec::<()>::new());
        assert_refused(world, Vec::<String>::new());
        assert_refused(world, String::new());
        assert_refused(world, BTreeSet::<u8>::new());
    });
}

#[test]
fn an_invalid_value_is_named_by_its_path() {
    #[derive(Clone, MpiDatatype)]
    #[repr(C)]
    struct Flags {
        on: [bool; 2],
        partner: MpiOption<NonZero<u8>>,
    }

    #[derive(MpiMessage)]
    enum Report {
        #[allow(dead_code)]
        Empty,
        Full {
            flags: Vec<Flags>,
        },
    }

    on_ranks(1, |world| {
        assert_corruption_fails(world, true, (1, 7), "7 is not a valid `bool`");
        assert_corruption_fails(world, Fuel::Electric, (2, 7), "7 is not a valid `Fuel`");
        assert_corruption_fails(
            world,
            vec!['a', '\u{c800}'],
            (0xc8, 0xd8),
            "at `[1]`, 55296 is not a valid `char`",
        );
        assert_corruption_fails(
            world,
            (3u8, "text".to_owned()),
            (b'x', 0xff),
            "at `1`, the text is not valid UTF-8 from byte 2",
        );
        assert_corruption_fails(world, Some(5u8), (1, 2), "2 is not a valid `Option` tag");
        assert_corruption_fails(
            world,
            BTreeSet::from([8u8, 9]),
            (9, 8),
            "at `[1]`, the key is repeated",
        );
        assert_corruption_fails(
            world,
            Report::Full { flags: Vec::new() },
            (1, 6),
            "6 is not a valid variant of `Report`",
        );
        for len in [3, 50_000] {
            let some = |id| Flags {
                on: [false, true],
                partner: MpiOption::Some(NonZero::new(id).unwrap()),
            };
            let flags = [vec![some(1); len], vec![some(77)]].concat();
            let text =
                format!("at `Full.flags[{len}].partner.Some.0`, 0 is not a valid `NonZero<u8>`");
            assert_corruption_fails(world, Report::Full { flags }, (77, 0), &text);
        }
    });
}
