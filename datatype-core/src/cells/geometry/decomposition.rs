//! Every rank's block of one array, and the cells that two ranks have in common.
//!
//! A rank compares its own block with each of the others, so it needs a few words and a few
//! comparisons for each rank. Both ends of a transfer list its boxes by the same code.

use std::ops::Range;

use super::block::Block;
use super::coverage::{CellSet, within_axis};
use super::pattern::{Pattern, Shares};
use super::shape::Order;
use crate::base::error::{ArgumentKind, Result};

/// The most boxes that one rank's ghosts take from another's block. Only ghosts that wrap around a
/// periodic array many times come near it.
const MOST_BOXES: usize = 1 << 20;

/// Between blocks of different orders, cells travel in strips this wide, so that both ends use
/// whole cache lines.
const STRIP_CELLS: usize = 64;
const MOST_STRIPS: usize = 4096;

/// Which ghosts of a block a halo exchange fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stencil {
    /// All of them, edges and corners included.
    Box,
    /// Those that lie straight across a face.
    Star,
}

/// The blocks of all ranks, as the [`words`](Block::words) of each, in rank order.
pub(crate) struct Decomposition {
    axes: usize,
    words: Vec<usize>,
}

/// What one rank knows of another's block.
#[derive(Clone, Copy)]
struct BlockBounds<'a> {
    start: &'a [usize],
    shape: &'a [usize],
    ghosts: &'a [usize],
    order: Order,
}

/// Consecutive cells of one axis that two blocks share, counted from the first ghost of each.
#[derive(Clone, Copy)]
struct CommonCells {
    in_owner: usize,
    in_holder: usize,
    len: usize,
}

/// Which of a holder's cells are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Interior,
    Ghosts { periodic: &'a [bool], stencil: Stencil },
}

impl Block {
    /// All that other ranks need to know, given the global shape.
    pub(crate) fn words(&self) -> Vec<usize> {
        let order = [usize::from(self.order() == Order::ColumnMajor)];
        [self.start(), self.shape(), self.ghosts(), &order].concat()
    }
}

impl Decomposition {
    pub(crate) fn new(axes: usize, words: Vec<usize>) -> Self {
        Self { axes, words }
    }

    fn all_bounds(&self) -> impl Iterator<Item = BlockBounds<'_>> {
        let axes = self.axes;
        self.words.chunks_exact(3 * axes + 1).map(move |words| BlockBounds {
            start: &words[..axes],
            shape: &words[axes..2 * axes],
            ghosts: &words[2 * axes..3 * axes],
            order: if words[3 * axes] == 0 { Order::RowMajor } else { Order::ColumnMajor },
        })
    }

    fn bounds(&self, rank: usize) -> BlockBounds<'_> {
        self.all_bounds().nth(rank).expect("every rank has a block")
    }

    /// The transfers that fill the ghosts of all blocks. `block` is that of `rank`.
    pub(crate) fn halo(
        &self,
        rank: usize,
        block: &Block,
        periodic: &[bool],
        stencil: Stencil,
    ) -> Result<Pattern> {
        self.pattern(self, rank, block, block, Wanted::Ghosts { periodic, stencil })
    }

    /// The transfers from these blocks to those of `targets`. `from` and `to` are those of `rank`.
    pub(crate) fn redistribution(
        &self,
        targets: &Self,
        rank: usize,
        from: &Block,
        to: &Block,
    ) -> Result<Pattern> {
        self.pattern(targets, rank, from, to, Wanted::Interior)
    }

    fn pattern(
        &self,
        holders: &Self,
        rank: usize,
        from: &Block,
        to: &Block,
        wanted: Wanted<'_>,
    ) -> Result<Pattern> {
        self.refuse_second_owner(rank)?;
        let (owning, holding) = (self.bounds(rank), holders.bounds(rank));
        // A halo sends from a block's interior, and receives around it.
        let verdict = Some(matches!(wanted, Wanted::Interior));
        let mut pattern = Pattern { verdict, ..Pattern::default() };
        for (other, (owner, holder)) in self.all_bounds().zip(holders.all_bounds()).enumerate() {
            let add =
                |shares: &mut Shares, owner, holder, block, corner: fn(&CommonCells) -> usize| {
                    let pair = Pair { owner, holder, global: from.global(), wanted };
                    pair.each_box(other == rank, |spans| {
                        pair.each_strip(spans, |spans, visit| {
                            let at: Vec<_> = spans.iter().map(corner).collect();
                            let shape: Vec<_> = spans.iter().map(|span| span.len).collect();
                            shares.push((other, Block::cells(block, &at, &shape, visit)));
                        });
                    })
                };
            add(&mut pattern.sends, owning, holder, from, |span| span.in_owner)?;
            add(&mut pattern.receives, owner, holding, to, |span| span.in_holder)?;
        }
        Ok(pattern)
    }

    /// Fails if `holder`, the block of `rank`, wants a cell of the array that none of these owns.
    /// It may miss one if two of them [overlap](Self::refuse_second_owner).
    pub(crate) fn refuse_gaps(
        &self,
        rank: usize,
        holder: &Block,
        wanted: Wanted<'_>,
    ) -> Result<()> {
        for cells in wanted.cell_sets(holder) {
            let near =
                self.all_bounds().filter(|owner| cells.count_within(|axis| owner.range(axis)) > 0);
            let boxes = near.map(|owner| (0..self.axes).map(|axis| owner.range(axis)).collect());
            let owners = Vec::from_iter(boxes);
            if let Some(cell) = cells.first_gap(&owners) {
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "rank {rank} wants the cell at {cell:?}, which no block owns; each rank gives \
                     one block, so a grid's product must be the number of ranks; if the array has \
                     holes, build with `Exchange::builder().allow_gaps(true)`"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn refuse_second_owner(&self, rank: usize) -> Result<()> {
        let mine = self.bounds(rank);
        for (other, theirs) in self.all_bounds().enumerate().filter(|&(other, _)| other != rank) {
            let first = |axis: usize| mine.start[axis].max(theirs.start[axis]);
            if (0..self.axes).all(|axis| first(axis) < mine.end(axis).min(theirs.end(axis))) {
                return Err(ArgumentKind::Overlap.error(format!(
                    "the cell at {:?} has two owners, ranks {} and {}; the blocks must not overlap, \
                     and ghosts are added with `with_ghosts`",
                    Vec::from_iter((0..self.axes).map(first)),
                    rank.min(other),
                    rank.max(other),
                )));
            }
        }
        Ok(())
    }
}

impl Wanted<'_> {
    /// Together these are the cells of the array that `holder` wants. For ghosts they include its
    /// interior, which it owns itself.
    fn cell_sets(self, holder: &Block) -> Vec<CellSet> {
        let axes = 0..holder.global().len();
        let with_ghosts_on = |is_widened: &dyn Fn(usize) -> bool| {
            let along = |axis: usize| {
                let width = if is_widened(axis) { holder.ghosts()[axis] as isize } else { 0 };
                let start = holder.start()[axis] as isize;
                let end = start + holder.shape()[axis] as isize;
                let wraps = matches!(self, Self::Ghosts { periodic, .. } if periodic[axis]);
                within_axis(start - width..end + width, holder.global()[axis], wraps)
            };
            CellSet::new(axes.clone().map(along).collect())
        };
        match self {
            Self::Interior => vec![with_ghosts_on(&|_| false)],
            Self::Ghosts { stencil: Stencil::Box, .. } => vec![with_ghosts_on(&|_| true)],
            Self::Ghosts { stencil: Stencil::Star, .. } => {
                axes.clone().map(|across| with_ghosts_on(&|axis| axis == across)).collect()
            }
        }
    }
}

impl BlockBounds<'_> {
    fn range(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.end(axis)
    }

    fn end(&self, axis: usize) -> usize {
        self.start[axis] + self.shape[axis]
    }
}

/// A block that owns cells, and one that wants copies.
struct Pair<'a> {
    owner: BlockBounds<'a>,
    holder: BlockBounds<'a>,
    global: &'a [usize],
    wanted: Wanted<'a>,
}

impl Pair<'_> {
    fn each_box(&self, same_rank: bool, mut visit: impl FnMut(&[CommonCells])) -> Result<()> {
        let axes = self.global.len();
        let Wanted::Ghosts { stencil, .. } = self.wanted else {
            return self.each_box_within(|_| false, &mut visit);
        };
        // A block meets itself in its interior, at the same place on both sides.
        let mut visit = |spans: &[CommonCells]| {
            if !(same_rank && spans.iter().all(|span| span.in_owner == span.in_holder)) {
                visit(spans);
            }
        };
        match stencil {
            Stencil::Box => self.each_box_within(|_| true, &mut visit),
            Stencil::Star => (0..axes)
                .try_for_each(|across| self.each_box_within(|axis| axis == across, &mut visit)),
        }
    }

    /// Visits what the owner has of the holder's block, with its ghosts on the `widened` axes.
    fn each_box_within(
        &self,
        widened: impl Fn(usize) -> bool,
        visit: &mut impl FnMut(&[CommonCells]),
    ) -> Result<()> {
        let along = |axis| self.spans(axis, widened(axis));
        let axes = 0..self.global.len();
        if axes.clone().any(|axis| along(axis).0 == 0) {
            return Ok(());
        }
        let boxes = axes.clone().map(|axis| along(axis).0).fold(1, usize::saturating_mul);
        if boxes > MOST_BOXES {
            return Err(ArgumentKind::TooLarge.error(format!(
                "ghosts of widths {:?} wrap around an array of shape {:?} in more than \
                 {MOST_BOXES} pieces; use narrower ghosts",
                self.holder.ghosts, self.global
            )));
        }
        for mut rest in 0..boxes {
            let spans = axes.clone().map(|axis| {
                let (count, nth) = along(axis);
                let span = nth(rest % count);
                rest /= count;
                span
            });
            visit(&spans.collect::<Vec<_>>());
        }
        Ok(())
    }

    /// How many periodic images of the owner meet the holder on one axis, and where each does.
    fn spans(&self, axis: usize, widened: bool) -> (usize, impl Fn(usize) -> CommonCells + use<>) {
        let Self { owner, holder, .. } = self;
        let [own_ghosts, held_ghosts] = [owner, holder].map(|one| one.ghosts[axis] as isize);
        let [start, held_start] = [owner, holder].map(|one| one.start[axis] as isize);
        let [end, held_end] = [owner, holder].map(|one| one.end(axis) as isize);
        let width = if widened { held_ghosts } else { 0 };
        let (low, high, period) =
            (held_start - width, held_end + width, self.global[axis] as isize);
        let (first, last) = match self.wanted {
            _ if start == end || low == high => (0, -1),
            Wanted::Ghosts { periodic, .. } if periodic[axis] => {
                ((low - end).div_euclid(period) + 1, (high - start - 1).div_euclid(period))
            }
            _ => (0, if start < high && low < end { 0 } else { -1 }),
        };
        let nth = move |nth: usize| {
            let shift = (first + nth as isize) * period;
            let at = low.max(start + shift);
            CommonCells {
                in_owner: (at - shift - start + own_ghosts) as usize,
                in_holder: (at - held_start + held_ghosts) as usize,
                len: (high.min(end + shift) - at) as usize,
            }
        };
        ((last + 1 - first) as usize, nth)
    }

    /// Visits the parts of a box in the order that they travel, each with its axes, slowest first.
    fn each_strip(&self, spans: &[CommonCells], mut visit: impl FnMut(&[CommonCells], &[usize])) {
        let mut axes = Vec::from_iter(self.owner.order.slowest_first(spans.len()));
        if self.owner.order == self.holder.order || axes.len() < 2 {
            return visit(spans, &axes);
        }
        // The owner's slowest axis is the holder's fastest.
        let (&mut fastest, slower) = axes.split_last_mut().expect("there are two axes");
        slower.rotate_left(1);
        let CommonCells { in_owner, in_holder, len } = spans[fastest];
        let (mut strip, width) = (spans.to_vec(), STRIP_CELLS.max(len.div_ceil(MOST_STRIPS)));
        for skipped in (0..len).step_by(width) {
            strip[fastest] = CommonCells {
                in_owner: in_owner + skipped,
                in_holder: in_holder + skipped,
                len: width.min(len - skipped),
            };
            visit(&strip, &axes);
        }
    }
}
