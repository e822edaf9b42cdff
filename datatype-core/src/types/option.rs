//! An optional value with a fixed layout.

use mpi_datatype_derive::MpiDatatype;

/// A stand-in for `Option` in an [`MpiDatatype`](trait@crate::MpiDatatype).
///
/// `Option` has no defined layout. This is a `u8` tag, 0 or 1, followed by the value where C would
/// put it.
///
/// ```
/// use mpi_datatype::MpiOption;
///
/// let partner: MpiOption<u32> = Some(7).into();
/// assert_eq!(partner.as_option(), Some(&7));
/// assert_eq!(Option::from(partner), Some(7));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, MpiDatatype)]
#[mpi(crate = "crate")]
#[repr(C, u8)]
pub enum MpiOption<T> {
    /// No value.
    #[default]
    None,
    /// A value.
    Some(T),
}

impl<T> MpiOption<T> {
    /// Borrows the value, if there is one.
    pub const fn as_option(&self) -> Option<&T> {
        match self {
            Self::None => None,
            Self::Some(value) => Some(value),
        }
    }

    /// Borrows the value mutably, if there is one.
    pub const fn as_option_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::None => None,
            Self::Some(value) => Some(value),
        }
    }

    /// Takes the value, if there is one.
    pub fn into_option(self) -> Option<T> {
        match self {
            Self::None => None,
            Self::Some(value) => Some(value),
        }
    }
}

impl<T> From<Option<T>> for MpiOption<T> {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Self::Some)
    }
}

impl<T> From<MpiOption<T>> for Option<T> {
    fn from(option: MpiOption<T>) -> Self {
        option.into_option()
    }
}
