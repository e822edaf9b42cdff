//! Patterns between the blocks of an array.

use super::build::Build;
use super::expected::Expected;
use super::value::{Arrangement, Draft, Pattern};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{Block, Boundary, Decomposition, Graph, Stencil, Wanted};
use crate::engine::ffi::Flow;

/// What each rank tells all others: its other arguments as an error is to show them, the global shape
/// if it has a block, and the words of its blocks that own and of any that only hold.
type Announcement = (String, Option<Vec<usize>>, Vec<usize>, Vec<usize>);

impl Build<'_> {
    /// See [`Pattern::halo`].
    pub(crate) fn halo(
        &self,
        blocks: &[Block],
        boundaries: &[Boundary],
        stencil: Stencil,
    ) -> Result<Pattern> {
        let announcement = Block::common_global(blocks).and_then(|global| {
            if let Some(global) = global.filter(|global| global.len() != boundaries.len()) {
                return Err(ArgumentKind::Length.error(format!(
                    "an array of shape {global:?} needs a boundary, periodic or not, for each axis, \
                     but got {boundaries:?}"
                )));
            }
            let details = format!("{boundaries:?} and {stencil:?}");
            Ok((details, global.map(<[usize]>::to_vec), Block::words(blocks), Vec::new()))
        });
        let (global, all) = self.gather(announcement)?;
        self.finish(Expected::of_blocks(blocks).and_then(|expected| {
            let graph = match global {
                None => Graph::new(Vec::new(), Vec::new()),
                Some(global) => {
                    let words = all.iter().map(|(_, _, words, _)| words);
                    let all = Decomposition::new(&global, words, self.collective.rank(), blocks);
                    all.graph_to(
                        &all,
                        Wanted::Ghosts { boundaries, stencil },
                        self.options.allows_gaps,
                    )?
                }
            };
            Ok(Draft {
                graph,
                source: expected.clone(),
                target: expected,
                arrangement: Arrangement::Mingled,
            })
        }))
    }

    /// See [`Pattern::redistribute`].
    pub(crate) fn redistribute(&self, from: &[Block], to: &[Block]) -> Result<Pattern> {
        let announcement = Block::common_global(from.iter().chain(to)).map(|global| {
            (String::new(), global.map(<[usize]>::to_vec), Block::words(from), Block::words(to))
        });
        let (global, all) = self.gather(announcement)?;
        let draft = || {
            let source = Expected::of_blocks(from)?;
            let target = Expected::of_blocks(to)?;
            let global = global.unwrap_or_default();
            let rank = self.collective.rank();
            let owners = all.iter().map(|(_, _, owners, _)| owners);
            let owners = Decomposition::new(&global, owners, rank, from);
            let holders = all.iter().map(|(_, _, _, holders)| holders);
            let holders = Decomposition::new(&global, holders, rank, to);
            let graph = owners.graph_to(&holders, Wanted::Interior, self.options.allows_gaps)?;
            Ok(Draft { graph, source, target, arrangement: Arrangement::Redistributed })
        };
        self.finish(draft())
    }

    /// The global shape, if any rank has a block, and every rank's announcement. Each rank compares
    /// them all, so each finds the same difference.
    fn gather(&self, own: Result<Announcement>) -> Result<(Option<Vec<usize>>, Vec<Announcement>)> {
        let mut all: Vec<Announcement> = Vec::new();
        let own = own.as_ref().map(|own| [own]).map_err(Error::clone);
        self.collective.exchange(self.call, Flow::AllGather, own, &mut all)?;
        let differ = |sides: String, remedy: &str| {
            let call = self.call;
            Err(ArgumentKind::RanksDiffer
                .error(format!("`{call}` was called off: {sides}; {remedy}")))
        };
        let ranks = all.iter().enumerate();
        let mut shapes =
            ranks.clone().filter_map(|(rank, (_, global, ..))| Some((rank, global.as_ref()?)));
        let first = shapes.next();
        if let Some((first_rank, global)) = first
            && let Some((rank, other)) = shapes.find(|(_, other)| *other != global)
        {
            return differ(
                format!(
                    "rank {first_rank} has the global shape {global:?}, and rank {rank} has {other:?}"
                ),
                "all blocks must be of one array",
            );
        }
        let (details, ..) = &all[0];
        if let Some((rank, (other, ..))) = ranks.clone().find(|(_, (other, ..))| other != details) {
            return differ(
                format!("rank 0 has {details}, and rank {rank} has {other}"),
                "all ranks need the same periodic axes, walls and stencil",
            );
        }
        let global = first.map(|(_, global)| global.clone());
        Ok((global, all))
    }
}
