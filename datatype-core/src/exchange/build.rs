//! The steps that all ranks take together in any build.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use mpi::topology::Communicator;

use super::arrays::Expected;
use super::buffer::Buffer;
use super::closing::release_closed;
use super::connect::{Settings, Unconnected};
use super::direction::Sides;
use super::lending::{ElementOf, PlanSide};
use super::link_shapes::by_rank;
use super::plan::Exchange;
use crate::collective::{Collective, Extremes, Terms};
use crate::error::{ArgumentKind, Result};
use crate::ffi::Flow;
use crate::geometry::{Block, Decomposition, Pattern, Shape, Wanted};
use crate::layout::Fingerprint;

/// Set to 0, it keeps a rank's plans out of shared memory.
const SHARED_MEMORY_VARIABLE: &str = "MPI_DATATYPE_SHARED_MEMORY";

const MOST_ARRAYS: usize = 1 << 16;

/// A build that all ranks have agreed to.
pub(super) struct Build<'c, T> {
    pub(super) collective: Collective<'c>,
    pub(super) terms: Terms,
    element: ElementOf<T>,
    settings: Settings,
}

impl<'c, T> Build<'c, T> {
    /// The first agreement. `details` says what else all ranks must have alike.
    pub(super) fn begin(
        comm: &'c (impl Communicator + ?Sized),
        call: &'static str,
        details: &str,
        element: Result<ElementOf<T>>,
        mut settings: Settings,
    ) -> Result<Self> {
        let collective = Collective::begin::<T>(comm)?;
        settings.shared_memory &= env::var_os(SHARED_MEMORY_VARIABLE).is_none_or(|set| set != "0");
        let arrays = settings.arrays;
        let checked = element.and_then(|element| match arrays {
            1..=MOST_ARRAYS => Ok((element.packer(collective.permit)?, element)),
            _ => Err(ArgumentKind::Length
                .error(format!("a plan takes from 1 to {MOST_ARRAYS} arrays, not {arrays}"))),
        });
        let (mut words, mut name) = (vec![arrays as u64], String::new());
        if let Ok((packer, _)) = &checked {
            words.extend(packer.element().members.iter().map(|member| member.layout.fingerprint));
            words.extend(details.bytes().map(u64::from).chain([packer.wire_size as u64]));
            name = format!("{arrays} x {}{details}", packer.element().description());
        }
        let fingerprint = words.into_iter().fold(Fingerprint::new(), Fingerprint::word).finish();
        let terms = Terms { call, fingerprint, root: 0, len: 0 };
        let ((_, element), _) =
            collective.agree_or_explain(terms, checked, Extremes::NONE, &|| {
                let sides = collective.two_sides(fingerprint as i64, &name)?;
                Ok(ArgumentKind::RanksDiffer.error(format!(
                "`{call}` was called off: {sides}; all ranks need the same definition of the type, \
                 and the same number and shape of arrays"
            )))
            })?;
        release_closed(collective.permit);
        Ok(Self { collective, terms, element, settings })
    }

    pub(super) fn rank(&self) -> usize {
        self.collective.rank as usize
    }

    pub(super) fn gather(&self, block: &Block) -> Result<Decomposition> {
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
    pub(super) fn check_gaps(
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
    pub(super) fn compare_lengths(&self, pattern: &Pattern) -> Result<Result<()>> {
        let [sent, expected] = [&pattern.sends, &pattern.receives].map(|shares| {
            let lens = |shapes: Vec<Shape>| Vec::from_iter(shapes.iter().map(|shape| shape.len));
            Vec::from_iter(by_rank(shares).into_iter().map(|(rank, shapes)| (rank, lens(shapes))))
        });
        let coming = self.collective.exchange_sparsely(self.terms.call, &sent)?;
        let [coming, expected] = [coming, expected].map(BTreeMap::from_iter);
        let ranks = BTreeSet::from_iter(coming.keys().chain(expected.keys()));
        Ok(ranks.into_iter().try_for_each(|rank| {
            let [coming, expected] =
                [&coming, &expected].map(|all| all.get(rank).map_or(&[][..], |lens| lens));
            (coming == expected).then_some(()).ok_or_else(|| {
                ArgumentKind::RanksDiffer.error(format!(
                    "rank {rank} sends shapes of {coming:?} elements, but rank {} expects \
                     {expected:?} from it; list the same lengths in the same order at both ends",
                    self.rank()
                ))
            })
        }))
    }

    pub(super) fn finish(
        self,
        comm: &(impl Communicator + ?Sized),
        pattern: Result<Pattern>,
        expected: Sides<Expected>,
    ) -> Result<Exchange<T>> {
        let Self { collective, terms, element, settings } = self;
        let prepared = pattern.and_then(|pattern| {
            let (sides, shapes) =
                PlanSide::pair(collective.permit, &element, settings.arrays, &pattern, expected)?;
            let links = Unconnected::new(&collective, settings, shapes)?;
            Ok((links, sides, Buffer::aligned(size_of::<T>(), align_of::<T>())?))
        });
        let wants_rings = prepared.as_ref().is_ok_and(|(links, ..)| links.wants_rings());
        let rings = Extremes::NONE.with(wants_rings.into());
        let ((links, sides, spare), rings) =
            collective.agree_on_sizes::<T, _>(terms, prepared, rings)?;
        let host = (rings.largest > 0).then(|| collective.host(comm)).transpose()?;
        let links = links.connect(&collective, host)?;
        Ok(Exchange { links, sides, element, spare })
    }
}
