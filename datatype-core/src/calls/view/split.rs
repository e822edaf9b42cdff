//! Several views of one slice at once.

use super::select::Selection;
use super::typed::{View, ViewMut, split};
use crate::base::error::Result;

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
    let (reading, writing) = split(slice, &reading, &writing)?;
    Ok((to_array(reading), to_array(writing)))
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
    let (reading, writing) = (Vec::from_iter(reading), Vec::from_iter(writing));
    let (reading, writing) = split(slice, &reading, &writing)?;
    Ok((reading.collect(), writing.collect()))
}

#[inline]
fn to_array<V, const N: usize>(mut views: impl Iterator<Item = V>) -> [V; N] {
    std::array::from_fn(|_| views.next().expect("each selection has a view"))
}
