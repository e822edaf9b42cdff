//! The elements of a view, one by one.

use super::typed::{View, ViewMut};
use crate::error::{ArgumentKind, Result};
use crate::transfer::RawView;

impl<'a, T> View<'a, T> {
    /// The selected elements, in the order in which they travel.
    ///
    /// ```
    /// # use mpi_datatype::prelude::*;
    /// # mpi_datatype::run(|_| {
    /// let (matrix, column) = ([1, 2, 3, 4, 5, 6], Selection::<i32>::vector(3, 1, 2)?);
    /// assert_eq!(column.view(&matrix)?.iter()?.sum::<i32>(), 1 + 3 + 5);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// For a selection of fields, whose view does not borrow the rest of each element.
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = &'a T> + Clone + use<'a, T>> {
        // SAFETY: whole elements are borrowed for `'a`.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &*element }))
    }
}

impl<T> ViewMut<'_, T> {
    /// As [`View::iter`].
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = &T> + Clone> {
        // SAFETY: whole elements are borrowed, and nothing writes them while `self` is shared.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &*element }))
    }

    /// As [`View::iter`], to change the elements.
    pub fn iter_mut(&mut self) -> Result<impl ExactSizeIterator<Item = &mut T>> {
        // SAFETY: whole elements are borrowed exclusively, and none is selected twice.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &mut *element }))
    }
}

fn elements<T>(view: RawView<'_>) -> Result<impl ExactSizeIterator<Item = *mut T> + Clone> {
    let is_whole = matches!(&view.element().members[..], [only] if only.name.is_empty());
    let Some(shape) = view.shape().filter(|_| is_whole) else {
        return Err(ArgumentKind::Type.error(format!(
            "a view of `{}` holds only some fields, so it cannot lend whole elements; index the \
             slice itself, with `Shape::indices`",
            view.name()
        )));
    };
    Ok(shape.indices().map(move |index| view.slice().cast::<T>().wrapping_add(index)))
}
