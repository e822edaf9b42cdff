//! Several views of one slice at once.

use super::disjoint::check_disjoint;
use super::select::Selection;
use super::typed::{View, ViewMut};
use crate::error::Result;

/// Lends reading and writing views of one slice at the same time, as a halo exchange needs.
///
/// Reading views may overlap each other; a writing view may overlap nothing. The check is exact
/// to the element and the field, so interleaved selections pass. Selections remember its result:
/// only the first call with the same lists looks at their elements, and later ones allocate nothing.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// # mpi_datatype::run(|world| {
/// # let (left, right) = (world.this_process(), world.this_process());
/// let mut grid = vec![0.0; 8 * 10];
/// let column = |at| Selection::<f64>::strided(at, &[(8, 10)]);
/// let (west, first, last, east) = (column(0)?, column(1)?, column(8)?, column(9)?);
///
/// let ([a, b], [mut c, mut d]) = split_views(&mut grid, [&first, &last], [&east, &west])?;
/// left.send_receive_view(&a, &right, &mut c)?;
/// right.send_receive_view(&b, &left, &mut d)?;
/// # Ok(()) });
/// ```
///
/// # Errors
/// If a writing selection shares an element with any other, naming both and the index; and as
/// [`Selection::view`] and [`Selection::view_mut`].
#[expect(clippy::type_complexity, reason = "the pattern that takes it apart is the documentation")]
pub fn split_views<'a, T, const READING: usize, const WRITING: usize>(
    slice: &'a mut [T],
    reading: [&'a Selection<T>; READING],
    writing: [&'a Selection<T>; WRITING],
) -> Result<([View<'a, T>; READING], [ViewMut<'a, T>; WRITING])> {
    let slice = std::ptr::from_mut(slice);
    let (reading, writing) = (reading.map(|one| &*one.compiled), writing.map(|one| &*one.compiled));
    // SAFETY: the slice is borrowed exclusively, and the views are returned only if no writer
    // shares a byte with another.
    let views = unsafe {
        (
            try_map(reading, |one| View::new(one, slice))?,
            try_map(writing, |one| ViewMut::new(one, slice))?,
        )
    };
    check_disjoint(&reading, &writing, slice.len()).map(|()| views)
}

/// As [`split_views`], for a number of views that is known only at run time.
///
/// ```
/// # use mpi_datatype::prelude::*;
/// # mpi_datatype::run(|_| {
/// let mut grid = vec![0.0; 8 * 10];
/// let column = |at| Selection::<f64>::strided(at, &[(8, 10)]);
/// let columns = (0..10).map(column).collect::<Result<Vec<_>, _>>()?;
/// let (reading, writing) = mpi_datatype::split_view_lists(&mut grid, &columns[..3], &columns[3..])?;
/// assert_eq!((reading.len(), writing.len()), (3, 7));
/// # Ok(()) });
/// ```
///
/// # Errors
/// As [`split_views`].
#[expect(clippy::type_complexity, reason = "the pair is taken apart at once")]
pub fn split_view_lists<'a, T>(
    slice: &'a mut [T],
    reading: impl IntoIterator<Item = &'a Selection<T>>,
    writing: impl IntoIterator<Item = &'a Selection<T>>,
) -> Result<(Vec<View<'a, T>>, Vec<ViewMut<'a, T>>)> {
    let slice = std::ptr::from_mut(slice);
    let reading = Vec::from_iter(reading.into_iter().map(|one| &*one.compiled));
    let writing = Vec::from_iter(writing.into_iter().map(|one| &*one.compiled));
    // SAFETY: as in `split_views`.
    let views = unsafe {
        (
            reading.iter().map(|one| View::new(one, slice)).collect::<Result<_>>()?,
            writing.iter().map(|one| ViewMut::new(one, slice)).collect::<Result<_>>()?,
        )
    };
    check_disjoint(&reading, &writing, slice.len()).map(|()| views)
}

fn try_map<T, U, const N: usize>(items: [T; N], map: impl Fn(T) -> Result<U>) -> Result<[U; N]> {
    let mapped = items.map(map);
    if let Some(Err(error)) = mapped.iter().find(|result| result.is_err()) {
        return Err(error.clone());
    }
    Ok(mapped.map(|result| result.unwrap_or_else(|_| unreachable!("errors were returned above"))))
}
