//! glam's types. A vector or quaternion is an array, and a matrix an array of columns.
//!
//! The fields differ with the SIMD backend, and are often private. So each layout is proved while
//! compiling, by building a value from 1, 2, 3, … and finding those numbers in its bytes.

use super::library::*;
use crate::types::datatype::foreign::public_fields;
use crate::types::datatype::contract::{impl_datatype, numbers_in};
use crate::types::layout::Layout;

/// `Type as shape = value`, where `value` is built from `numbers` and must hold them in order. A
/// matrix also gives its `rows`.
macro_rules! arrays {
    ($number:ty: $($type:ty as $shape:ty $(, rows $rows:literal)? = |$numbers:ident| $value:expr;)+) => {$(
        const _: () = {
            const LEN: usize = size_of::<$shape>() / size_of::<$number>();
            let found = numbers_in!({
                let (mut $numbers, mut index) = ([0 as $number; LEN], 0);
                while index < LEN {
                    $numbers[index] = (index + 1) as $number;
                    index += 1;
                }
                $value
            }, $type => [$number; LEN]);
            let mut index = 0;
            while index < LEN {
                assert!(found[index] == (index + 1) as $number, "glam has changed this type's layout");
                index += 1;
            }
        };
        // SAFETY: the type is these numbers and nothing else, as just proved, and glam's safe
        // constructors take any.
        impl_datatype!(unsafe impl[] $type = Layout::same_as::<Self>(<$shape>::LAYOUT)$(.with_matrix_rows($rows))?;);
    )+};
}

macro_rules! vectors {
    ($($number:ty: $two:ty, $three:ty, $four:ty;)+) => {$(
        arrays! { $number:
            $two as [$number; 2] = |numbers| <$two>::from_array(numbers);
            $three as [$number; 3] = |numbers| <$three>::from_array(numbers);
            $four as [$number; 4] = |numbers| <$four>::from_array(numbers);
        }
    )+};
}

vectors! {
    f32: Vec2, Vec3, Vec4;
    f64: DVec2, DVec3, DVec4;
    i8: I8Vec2, I8Vec3, I8Vec4;
    i16: I16Vec2, I16Vec3, I16Vec4;
    i32: IVec2, IVec3, IVec4;
    i64: I64Vec2, I64Vec3, I64Vec4;
    isize: ISizeVec2, ISizeVec3, ISizeVec4;
    u8: U8Vec2, U8Vec3, U8Vec4;
    u16: U16Vec2, U16Vec3, U16Vec4;
    u32: UVec2, UVec3, UVec4;
    u64: U64Vec2, U64Vec3, U64Vec4;
    usize: USizeVec2, USizeVec3, USizeVec4;
}

arrays! { f32:
    Quat as [f32; 4] = |numbers| Quat::from_array(numbers);
    Mat2 as [[f32; 2]; 2], rows 2 = |numbers| Mat2::from_cols_array(&numbers);
    Mat3 as [[f32; 3]; 3], rows 3 = |numbers| Mat3::from_cols_array(&numbers);
    Mat4 as [[f32; 4]; 4], rows 4 = |numbers| Mat4::from_cols_array(&numbers);
}

arrays! { f64:
    DQuat as [f64; 4] = |numbers| DQuat::from_array(numbers);
    DMat2 as [[f64; 2]; 2], rows 2 = |numbers| DMat2::from_cols_array(&numbers);
    DMat3 as [[f64; 3]; 3], rows 3 = |numbers| DMat3::from_cols_array(&numbers);
    DMat4 as [[f64; 4]; 4], rows 4 = |numbers| DMat4::from_cols_array(&numbers);
}

const _: () = {
    // It would not compile if a spare lane were padding.
    let vector = numbers_in!(Vec3A::new(1.0, 2.0, 3.0), Vec3A => [f32; 4]);
    let matrix = numbers_in!(Mat3A::IDENTITY, Mat3A => [[f32; 4]; 3]);
    assert!(matches!(vector, [1.0, 2.0, 3.0, _]) && !vector[3].is_nan());
    assert!(matches!(matrix, [[1.0, 0.0, 0.0, _], [0.0, 1.0, 0.0, _], [0.0, 0.0, 1.0, _]]));
};

// SAFETY: the first two are proved above. Their spare lanes travel too: a SIMD register with an
// unwritten lane is no valid value, and glam ignores what that lane holds. The others are their
// public fields.
impl_datatype! {
    unsafe impl[] Vec3A = Layout::same_as::<Self>(<[f32; 4]>::LAYOUT);
    unsafe impl[] Mat3A = Layout::same_as::<Self>(<[[f32; 4]; 3]>::LAYOUT).with_matrix_rows(3);
    unsafe impl[] Affine2 = public_fields!(matrix2: Mat2, translation: Vec2);
    unsafe impl[] Affine3 = public_fields!(matrix3: Mat3, translation: Vec3);
    unsafe impl[] Affine3A = public_fields!(matrix3: Mat3A, translation: Vec3A);
    unsafe impl[] DAffine2 = public_fields!(matrix2: DMat2, translation: DVec2);
    unsafe impl[] DAffine3 = public_fields!(matrix3: DMat3, translation: DVec3);
    unsafe impl[] BVec2 = public_fields!(x: bool, y: bool);
    unsafe impl[] BVec3 = public_fields!(x: bool, y: bool, z: bool);
    unsafe impl[] BVec4 = public_fields!(x: bool, y: bool, z: bool, w: bool);
}
