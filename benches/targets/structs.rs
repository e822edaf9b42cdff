//! Slices of structs in the `mpi` crate's own calls, against its derive and against plain bytes.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;

use mpi::Count;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

const COUNTS: [usize; 5] = [1, 64, 1024, 16_384, 262_144];

/// Declares the same fields three times: for this crate's two paths, and for the `mpi` crate.
macro_rules! three_ways {
    ($module:ident, |$seed:ident| { $($field:ident: $type:tt = $value:expr,)* }) => {
        mod $module {
            use super::*;

            three_ways!(@one Fields [derive(MpiDatatype)] $seed $($field $type, $value;)*);
            three_ways!(@one Whole [derive(MpiDatatype)] [mpi(send_padding)] $seed $($field $type, $value;)*);
            three_ways!(@one Peer [derive(Equivalence)] $seed $($field $type, $value;)*);
        }
    };
    (@one $name:ident $([$attribute:meta])* $seed:ident $($field:ident $type:tt, $value:expr;)*) => {
        #[derive(Clone, Copy, PartialEq)]
        $(#[$attribute])*
        #[repr(C)]
        pub struct $name { $($field: $type),* }

        impl From<usize> for $name {
            fn from($seed: usize) -> Self {
                Self { $($field: $value),* }
            }
        }
    };
}

// 80 bytes, of which 17 are padding.
three_ways!(padded, |seed| {
    kind: u8 = seed as u8,
    position: [f64; 3] = [seed as f64; 3],
    charge: f32 = 1.5,
    velocity: [f64; 3] = [-(seed as f64); 3],
    cell: u16 = seed as u16,
    id: u64 = seed as u64,
});

three_ways!(unpadded, |seed| {
    position: [f64; 3] = [seed as f64; 3],
    velocity: [f64; 3] = [-(seed as f64); 3],
    charge: f32 = 1.5,
    cell: u32 = seed as u32,
    id: u64 = seed as u64,
});

pub fn run(bench: &mut Bench) {
    for count in COUNTS {
        compare::<padded::Fields, padded::Whole, padded::Peer>(bench, count, "padded");
    }
    for count in COUNTS {
        compare::<unpadded::Fields, unpadded::Whole, unpadded::Peer>(bench, count, "unpadded");
    }
}

trait Element: Equivalence + Copy + PartialEq + From<usize> {}

impl<T: Equivalence + Copy + PartialEq + From<usize>> Element for T {}

/// All routes use the same memory, since where its pages lie changes the time by itself.
struct Buffers<T> {
    outgoing: Vec<T>,
    incoming: Vec<T>,
}

impl<T: Element> Received for Buffers<T> {
    fn spoil(&mut self) {
        self.incoming.fill(T::from(usize::MAX));
    }

    fn is_right(&self) -> bool {
        let expected = || (0..self.outgoing.len()).map(T::from);
        [&self.incoming, &self.outgoing].iter().all(|got| got.iter().copied().eq(expected()))
    }
}

fn compare<Fields: Element, Whole: Element, Peer: Element>(
    bench: &mut Bench,
    count: usize,
    kind: &str,
) {
    let name = format!("{count} {kind}");
    if !bench.selects(&name) {
        return;
    }
    let outgoing: Vec<_> = (0..count * bench.scale()).map(Fields::from).collect();
    let buffers = RefCell::new(Buffers { incoming: outgoing.clone(), outgoing });
    let mut case = Case::new(&name);
    add_route::<_, u8>(&mut case, "plain bytes", &buffers);
    add_route::<_, Whole>(&mut case, "send_padding", &buffers);
    add_route::<_, Fields>(&mut case, "default", &buffers);
    add_route::<_, Peer>(&mut case, "mpi derive", &buffers);
    let times = case.run(bench);
    for (route, peer, target) in [
        ("send_padding", "plain bytes", Target::AtMost(1.1)),
        ("default", "mpi derive", Target::AtMost(1.1)),
        ("mpi derive", "plain bytes", Target::None),
    ] {
        bench.ratio(&name, &format!("{route} / {peer}"), &(&times[route] / &times[peer]), target);
    }
}

/// Sends the buffers as elements of `Wire`, which is `u8` or has the fields of `T`.
fn add_route<'a, T: Element + 'a, Wire: Equivalence>(
    case: &mut Case<'a>,
    name: &'static str,
    buffers: &'a RefCell<Buffers<T>>,
) {
    case.ping_pong(
        name,
        buffers,
        |buffers, other| other.send(&recast::<T, Wire>(&mut buffers.outgoing)),
        |buffers, other| {
            other.receive_into(&mut recast::<T, Wire>(&mut buffers.incoming));
            // Data that nobody has written since the last round would still be in the receiver's cache.
            std::mem::swap(&mut buffers.incoming, &mut buffers.outgoing);
        },
    );
}

/// Looks the datatype up on each call, as passing a slice of `Wire` does.
fn recast<T, Wire: Equivalence>(elements: &mut [T]) -> Recast<'_, T, Wire> {
    Recast(elements, PhantomData)
}

/// The memory of a slice, described to MPI as elements of `Wire`. Padding rules out a `&[u8]`.
struct Recast<'a, T, Wire>(&'a mut [T], PhantomData<Wire>);

// SAFETY: `Wire` describes the same memory as `T`, or bytes, and every value of `T` is valid.
unsafe impl<T, Wire: Equivalence> AsDatatype for Recast<'_, T, Wire> {
    type Out = Wire::Out;

    fn as_datatype(&self) -> Wire::Out {
        Wire::equivalent_datatype()
    }
}

// SAFETY: that many elements of `Wire` span the slice.
unsafe impl<T, Wire> Collection for Recast<'_, T, Wire> {
    fn count(&self) -> Count {
        (size_of_val(self.0) / size_of::<Wire>()).try_into().expect("the count fits an int")
    }
}

// SAFETY: the slice is borrowed.
unsafe impl<T, Wire> Pointer for Recast<'_, T, Wire> {
    fn pointer(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }
}

// SAFETY: the slice is borrowed mutably.
unsafe impl<T, Wire> PointerMut for Recast<'_, T, Wire> {
    fn pointer_mut(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}

// SAFETY: see the impls above.
unsafe impl<T, Wire: Equivalence> Buffer for Recast<'_, T, Wire> {}
// SAFETY: see the impls above.
unsafe impl<T, Wire: Equivalence> BufferMut for Recast<'_, T, Wire> {}
