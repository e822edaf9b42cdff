//! `MpiDatatype` for the standard library's types.

use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};

use super::contract::{MpiDatatype, impl_datatype};
use crate::codec::Sendable;
use crate::layout::{Kind, Layout, Scalar};

macro_rules! integers {
    ($($int:ty),+) => {$(
        // SAFETY: an integer takes any bits. `NonZero` has its layout, and takes any but zero.
        impl_datatype! {
            impl[] $int = Layout::of::<Self>(Kind::Scalar(Scalar::integer(<$int>::MIN != 0, size_of::<Self>())));
            impl[] NonZero<$int> = Layout::of::<Self>(Kind::NonZero(Scalar::integer(<$int>::MIN != 0, size_of::<Self>())));
        }
    )+};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

// SAFETY: the scalars are described as themselves, the wrappers are `repr(transparent)`, and the
// rest have no bytes.
impl_datatype! {
    impl[] f32 = Layout::of::<Self>(Kind::Scalar(Scalar::F32));
    impl[] f64 = Layout::of::<Self>(Kind::Scalar(Scalar::F64));
    impl[] bool = Layout::of::<Self>(Kind::Scalar(Scalar::Bool));
    impl[] char = Layout::of::<Self>(Kind::Scalar(Scalar::Char));
    impl[T: MpiDatatype] Wrapping<T> = Layout::same_as::<Self>(T::LAYOUT);
    impl[T: MpiDatatype] Saturating<T> = Layout::same_as::<Self>(T::LAYOUT);
    impl[] () = Layout::structure::<Self>(&[]);
    impl[T: ?Sized] PhantomData<T> = Layout::structure::<Self>(&[]);
}

/// Arrays and tuples are messages whatever they hold, and have an image when they hold datatypes.
macro_rules! composites {
    ($(impl[$($generics:tt)*] $type:ty;)+) => {$(
        // SAFETY: an image is under the same contract.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> MpiDatatype for $type {
            const LAYOUT: &'static Layout = Self::IMAGE.expect(
                "a hand-written `MpiDatatype` needs `impl_message_and_equivalence!`, not `#[derive(MpiMessage)]`",
            );
        }
    )+};
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        composites!(impl[$first: MpiDatatype, $($rest: MpiDatatype),*] ($first, $($rest),*););
        tuples!($($rest)*);
    };
}

composites!(impl[T: MpiDatatype, const N: usize] [T; N];);
tuples!(A B C D E F G H I J K L);
