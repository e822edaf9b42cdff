//! One rank's box of a global array, and where its cells lie in that rank's slice.

use std::fmt::Display;

use super::grid;
use super::shape::{Order, Shape};
use crate::base::error::{ArgumentKind, Result};

/// Leaves room to add ghosts and a period to any coordinate without overflow.
const LONGEST_AXIS: usize = isize::MAX as usize / 8;

/// One rank's box of a global array, with any number of axes. Pure geometry: no MPI calls.
///
/// The rank keeps the box in a slice of [`len`](Self::len) elements, with its ghosts around it.
///
/// ```
/// use mpi_datatype::Block;
///
/// // Rank 1 of a 2 x 3 grid of ranks, on a 10 x 10 array.
/// let block = Block::split(&[10, 10], &[2, 3], 1)?.with_ghosts(&[1, 1])?;
/// assert_eq!((block.start(), block.shape()), (&[0, 4][..], &[5, 3][..]));
/// assert_eq!(block.len(), 7 * 5);
/// assert_eq!(block.index_of(&[0, 4]), Some(6));
/// # Ok::<(), mpi_datatype::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    global: Vec<usize>,
    start: Vec<usize>,
    shape: Vec<usize>,
    ghosts: Vec<usize>,
    order: Order,
    len: usize,
}

impl Block {
    /// The box of `shape` cells that begins at `start`, in an array of `global` cells. It may be
    /// empty. It has no ghosts and is row-major.
    pub fn new(global: &[usize], start: &[usize], shape: &[usize]) -> Result<Self> {
        one_for_each_axis(global, start, "start")?;
        one_for_each_axis(global, shape, "length")?;
        for (axis, &length) in global.iter().enumerate() {
            let (start, cells) = (start[axis], shape[axis]);
            check_length(length, axis, "length")?;
            if start.checked_add(cells).is_none_or(|end| end > length) {
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "the block leaves the array on axis {axis}, whose length is {length}; its \
                     start ({start}, counted from 0) plus its length ({cells}) must not exceed that"
                )));
            }
        }
        let ghosts = vec![0; global.len()];
        let len = local_len(shape, &ghosts)?;
        let (global, start, shape) = (global.to_vec(), start.to_vec(), shape.to_vec());
        Ok(Self { global, start, shape, ghosts, order: Order::RowMajor, len })
    }

    /// The share of `rank` when `grid[axis]` ranks divide each axis. Ranks are numbered row-major,
    /// as `MPI_Cart_create` does, and the first ranks of an axis take the remainder.
    pub fn split(
        global: &[usize],
        grid: &[usize],
        rank: impl TryInto<usize> + Display + Copy,
    ) -> Result<Self> {
        one_for_each_axis(global, grid, "number of ranks")?;
        let ranks = grid.iter().fold(1, |ranks, &along| along.saturating_mul(ranks));
        let mut rest = rank.try_into().ok().filter(|&rank| rank < ranks).ok_or_else(|| {
            ArgumentKind::Rank.error(format!(
                "rank {rank} is not in a grid of {grid:?} ranks; the grid's product should be the \
                 size of the communicator"
            ))
        })?;
        let (mut start, mut shape) = (vec![0; global.len()], vec![0; global.len()]);
        for axis in (0..global.len()).rev() {
            let place = rest % grid[axis];
            rest /= grid[axis];
            let (even, extra) = (global[axis] / grid[axis], global[axis] % grid[axis]);
            start[axis] = place * even + place.min(extra);
            shape[axis] = even + usize::from(place < extra);
        }
        Self::new(global, &start, &shape)
    }

    /// A grid of `ranks` ranks for [`split`](Self::split), which gives the blocks the least
    /// surface. Unlike `MPI_Dims_create`, it heeds the array's proportions.
    ///
    /// ```
    /// assert_eq!(mpi_datatype::Block::suggest_grid(&[900, 300], 12)?, [6, 2]);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn suggest_grid(
        global: &[usize],
        ranks: impl TryInto<usize> + Display + Copy,
    ) -> Result<Vec<usize>> {
        let most = if global.is_empty() { 1 } else { i32::MAX as usize };
        match ranks.try_into() {
            Ok(ranks) if (1..=most).contains(&ranks) => Ok(grid::least_surface(global, ranks)),
            _ => Err(ArgumentKind::Rank.error(format!(
                "an array of shape {global:?} can be split among 1 to {most} ranks, not {ranks}"
            ))),
        }
    }

    /// The same box with `widths[axis]` layers of ghosts on both sides of each axis.
    pub fn with_ghosts(&self, widths: &[usize]) -> Result<Self> {
        one_for_each_axis(&self.global, widths, "ghost width")?;
        for (axis, &width) in widths.iter().enumerate() {
            check_length(width, axis, "ghost width")?;
        }
        Ok(Self { len: local_len(&self.shape, widths)?, ghosts: widths.to_vec(), ..self.clone() })
    }

    /// The same box, lying in its slice in `order`. The ranks of a plan may differ in this.
    #[must_use = "this returns a new block"]
    pub fn with_order(&self, order: Order) -> Self {
        Self { order, ..self.clone() }
    }

    /// The shape of the whole array.
    pub fn global(&self) -> &[usize] {
        &self.global
    }

    /// The global position of the first cell that is not a ghost.
    pub fn start(&self) -> &[usize] {
        &self.start
    }

    /// The number of cells along each axis, without ghosts.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of ghost layers on each side of each axis.
    pub fn ghosts(&self) -> &[usize] {
        &self.ghosts
    }

    /// How the cells lie in the slice.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The number of cells along each axis, with ghosts: the shape of the local array.
    pub fn local_shape(&self) -> Vec<usize> {
        self.shape.iter().zip(&self.ghosts).map(|(cells, width)| cells + 2 * width).collect()
    }

    /// The length of the slice: the number of cells, ghosts included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the slice is empty.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where the cell at a global position lies in the slice, if it is there. Ghosts beyond the
    /// edge of the array are at -1 and so on, whether or not the axis is periodic.
    pub fn index_of(&self, position: &[isize]) -> Option<usize> {
        if position.len() != self.global.len() || self.is_empty() {
            return None;
        }
        self.slowest_first().try_fold(0, |index, axis| {
            let (width, first) = (self.ghosts[axis], self.start[axis]);
            let along = self.shape[axis] + 2 * width;
            let at = position[axis].checked_sub(first as isize - width as isize)?;
            usize::try_from(at).ok().filter(|&at| at < along).map(|at| index * along + at)
        })
    }

    /// The cells that are not ghosts, in the order of memory.
    ///
    /// They include the rim. While an exchange is pending, compute only cells that are at least
    /// [`ghosts`](Self::ghosts) from each face.
    ///
    /// ```
    /// # use mpi_datatype::Block;
    /// let block = Block::new(&[60, 40], &[10, 20], &[4, 5])?.with_ghosts(&[1, 1])?;
    /// let (start, shape, width) = (block.start(), block.shape(), block.local_shape()[1]);
    /// let (inner, rim): (Vec<usize>, Vec<usize>) = block.interior().indices().partition(|at| {
    ///     (2..shape[0]).contains(&(at / width)) && (2..shape[1]).contains(&(at % width))
    /// });
    /// assert_eq!((inner.len(), rim.len()), (6, 14));
    ///
    /// // The inverse of `index_of`.
    /// let position = |at: usize| [start[0] + at / width - 1, start[1] + at % width - 1];
    /// assert_eq!(position(inner[0]), [11, 21]);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn interior(&self) -> Shape {
        self.cells(&self.ghosts, &self.shape, &Vec::from_iter(self.slowest_first()))
    }

    fn slowest_first(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.order.slowest_first(self.global.len())
    }

    /// How many elements apart the neighbours on each axis lie. The slice is not empty.
    pub(crate) fn strides(&self) -> Vec<usize> {
        let (mut strides, mut stride) = (self.local_shape(), 1);
        for axis in self.slowest_first().rev() {
            (strides[axis], stride) = (stride, stride * strides[axis]);
        }
        strides
    }

    /// A box of the local array, with the axes visited as `visit` lists them, the slowest first.
    /// `corner` counts from the first ghost, and the box must lie inside the local array.
    pub(super) fn cells(&self, corner: &[usize], shape: &[usize], visit: &[usize]) -> Shape {
        let local = self.local_shape();
        assert!((0..local.len()).all(|axis| corner[axis] + shape[axis] <= local[axis]));
        if shape.contains(&0) {
            return Shape::empty();
        }
        let strides = self.strides();
        let offset = corner.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
        let axes = Vec::from_iter(visit.iter().map(|&axis| (shape[axis], strides[axis] as isize)));
        Shape::strided(offset, &axes).expect("a box inside a slice is a shape")
    }
}

fn one_for_each_axis(global: &[usize], given: &[usize], what: &str) -> Result<()> {
    if given.len() == global.len() {
        return Ok(());
    }
    Err(ArgumentKind::Length.error(format!(
        "an array of shape {global:?} needs one {what} for each of its {} axes, but got {given:?}",
        global.len()
    )))
}

fn check_length(length: usize, axis: usize, what: &str) -> Result<()> {
    if length <= LONGEST_AXIS {
        return Ok(());
    }
    Err(ArgumentKind::TooLarge.error(format!(
        "the {what} of axis {axis}, {length}, is past the limit of {LONGEST_AXIS} cells"
    )))
}

fn local_len(shape: &[usize], ghosts: &[usize]) -> Result<usize> {
    let mut lengths = shape.iter().zip(ghosts).map(|(cells, width)| cells + 2 * width);
    if lengths.clone().any(|length| length == 0) {
        return Ok(0);
    }
    let len = lengths.try_fold(1, usize::checked_mul);
    len.filter(|&len| isize::try_from(len).is_ok()).ok_or_else(|| {
        ArgumentKind::TooLarge.error(format!(
            "a block of shape {shape:?} with ghosts {ghosts:?} overflows the greatest length of a \
             slice, {}",
            isize::MAX
        ))
    })
}
