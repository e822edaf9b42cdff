//! `sort_by_key` gives what a stable sort of all ranks' items gives, in parts of bounded size.

use std::cell::Cell;
use std::cmp::Reverse;

use launcher::{on_ranks, panic_message};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, MpiDatatype)]
#[repr(C)]
struct Item {
    rank: u8,
    position: u32,
    key: u64,
}

fn items_of(rank: usize, len: usize, key: impl Fn(usize, usize) -> u64) -> Vec<Item> {
    let item =
        |position| Item { rank: rank as u8, position: position as u32, key: key(rank, position) };
    (0..len).map(item).collect()
}

fn scrambled(rank: usize, position: usize) -> u64 {
    fastrand::Rng::with_seed((rank << 32 | position) as u64).u64(..)
}

fn check<K: Ord>(comm: &SimpleCommunicator, mut items: Vec<Item>, key: impl Fn(&Item) -> K) {
    let (mut expected, lens) = comm.all_gather_slices(&items).unwrap();
    expected.sort_by_key(&key);
    comm.sort_by_key(&mut items, key).unwrap();
    let (sorted, counts) = comm.all_gather_slices(&items).unwrap();
    assert!(sorted == expected, "from {lens:?}");
    let most = (2 * expected.len() / counts.len()).max(1);
    assert!(counts.iter().all(|&count| count <= most), "{counts:?} from {lens:?}");
}

#[test]
fn it_is_stable_and_balanced_whatever_the_keys_and_the_lengths() {
    let lens: [fn(usize) -> usize; 7] = [
        |_| 0,
        |_| 1,
        |_| 700,
        |rank| 2 * usize::from(rank == 1),
        |rank| 3000 * usize::from(rank == 0),
        |rank| 3000 * usize::from(rank == 1) + 1,
        |rank| rank * rank,
    ];
    let keys: [fn(usize, usize) -> u64; 5] = [
        scrambled,
        |_, _| 7,
        |rank, position| scrambled(rank, position) % 3,
        |_, position| position as u64,
        |rank, position| !(rank << 32 | position) as u64,
    ];
    on_ranks(7, |world| {
        let part = [1, 3].partition_point(|&end| end <= world.rank());
        let part = world.split_by_color(Color::with_value(part as i32)).unwrap();
        for comm in [&part, world] {
            let rank = comm.rank() as usize;
            for (len, key) in lens.iter().flat_map(|len| keys.map(|key| (len, key))) {
                check(comm, items_of(rank, len(rank), key), |item| item.key);
            }
        }
    });
}

#[test]
fn a_key_need_not_be_able_to_travel() {
    on_ranks(3, |world| {
        let names = ["iron", "argon", "neon"].map(std::rc::Rc::<str>::from);
        let items = items_of(world.rank() as usize, 200, scrambled);
        check(world, items, |item| (Reverse(&names[item.key as usize % 3]), item.position % 5));
        let mut units = vec![(); 10 * world.rank() as usize];
        world.sort_by_key(&mut units, |()| 0).unwrap();
        assert_eq!(units.len(), 10);
    });
}

#[test]
fn items_move_and_none_is_dropped() {
    thread_local!(static DROPS: Cell<usize> = const { Cell::new(0) });

    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Ticket(u64);

    impl Drop for Ticket {
        fn drop(&mut self) {
            DROPS.set(DROPS.get() + 1);
        }
    }

    on_ranks(3, |world| {
        let mut tickets =
            Vec::from_iter((0..500).map(|nth| Ticket(scrambled(world.rank() as usize, nth))));
        world.sort_by_key(&mut tickets, |ticket| ticket.0).unwrap();
        assert_eq!(DROPS.get(), 0);
        drop(tickets);
        assert_eq!(world.all_reduce_with(&DROPS.get(), |a, b| a + b), Ok(1500));
    });
}

#[track_caller]
fn assert_none_lost(comm: &SimpleCommunicator, items: &[Item], len: usize) {
    let (mut all, _) = comm.all_gather_slices(items).unwrap();
    all.sort_unstable();
    assert!(
        all.into_iter()
            .eq((0..comm.size() as usize).flat_map(|rank| items_of(rank, len, scrambled)))
    );
}

#[test]
fn a_panic_in_the_key_at_any_step_loses_nothing() {
    const LEN: usize = 100;
    on_ranks(3, |world| {
        let rank = world.rank() as usize;
        let calls = Cell::new(0);
        let sort = |items: &mut Vec<Item>, fatal_call| {
            calls.set(0);
            world.sort_by_key(items, |item| {
                assert!(rank != 1 || calls.replace(calls.get() + 1) != fatal_call, "no key");
                item.key
            })
        };
        sort(&mut items_of(rank, LEN, scrambled), usize::MAX).unwrap();
        let all_calls = world.all_reduce_with(&calls.get(), |a, b| a + b).unwrap();
        let mut outcomes = Vec::new();
        for fatal_call in (0..all_calls).step_by(all_calls / 20).chain([all_calls - 1]) {
            let mut items = items_of(rank, LEN, scrambled);
            if rank == 1 {
                assert_eq!(panic_message(|| sort(&mut items, fatal_call)), "no key");
            } else {
                let outcome = sort(&mut items, fatal_call);
                assert!(matches!(outcome, Ok(()) | Err(Error::PeerFailed { rank: 1, .. })));
                assert!(outcome.is_ok() || items.iter().all(|item| item.rank == rank as u8));
                outcomes.push(outcome.is_ok());
            }
            assert_none_lost(world, &items, LEN);
        }
        outcomes.dedup();
        assert!(rank == 1 || outcomes == [false, true], "the items move at one point");
    });
}

#[test]
fn keys_that_differ_between_ranks_end_alike_on_all_and_lose_nothing() {
    on_ranks(4, |world| {
        let rank = world.rank() as usize;
        let mut items = items_of(rank, 300, scrambled);
        // Each rank's own order is total, so no sort of the standard library can panic.
        let outcome = world.sort_by_key(&mut items, |item| item.key.rotate_left(9 * rank as u32));
        assert_eq!(world.all_gather_slices(&[outcome.is_ok()]).unwrap().0, [outcome.is_ok(); 4]);
        assert_none_lost(world, &items, 300);
    });
}

#[test]
fn another_type_or_an_opaque_one_is_an_error_on_every_rank() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Legacy(#[mpi(equivalence)] u8);

    on_ranks(2, |world| {
        let (mut signed, mut unsigned) = (vec![1_i64, 2], vec![1_u64, 2]);
        let outcome = match world.rank() {
            0 => world.sort_by_key(&mut signed, |item| *item),
            _ => world.sort_by_key(&mut unsigned, |item| *item),
        };
        let error = outcome.unwrap_err();
        assert_eq!(error.argument_kind(), Some(ArgumentKind::RanksDiffer));
        assert!(error.to_string().contains("rank 0 has `i64`, and rank 1 has `u64`"), "{error}");
        assert_eq!((signed, unsigned), (vec![1, 2], vec![1, 2]));

        let mut legacy = vec![Legacy(1)];
        let error = world.sort_by_key(&mut legacy, |item| item.0).unwrap_err();
        assert!(error.to_string().contains("`Legacy`") && legacy.len() == 1, "{error}");
    });
}
