//! What messages allocate, counted by the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use launcher::{Job, on_ranks};
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::samples::*;

thread_local!(static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) });

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (calls, bytes) = ALLOCATED.get();
        ALLOCATED.set((calls + 1, bytes + layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations that `work` makes, and their bytes.
pub fn allocated<V>(work: impl FnOnce() -> V) -> (usize, usize) {
    ALLOCATED.set((0, 0));
    let _result = work();
    ALLOCATED.get()
}

#[test]
fn a_steady_loop_allocates_nothing() {
    fn check<T: MpiMessage + Default>(world: &impl Communicator, value: T) {
        let (other, mut target) = (world.process_at_rank(1 - world.rank()), T::default());
        let mut rounds = |count| {
            (0..count).for_each(|_| {
                _ = other.send_receive_message_into(&value, &other, &mut target).unwrap()
            })
        };
        rounds(5);
        assert_eq!(allocated(|| rounds(10)), (0, 0), "{}", std::any::type_name::<T>());
    }
    on_ranks(2, |world| {
        LENGTHS.into_iter().for_each(|len| check(world, tile(1, len)));
        check(world, road(9000, 9000, 90_000));
        check(world, vec![tile(1, 20_000); 20]);
        check(world, vec![Some("text".to_owned()); 100]);
    });
}

#[test]
fn one_block_is_neither_copied_nor_staged() {
    Job::ranks(2).in_place().run(|world| {
        let (other, value) = (world.process_at_rank(1 - world.rank()), Some(tile(1, 1 << 20)));
        let slack = 64 << 10;
        let (_, bytes) =
            allocated(|| other.send_receive_message::<Option<Tile>>(&value, &other).unwrap());
        assert!(bytes < (4 << 20) + slack, "{bytes}");

        let mut exact = Some(tile(2, 1 << 20));
        let (_, bytes) =
            allocated(|| other.send_receive_message_into(&value, &other, &mut exact).unwrap());
        assert!(exact == value && bytes < slack, "{bytes}");
    });
}

#[test]
fn a_false_length_allocates_little() {
    on_ranks(1, |world| {
        type Sparse = Vec<Option<[u8; 4096]>>;
        let mut bytes = bytes_of(world, &Sparse::new());
        bytes.splice(..8, 100_000u64.to_le_bytes().into_iter().chain([9; 100_000]));
        let receive = || assert_fails(world.this_process().receive_message::<Sparse>(), "at `[0]`");
        let (_, allocated) = allocated(|| offering(world, &bytes, receive));
        assert!(allocated < 5 * bytes.len(), "{allocated}");
    });
}

#[test]
fn a_flexible_is_one_allocation() {
    assert_eq!(allocated(|| Flexible::new(1u8, 0..1000u32)), (1, 4004));
}
