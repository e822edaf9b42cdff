//! Our types as fields of types that use the `mpi` crate's derive.

use std::fmt::Debug;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::job;

#[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Inner {
    id: u32,
    x: f64,
}

#[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct PaddedAtTheEnd {
    inner: [Inner; 2],
    flag: u8,
}

#[derive(Equivalence, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Outer {
    a: u64,
    c: Inner,
}

#[derive(Equivalence, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Around {
    before: u8,
    c: PaddedAtTheEnd,
    after: u16,
}

fn three_arrive<T: Equivalence + Copy + Debug + Default + PartialEq>(
    world: &SimpleCommunicator,
    make: fn(u8) -> T,
) {
    let sent = [1, 2, 3].map(make);
    let mut got = if world.rank() == 0 { sent } else { Default::default() };
    world.process_at_rank(0).broadcast_into(&mut got[..]);
    assert_eq!(got, sent);
    // SAFETY: the type is not used again. The `mpi` crate never frees it, which MPICH reports.
    unsafe { mpi::ffi::MPI_Type_free(&mut T::equivalent_datatype().as_raw()) };
}

fn inner(n: u8) -> Inner {
    Inner { id: n.into(), x: f64::from(n) / 4.0 }
}

#[test]
fn an_outer_type_keeps_its_own_extent() {
    job(2).run(|world| {
        three_arrive(world, |n| Outer { a: 100 + u64::from(n), c: inner(n) });
        three_arrive(world, |n| Around {
            before: n,
            c: PaddedAtTheEnd { inner: [inner(n), inner(n + 9)], flag: n },
            after: 7 * u16::from(n),
        });
    });
}
