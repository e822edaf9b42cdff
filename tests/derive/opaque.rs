//! `#[mpi(equivalence)]`: fields that only the `mpi` crate's trait describes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, OnceLock};
use std::thread;

use launcher::{Job, on_ranks};
use mpi::Threading;
use mpi::datatype::{DatatypeRef, UserDatatype};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, datatype_of, registered_types};

use crate::inspect::size_and_extent;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Migrated(u8, u32);

/// Holds one of our types, so building its datatype calls back into the registry.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Legacy {
    x: f64,
    inner: Migrated,
    flag: bool,
}

// SAFETY: these are the fields and their offsets.
unsafe impl Equivalence for Legacy {
    type Out = UserDatatype;

    fn equivalent_datatype() -> UserDatatype {
        let fields = [
            f64::equivalent_datatype(),
            Migrated::equivalent_datatype(),
            bool::equivalent_datatype(),
        ];
        UserDatatype::structured(&[1; 3], &[0, 8, 16], &fields)
    }
}

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Mixed<T> {
    id: u16,
    #[mpi(equivalence)]
    old: T,
    #[mpi(equivalence)]
    more: [[T; 1]; 2],
}

fn mixed(id: u16) -> Mixed<Legacy> {
    let old = Legacy { x: f64::from(id), inner: Migrated(3, 4), flag: true };
    Mixed { id, old, more: [[Legacy { x: -1.0, ..old }], [old]] }
}

#[test]
fn an_opaque_field_travels_through_its_own_datatype() {
    on_ranks(2, |world| {
        let mut values = [mixed(0), mixed(0)];
        if world.rank() == 0 {
            values = [mixed(1), mixed(2)];
        }
        world.process_at_rank(0).broadcast_into(&mut values[..]);
        assert_eq!(values, [mixed(1), mixed(2)]);
        assert_eq!(size_and_extent::<Mixed<Legacy>>(), (2 + 3 * 14, size_of::<Mixed<Legacy>>()));
        assert_eq!(registered_types().last().unwrap().wire_size, 2 + 3 * 14);
    });
}

#[test]
fn whatever_needs_its_bytes_refuses_it_by_name() {
    #[derive(MpiMessage)]
    struct Batch {
        items: Vec<Mixed<Legacy>>,
    }

    #[derive(MpiDatatype)]
    #[mpi(send_padding)]
    #[repr(C)]
    struct AsBytes {
        nested: Mixed<Legacy>,
    }

    fn refused<T>(result: mpi_datatype::Result<T>) -> String {
        match result.err() {
            Some(Error::Opaque { field, .. }) => field,
            other => panic!("{other:?}"),
        }
    }

    on_ranks(1, |world| {
        let me = world.this_process();
        assert_eq!(refused(me.send_message(&mixed(1))), "old");
        assert_eq!(refused(me.send_message(&Batch { items: Vec::new() })), "items.old");
        assert_eq!(refused(me.receive_message::<Batch>()), "items.old");
        assert_eq!(refused(me.receive_flexible::<u8, Mixed<Legacy>>()), "old");
        assert_eq!(refused(world.all_gather_messages(&mixed(1))), "old");
        assert_eq!(refused(datatype_of::<AsBytes>()), "nested.old");
        assert_eq!(refused(datatype_of::<MpiOption<Mixed<Legacy>>>()), "Some.0.old");
    });
}

#[test]
fn a_datatype_that_overruns_its_field_is_refused() {
    struct PointerAsArray(#[allow(dead_code)] *mut f64);

    // SAFETY: none; this is the mistake under test, and it is never used in a transfer.
    unsafe impl Equivalence for PointerAsArray {
        type Out = UserDatatype;

        fn equivalent_datatype() -> UserDatatype {
            UserDatatype::contiguous::<DatatypeRef<'_>>(11, &f64::equivalent_datatype())
        }
    }

    on_ranks(1, |_| {
        let error = datatype_of::<Mixed<PointerAsArray>>().unwrap_err().to_string();
        assert!(error.contains("field `old` of `Mixed<PointerAsArray>` has 8 bytes"), "{error}");
        assert!(error.contains("moves 88 bytes"), "{error}");
        assert!(registered_types().is_empty());
    });
}

/// The `mpi` crate's derive builds its datatype under a lock of its own, as `Lazy` does here.
#[test]
fn two_threads_may_start_on_an_opaque_field_and_its_holder() {
    static INSIDE: Barrier = Barrier::new(2);
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    struct Lazy(#[allow(dead_code)] Migrated);

    // SAFETY: it is its one field.
    unsafe impl Equivalence for Lazy {
        type Out = DatatypeRef<'static>;

        fn equivalent_datatype() -> DatatypeRef<'static> {
            static BUILT: OnceLock<()> = OnceLock::new();
            if CALLS.fetch_add(1, Ordering::Relaxed) == 1 {
                INSIDE.wait();
            }
            BUILT.get_or_init(|| {
                INSIDE.wait();
                INSIDE.wait();
                Migrated::equivalent_datatype();
            });
            Migrated::equivalent_datatype()
        }
    }

    Job::ranks(1).threading(Threading::Multiple).timeout_secs(20).run(|_| {
        let field = thread::spawn(|| _ = Lazy::equivalent_datatype());
        INSIDE.wait();
        datatype_of::<Mixed<Lazy>>().unwrap();
        field.join().unwrap();
        assert_eq!(registered_types().len(), 2);
    });
}
