//! What the macros' output and the tuning program refer to.
//! Not part of the API: it may change in any release.

pub use memoffset::offset_of;

pub use crate::base::tuning::{threshold, with_threshold};
#[cfg(feature = "comm")]
pub use crate::calls::view::FieldList;
pub use crate::runtime::registry::datatype_or_panic;
pub use crate::types::codec::{
    BorrowingField, Decoder, Encoder, MessageField, NoImage, PodField, PointerField, Schema,
    SendableField, SerdeField, SkippedField, Step, Summary, Survey, With, failed_in, in_field,
    replace, validated,
};
pub use crate::types::datatype::{
    EquivalenceField, HasRule, MessageKind, Pointer, Probe, Unrecognised,
};
pub use crate::types::layout::{Variant, payload_start, place_fields, verdict};

/// Imported by the derives, to learn whether this crate is where they assume.
pub mod found {
    /// Hides a deprecated function of the same name.
    pub const fn __mpi_datatype_crate() {}
}

/// Stands for a value in code that is only type-checked.
pub fn never<T>() -> T {
    unreachable!()
}

/// The discriminant of `value`.
///
/// # Safety
/// `T` is an enum whose `repr` names the integer `Tag`.
#[allow(unsafe_code)]
pub const unsafe fn tag_of<T, Tag: Copy>(value: T) -> Tag {
    let value = std::mem::ManuallyDrop::new(value);
    // SAFETY: such an enum starts with its tag.
    unsafe { (&raw const value).cast::<Tag>().read() }
}

/// Completes a hand-written [`MpiDatatype`](trait@crate::MpiDatatype) impl with
/// [`MpiMessage`](trait@crate::MpiMessage) and the `mpi` crate's `Equivalence`.
///
/// Write `impl_message_and_equivalence!(Colour)`, or for a generic type
/// `impl_message_and_equivalence!(impl[T: MpiDatatype] Pair<T>)`, with the bounds of your impl.
#[macro_export]
macro_rules! impl_message_and_equivalence {
    (impl[$($generics:tt)*] $type:ty $(where $($bounds:tt)*)?) => {
        // SAFETY: this compiles only for a type that has an `unsafe impl MpiDatatype`.
        $crate::__impl_message_as_image! {
            #[automatically_derived] unsafe impl[$($generics)*] $type $(where $($bounds)*)?
        }

        // SAFETY: the registry's datatype covers every field of the type, and has its extent.
        #[automatically_derived]
        unsafe impl<$($generics)*> $crate::mpi::datatype::Equivalence for $type $(where $($bounds)*)? {
            type Out = $crate::mpi::datatype::DatatypeRef<'static>;

            #[inline]
            fn equivalent_datatype() -> $crate::mpi::datatype::DatatypeRef<'static> {
                $crate::__private::datatype_or_panic::<Self>()
            }
        }
    };
    ($type:ty) => {
        $crate::impl_message_and_equivalence!(impl[] $type);
    };
}

#[doc(hidden)]
pub use impl_message_and_equivalence;
