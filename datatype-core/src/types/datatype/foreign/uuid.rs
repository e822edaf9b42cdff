//! A `Uuid` is a struct around its bytes.

use super::library::Uuid;
use crate::types::datatype::contract::impl_datatype;
use crate::types::layout::{Field, Layout};

const _: fn(&Uuid) -> &[u8; size_of::<Uuid>()] = Uuid::as_bytes;

// SAFETY: it lends all its bytes as an array, as just proved, and `from_bytes` takes any.
impl_datatype! {
    unsafe impl[] Uuid = Layout::structure::<Self>(const { &[Field::new("uuid", 0, <[u8; 16]>::LAYOUT)] });
}
