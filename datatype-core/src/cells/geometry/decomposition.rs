//! All ranks' blocks of one array, and the cells that one rank's have in common with the others.
//!
//! A rank sorts its own blocks into a tree, and looks up each block of the array in that. So it
//! needs a few words and a few comparisons for each block, however many are its own.

use std::ops::Range;

use mpi::Rank;

use super::block::Block;
use super::boundary::{Wanted, Widening};
use super::box_tree::BoxTree;
use super::coverage::{CellSet, within_axis};
use super::graph::{Graph, Shares};
use super::pair::{CommonCells, Outline, Pair, Space};
use super::shape::Order;
use crate::base::error::{ArgumentKind, Result};

/// The blocks of all ranks, numbered in rank order, as one of those ranks sees them.
pub(crate) struct Decomposition<'a> {
    global: Vec<usize>,
    /// The [`words`](Block::words) of each block.
    words: Vec<usize>,
    /// The number of each rank's first block, and then the number of blocks.
    firsts: Vec<usize>,
    rank: Rank,
    own: &'a [Block],
}

/// Two blocks by their numbers, of which the owner may have cells that the holder wants. Both ends
/// of a link take its matches in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    holder: usize,
    owner: usize,
}

/// The end of a match at which this rank is.
#[derive(Clone, Copy)]
enum End {
    Owner,
    Holder,
}

impl Block {
    /// All that other ranks need to know of these blocks, given the global shape.
    pub(crate) fn words(blocks: &[Self]) -> Vec<usize> {
        let mut words = Vec::new();
        for block in blocks {
            let order = [usize::from(block.order() == Order::ColumnMajor)];
            words.extend(
                [block.start(), block.shape(), block.ghosts(), &order].into_iter().flatten(),
            );
        }
        words
    }

    /// The global shape of these blocks, if there are any. It fails unless all have the same.
    pub(crate) fn common_global<'b>(
        blocks: impl IntoIterator<Item = &'b Self>,
    ) -> Result<Option<&'b [usize]>> {
        let mut shapes = blocks.into_iter().map(Self::global);
        let Some(global) = shapes.next() else { return Ok(None) };
        match shapes.find(|other| *other != global) {
            None => Ok(Some(global)),
            Some(other) => Err(ArgumentKind::Length.error(format!(
                "the blocks must be of one array, but their global shapes are {global:?} and {other:?}"
            ))),
        }
    }
}

/// The length of a slice that holds the blocks end to end.
pub(crate) fn total_len(blocks: &[Block]) -> Result<usize> {
    let len = blocks.iter().map(Block::len).fold(0, usize::saturating_add);
    isize::try_from(len).map(|_| len).map_err(|_| {
        ArgumentKind::TooLarge.error(format!(
            "{} blocks together overflow the greatest length of a slice, {}",
            blocks.len(),
            isize::MAX
        ))
    })
}

impl<'a> Decomposition<'a> {
    /// From the words of each rank's blocks. Those of `rank` are `own`, and fit in one slice.
    pub(crate) fn new<'w>(
        global: &[usize],
        words_of_ranks: impl IntoIterator<Item = &'w Vec<usize>>,
        rank: Rank,
        own: &'a [Block],
    ) -> Self {
        let mut words = Vec::new();
        let mut firsts = vec![0];
        for of_rank in words_of_ranks {
            words.extend(of_rank);
            firsts.push(words.len() / (3 * global.len() + 1));
        }
        Self { global: global.to_vec(), words, firsts, rank, own }
    }

    fn outline(&self, number: usize) -> Outline<'_> {
        let axes = self.global.len();
        let words = &self.words[number * (3 * axes + 1)..];
        Outline {
            start: &words[..axes],
            shape: &words[axes..2 * axes],
            ghosts: &words[2 * axes..3 * axes],
            order: if words[3 * axes] == 0 { Order::RowMajor } else { Order::ColumnMajor },
        }
    }

    fn numbers(&self) -> Range<usize> {
        0..self.firsts[self.firsts.len() - 1]
    }

    fn own_numbers(&self) -> Range<usize> {
        self.firsts[self.rank as usize]..self.firsts[self.rank as usize + 1]
    }

    fn rank_of(&self, number: usize) -> Rank {
        (self.firsts.partition_point(|&first| first <= number) - 1) as Rank
    }

    /// This rank's part in giving the `holders` what they want of these blocks. For ghosts, the
    /// holders are these blocks themselves.
    ///
    /// # Errors
    /// If one of this rank's blocks overlaps another, or unless it `allows_gaps`, wants a cell that has
    /// no owner.
    pub(crate) fn graph_to(
        &self,
        holders: &Self,
        wanted: Wanted<'_>,
        allows_gaps: bool,
    ) -> Result<Graph> {
        self.refuse_second_owner()?;
        let space = Space { global: &self.global, wanted };
        let sent = self.matches(holders, space, End::Owner);
        let received = self.matches(holders, space, End::Holder);
        let sends = self.shares(holders, space, &sent, End::Owner)?;
        let receives = self.shares(holders, space, &received, End::Holder)?;
        if !allows_gaps {
            self.refuse_gaps(holders, space, &received)?;
        }
        // A halo sends what a block owns, and receives around it.
        Ok(Graph::received_once(sends, receives, matches!(wanted, Wanted::Interior)))
    }

    /// All in which this rank is at that `end`, in order.
    fn matches(&self, holders: &Self, space: Space<'_>, end: End) -> Vec<Match> {
        let mut matches = Vec::from_iter(self.find_matches(holders, space, end));
        matches.sort_unstable();
        matches
    }

    /// The same in any order, and only as they are asked for: blocks that lie on top of each other
    /// have a match for every pair.
    fn find_matches<'s>(
        &'s self,
        holders: &'s Self,
        space: Space<'s>,
        end: End,
    ) -> impl Iterator<Item = Match> + 's {
        let widest = space.wanted.widest();
        let ((near, near_widening), (far, far_widening)) = match end {
            End::Owner => ((self, Widening::None), (holders, widest)),
            End::Holder => ((holders, widest), (self, Widening::None)),
        };
        let bounds = |number| (number, space.bounds(near.outline(number), near_widening));
        let tree = BoxTree::new(near.own_numbers().map(bounds));
        far.numbers().flat_map(move |other| {
            let mut matches = Vec::new();
            let Some(tree) = &tree else { return matches };
            let outline = far.outline(other);
            let meets = |bounds: &[Range<isize>]| {
                bounds.iter().enumerate().all(|(axis, range)| {
                    let theirs = space.held_along(outline, axis, far_widening);
                    !space.images(axis, range, &theirs).is_empty()
                })
            };
            tree.each_meeting(&meets, &mut |own| {
                matches.push(match end {
                    End::Owner => Match { owner: own, holder: other },
                    End::Holder => Match { owner: other, holder: own },
                });
            });
            matches
        })
    }

    /// The cells of `matches` in this rank's slice, each with the rank at the other end.
    fn shares(
        &self,
        holders: &Self,
        space: Space<'_>,
        matches: &[Match],
        end: End,
    ) -> Result<Shares> {
        let near = match end {
            End::Owner => self,
            End::Holder => holders,
        };
        let mut offsets = vec![0];
        for (nth, block) in near.own.iter().enumerate() {
            offsets.push(offsets[nth] + block.len());
        }
        let mut shares = Shares::new();
        for &Match { holder, owner } in matches {
            let pair = Pair {
                space,
                owner: self.outline(owner),
                holder: holders.outline(holder),
                is_one_block: holder == owner && matches!(space.wanted, Wanted::Ghosts { .. }),
            };
            let (own, other_rank) = match end {
                End::Owner => (owner, holders.rank_of(holder)),
                End::Holder => (holder, self.rank_of(owner)),
            };
            let nth = own - near.own_numbers().start;
            let first = |span: &CommonCells| match end {
                End::Owner => span.in_owner,
                End::Holder => span.in_holder,
            };
            pair.each_box(|spans| {
                pair.each_strip(spans, |spans, visit| {
                    let corner = Vec::from_iter(spans.iter().map(first));
                    let shape = Vec::from_iter(spans.iter().map(|span| span.len));
                    let cells = near.own[nth].cells(offsets[nth], &corner, &shape, visit);
                    shares.push((other_rank, cells));
                });
            })?;
        }
        Ok(shares)
    }

    /// Fails if one of this rank's `holders` wants a cell that none of these blocks owns. It may miss
    /// one if two of them overlap.
    fn refuse_gaps(&self, holders: &Self, space: Space<'_>, mut received: &[Match]) -> Result<()> {
        let axes = self.global.len();
        for holder in holders.own_numbers() {
            let (near, later) =
                received.split_at(received.partition_point(|one| one.holder == holder));
            received = later;
            let owned = |one: &Match| space.bounds(self.outline(one.owner), Widening::None);
            let owners = Vec::from_iter(near.iter().map(owned));
            for widening in space.wanted.widenings(axes) {
                let along = |axis: usize| {
                    let held = space.held_along(holders.outline(holder), axis, widening);
                    within_axis(held, self.global[axis] as isize, space.wanted.boundary(axis))
                };
                if let Some(cell) = CellSet::new((0..axes).map(along).collect()).first_gap(&owners)
                {
                    let is_inside = |(at, len): (&isize, &usize)| (0..*len as isize).contains(at);
                    let hint = match cell.iter().zip(&self.global).all(is_inside) {
                        true => "a grid's product must be the number of blocks",
                        false => "behind a wall, a block owns only as far as its ghosts reach",
                    };
                    return Err(ArgumentKind::OutOfBounds.error(format!(
                        "rank {} wants the cell at {cell:?}, which no block owns; {hint}; if the \
                         array has holes, build with `.builder().allow_gaps(true)`",
                        self.rank
                    )));
                }
            }
        }
        Ok(())
    }

    /// Fails if one of this rank's blocks has a cell of another block.
    pub(crate) fn refuse_second_owner(&self) -> Result<()> {
        let space = Space { global: &self.global, wanted: Wanted::Interior };
        let mut overlaps = self.find_matches(self, space, End::Owner);
        let Some(Match { holder, owner }) = overlaps.find(|one| one.holder != one.owner) else {
            return Ok(());
        };
        let [first, second] = [holder.min(owner), holder.max(owner)];
        let starts = self.outline(first).start.iter().zip(self.outline(second).start);
        let cell = Vec::from_iter(starts.map(|(a, b)| a.max(b)));
        let owners = match [first, second].map(|number| self.rank_of(number)) {
            [rank, other] if rank != other => format!("ranks {rank} and {other}"),
            _ => {
                let [first, second] =
                    [first, second].map(|number| number - self.own_numbers().start);
                format!("blocks {first} and {second} of rank {}", self.rank)
            }
        };
        Err(ArgumentKind::Overlap.error(format!(
            "the cell at {cell:?} has two owners, {owners}; the blocks must not overlap, and ghosts \
             are added with `with_ghosts`"
        )))
    }
}
