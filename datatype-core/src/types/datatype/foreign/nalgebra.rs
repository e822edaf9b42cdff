//! nalgebra's fixed-size types. A vector is an array, and a matrix an array of columns.

use std::mem::offset_of;

use super::library::{DualQuaternion, Isometry, Point, Quaternion, Rotation, SMatrix, SVector, Scalar, Scale, Translation, Unit};
use crate::types::datatype::foreign::public_fields;
use crate::types::datatype::contract::{MpiDatatype, impl_datatype};
use crate::types::layout::Layout;

// SAFETY: each `same_as` type is `repr(C)` or `repr(transparent)` around one field, and `same_as`
// asserts that the field fills it. A matrix's field is `ArrayStorage`, a transparent
// `[[T; R]; C]`. That a `Unit` or `Rotation` is normalised is no condition of safety: both have
// safe unchecked constructors.
impl_datatype! {
    unsafe impl[T: MpiDatatype, const R: usize, const C: usize] SMatrix<T, R, C> = {
        assert!(offset_of!(Self, data.0) == 0);
        if C == 1 {
            Layout::same_as::<Self>(<[T; R]>::LAYOUT)
        } else {
            Layout::same_as::<Self>(<[[T; R]; C]>::LAYOUT).with_matrix_rows(R)
        }
    };
    unsafe impl[T: MpiDatatype + Scalar, const D: usize] Point<T, D> =
        Layout::same_as::<Self>(SVector::<T, D>::LAYOUT);
    unsafe impl[T: MpiDatatype] Quaternion<T> = Layout::same_as::<Self>(SVector::<T, 4>::LAYOUT);
    unsafe impl[T: MpiDatatype] Unit<T> = Layout::same_as::<Self>(T::LAYOUT);
    unsafe impl[T: MpiDatatype, const D: usize] Translation<T, D> =
        Layout::same_as::<Self>(SVector::<T, D>::LAYOUT);
    unsafe impl[T: MpiDatatype, const D: usize] Scale<T, D> =
        Layout::same_as::<Self>(SVector::<T, D>::LAYOUT);
    unsafe impl[T: MpiDatatype, const D: usize] Rotation<T, D> =
        Layout::same_as::<Self>(SMatrix::<T, D, D>::LAYOUT);
    unsafe impl[T: MpiDatatype] DualQuaternion<T> = public_fields!(real: Quaternion<T>, dual: Quaternion<T>);
    unsafe impl[T: MpiDatatype, R: MpiDatatype, const D: usize] Isometry<T, R, D> =
        public_fields!(rotation: R, translation: Translation<T, D>);
}
