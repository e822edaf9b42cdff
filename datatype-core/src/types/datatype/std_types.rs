//! `MpiDatatype` for the standard library's types.

use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};

use super::contract::{MpiDatatype, impl_datatype};
use crate::types::layout::{Kind, Layout, Scalar};

macro_rules! integers {
    ($($int:ty),+) => {$(
        // SAFETY: an integer takes any bits. `NonZero` has its layout, and takes any but zero.
        impl_datatype! {
            unsafe impl[] $int = Layout::of::<Self>(Kind::Scalar(Scalar::integer(<$int>::MIN != 0, size_of::<Self>())));
            unsafe impl[] NonZero<$int> = Layout::of::<Self>(Kind::NonZero(Scalar::integer(<$int>::MIN != 0, size_of::<Self>())));
        }
    )+};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

// SAFETY: the scalars are described as themselves, the wrappers are `repr(transparent)`, and the
// rest have no bytes.
impl_datatype! {
    unsafe impl[] f32 = Layout::of::<Self>(Kind::Scalar(Scalar::F32));
    unsafe impl[] f64 = Layout::of::<Self>(Kind::Scalar(Scalar::F64));
    unsafe impl[] bool = Layout::of::<Self>(Kind::Scalar(Scalar::Bool));
    unsafe impl[] char = Layout::of::<Self>(Kind::Scalar(Scalar::Char));
    unsafe impl[T: MpiDatatype] Wrapping<T> = Layout::same_as::<Self>(T::LAYOUT);
    unsafe impl[T: MpiDatatype] Saturating<T> = Layout::same_as::<Self>(T::LAYOUT);
    unsafe impl[] () = Layout::structure::<Self>(&[]);
    unsafe impl[T: ?Sized] PhantomData<T> = Layout::structure::<Self>(&[]);
}
