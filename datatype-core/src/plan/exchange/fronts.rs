//! The short ways to a pattern with one plan.

use mpi::Rank;
use mpi::topology::Communicator;

use super::builder::ExchangeBuilder;
use super::plan::Exchange;
use super::setup::Signature;
use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::Watch;
use crate::cells::geometry::{Block, Boundary, Shape, Stencil};
use crate::engine::collective::{Extremes, Terms};
use crate::plan::pattern::{Build, Pattern, PatternBuilder};
use crate::types::datatype::MpiDatatype;

impl<T: MpiDatatype> Exchange<T> {
    /// A plan that fills the ghosts around each rank's block, from the blocks that own those cells.
    ///
    /// The blocks may divide the array in any way, and differ in their ghosts and order. Ghosts
    /// wrap around each `periodic` axis. Those beyond the edge of any other are left alone. A block
    /// has none until [`with_ghosts`](Block::with_ghosts). For several blocks a rank, or for walls, see
    /// [`Pattern::halo`].
    ///
    /// # Errors
    /// If two blocks overlap, or the ranks differ in type, global shape, `periodic` or `stencil`. Also
    /// if no block owns a ghost's cell, unless [gaps are allowed](ExchangeBuilder::allow_gaps).
    #[track_caller]
    pub fn halo<C>(comm: &C, block: &Block, periodic: &[bool], stencil: Stencil) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::halo");
        Self::builder().halo(comm, block, periodic, stencil)
    }

    /// A plan that fetches elements by their global indices, which may repeat, be in any order and
    /// be this rank's own.
    ///
    /// The ranks own consecutive ranges of `owned_len` indices, in rank order; for any other
    /// ownership, see [`Pattern::by_ids`]. A slice holds the
    /// rank's own elements, and then its ghosts in the order asked for.
    ///
    /// # Errors
    /// If nobody owns an index, or the ranks differ in type.
    #[track_caller]
    pub fn ghosts<C>(comm: &C, owned_len: usize, global_indices: &[usize]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::ghosts");
        Self::builder().ghosts(comm, owned_len, global_indices)
    }

    /// A plan that [copies](Self::copy) an array from one decomposition to another.
    ///
    /// The blocks `to` may overlap, and each then gets a copy. Their ghosts are left alone.
    ///
    /// # Errors
    /// If two blocks of `from` overlap, or there are different types or global shapes. Also if no
    /// block of `from` owns a cell of `to`, unless [gaps are allowed](ExchangeBuilder::allow_gaps).
    #[track_caller]
    pub fn redistribute<C>(comm: &C, from: &Block, to: &Block) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::redistribute");
        Self::builder().redistribute(comm, from, to)
    }

    /// A plan that sends and receives these shapes of a slice, each with the rank at its other end.
    ///
    /// Between two ranks, the shapes pair up in the order listed. Empty ones and those for
    /// `MPI_PROC_NULL` are left out. A slice may be longer than its shapes need.
    ///
    /// # Errors
    /// If a rank is not in `comm`, the two ends differ in type or length, or an element would be
    /// received twice.
    #[track_caller]
    pub fn new<C>(comm: &C, sends: &[(Rank, Shape)], receives: &[(Rank, Shape)]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::new");
        Self::builder().build(comm, sends, receives)
    }
}

impl<T> ExchangeBuilder<T> {
    /// See [`Exchange::halo`].
    #[track_caller]
    pub fn halo<C>(
        self,
        comm: &C,
        block: &Block,
        periodic: &[bool],
        stencil: Stencil,
    ) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::halo");
        let boundary = |&wraps: &bool| if wraps { Boundary::Periodic } else { Boundary::Open };
        let boundaries = Vec::from_iter(periodic.iter().map(boundary));
        self.with_pattern(comm, "Exchange::halo", |build| {
            build.halo(block.as_ref(), &boundaries, stencil)
        })
    }

    /// See [`Exchange::ghosts`].
    #[track_caller]
    pub fn ghosts<C>(
        self,
        comm: &C,
        owned_len: usize,
        global_indices: &[usize],
    ) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::ghosts");
        self.with_pattern(comm, "Exchange::ghosts", |build| build.ranges(owned_len, global_indices))
    }

    /// See [`Exchange::redistribute`].
    #[track_caller]
    pub fn redistribute<C>(self, comm: &C, from: &Block, to: &Block) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Exchange::redistribute");
        self.with_pattern(comm, "Exchange::redistribute", |build| {
            build.redistribute(from.as_ref(), to.as_ref())
        })
    }

    /// See [`Exchange::new`].
    #[track_caller]
    pub fn build<C>(
        self,
        comm: &C,
        sends: &[(Rank, Shape)],
        receives: &[(Rank, Shape)],
    ) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("ExchangeBuilder::build");
        self.with_pattern(comm, "Exchange::new", |build| build.shapes(sends, receives))
    }

    /// Builds a pattern and a plan on it in one collective. So all ranks hear of any failure or of a
    /// type that differs, and the plan has met its neighbours before its first step.
    fn with_pattern(
        self,
        comm: &(impl Communicator + ?Sized),
        call: &'static str,
        draw: impl FnOnce(&Build<'_>) -> Result<Pattern>,
    ) -> Result<Exchange<T>> {
        let options = PatternBuilder {
            allows_gaps: self.allows_gaps,
            shared_memory: self.settings.shared_memory,
        };
        Build::run::<T, _>(comm, call, options, |build| {
            let permit = build.collective.permit();
            agree_on_signature(build, self.signature(permit, false))?;
            let pattern = draw(build)?;
            let plan = build.collective.agree::<T, _>(build.terms(), self.on(&pattern))?;
            plan.links.lock().meet(permit)?;
            Ok(plan)
        })
    }
}

fn agree_on_signature(build: &Build<'_>, signature: Result<Signature>) -> Result<()> {
    let checked = signature.as_ref().map(drop).map_err(Clone::clone);
    let Signature { fingerprint, description } = signature.unwrap_or_default();
    let terms = Terms { fingerprint, ..build.terms() };
    let explain = || {
        let sides = build.collective.two_sides(fingerprint as i64, &description)?;
        Ok(ArgumentKind::RanksDiffer.error(format!(
            "`{}` was called off: {sides}; all ranks need the same definition of the type, and the \
             same number of arrays",
            terms.call
        )))
    };
    build.collective.agree_or_explain(terms, checked, Extremes::NONE, &explain).map(drop)
}
