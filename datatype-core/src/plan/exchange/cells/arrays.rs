//! The arrays that a step is given.

use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::Block;

/// An array that a plan can read: a slice, a `Vec`, a fixed array, or with the feature `ndarray`
/// one of that crate's. The trait is sealed.
///
/// An `ndarray` array must be contiguous. For a plan of one block, it must have the block's
/// [`local_shape`](Block::local_shape) and [`order`](Block::order). One that serves for two
/// different blocks must have those of either, or a single axis.
pub trait LocalArray<T>: Elements<T> {}

/// An array that a plan can write. The trait is sealed.
pub trait LocalArrayMut<T>: LocalArray<T> + ElementsMut<T> {}

impl<T, A: Elements<T> + ?Sized> LocalArray<T> for A {}
impl<T, A: Elements<T> + ElementsMut<T> + ?Sized> LocalArrayMut<T> for A {}

pub trait Elements<T> {
    fn elements(&self, blocks: &[Block]) -> Result<&[T]>;
}

pub trait ElementsMut<T> {
    fn elements_mut(&mut self, blocks: &[Block]) -> Result<&mut [T]>;
}

macro_rules! like_a_slice {
    ($([$($generics:tt)*] $type:ty;)+) => {$(
        impl<$($generics)*> Elements<T> for $type {
            #[inline]
            fn elements(&self, _: &[Block]) -> Result<&[T]> {
                Ok(self)
            }
        }

        impl<$($generics)*> ElementsMut<T> for $type {
            #[inline]
            fn elements_mut(&mut self, _: &[Block]) -> Result<&mut [T]> {
                Ok(self)
            }
        }
    )+};
}

like_a_slice! {
    [T] [T];
    [T] Vec<T>;
    [T, const N: usize] [T; N];
}

#[cfg(feature = "ndarray")]
mod of_ndarray {
    use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};

    use super::{ArgumentKind, Block, Elements, ElementsMut, Result};
    use crate::cells::geometry::Order;

    fn lies_as<T, D: Dimension>(array: &ArrayRef<T, D>, block: &Block) -> bool {
        let has_order = match block.order() {
            Order::RowMajor => array.is_standard_layout(),
            Order::ColumnMajor => array.t().is_standard_layout(),
        };
        has_order && block.local_lengths().eq(array.shape().iter().copied())
    }

    fn check<T, D: Dimension>(array: &ArrayRef<T, D>, blocks: &[Block]) -> Result<()> {
        let counts_as_slice = blocks.is_empty() || blocks.len() > 1 && array.ndim() == 1;
        if counts_as_slice && array.is_standard_layout()
            || blocks.iter().any(|block| lies_as(array, block))
        {
            return Ok(());
        }
        let describe =
            |block: &Block| format!("{:?} array of shape {:?}", block.order(), block.local_shape());
        let wanted = blocks.iter().map(describe).reduce(|one, other| format!("{one} or {other}"));
        Err(ArgumentKind::Length.error(format!(
            "the plan takes a contiguous {}, but this one has the shape {:?} and the strides {:?}; \
             pass the whole array with its ghosts, in the block's order",
            wanted.as_deref().unwrap_or("RowMajor array"),
            array.shape(),
            array.strides()
        )))
    }

    impl<T, D: Dimension> Elements<T> for ArrayRef<T, D> {
        fn elements(&self, blocks: &[Block]) -> Result<&[T]> {
            check(self, blocks).map(|()| self.as_slice_memory_order().unwrap_or_default())
        }
    }

    impl<T, D: Dimension> ElementsMut<T> for ArrayRef<T, D> {
        fn elements_mut(&mut self, blocks: &[Block]) -> Result<&mut [T]> {
            check(self, blocks).map(|()| self.as_slice_memory_order_mut().unwrap_or_default())
        }
    }

    impl<T, S: Data<Elem = T>, D: Dimension> Elements<T> for ArrayBase<S, D> {
        fn elements(&self, blocks: &[Block]) -> Result<&[T]> {
            ArrayRef::elements(self, blocks)
        }
    }

    impl<T, S: DataMut<Elem = T>, D: Dimension> ElementsMut<T> for ArrayBase<S, D> {
        fn elements_mut(&mut self, blocks: &[Block]) -> Result<&mut [T]> {
            ArrayRef::elements_mut(self, blocks)
        }
    }
}

#[cold]
pub(super) fn kept_apart() -> Error {
    ArgumentKind::Length.error(
        "the plan's pattern keeps its ghosts `apart`, so a step takes two slices; use `copy` or \
         `accumulate_into`",
    )
}

#[cold]
pub(super) fn miscount(planned: usize, given: usize) -> Error {
    ArgumentKind::Length.error(format!(
        "the plan was built for {planned} arrays at a time, but was given {given}; build it with \
         `.arrays({given})`"
    ))
}
