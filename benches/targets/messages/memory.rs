//! Allocations in a steady loop, and the peak memory for one very large vector.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use super::tile::{SIZES, Tile};
use crate::harness::{Bench, Target, Unit, peak_resident_bytes};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    /// The bytes that are allocated now, and the most that have been, since some moment.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(allocations: u64, more: usize, fewer: usize) {
    ALLOCATIONS.set(ALLOCATIONS.get() + allocations);
    let (live, peak) = HEAP.get();
    let live = live + more as isize - fewer as isize;
    HEAP.set((live, peak.max(live)));
}

/// The most bytes that `work` holds of the Rust heap at once.
pub fn peak_heap_of(work: impl FnOnce()) -> f64 {
    HEAP.set((0, 0));
    work();
    HEAP.get().1 as f64
}

/// Adds a few increments to an allocation, which no peer will notice.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(1, size, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, 0, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn run(bench: &mut Bench) {
    let world = SimpleCommunicator::world();
    // First, because a process's peak never falls.
    if bench.selects("1 GiB") {
        peak_memory(bench, &world);
    }
    for (name, bytes) in SIZES {
        if bench.selects(name) {
            let count = allocations_per_message(&world, bytes * bench.scale()).into();
            bench.record(name, "allocations a message", Unit::Count, &count, Target::AtMost(0.0));
        }
    }
}

/// The peak is the whole process's, with MPI and the program in it. The size is never scaled.
fn peak_memory(bench: &mut Bench, world: &SimpleCommunicator) {
    const BYTES: usize = 1 << 30;
    let other = world.process_at_rank(1 - world.rank());
    if world.rank() == 0 {
        let tile = Tile::of_size(BYTES);
        (0..2).for_each(|_| other.send_message(&tile).unwrap());
    } else {
        let is_right = |tile: &Tile| {
            tile.data.len() == BYTES / 4 - 2
                && tile.data.iter().enumerate().all(|(index, &value)| value == index as f32)
        };
        let (mut tile, _) = other.receive_message::<Tile>().unwrap();
        assert!(is_right(&tile), "receive_message delivered wrong data");
        tile.data.fill(-1.0);
        other.receive_message_into(&mut tile).unwrap();
        assert!(is_right(&tile), "receive_message_into delivered wrong data");
    }
    let Some(peak) = peak_resident_bytes() else { return };
    let mut ratios = [0.0; 2];
    world.all_gather_into(&(peak / BYTES as f64), &mut ratios[..]);
    for (side, ratio) in ["sender", "receiver"].into_iter().zip(ratios) {
        let measure = format!("{side}'s peak memory / payload");
        bench.ratio("1 GiB", &measure, &ratio.into(), Target::AtMost(1.1));
    }
}

/// By both ranks together, with `receive_message_into`.
fn allocations_per_message(world: &SimpleCommunicator, bytes: usize) -> f64 {
    const ROUND_TRIPS: u32 = 10;
    let other = world.process_at_rank(1 - world.rank());
    let mut tile = if world.rank() == 0 { Tile::of_size(bytes) } else { Tile::default() };
    let mut round_trip = || {
        for sender in 0..2 {
            if world.rank() == sender {
                other.send_message(&tile).unwrap();
            } else {
                other.receive_message_into(&mut tile).unwrap();
            }
        }
    };
    (0..2).for_each(|_| round_trip());
    let before = ALLOCATIONS.get();
    (0..ROUND_TRIPS).for_each(|_| round_trip());
    let mut counts = [0u64; 2];
    world.all_gather_into(&(ALLOCATIONS.get() - before), &mut counts[..]);
    assert!(tile == Tile::of_size(bytes), "the steady loop delivered wrong data");
    counts.iter().sum::<u64>() as f64 / f64::from(2 * ROUND_TRIPS)
}
