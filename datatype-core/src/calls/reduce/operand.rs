//! What a reduction takes and gives.

use crate::types::datatype::MpiDatatype;

/// The operand of a reduction: one [`MpiDatatype`](trait@MpiDatatype), or a slice or `Vec` of them
/// that is reduced element by element.
///
/// An array `[T; N]` is one value. To reduce its elements apart, pass `&array[..]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be reduced",
    label = "not an `MpiDatatype`, nor a slice or `Vec` of one",
    note = "for a fixed-size type of your own, add `#[derive(MpiDatatype)]` and `#[repr(C)]` to it",
    note = "for values of varying length, call `all_reduce_messages`"
)]
pub trait Reducible: sealed::Sealed {
    /// What the closure combines.
    type Element: MpiDatatype;
    /// The result: a value for a value, and a `Vec` for a slice or `Vec`.
    type Output;

    #[doc(hidden)]
    fn elements(&self) -> &[Self::Element];

    #[doc(hidden)]
    fn output(elements: Vec<Self::Element>) -> Self::Output;
}

mod sealed {
    use super::MpiDatatype;

    pub trait Sealed {}

    impl<T: MpiDatatype> Sealed for T {}
    impl<T: MpiDatatype> Sealed for [T] {}
    impl<T: MpiDatatype> Sealed for Vec<T> {}
}

#[diagnostic::do_not_recommend]
impl<T: MpiDatatype> Reducible for T {
    type Element = T;
    type Output = T;

    fn elements(&self) -> &[T] {
        std::slice::from_ref(self)
    }

    fn output(mut elements: Vec<T>) -> T {
        elements.pop().expect("one element was reduced")
    }
}

macro_rules! sequences {
    ($($sequence:ty),+) => {$(
        impl<T: MpiDatatype> Reducible for $sequence {
            type Element = T;
            type Output = Vec<T>;

            fn elements(&self) -> &[T] {
                self
            }

            fn output(elements: Vec<T>) -> Vec<T> {
                elements
            }
        }
    )+};
}

sequences!([T], Vec<T>);
