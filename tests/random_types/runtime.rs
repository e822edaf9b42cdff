// The fixed part of the generated program, which is rank 0 beside the three peers.
//
// Values are compared by a digest of their fields that does not use the library. For each type:
//
// 1. C receives an array with a datatype of its own, reports the digest that it reads at gcc's
//    offsets, and sends the array back. Both ends receive between guard bytes.
// 2. Each peer receives the array with the exported datatype, and returns its memory as plain
//    bytes, so that a wrong order or offset cannot cancel out.

use std::fs;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::NonZeroU16;

use fastrand::Rng;
use mpi_datatype::MpiDatatype;
use mpi_datatype::export::{self, Module};
use mpi_datatype::mpi::topology::SimpleCommunicator;
use mpi_datatype::mpi::{self, Rank, traits::*};

/// An array has three items and this many bytes more, so that MPI sends it in fragments.
const EXTRA_BYTES: usize = 40_000;
const GUARD: u8 = 0xa5;
const C: Rank = 1;
const FORTRAN: Rank = 2;
const PYTHON: Rank = 3;

trait Value: Copy {
    fn random(rng: &mut Rng) -> Self;
    fn digest(self, hash: &mut u64);
}

macro_rules! leaves {
    ($($type:ty: |$rng:ident| $random:expr, |$value:ident| $integer:expr;)+) => {$(
        impl Value for $type {
            fn random($rng: &mut Rng) -> Self {
                $random
            }

            fn digest(self, hash: &mut u64) {
                let $value = self;
                for byte in $integer.to_ne_bytes() {
                    *hash = hash.wrapping_mul(1_000_003).wrapping_add(u64::from(byte) + 1);
                }
            }
        }
    )+};
    ($($int:ident)+) => { leaves!($($int: |rng| rng.$int(..), |value| value;)+); };
}

leaves!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128);
leaves! {
    f32: |rng| rng.f32(), |value| value.to_bits();
    f64: |rng| rng.f64(), |value| value.to_bits();
    bool: |rng| rng.bool(), |value| u8::from(value);
    char: |rng| rng.char(..), |value| u32::from(value);
    NonZeroU16: |rng| NonZeroU16::new(rng.u16(1..)).unwrap(), |value| value.get();
}

impl Value for PhantomData<f64> {
    fn random(_: &mut Rng) -> Self {
        Self
    }

    fn digest(self, _: &mut u64) {}
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn random(rng: &mut Rng) -> Self {
        std::array::from_fn(|_| T::random(rng))
    }

    fn digest(self, hash: &mut u64) {
        for index in 0..N {
            self[index].digest(hash);
        }
    }
}

struct Case {
    add_to: fn(Module, &str) -> Module,
    /// The ranks whose language can express the type.
    peers: Vec<Rank>,
    check: fn(&SimpleCommunicator, &[Rank], &mut Rng),
}

fn case<T: Value + MpiDatatype + Equivalence>() -> Case {
    let mut peers = vec![C];
    for (peer, source) in [(FORTRAN, export::fortran::<T>()), (PYTHON, export::python::<T>())] {
        match source.map_err(|error| error.to_string()) {
            Ok(_) => peers.push(peer),
            Err(why) => {
                assert!(why.contains("128-bit") || (peer == FORTRAN && why.contains("packed")))
            }
        }
    }
    Case { add_to: Module::with_name::<T>, peers, check: check::<T> }
}

fn run(cases: &[Case]) {
    if std::env::args().nth(1).is_some() {
        return write_exports(cases);
    }
    let universe = mpi::initialize().unwrap();
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    assert_eq!(universe.world().size(), 4);
    for (index, case) in cases.iter().enumerate() {
        (case.check)(&universe.world(), &case.peers, &mut Rng::with_seed(index as u64));
    }
    let count = |peer| cases.iter().filter(|case| case.peers.contains(&peer)).count();
    println!(
        "checked {} types, {} in Fortran, {} in Python",
        count(C),
        count(FORTRAN),
        count(PYTHON)
    );
    assert!(count(FORTRAN) >= cases.len() / 4 && count(PYTHON) >= cases.len() / 2);
}

fn write_exports(cases: &[Case]) {
    let named = |peer| {
        let numbered = cases.iter().enumerate().filter(move |(_, case)| case.peers.contains(&peer));
        numbered.map(|(index, case)| (format!("T{index}"), case))
    };
    let module = |peer| {
        named(peer).fold(Module::new("exported"), |to, (name, case)| (case.add_to)(to, &name))
    };
    let calls = named(FORTRAN).map(|(name, _)| format!("call echo({name}_datatype())\n"));
    fs::write("calls.inc", calls.collect::<String>()).unwrap();
    fs::write("exported.h", module(C).c().unwrap()).unwrap();
    fs::write("exported.f90", module(FORTRAN).fortran().unwrap()).unwrap();
    fs::write("exported.py", module(PYTHON).python().unwrap()).unwrap();
}

fn check<T: Value + MpiDatatype + Equivalence>(
    world: &SimpleCommunicator,
    peers: &[Rank],
    rng: &mut Rng,
) {
    let name = T::LAYOUT.name();
    let digest = |items: &[T]| {
        let mut hash = 0;
        items.iter().for_each(|item| item.digest(&mut hash));
        hash
    };
    let count = 3 + EXTRA_BYTES / size_of::<T>();
    let sent: Vec<T> = (0..count).map(|_| T::random(rng)).collect();
    let expected = digest(&sent);
    let c = world.process_at_rank(C);
    c.send(&sent[..]);
    let report = [expected, T::LAYOUT.wire_size() as u64];
    assert_eq!(c.receive_vec::<u64>().0, report, "C's digest and size of {name}");
    assert_eq!(digest(&receive_between_guards(&c, count)), expected, "{name} from C");

    for &peer in peers {
        let process = world.process_at_rank(peer);
        process.send(&sent[..]);
        assert_eq!(
            process.receive::<i32>().0 as usize,
            T::LAYOUT.wire_size(),
            "{name} on rank {peer}"
        );
        let (memory, _) = process.receive_vec::<u8>();
        assert_eq!(memory.len(), size_of_val(&sent[..]), "the extent of {name} on rank {peer}");
        // SAFETY: the size is right, and the fields hold what was sent unless this test fails.
        let read = |item: &[u8]| unsafe { item.as_ptr().cast::<T>().read_unaligned() };
        let returned: Vec<T> = memory.chunks(size_of::<T>()).map(read).collect();
        assert_eq!(digest(&returned), expected, "{name} on rank {peer}");
    }
}

fn receive_between_guards<T: Value + Equivalence>(source: &impl Source, count: usize) -> Vec<T> {
    let guards = 256usize.div_ceil(size_of::<T>());
    let mut memory = vec![MaybeUninit::<T>::uninit(); guards + count + guards];
    let start = memory.as_mut_ptr().cast::<T>();
    // SAFETY: every access lies within `memory`. The items are written before they are borrowed,
    // and the guards are only ever bytes.
    unsafe {
        start.write_bytes(GUARD, guards + count + guards);
        let blank = T::random(&mut Rng::with_seed(u64::MAX));
        (0..count).for_each(|index| start.add(guards + index).write(blank));
        let items = std::slice::from_raw_parts_mut(start.add(guards), count);
        source.receive_into(items);
        for guard in [start, start.add(guards + count)] {
            let bytes = std::slice::from_raw_parts(guard.cast::<u8>(), guards * size_of::<T>());
            assert!(bytes == vec![GUARD; bytes.len()], "{} overran", std::any::type_name::<T>());
        }
        items.to_vec()
    }
}
