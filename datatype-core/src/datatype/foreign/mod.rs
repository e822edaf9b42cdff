//! `MpiDatatype` for other crates' types, each behind the feature of its name.

#[cfg(feature = "glam")]
mod glam;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "num-complex")]
mod num_complex;

/// The layout of `Self` as a struct of these public fields, which must be all that it has.
#[cfg(any(feature = "glam", feature = "nalgebra"))]
macro_rules! public_fields {
    ($($field:ident: $type:ty),+) => {{
        // Compiles only if the fields have these types, and there are no others.
        let _ = |Self { $($field),+ }: Self| -> ($($type,)+) { ($($field,)+) };
        $crate::layout::Layout::structure::<Self>(const {
            &[$($crate::layout::Field::new(
                stringify!($field),
                std::mem::offset_of!(Self, $field),
                <$type as $crate::datatype::contract::MpiDatatype>::LAYOUT,
            )),+]
        })
    }};
}
#[cfg(any(feature = "glam", feature = "nalgebra"))]
use public_fields;
