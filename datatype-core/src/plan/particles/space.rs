//! The box, the edges of its grid, and wrapping a position into it.
//!
//! Every rank computes an edge by the same arithmetic, and a position is only ever compared with edges.
//! So it has exactly one owner, however either was rounded.

use std::array;

use crate::base::error::{ArgumentKind, Result};
use crate::types::datatype::MpiDatatype;

/// The most periodic images of one particle that a block may want.
const MOST_IMAGES: f64 = (1 << 20) as f64;

/// A number in a position: `f32` or `f64`. The trait is sealed.
pub trait Coordinate: MpiDatatype + Real {}

impl Coordinate for f32 {}
impl Coordinate for f64 {}

pub trait Real: Copy + Into<f64> {
    fn nearest(value: f64) -> Self;
    fn at_least(value: f64) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    fn at_least(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn at_least(value: f64) -> Self {
        let nearest = value as f32;
        if f64::from(nearest) < value { nearest.next_up() } else { nearest }
    }
}

pub(super) type Point<const D: usize> = [f64; D];

/// Adding -0.0 changes no number, while adding 0.0 changes -0.0.
pub(super) const NO_SHIFT: f64 = -0.0;

/// Without loss.
#[inline(always)]
pub(super) fn widened<S: Coordinate, const D: usize>(position: &[S; D]) -> Point<D> {
    array::from_fn(|axis| position[axis].into())
}

#[inline(always)]
pub(super) fn shifted<S: Coordinate, const D: usize>(position: &[S; D], by: &Point<D>) -> [S; D] {
    array::from_fn(|axis| S::nearest(position[axis].into() + by[axis]))
}

/// The points from `lower` up to `upper`, but not including that.
#[derive(Clone, Copy)]
pub(super) struct Region<const D: usize> {
    pub(super) lower: Point<D>,
    pub(super) upper: Point<D>,
}

impl<const D: usize> Region<D> {
    /// Never for a NaN. It does not branch.
    #[inline(always)]
    pub(super) fn contains(&self, point: &Point<D>) -> bool {
        let mut is_inside = true;
        for (axis, &x) in point.iter().enumerate() {
            is_inside &= self.contains_along(axis, x);
        }
        is_inside
    }

    #[inline(always)]
    fn contains_along(&self, axis: usize, x: f64) -> bool {
        (self.lower[axis] <= x) & (x < self.upper[axis])
    }

    pub(super) fn within(&self, other: &Self) -> Self {
        Self {
            lower: array::from_fn(|axis| self.lower[axis].max(other.lower[axis])),
            upper: array::from_fn(|axis| self.upper[axis].min(other.upper[axis])),
        }
    }
}

/// The arguments of `Domain::new` that all ranks have alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Space<const D: usize> {
    pub(super) cells: [usize; D],
    pub(super) lower: Point<D>,
    pub(super) upper: Point<D>,
    pub(super) periodic: [bool; D],
    pub(super) reach: f64,
}

impl<const D: usize> Space<D> {
    pub(super) fn check(&self) -> Result<()> {
        let Self { cells, lower, upper, reach, .. } = *self;
        if !(reach >= 0.0 && reach.is_finite()) {
            return Err(ArgumentKind::Value
                .error(format!("the reach is {reach}; it must be a finite number, 0 or more")));
        }
        if cells.contains(&0) {
            return Err(ArgumentKind::Length.error(format!(
                "a grid of {cells:?} cells cannot span a box; give each axis a cell"
            )));
        }
        let is_sound =
            |axis| self.side(axis) > 0.0 && (self.side(axis) * cells[axis] as f64).is_finite();
        if let Some(axis) = (0..D).find(|&axis| !is_sound(axis)) {
            return Err(ArgumentKind::Value.error(format!(
                "the box spans {:?}..{:?} on axis {axis}; both ends must be finite, and `lower` \
                 below `upper`",
                lower[axis], upper[axis]
            )));
        }
        let periodic = (0..D).filter(|&axis| self.periodic[axis]);
        let images: f64 =
            periodic.map(|axis| 2.0 * self.margin(axis) / self.side(axis) + 1.0).product();
        if images > MOST_IMAGES {
            return Err(ArgumentKind::TooLarge.error(format!(
                "a reach of {reach} around the box {lower:?}..{upper:?} takes in {images:.0} periodic \
                 images of each particle, and the limit is {MOST_IMAGES}; give both in the same unit"
            )));
        }
        Ok(())
    }

    pub(super) fn side(&self, axis: usize) -> f64 {
        self.upper[axis] - self.lower[axis]
    }

    /// Whether `region` has all of a periodic axis.
    pub(super) fn is_spanned_by(&self, region: &Region<D>, axis: usize) -> bool {
        let has_all =
            region.lower[axis] == self.lower[axis] && region.upper[axis] == self.upper[axis];
        self.periodic[axis] && has_all
    }

    /// The reach, and more than rounding can add to it.
    pub(super) fn margin(&self, axis: usize) -> f64 {
        let largest = self.lower[axis].abs() + self.upper[axis].abs() + self.reach;
        self.reach + 16.0 * f64::EPSILON * largest
    }

    /// Where the cell at `index` begins. It never falls as the index rises.
    pub(super) fn edge(&self, axis: usize, index: usize) -> f64 {
        if index == self.cells[axis] {
            return self.upper[axis];
        }
        // In this order, cells of a whole size have exact edges.
        let offset = self.side(axis) * index as f64 / self.cells[axis] as f64;
        (self.lower[axis] + offset).min(self.upper[axis])
    }

    /// As [`edge`](Self::edge), but the outer cells of a closed axis own all that is
    /// [admitted](Self::admitted).
    pub(super) fn border(&self, axis: usize, index: usize) -> f64 {
        match index {
            _ if self.periodic[axis] => self.edge(axis, index),
            0 => f64::NEG_INFINITY,
            _ if index == self.cells[axis] => f64::INFINITY,
            _ => self.edge(axis, index),
        }
    }

    /// The cell between whose borders an admitted `x` lies.
    pub(super) fn cell_along(&self, axis: usize, x: f64) -> usize {
        let cells = self.cells[axis];
        let guess = ((x - self.lower[axis]) / self.side(axis) * cells as f64) as usize;
        if guess < cells && self.border(axis, guess) <= x && x < self.border(axis, guess + 1) {
            return guess;
        }
        let mut left = 0..cells;
        while left.len() > 1 {
            let middle = left.start.midpoint(left.end);
            if self.border(axis, middle) <= x { left.start = middle } else { left.end = middle }
        }
        left.start
    }

    /// Where a particle may stay. A closed axis includes both its walls, also as they round to an `S`.
    pub(super) fn admitted<S: Coordinate>(&self) -> Region<D> {
        let mut region = Region { lower: self.lower, upper: self.upper };
        let rounded =
            |x: f64| Some(S::nearest(x).into()).filter(|x: &f64| x.is_finite()).unwrap_or(x);
        for axis in (0..D).filter(|&axis| !self.periodic[axis]) {
            region.lower[axis] = self.lower[axis].min(rounded(self.lower[axis]));
            region.upper[axis] = self.upper[axis].max(rounded(self.upper[axis])).next_up();
        }
        region
    }

    /// The image of `position` that is `admitted`, or else an axis on which there is none.
    #[inline]
    pub(super) fn wrapped<S: Coordinate>(
        &self,
        admitted: &Region<D>,
        mut position: [S; D],
    ) -> Result<[S; D], usize> {
        for (axis, coordinate) in position.iter_mut().enumerate() {
            let x: f64 = (*coordinate).into();
            if admitted.contains_along(axis, x) {
                continue;
            }
            if !self.periodic[axis] || !x.is_finite() {
                return Err(axis);
            }
            let (lower, side) = (self.lower[axis], self.side(axis));
            let mut image = if x < lower { x + side } else { x - side };
            if !(lower..=self.upper[axis]).contains(&image) {
                image = lower + (x - lower).rem_euclid(side);
            }
            // An image that rounds to the upper edge is the lower one.
            let is_admitted = |x: &S| admitted.contains_along(axis, (*x).into());
            *coordinate = [S::nearest(image), S::at_least(lower)]
                .into_iter()
                .find(is_admitted)
                .ok_or(axis)?;
        }
        Ok(position)
    }
}
