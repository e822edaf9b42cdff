//! Floats of 16 bits. MPI has none, so each is a struct around its bits: a built-in sum of those
//! would be wrong, and the field's name keeps the two kinds apart.

use super::library::{bf16, f16};
use crate::types::datatype::contract::impl_datatype;
use crate::types::layout::{Field, Layout};

const _: () = assert!(size_of::<f16>() == 2 && size_of::<bf16>() == 2);

// SAFETY: each has 16 bits, and `from_bits` takes any.
impl_datatype! {
    unsafe impl[] f16 = Layout::structure::<Self>(const { &[Field::new("f16_bits", 0, u16::LAYOUT)] });
    unsafe impl[] bf16 = Layout::structure::<Self>(const { &[Field::new("bf16_bits", 0, u16::LAYOUT)] });
}
