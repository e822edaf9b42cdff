//! `MpiDatatype` for other crates' types, each behind the feature of its name.

use crate::types::codec::for_each_series;

for_each_series!("glam.rs": "glam" => glam, "glam033" => glam033, "glam032" => glam032);
for_each_series!("half.rs": "half" => half, "half1" => half1);
for_each_series!("nalgebra.rs": "nalgebra" => nalgebra, "nalgebra034" => nalgebra034, "nalgebra033" => nalgebra033);
for_each_series!("num_complex.rs": "num-complex" => num_complex, "num-complex03" => num_complex03, "num-complex02" => num_complex02);
for_each_series!("uuid.rs": "uuid" => uuid, "uuid08" => uuid08, "uuid07" => uuid07);

/// The layout of `Self` as a struct of these public fields, which must be all that it has.
#[allow(unused_macros, reason = "it depends on the features")]
macro_rules! public_fields {
    ($($field:ident: $type:ty),+) => {{
        // Compiles only if the fields have these types, and there are no others.
        let _ = |Self { $($field),+ }: Self| -> ($($type,)+) { ($($field,)+) };
        $crate::types::layout::Layout::structure::<Self>(const {
            &[$($crate::types::layout::Field::new(
                stringify!($field),
                std::mem::offset_of!(Self, $field),
                <$type as $crate::types::datatype::contract::MpiDatatype>::LAYOUT,
            )),+]
        })
    }};
}
#[allow(unused_imports)]
use public_fields;
