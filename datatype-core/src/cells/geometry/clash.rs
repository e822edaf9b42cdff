//! Whether any of many shapes that are written meets another shape, in near-linear time.

use super::overlap::Footprint;
use super::shape::Shape;

/// A shape, and whether it is written. A written one repeats no index.
#[derive(Clone, Copy)]
pub(crate) struct ShapeAccess<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) writes: bool,
}

/// An index that two shapes hold, of which one at least is written.
pub(crate) fn contested_index(mut accesses: Vec<ShapeAccess<'_>>) -> Option<usize> {
    accesses.retain(|access| !access.shape.is_empty());
    accesses.sort_unstable_by_key(|access| access.shape.low());
    // Only shapes whose ranges form a chain can meet, so the others' elements are never visited.
    let mut end = 0;
    let chained = |before: &ShapeAccess<'_>, next: &ShapeAccess<'_>| {
        end = before.shape.end().max(end);
        next.shape.low() < end
    };
    accesses.chunk_by(chained).filter(|chain| chain.len() > 1).find_map(contested_in)
}

fn contested_in(chain: &[ShapeAccess<'_>]) -> Option<usize> {
    let shapes = |writes| chain.iter().filter(move |one| one.writes == writes).map(|one| one.shape);
    let written = Vec::from_iter(shapes(true));
    let (low, end) = (written.first()?.low(), written.iter().map(|shape| shape.end()).max()?);
    match Footprint::of(&written) {
        Ok(footprint) => {
            let mut within = shapes(false).filter(|shape| shape.low() < end && low < shape.end());
            within.find_map(|shape| footprint.shared_with(shape))
        }
        Err(index) => Some(index),
    }
}
