//! Ranks that name different types with the same fingerprint.

use std::cell::RefCell;
use std::collections::LinkedList;

use launcher::Job;
use mpi::traits::*;
use mpi_datatype::prelude::*;

/// The root's type never lands in place, while the others' has no room beyond its elements.
#[test]
fn a_broadcast_fills_a_vector_from_a_list_or_a_cell() {
    Job::ranks(3).timeout_secs(30).run(|world| {
        let (root, sent) = (world.process_at_rank(0), Vec::from_iter(0..100_000_u64));
        if root.is_self() {
            root.broadcast_message(&mut LinkedList::from_iter(sent.clone())).unwrap();
            root.broadcast_message(&mut RefCell::new(sent)).unwrap();
            return;
        }
        for _ in 0..2 {
            let mut got = vec![0_u64; sent.len()];
            root.broadcast_message(&mut got).unwrap();
            assert!(got == sent);
        }
    });
}
