//! The steps that all ranks take together in any build.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use mpi::Rank;
use mpi::topology::Communicator;

use super::connect::{Settings, Unconnected};
use crate::base::error::{ArgumentKind, Result};
use crate::base::memory::Allocation;
use crate::cells::geometry::{Block, Decomposition, Pattern, Shares, Wanted};
use crate::engine::collective::{Collective, Extremes, Terms};
use crate::engine::ffi::Flow;
use crate::plan::exchange::cells::{ElementOf, Expected, Packer, PlanSide, by_rank};
use crate::plan::exchange::direction::Sides;
use crate::plan::exchange::links::release_closed;
use crate::plan::exchange::plan::Exchange;
use crate::types::layout::Fingerprint;

/// Set to 0, it keeps a rank's plans out of shared memory.
const SHARED_MEMORY_VARIABLE: &str = "MPI_DATATYPE_SHARED_MEMORY";

const MOST_ARRAYS: usize = 1 << 16;

/// A call that builds a plan, before the ranks have agreed to it.
pub(crate) struct Proposal<T> {
    pub(crate) call: &'static str,
    /// What else all ranks must have alike, as an error is to show it after the type.
    pub(crate) details: String,
    /// An error if this rank's arguments are bad.
    pub(crate) element: Result<ElementOf<T>>,
    pub(crate) settings: Settings,
}

/// One rank's part of a plan, whatever its element.
pub(crate) struct Blueprint {
    pub(crate) pattern: Pattern,
    pub(crate) expected: Sides<Expected>,
}

impl<T> Proposal<T> {
    /// The whole collective. `draw` gives its outer error on all ranks or on none, and its inner one
    /// for what only this rank has found.
    pub(crate) fn build(
        self,
        comm: &(impl Communicator + ?Sized),
        draw: impl FnOnce(&Build<'_, T>) -> Result<Result<Blueprint>>,
    ) -> Result<Exchange<T>> {
        Collective::run::<T, _>(comm, |collective| {
            let build = self.agree(collective)?;
            release_closed(collective.permit());
            let blueprint = draw(&build)?;
            build.finish(comm, blueprint)
        })
    }

    fn agree<'c>(self, collective: &'c Collective<'c>) -> Result<Build<'c, T>> {
        let Self { call, details, element, mut settings } = self;
        settings.shared_memory &= env::var_os(SHARED_MEMORY_VARIABLE).is_none_or(|set| set != "0");
        let arrays = settings.arrays;
        let mut fingerprint = 0;
        let mut description = String::new();
        let checked = element.and_then(|element| {
            if !(1..=MOST_ARRAYS).contains(&arrays) {
                return Err(ArgumentKind::Length
                    .error(format!("a plan takes from 1 to {MOST_ARRAYS} arrays, not {arrays}")));
            }
            fingerprint = fingerprint_of(&element.packer(collective.permit())?, arrays, &details);
            description = format!("{arrays} x {}{details}", element.description());
            Ok(element)
        });
        let explain = || {
            let sides = collective.two_sides(fingerprint as i64, &description)?;
            Ok(ArgumentKind::RanksDiffer.error(format!(
                "`{call}` was called off: {sides}; all ranks need the same definition of the type, \
                 and the same number and shape of arrays"
            )))
        };
        let terms = Terms { call, fingerprint, root: 0, len: 0 };
        let (element, _) = collective.agree_or_explain(terms, checked, Extremes::NONE, &explain)?;
        Ok(Build { collective, terms, element, settings })
    }
}

fn fingerprint_of(packer: &Packer, arrays: usize, details: &str) -> u64 {
    let members = packer.element().members().iter().map(|member| member.layout().fingerprint());
    let words = members
        .chain(details.bytes().map(u64::from))
        .chain([arrays as u64, packer.wire_size as u64]);
    words.fold(Fingerprint::new(), Fingerprint::word).finish()
}

/// A build that all ranks have agreed to.
pub(crate) struct Build<'c, T> {
    pub(crate) collective: &'c Collective<'c>,
    pub(crate) terms: Terms,
    element: ElementOf<T>,
    settings: Settings,
}

/// All that a plan needs and one rank can make alone.
struct Prepared<T> {
    links: Unconnected,
    sides: Sides<PlanSide<T>>,
    spare: Allocation,
}

impl<T> Build<'_, T> {
    pub(crate) fn rank(&self) -> usize {
        self.collective.rank() as usize
    }

    pub(crate) fn gather(&self, block: &Block) -> Result<Decomposition> {
        let mut all = Vec::new();
        self.collective.exchange(
            self.terms.call,
            Flow::AllGather,
            Ok([&block.words()]),
            &mut all,
        )?;
        Ok(Decomposition::new(block.global().len(), all.concat()))
    }

    /// Fails if `holder` wants a cell that none of `owners` has, unless the user allows that.
    pub(crate) fn check_gaps(
        &self,
        owners: &Decomposition,
        holder: &Block,
        wanted: Wanted<'_>,
    ) -> Result<()> {
        if self.settings.allows_gaps {
            Ok(())
        } else {
            owners.refuse_gaps(self.rank(), holder, wanted)
        }
    }

    /// Collective. The inner result is this rank's verdict on what it is sent.
    pub(crate) fn compare_lengths(&self, pattern: &Pattern) -> Result<Result<()>> {
        let sent = Vec::from_iter(lengths_by_rank(&pattern.sends));
        let coming =
            BTreeMap::from_iter(self.collective.exchange_sparsely(self.terms.call, &sent)?);
        let expected = lengths_by_rank(&pattern.receives);
        for rank in BTreeSet::from_iter(coming.keys().chain(expected.keys())) {
            let coming = coming.get(rank).map_or(&[][..], Vec::as_slice);
            let expected = expected.get(rank).map_or(&[][..], Vec::as_slice);
            if coming != expected {
                return Ok(Err(ArgumentKind::RanksDiffer.error(format!(
                    "rank {rank} sends shapes of {coming:?} elements, but rank {} expects \
                     {expected:?} from it; list the same lengths in the same order at both ends",
                    self.rank()
                ))));
            }
        }
        Ok(Ok(()))
    }

    fn prepare(&self, Blueprint { pattern, expected }: Blueprint) -> Result<Prepared<T>> {
        let Self { collective, element, settings, .. } = self;
        let (sides, shapes) =
            PlanSide::pair(collective.permit(), element, settings.arrays, &pattern, expected)?;
        Ok(Prepared {
            links: Unconnected::new(collective, *settings, shapes)?,
            sides,
            spare: Allocation::aligned(size_of::<T>(), align_of::<T>())?,
        })
    }

    fn finish(
        self,
        comm: &(impl Communicator + ?Sized),
        blueprint: Result<Blueprint>,
    ) -> Result<Exchange<T>> {
        let prepared = blueprint.and_then(|blueprint| self.prepare(blueprint));
        // The agreement's largest size serves to tell whether any rank wants rings.
        let wants_rings = prepared.as_ref().is_ok_and(|prepared| prepared.links.wants_rings());
        let wish = Extremes::NONE.with(wants_rings.into());
        let (Prepared { links, sides, spare }, wishes) =
            self.collective.agree_on_sizes::<T, _>(self.terms, prepared, wish)?;
        let host = (wishes.largest > 0).then(|| self.collective.host(comm)).transpose()?;
        let links = links.connect(self.collective, host)?;
        Ok(Exchange { links, sides, element: self.element, spare })
    }
}

fn lengths_by_rank(shares: &Shares) -> BTreeMap<Rank, Vec<usize>> {
    let shapes = by_rank(shares).into_iter();
    shapes.map(|(rank, shapes)| (rank, shapes.iter().map(|shape| shape.len()).collect())).collect()
}
