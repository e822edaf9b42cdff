//! Several views of one slice at once.

use std::sync::Arc;

use super::select::Selection;
use super::typed::{View, ViewMut};
use crate::error::{ArgumentKind, Result};
use crate::geometry::Footprint;
use crate::transfer::CompiledSelection;

/// How many others a selection remembers being disjoint from, before it starts afresh.
const REMEMBERED: usize = 1024;

/// Lends reading and writing views of one slice at the same time, as a halo exchange needs.
///
/// Reading views may overlap each other; a writing view may overlap nothing. The check is exact
/// to the element and the field, so interleaved selections pass. Selections remember its result:
/// only the first call with them looks at their elements, and later ones allocate nothing.
///
/// ```no_run
/// use mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// # fn main() -> mpi_datatype::Result<()> {
/// # let universe = mpi::initialize().unwrap();
/// # let world = universe.world();
/// # let (left, right) = (world.process_at_rank(0), world.process_at_rank(2));
/// let mut grid = vec![0.0; 8 * 10];
/// let column = |at| Selection::<f64>::strided(at, &[(8, 10)]);
/// let (west, first, last, east) = (column(0)?, column(1)?, column(8)?, column(9)?);
///
/// let ([a, b], [mut c, mut d]) = split_views(&mut grid, [&first, &last], [&east, &west])?;
/// left.send_receive_view(&a, &right, &mut c)?;
/// right.send_receive_view(&b, &left, &mut d)?;
/// # Ok(()) }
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
    let (reading, writing) = (reading.map(|one| &one.compiled), writing.map(|one| &one.compiled));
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

fn try_map<T, U, const N: usize>(items: [T; N], map: impl Fn(T) -> Result<U>) -> Result<[U; N]> {
    let mapped = items.map(map);
    if let Some(Err(error)) = mapped.iter().find(|result| result.is_err()) {
        return Err(error.clone());
    }
    Ok(mapped.map(|result| result.unwrap_or_else(|_| unreachable!("errors were returned above"))))
}

/// All selections fit a slice of `len` elements, and no writer repeats one.
fn check_disjoint(
    reading: &[&Arc<CompiledSelection>],
    writing: &[&Arc<CompiledSelection>],
    len: usize,
) -> Result<()> {
    if len == 0 {
        return Ok(());
    }
    for (nth, writer) in writing.iter().enumerate() {
        let known = &mut writer.cache().disjoint;
        let mut footprint = None;
        let readers = reading.iter().enumerate().map(|(at, selection)| ("reading", at, selection));
        let writers =
            writing[..nth].iter().enumerate().map(|(at, selection)| ("writing", at, selection));
        for (role, at, other) in readers.chain(writers) {
            let Err(place) = known.binary_search(&other.id) else { continue };
            if let Some((index, field)) = shared(writer, &mut footprint, other) {
                let field = if field.is_empty() { String::new() } else { format!("`{field}` at ") };
                return Err(ArgumentKind::Overlap.error(format!(
                    "writing selection {nth} and {role} selection {at} both hold {field}index \
                     {index} of the slice of `{}` with length {len}; a writing view may overlap \
                     no other view",
                    writer.element_type.element.name()
                )));
            }
            if known.len() < REMEMBERED {
                known.insert(place, other.id);
            } else {
                known.clear();
            }
        }
    }
    Ok(())
}

/// An index and a field that both selections select in any slice that is not empty. `footprint` keeps
/// the writer's between calls.
fn shared(
    writer: &CompiledSelection,
    footprint: &mut Option<Footprint>,
    other: &CompiledSelection,
) -> Option<(usize, &'static str)> {
    let field = writer.element_type.element.shared_member(&other.element_type.element)?;
    let index = match (&writer.shaped, &other.shaped) {
        (None, None) => 0,
        (None, Some(only)) | (Some(only), None) => only.shape.find_run(|run| Some(run.start))?,
        (Some(mine), Some(theirs)) if mine.shape.may_meet(&theirs.shape) => footprint
            .get_or_insert_with(|| Footprint::of(&mine.shape).expect("a writer repeats no index"))
            .shared_with(&theirs.shape)?,
        _ => return None,
    };
    Some((index, field))
}
