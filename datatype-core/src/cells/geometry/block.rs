//! One rank's box of a global array, and where its cells lie in that rank's slice.

use std::fmt::{Debug, Display};

use mpi::Rank;

use super::boundary::Boundary;
use super::grid;
use super::shape::{Order, Shape};
use crate::base::error::{ArgumentKind, Result};

/// Leaves room to add ghosts and a period to any coordinate without overflow.
const LONGEST_AXIS: usize = isize::MAX as usize / 8;

/// A box of a global array, with any number of axes. Pure geometry: no MPI calls. It can be sent as
/// a message.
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
    /// `None` if the local array is just the box and its ghosts.
    storage: Option<Storage>,
    order: Order,
    len: usize,
}

/// A local array that the user has laid out. The box and its ghosts lie within it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Storage {
    shape: Vec<usize>,
    /// Of the first cell that is not a ghost.
    start: Vec<usize>,
}

impl AsRef<[Block]> for Block {
    fn as_ref(&self) -> &[Block] {
        std::slice::from_ref(self)
    }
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
        let block = Self {
            global: global.to_vec(),
            start: start.to_vec(),
            shape: shape.to_vec(),
            ghosts: vec![0; global.len()],
            storage: None,
            order: Order::RowMajor,
            len: 0,
        };
        block.measured()
    }

    /// Finds the length of the slice, and checks that the box fits its storage.
    fn measured(mut self) -> Result<Self> {
        let Self { shape, ghosts, .. } = &self;
        for (axis, local) in self.local_lengths().enumerate() {
            let first = self.local_start()[axis];
            if first < ghosts[axis] || first.saturating_add(shape[axis] + ghosts[axis]) > local {
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "the block does not fit its storage on axis {axis}: {} cells from index \
                     {first}, with {} ghosts on each side, do not lie within {local}",
                    shape[axis], ghosts[axis]
                )));
            }
        }
        let len = match self.local_lengths().any(|length| length == 0) {
            true => Some(0),
            false => self.local_lengths().try_fold(1, usize::checked_mul),
        };
        self.len = len.filter(|&len| isize::try_from(len).is_ok()).ok_or_else(|| {
            ArgumentKind::TooLarge.error(format!(
                "a block of shape {shape:?} with ghosts {ghosts:?}, in a local array of shape {:?}, \
                 overflows the greatest length of a slice, {}",
                self.local_shape(),
                isize::MAX
            ))
        })?;
        Ok(self)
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

    /// The rank to which [`split`](Self::split) gives the cell at `position`.
    ///
    /// ```
    /// assert_eq!(mpi_datatype::Block::owner_of(&[10, 10], &[2, 3], &[0, 4])?, 1);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn owner_of(global: &[usize], grid: &[usize], position: &[isize]) -> Result<Rank> {
        one_for_each_axis(global, grid, "number of ranks")?;
        one_for_each_axis(global, position, "coordinate")?;
        let ranks = grid.iter().fold(1, |ranks, &along| along.saturating_mul(ranks));
        if !(1..=Rank::MAX as usize).contains(&ranks) {
            return Err(ArgumentKind::Rank.error(format!(
                "no communicator has a grid of {grid:?} ranks; the grid's product should be its size"
            )));
        }
        let mut rank = 0;
        for (axis, (&length, &along)) in global.iter().zip(grid).enumerate() {
            let Some(at) = usize::try_from(position[axis]).ok().filter(|&at| at < length) else {
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "the position {position:?} is outside an array of shape {global:?}; wrap it \
                     first if axis {axis} is periodic"
                )));
            };
            let (even, extra) = (length / along, length % along);
            let in_longer_shares = extra * even + extra;
            let place = match at.checked_sub(in_longer_shares) {
                None => at / (even + 1),
                Some(beyond) => extra + beyond / even,
            };
            rank = rank * along + place;
        }
        Ok(rank as Rank)
    }

    /// A grid of `ranks` ranks for [`split`](Self::split), which gives the blocks the least
    /// surface. Unlike `MPI_Dims_create`, it heeds the array's proportions. To keep some axes whole,
    /// see [`complete_grid`](Self::complete_grid).
    ///
    /// ```
    /// assert_eq!(mpi_datatype::Block::suggest_grid(&[900, 300], 12)?, [6, 2]);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn suggest_grid(
        global: &[usize],
        ranks: impl TryInto<usize> + Display + Copy,
    ) -> Result<Vec<usize>> {
        Self::complete_grid(global, &vec![0; global.len()], ranks)
    }

    /// As [`suggest_grid`](Self::suggest_grid), but it chooses only where `grid` has a 0, as
    /// `MPI_Dims_create` does. So a 1 keeps an axis whole.
    ///
    /// ```
    /// // 53 components for each cell.
    /// assert_eq!(mpi_datatype::Block::complete_grid(&[64, 64, 53], &[0, 0, 1], 8)?, [4, 2, 1]);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn complete_grid(
        global: &[usize],
        grid: &[usize],
        ranks: impl TryInto<usize> + Display + Copy,
    ) -> Result<Vec<usize>> {
        one_for_each_axis(global, grid, "number of ranks")?;
        let most = if global.is_empty() { 1 } else { Rank::MAX as usize };
        let Some(ranks) = ranks.try_into().ok().filter(|ranks| (1..=most).contains(ranks)) else {
            return Err(ArgumentKind::Rank.error(format!(
                "an array of shape {global:?} can be split among 1 to {most} ranks, not {ranks}"
            )));
        };
        grid::complete(global, grid, ranks).ok_or_else(|| {
            ArgumentKind::Indivisible.error(format!(
                "no grid of {ranks} ranks has the form {grid:?}; put a 0 for an axis that may take \
                 any number of ranks, and let the product of the others divide {ranks}"
            ))
        })
    }

    /// The same box with `widths[axis]` layers of ghosts on both sides of each axis.
    pub fn with_ghosts(&self, widths: &[usize]) -> Result<Self> {
        one_for_each_axis(&self.global, widths, "ghost width")?;
        for (axis, &width) in widths.iter().enumerate() {
            check_length(width, axis, "ghost width")?;
        }
        Self { ghosts: widths.to_vec(), ..self.clone() }.measured()
    }

    /// The same box and ghosts, within a local array of `local_shape` in which the first cell that is
    /// not a ghost lies at `local_start`. Nothing touches the rest of that array.
    ///
    /// ```
    /// # use mpi_datatype::Block;
    /// // Three layers of ghosts are stored, and one is filled.
    /// let block = Block::new(&[16, 8], &[8, 0], &[8, 8])?.with_ghosts(&[1, 1])?;
    /// let block = block.with_storage(&[14, 14], &[3, 3])?;
    /// assert_eq!((block.len(), block.index_of(&[8, 0])), (14 * 14, Some(3 * 14 + 3)));
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn with_storage(&self, local_shape: &[usize], local_start: &[usize]) -> Result<Self> {
        one_for_each_axis(&self.global, local_shape, "stored length")?;
        one_for_each_axis(&self.global, local_start, "start in the storage")?;
        for (axis, &length) in local_shape.iter().enumerate() {
            check_length(length, axis, "stored length")?;
        }
        let storage = Storage { shape: local_shape.to_vec(), start: local_start.to_vec() };
        Self { storage: Some(storage), ..self.clone() }.measured()
    }

    /// The faces across `axis` that go with these cells, as a block of the array of all such faces.
    ///
    /// Each cell has the face before it. The last face goes with the last cell too, unless the axis
    /// is periodic, where it is the first. The ghosts, the order and any spare storage stay.
    ///
    /// ```
    /// # use mpi_datatype::{Block, Boundary};
    /// let faces = Block::split(&[16], &[4], 3)?.faces(0, Boundary::Wall)?;
    /// assert_eq!([faces.global(), faces.start(), faces.shape()], [[17], [12], [5]]);
    /// # Ok::<(), mpi_datatype::Error>(())
    /// ```
    pub fn faces(&self, axis: usize, boundary: Boundary) -> Result<Self> {
        let Some(&cells) = self.global.get(axis) else {
            return Err(ArgumentKind::OutOfBounds.error(format!(
                "an array of shape {:?} has no axis {axis}; they count from 0",
                self.global
            )));
        };
        let mut faces = self.clone();
        if boundary == Boundary::Periodic || cells == 0 {
            return Ok(faces);
        }
        faces.global[axis] += 1;
        check_length(faces.global[axis], axis, "length")?;
        if self.shape[axis] > 0 && self.start[axis] + self.shape[axis] == cells {
            faces.shape[axis] += 1;
            if let Some(storage) = &mut faces.storage {
                storage.shape[axis] += 1;
            }
        }
        faces.measured()
    }

    /// The nodes that go with these cells: their [`faces`](Self::faces) across every axis at once.
    pub fn nodes(&self, boundaries: &[Boundary]) -> Result<Self> {
        one_for_each_axis(&self.global, boundaries, "boundary")?;
        let mut axes = boundaries.iter().enumerate();
        axes.try_fold(self.clone(), |nodes, (axis, &boundary)| nodes.faces(axis, boundary))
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

    /// The shape of the local array: the cells, their ghosts and any spare storage.
    pub fn local_shape(&self) -> Vec<usize> {
        self.local_lengths().collect()
    }

    /// As [`local_shape`](Self::local_shape), without allocating.
    pub(crate) fn local_lengths(&self) -> impl Iterator<Item = usize> {
        (0..self.global.len()).map(|axis| self.local_length(axis))
    }

    fn local_length(&self, axis: usize) -> usize {
        match &self.storage {
            Some(storage) => storage.shape[axis],
            None => self.shape[axis] + 2 * self.ghosts[axis],
        }
    }

    /// Where the first cell that is not a ghost lies in the local array.
    pub fn local_start(&self) -> &[usize] {
        self.storage.as_ref().map_or(&self.ghosts, |storage| &storage.start)
    }

    pub(super) fn has_own_storage(&self) -> bool {
        self.storage.is_some()
    }

    /// The length of the slice: the number of cells, ghosts and spare storage included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the slice is empty.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the cell at a global position is in the box, and so no ghost.
    pub fn owns(&self, position: &[isize]) -> bool {
        let is_within = |(axis, &at): (usize, &isize)| {
            let start = self.start[axis];
            usize::try_from(at).is_ok_and(|at| (start..start + self.shape[axis]).contains(&at))
        };
        position.len() == self.global.len() && position.iter().enumerate().all(is_within)
    }

    /// Where the cell at a global position lies in the slice, if it is there. Ghosts beyond the
    /// edge of the array are at -1 and so on, whether or not the axis is periodic.
    pub fn index_of(&self, position: &[isize]) -> Option<usize> {
        if position.len() != self.global.len() || self.is_empty() {
            return None;
        }
        self.slowest_first().try_fold(0, |index, axis| {
            let along = self.local_length(axis);
            let lowest = self.start[axis] as isize - self.local_start()[axis] as isize;
            let at = position[axis].checked_sub(lowest)?;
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
        let corner = vec![0; self.global.len()];
        self.cells(0, &corner, &self.shape, &Vec::from_iter(self.slowest_first()))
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
    /// `corner` counts from the first cell that is not a ghost. The local array holds the box, and
    /// begins at `offset` of a slice.
    pub(super) fn cells(
        &self,
        offset: usize,
        corner: &[isize],
        shape: &[usize],
        visit: &[usize],
    ) -> Shape {
        if shape.contains(&0) {
            return Shape::empty();
        }
        let strides = self.strides();
        let mut first = offset;
        for (axis, stride) in strides.iter().enumerate() {
            let at = self.local_start()[axis].checked_add_signed(corner[axis]);
            let at = at.filter(|at| at + shape[axis] <= self.local_length(axis));
            first += at.expect("the local array holds the box") * stride;
        }
        let axes = Vec::from_iter(visit.iter().map(|&axis| (shape[axis], strides[axis] as isize)));
        Shape::strided(first, &axes).expect("a box inside a slice is a shape")
    }
}

fn one_for_each_axis(global: &[usize], given: &[impl Debug], what: &str) -> Result<()> {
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
