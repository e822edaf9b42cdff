//! Several large blocks that arrive in the vectors that will own them, and guesses that are wrong.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use launcher::{Job, on_ranks, panic_message};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::allocations::allocated;
use crate::samples::*;

#[derive(Clone, Debug, Default, PartialEq, MpiMessage)]
struct Fields {
    name: String,
    pressure: Vec<f64>,
    level: Option<u16>,
    flags: Vec<bool>,
    tracer: Box<[f32]>,
}

fn fields(seed: usize, name: usize, [pressure, flags, tracer]: [usize; 3]) -> Fields {
    Fields {
        name: "f".repeat(name),
        pressure: (0..pressure).map(|at| (at + seed) as f64).collect(),
        level: Some(seed as u16),
        flags: (0..flags).map(|at| (at + seed).is_multiple_of(3)).collect(),
        tracer: (0..tracer).map(|at| (at * seed) as f32).collect(),
    }
}

#[derive(Clone, Debug, PartialEq, MpiMessage)]
enum Patch {
    Empty,
    Leaf(Duration, Vec<u32>, VecDeque<u64>, String),
    Split(Box<Patch>, Result<Vec<Vec<u16>>, u8>, [Vec<u8>; 2], Vec<()>),
}

fn patch(seed: u8, len: usize) -> Patch {
    let leaf = Patch::Leaf(
        Duration::from_secs(seed.into()),
        vec![seed.into(); len],
        vec![seed.into(); len].into(),
        char::from(b'a' + seed).to_string().repeat(len),
    );
    let rows = [len, 3, 0, 2 * len].map(|len| vec![seed.into(); len]);
    Patch::Split(leaf.into(), Ok(rows.into()), [vec![seed; len], vec![seed; 5]], vec![(); 3])
}

/// The bytes that the transfer allocates.
fn receive_into<T: MpiMessage + PartialEq>(
    world: &SimpleCommunicator,
    value: &T,
    target: &mut T,
) -> usize {
    let this = world.this_process();
    let (_, bytes) = allocated(|| this.send_receive_message_into(value, &this, target).unwrap());
    assert!(target == value, "{} arrived wrong", std::any::type_name::<T>());
    bytes
}

const SLACK: usize = 32 << 10;

#[test]
fn a_target_of_the_same_lengths_is_filled_in_place() {
    // A new process has kept no buffer, so the first staging shows as an allocation.
    Job::ranks(1).in_place().run(|world| {
        fn check<T: MpiMessage + PartialEq>(world: &SimpleCommunicator, make: impl Fn(u8) -> T) {
            let bytes = receive_into(world, &make(1), &mut make(2));
            assert!(bytes < SLACK, "{} allocated {bytes}", std::any::type_name::<T>());
        }
        check(world, |seed| fields(seed.into(), 5, [50_000, 70_000, 90_000]));
        check(world, |seed| fields(seed.into(), 0, [0, 70_000, 90_000]));
        check(world, |seed| patch(seed, 40_000));
        check(world, |seed| vec![tile(seed.into(), 20_000); 30]);
        // Parts of unknown size, which may even change.
        check(world, |seed| {
            let map = BTreeMap::from_iter((0..seed).map(|key| (key, "value".to_owned())));
            (vec![seed; 100_000], vec![seed; 50_000], map, vec![f64::from(seed); 50_000])
        });
        check(world, |seed| (vec![Some(seed); 3000], vec![seed; 200_000], vec![seed; 200_000]));
    });
}

#[test]
fn a_wrong_guess_is_repaired() {
    on_ranks(2, |world| {
        // Each has the same size as the one before, but for the last.
        let same_size = [
            fields(1, 8, [20_000, 80_000, 40_000]),
            fields(2, 8, [20_000, 79_996, 40_001]),
            fields(3, 8, [20_001, 79_988, 40_001]),
            fields(4, 12, [20_001, 79_988, 40_000]),
            fields(5, 0, [10_000, 160_008, 40_000]),
            fields(6, 8, [0, 0, 100_000]),
            fields(7, 400_008, [0, 0, 0]),
            fields(8, 8, [50_000, 0, 0]),
            Fields { level: None, ..fields(9, 10, [20_000, 80_000, 40_000]) },
            fields(10, 9, [20_000, 80_000, 40_000]),
        ];
        let sizes = same_size.each_ref().map(|value| mpi_datatype::to_bytes(value).unwrap().len());
        assert!(sizes[..9].iter().all(|&size| size == sizes[0]), "{sizes:?}");
        for first in &same_size {
            assert_arrive(
                world,
                &Vec::from_iter(same_size.iter().flat_map(|then| [first.clone(), then.clone()])),
            );
        }
        let rows = |lens: &[usize]| Vec::from_iter(lens.iter().map(|&len| vec![len as u64; len]));
        assert_arrive(
            world,
            &[&[9000, 9000, 9000][..], &[9000, 18_001], &[1, 2, 9000, 17_996], &[27_002]].map(rows),
        );
        assert_arrive(world, &[patch(1, 40_000), patch(2, 40_001), Patch::Empty, patch(3, 40_001)]);
    });
}

#[test]
fn a_sender_may_lay_its_message_out_otherwise() {
    on_ranks(1, |world| {
        // A deque that wraps round is two blocks, and never leads.
        let mut wrapped = VecDeque::with_capacity(60_000);
        (0..30_000u32).for_each(|value| {
            wrapped.push_back(value);
            wrapped.push_front(value + 1);
        });
        let straight = VecDeque::from(vec![0; wrapped.len()]);
        let value = (wrapped, vec![1u8; 50_000], vec![2u16; 50_000]);
        receive_into(world, &value, &mut (straight, vec![0; 50_000], vec![0; 50_000]));
        let own = world.all_gather_messages(&value).unwrap();
        assert!(own == [value]);
    });
}

#[test]
fn a_guess_that_is_always_wrong_allocates_nothing() {
    on_ranks(1, |world| {
        let values =
            [[50_000, 40_000], [40_000, 50_000]].map(|lens| lens.map(|len| vec![len as u32; len]));
        let mut target = values[1].clone();
        let mut round =
            || values.iter().map(|value| receive_into(world, value, &mut target)).sum::<usize>();
        assert_eq!([(); 6].map(|()| round())[4..], [0, 0]);
    });
}

#[test]
fn an_invalid_value_in_a_guessed_block_leaves_a_valid_target() {
    on_ranks(1, |world| {
        let value = fields(1, 0, [20_000, 80_000, 40_000]);
        let mut bytes = bytes_of(world, &value);
        bytes[200_000] = 2;
        let mut target = value.clone();
        let receive = || world.this_process().receive_message_into(&mut target);
        assert_fails(offering(world, &bytes, receive), "flags[");
        assert!(target.flags.is_empty() || target.flags == value.flags);
        receive_into(world, &value, &mut target);
    });
}

#[test]
fn a_panic_among_the_blocks_leaves_a_valid_target_and_nobody_waiting() {
    #[derive(Clone, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Fuse(u64);

    impl Drop for Fuse {
        fn drop(&mut self) {
            assert!(self.0 == 0, "lit");
        }
    }

    on_ranks(3, |world| {
        let value = (vec![1u32; 50_000], vec![Fuse(0); 50_000], vec![2u32; 50_000]);
        let (parts, this) = (vec![value.clone(); 3], world.this_process());
        let calls: [&dyn Fn(&mut Vec<_>); 3] = [
            &|targets| _ = this.send_receive_message_into(&value, &this, &mut targets[0]).unwrap(),
            &|targets| world.process_at_rank(0).broadcast_message(&mut targets[0]).unwrap(),
            &|targets| world.all_to_all_messages_into(&parts, targets).unwrap(),
        ];
        for call in calls {
            let mut targets = parts.clone();
            if world.rank() == 1 {
                targets[0].1[7].0 = 1;
                assert_eq!(panic_message(|| call(&mut targets)), "lit");
            } else {
                call(&mut targets);
            }
            call(&mut targets);
            assert!(targets == parts);
        }
    });
}

#[test]
fn a_very_deep_target_is_not_walked_to_its_end() {
    #[derive(PartialEq, MpiMessage)]
    struct Link(Vec<u8>, Option<Box<Link>>);

    on_ranks(1, |world| {
        let mut target =
            (0..1_000_000).fold(Link(vec![], None), |next, _| Link(vec![], Some(next.into())));
        // Another type, so that the chain is not dropped.
        let this = world.this_process();
        assert!(this.send_receive_message_into(&vec![0u8; 1 << 26], &this, &mut target).is_err());
        std::mem::forget(target);
    });
}

#[test]
fn collectives_allocate_only_the_values_that_they_return() {
    const BYTES: usize = 3 * 400_000;
    // Every call is measured, so the first to need a large buffer shows it.
    on_ranks(3, |world| {
        let value = |seed| fields(seed, seed, [50_000, 400_000, 100_000]);
        let (me, root) = (world.rank() as usize, world.process_at_rank(1));
        let all = [0, 1, 2].map(value);
        let check = |call: &str, values: usize, work: &mut dyn FnMut() -> bool| {
            let (_, bytes) = allocated(|| assert!(work(), "{call} is wrong"));
            assert!(
                (values * BYTES..values * BYTES + SLACK).contains(&bytes),
                "{call} allocated {bytes}"
            );
        };
        let mut target = if me == 1 { value(1) } else { Fields::default() };
        for values in [usize::from(me != 1), 0] {
            check("broadcast", values, &mut || {
                root.broadcast_message(&mut target).is_ok() && target == all[1]
            });
        }
        check("gather", if me == 1 { 3 } else { 0 }, &mut || {
            root.gather_messages(&all[me]).unwrap().is_none_or(|got| got == all)
        });
        check("scatter", 1, &mut || root.scatter_messages(Some(&all[..])).unwrap() == all[me]);
        check("all-gather", 3, &mut || world.all_gather_messages(&all[me]).unwrap() == all);
        let mut targets = Vec::new();
        for values in [3, 0] {
            check("all-to-all", values, &mut || {
                world.all_to_all_messages_into(&all, &mut targets).unwrap();
                targets.len() == 3 && targets.iter().all(|got| *got == all[me])
            });
        }
        let sent = [0, 2].map(|rank| (rank, value(me)));
        check("exchange", if me == 1 { 0 } else { 3 }, &mut || {
            world
                .exchange_messages(&sent)
                .unwrap()
                .iter()
                .all(|(rank, got)| *got == all[*rank as usize])
        });
    });
}

fn run_collectives(world: &SimpleCommunicator) {
    // Some ranks send little, one sends more blocks than may be under way, and one block is no `Vec`.
    let value = |from: i32, to: i32| {
        let len = [40_000, 0, 1500, 33_000][(from + to) as usize % 4];
        let rows = vec![vec![to as u8; 33_000]; if from == 2 { 70 } else { from as usize % 2 }];
        (Box::new([from; 9000]), patch(from as u8, len), rows, tile(to, len))
    };
    let (me, ranks, last) = (world.rank(), 0..world.size(), world.size() - 1);
    let root = world.process_at_rank(last);
    let everyone = |to| Vec::from_iter(ranks.clone().map(|from| value(from, to)));
    let parts = Vec::from_iter(ranks.clone().map(|to| value(me, to)));
    assert!(world.all_gather_messages(&parts[0]).unwrap() == everyone(0));
    assert!(root.gather_messages(&parts[0]).unwrap() == (me == last).then(|| everyone(0)));
    assert!(root.scatter_messages(Some(&parts[..])).unwrap() == value(last, me));
    let mut targets = parts.clone();
    world.all_to_all_messages_into(&parts, &mut targets).unwrap();
    assert!(targets == everyone(me));
    root.broadcast_message(&mut targets[0]).unwrap();
    assert!(targets[0] == value(0, last));
    let twice = Vec::from_iter([0, 1].map(|to| (last, value(me, to))));
    let expected = ranks.clone().flat_map(|from| [0, 1].map(|to| (from, value(from, to))));
    assert!(
        world.exchange_messages(&twice).unwrap() == Vec::from_iter(expected.filter(|_| me == last))
    );
}

#[test]
fn a_collective_sends_a_few_shorter_blocks_by_themselves() {
    on_ranks(2, |world| {
        let root = world.process_at_rank(0);
        for (rows, is_staged) in [(10, false), (40, true)] {
            let mut value = vec![vec![world.rank(); 8000]; rows];
            let (_, bytes) = allocated(|| root.broadcast_message(&mut value).unwrap());
            assert!(value == vec![vec![0; 8000]; rows]);
            assert_eq!(bytes >= 32_000, is_staged, "{rows} rows allocated {bytes}");
        }
    });
}

#[test]
fn collectives_carry_any_mix_of_blocks() {
    for ranks in [3, 7] {
        on_ranks(ranks, run_collectives);
    }
}

#[test]
fn a_constant_can_be_broadcast() {
    static SHORT: [u8; 5000] = [1; 5000];
    static LONG: [u8; 600_000] = [2; 600_000];
    on_ranks(3, |world| {
        let sent = (Cow::Borrowed(&SHORT[..]), vec![3u8; 200_000], Cow::Borrowed(&LONG[..]));
        let mut value = if world.rank() == 1 { sent.clone() } else { Default::default() };
        world.process_at_rank(1).broadcast_message(&mut value).unwrap();
        assert!(value == sent);
    });
}

#[test]
fn values_arrive_on_both_sides_of_each_size_that_changes_their_way() {
    on_ranks(3, |world| {
        let mut target = Fields::default();
        // A block leads from 4 KiB and is lent from 32 KiB, and a receive guesses from 64 KiB.
        for size in [4 << 10, 32 << 10, 64 << 10] {
            for (seed, bytes) in (size - 96..size + 32).step_by(8).enumerate() {
                let one_block = [bytes / 8, 0, 0];
                let three_blocks = [bytes / 8, bytes, bytes / 4];
                for lens in [one_block, one_block, three_blocks, three_blocks] {
                    let value = fields(seed, 3, lens);
                    receive_into(world, &value, &mut target);
                    assert!(world.all_gather_messages(&value).unwrap() == vec![value; 3]);
                }
            }
        }
    });
}
