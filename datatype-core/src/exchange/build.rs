//! The steps that all ranks take together in any build.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::marker::PhantomData;
use std::sync::Arc;

use mpi::topology::Communicator;

use super::arrays::{Addresses, Expected};
use super::chunks::Packer;
use super::closing::release_closed;
use super::connect::{Settings, Unconnected, by_rank};
use super::line::Buffer;
use super::plan::Exchange;
use crate::collective::{Collective, Terms};
use crate::error::{ArgumentKind, Result};
use crate::ffi::Flow;
use crate::geometry::{Block, Decomposition, Pattern, Shape};
use crate::layout::Fingerprint;
use crate::registry::ElementType;

/// Set to 0, it keeps a rank's plans out of shared memory.
const SHARED_MEMORY_VARIABLE: &str = "MPI_DATATYPE_SHARED_MEMORY";

const MOST_ARRAYS: usize = 1 << 16;

/// A build that all ranks have agreed to.
pub(super) struct Build<'c> {
    pub(super) collective: Collective<'c>,
    pub(super) terms: Terms,
    packer: Packer,
    settings: Settings,
}

impl<'c> Build<'c> {
    /// The first agreement. `details` says what else all ranks must have alike.
    pub(super) fn begin<T>(
        (element_type, mut settings): (Result<Arc<ElementType>>, Settings),
        comm: &'c (impl Communicator + ?Sized),
        call: &'static str,
        details: &str,
        checked: Result<()>,
    ) -> Result<Self> {
        let collective = Collective::begin::<T>(comm)?;
        settings.shared_memory &= env::var_os(SHARED_MEMORY_VARIABLE).is_none_or(|set| set != "0");
        let arrays = settings.arrays;
        let packer = checked.and(element_type).and_then(|element_type| match arrays {
            1..=MOST_ARRAYS => Packer::new(collective.permit, element_type),
            _ => Err(ArgumentKind::Length
                .error(format!("a plan takes from 1 to {MOST_ARRAYS} arrays, not {arrays}"))),
        });
        let (mut words, mut name) = (vec![arrays as u64], String::new());
        if let Ok(packer) = &packer {
            words.extend(packer.element().members.iter().map(|member| member.layout.fingerprint));
            words.extend(details.bytes().map(u64::from).chain([packer.wire_size as u64]));
            name = format!("{arrays} x {}{details}", packer.element().description());
        }
        let fingerprint = words.into_iter().fold(Fingerprint::new(), Fingerprint::word).finish();
        let terms = Terms { call, fingerprint, root: 0, len: 0 };
        let (packer, _) = collective.agree_or_explain(terms, packer, 0, &|| {
            let sides = collective.two_sides(fingerprint as i64, &name)?;
            Ok(ArgumentKind::RanksDiffer.error(format!(
                "`{call}` was called off: {sides}; all ranks need the same definition of the type, \
                 and the same number and shape of arrays"
            )))
        })?;
        release_closed(collective.permit);
        Ok(Self { collective, terms, packer, settings })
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

    /// `may_meet` tells whether an array that is both source and target has a cell in both roles.
    pub(super) fn finish<T>(
        self,
        comm: &(impl Communicator + ?Sized),
        pattern: Result<Pattern>,
        [source, target]: [Expected; 2],
        may_meet: impl FnOnce(&Pattern) -> Result<bool>,
    ) -> Result<Exchange<T>> {
        let Self { collective, terms, packer, settings } = self;
        let element_type = Arc::clone(&packer.element_type);
        let prepared = pattern.and_then(|pattern| {
            let links = Unconnected::new(&collective, packer, settings, &pattern)?;
            Ok((links, may_meet(&pattern)?, Buffer::new(size_of::<T>() + align_of::<T>())?))
        });
        let wants_rings = prepared.as_ref().is_ok_and(|(links, ..)| links.wants_rings());
        let ((links, may_meet, spare), any_rings) =
            collective.agree_on_largest::<T, _>(terms, prepared, wants_rings.into())?;
        let both = source.and(&target);
        Ok(Exchange {
            links: links.connect((comm, &collective), any_rings > 0)?,
            expected: [source, target, both],
            may_meet,
            addresses: [(); 2].map(|()| Addresses::new(settings.arrays)),
            element_type,
            spare,
            element: PhantomData,
        })
    }
}
