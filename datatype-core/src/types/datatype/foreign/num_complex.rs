//! Complex numbers. Those of floats are MPI's own complex types, so built-in reductions work.

use std::mem::offset_of;

use super::library::Complex;
use crate::types::datatype::contract::impl_datatype;
use crate::types::layout::{Kind, Layout, Scalar};

macro_rules! complex {
    ($($part:ty => $layout:expr;)+) => {$(
        const _: () = assert!(
            offset_of!(Complex<$part>, re) == 0 && offset_of!(Complex<$part>, im) == size_of::<$part>()
        );
        // SAFETY: the real part is followed by the imaginary one, as asserted, and the layout's
        // constructor asserts that there is nothing else.
        impl_datatype!(unsafe impl[] Complex<$part> = $layout;);
    )+};
}

complex! {
    f32 => Layout::of::<Self>(Kind::Scalar(Scalar::Complex32));
    f64 => Layout::of::<Self>(Kind::Scalar(Scalar::Complex64));
    i8 => Layout::same_as::<Self>(<[i8; 2]>::LAYOUT);
    i16 => Layout::same_as::<Self>(<[i16; 2]>::LAYOUT);
    i32 => Layout::same_as::<Self>(<[i32; 2]>::LAYOUT);
    i64 => Layout::same_as::<Self>(<[i64; 2]>::LAYOUT);
}
