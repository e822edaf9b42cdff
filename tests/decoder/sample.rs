//! Makes random values, and checks and compares values without trusting them to be valid.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::CString;
use std::fmt::Debug;
use std::hash::Hash;
use std::net::IpAddr;
use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nalgebra::{DMatrix, Scalar};
use ndarray::{Array2, ShapeBuilder};
use smallvec::SmallVec;

/// The size from which a block is sent and received in place.
pub const IN_PLACE_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct Maker {
    pub rng: fastrand::Rng,
    /// How many more collections may be long enough to travel in place.
    long_ones: usize,
    /// How many more elements the short collections may have, which ends a recursion.
    elements: usize,
}

impl Maker {
    pub fn new(seed: u64, long_ones: usize) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), long_ones, elements: 24 }
    }

    pub fn make<T: Sample>(&mut self) -> T {
        T::make(self)
    }

    fn many<T: Sample, C: FromIterator<T>>(&mut self) -> C {
        let len = if self.long_ones > 0 && !std::mem::needs_drop::<T>() && self.rng.u8(..4) > 0 {
            self.long_ones -= 1;
            let threshold = IN_PLACE_BYTES / size_of::<T>().max(1);
            let beyond = if self.rng.bool() { 4 + 64 / size_of::<T>().max(1) } else { threshold };
            threshold - 2 + self.rng.usize(..beyond)
        } else {
            self.rng.usize(..=self.elements.min(5))
        };
        self.elements = self.elements.saturating_sub(len.min(5));
        (0..len).map(|_| self.make()).collect()
    }
}

pub trait Sample: Sized {
    fn make(maker: &mut Maker) -> Self;

    /// Appends bytes that are equal for equal values. Panics on an invalid value.
    fn trace(&self, trace: &mut Vec<u8>);

    fn traced(&self) -> Vec<u8> {
        let mut trace = Vec::new();
        self.trace(&mut trace);
        trace
    }
}

/// The first bytes of `value`, read so that the compiler cannot assume them valid.
///
/// # Safety
/// `value` starts with an aligned `Bits` that is not padding.
pub unsafe fn bits<Bits>(value: &impl Sized) -> Bits {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::from_ref(std::hint::black_box(value)).cast::<Bits>().read_volatile() }
}

macro_rules! scalars {
    ($($type:ty as $bits:ty: $make:expr, $is_valid:expr;)+) => {$(
        impl Sample for $type {
            fn make(maker: &mut Maker) -> Self {
                let make: fn(&mut fastrand::Rng) -> Self = $make;
                make(&mut maker.rng)
            }

            fn trace(&self, trace: &mut Vec<u8>) {
                // SAFETY: the two types have the same size and alignment.
                let (bits, is_valid): ($bits, fn($bits) -> bool) = (unsafe { bits(self) }, $is_valid);
                assert!(is_valid(bits), "a `{}` holds {bits}", stringify!($type));
                trace.extend_from_slice(&bits.to_le_bytes());
            }
        }
    )+};
}

scalars! {
    u8 as u8: |rng| rng.u8(..), |_| true;
    u16 as u16: |rng| rng.u16(..), |_| true;
    u32 as u32: |rng| rng.u32(..), |_| true;
    u64 as u64: |rng| rng.u64(..) >> rng.u8(..64), |_| true;
    i128 as u128: |rng| rng.i128(..), |_| true;
    f32 as u32: |rng| f32::from_bits(rng.u32(..)), |_| true;
    f64 as u64: |rng| f64::from_bits(rng.u64(..)), |_| true;
    bool as u8: |rng| rng.bool(), |bits| bits < 2;
    char as u32: |rng| rng.char(..), |bits| bits < 0xd800 || (0xe000..0x11_0000).contains(&bits);
    // One bit, so that a flip can make it zero.
    NonZero<u16> as u16: |rng| NonZero::new(1 << rng.u8(..16)).unwrap(), |bits| bits != 0;
}

impl Sample for String {
    fn make(maker: &mut Maker) -> Self {
        let bytes: Vec<u8> = maker.many();
        let text = bytes.iter().map(|&byte| if byte < 4 { '€' } else { char::from(byte / 2) });
        text.collect()
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        str::from_utf8(std::hint::black_box(self.as_bytes())).expect("a `String` holds UTF-8");
        trace.extend_from_slice(&self.len().to_le_bytes());
        trace.extend_from_slice(self.as_bytes());
    }
}

impl Sample for Box<str> {
    fn make(maker: &mut Maker) -> Self {
        String::make(maker).into()
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        String::from(&**self).trace(trace);
    }
}

fn trace_all<'a, T: Sample + 'a>(all: impl ExactSizeIterator<Item = &'a T>, trace: &mut Vec<u8>) {
    trace.extend_from_slice(&all.len().to_le_bytes());
    for element in all {
        assert!(std::ptr::from_ref(std::hint::black_box(element)).is_aligned());
        element.trace(trace);
    }
}

macro_rules! sequences {
    ($($type:ty),+) => {$(
        impl<T: Sample> Sample for $type {
            fn make(maker: &mut Maker) -> Self {
                maker.many()
            }

            fn trace(&self, trace: &mut Vec<u8>) {
                trace_all(self.iter(), trace);
            }
        }
    )+};
}

sequences!(Vec<T>, Box<[T]>);

impl<T: Sample> Sample for VecDeque<T> {
    /// Half of them wrap around the end of their buffer.
    fn make(maker: &mut Maker) -> Self {
        let mut deque: Self = maker.many();
        deque.rotate_left(if maker.rng.bool() { deque.len() / 3 } else { 0 });
        deque
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        trace_all(self.iter(), trace);
    }
}

macro_rules! keyed {
    ($(impl[$($generics:tt)*] $type:ty: $entry:ty, |$pattern:pat_param| $traced:expr;)+) => {$(
        impl<$($generics)*> Sample for $type {
            fn make(maker: &mut Maker) -> Self {
                maker.many::<$entry, _>()
            }

            fn trace(&self, trace: &mut Vec<u8>) {
                let mut entries: Vec<Vec<u8>> = self.iter().map(|$pattern| $traced).collect();
                entries.sort();
                trace_all(entries.iter(), trace);
            }
        }
    )+};
}

keyed! {
    impl[K: Sample + Ord] BTreeSet<K>: K, |key| key.traced();
    impl[K: Sample + Eq + Hash] HashSet<K>: K, |key| key.traced();
    impl[K: Sample + Ord, V: Sample] BTreeMap<K, V>: (K, V), |(k, v)| [k.traced(), v.traced()].concat();
    impl[K: Sample + Eq + Hash, V: Sample] HashMap<K, V>: (K, V), |(k, v)| [k.traced(), v.traced()].concat();
}

impl Sample for () {
    fn make(_: &mut Maker) {}

    fn trace(&self, _: &mut Vec<u8>) {}
}

impl<A: Sample, B: Sample> Sample for (A, B) {
    fn make(maker: &mut Maker) -> Self {
        (maker.make(), maker.make())
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        self.0.trace(trace);
        self.1.trace(trace);
    }
}

impl<T: Sample, const N: usize> Sample for [T; N] {
    fn make(maker: &mut Maker) -> Self {
        std::array::from_fn(|_| maker.make())
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        trace_all(self.iter(), trace);
    }
}

impl<T: Sample> Sample for Box<T> {
    fn make(maker: &mut Maker) -> Self {
        Box::new(maker.make())
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        T::trace(self, trace);
    }
}

impl<T: Sample> Sample for Option<T> {
    fn make(maker: &mut Maker) -> Self {
        (maker.rng.u8(..4) > 0).then(|| maker.make())
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        trace_all(self.iter(), trace);
    }
}

impl<T: Sample, E: Sample> Sample for Result<T, E> {
    fn make(maker: &mut Maker) -> Self {
        if maker.rng.bool() { Ok(maker.make()) } else { Err(maker.make()) }
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        trace_all(self.iter(), trace);
        trace_all(self.as_ref().err().into_iter(), trace);
    }
}

/// `Type: the sample that it is made from, how, and its trace`.
macro_rules! converted {
    ($(impl[$($generics:tt)*] $type:ty: $from:ty, $make:expr, $traced:expr;)+) => {$(
        impl<$($generics)*> Sample for $type {
            fn make(maker: &mut Maker) -> Self {
                let make: fn($from) -> Self = $make;
                make(maker.make())
            }

            fn trace(&self, trace: &mut Vec<u8>) {
                let traced: fn(&Self) -> Vec<u8> = $traced;
                let traced = traced(self);
                trace.extend_from_slice(&traced.len().to_le_bytes());
                trace.extend(traced);
            }
        }
    )+};
}

fn debug(value: &impl Debug) -> Vec<u8> {
    format!("{value:?}").into_bytes()
}

converted! {
    impl[] Duration: (u64, u32), |(secs, nanos)| Self::new(secs / 2, nanos), debug;
    impl[] SystemTime: (u32, u32), |(secs, nanos)| UNIX_EPOCH - Duration::new(secs.into(), nanos), debug;
    impl[] PathBuf: String, Self::from, debug;
    impl[] CString: String, |text| Self::new(text).unwrap(), |text| Self::new(text.as_bytes()).unwrap().into();
    impl[] Ordering: (bool, bool), |(a, b)| a.cmp(&b), debug;
    impl[] IpAddr: Result<[u8; 4], [u8; 16]>, |ip| ip.map_or_else(Self::from, Self::from), debug;
    impl[T: Sample] Range<T>: (T, T), |(a, b)| a..b, |range| [range.start.traced(), range.end.traced()].concat();
    impl[T: Sample] Arc<[T]>: Vec<T>, Self::from, |all| all.iter().flat_map(T::traced).collect();
    impl[T: Sample] Rc<RefCell<T>>: T, |value| Rc::new(value.into()), |cell| cell.borrow().traced();
    impl[] Cow<'static, str>: String, Self::from, |text| text.to_string().traced();
    impl[T: Sample] LinkedList<T>: Vec<T>, Self::from_iter, |all| all.iter().flat_map(T::traced).collect();
    impl[T: Sample] SmallVec<[T; 2]>: Vec<T>, Self::from_vec, |all| all.iter().flat_map(T::traced).collect();
    impl[T: Sample + Scalar] DMatrix<T>: Vec<[T; 2]>,
        |columns| Self::from_vec(2, columns.len(), columns.into_flattened()),
        |matrix| [debug(&matrix.shape()), matrix.iter().flat_map(T::traced).collect()].concat();
    impl[T: Sample] Array2<T>: (Vec<[T; 2]>, bool),
        |(rows, by_columns)| Self::from_shape_vec((rows.len(), 2).set_f(by_columns), rows.into_flattened()).unwrap(),
        |array| [debug(&array.shape()), array.iter().flat_map(T::traced).collect()].concat();
}
