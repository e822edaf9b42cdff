//! The ways to build a plan.

use std::fmt;

use mpi::Rank;
use mpi::topology::Communicator;

use super::cells::{ElementOf, Expected};
use super::direction::Sides;
use super::plan::Exchange;
use super::setup::{Blueprint, Proposal, Settings};
use crate::base::error::{ArgumentKind, Result};
use crate::calls::view::Selection;
use crate::cells::geometry::{Block, GhostList, Pattern, Shape, Shares, Stencil, Wanted};
use crate::engine::ffi::{Flow, nobody};
use crate::engine::transfer::Route;
use crate::types::datatype::MpiDatatype;

/// Options for an [`Exchange`], from [`Exchange::builder`] or [`Exchange::of_fields`].
///
/// ```
/// use mpi_datatype::{Exchange, Route};
///
/// mpi_datatype::run(|world| {
///     let builder = Exchange::<f64>::builder().shared_memory(false).route(Route::Packed);
///     let plan = builder.ghosts(world, 100, &[7, 3])?;
///     plan.neighbours().for_each(|neighbour| println!("{neighbour:?}"));
///     Ok(())
/// });
/// ```
#[must_use = "a builder does nothing until it is given a pattern"]
pub struct ExchangeBuilder<T> {
    element: Result<ElementOf<T>>,
    settings: Settings,
}

impl<T: MpiDatatype> Exchange<T> {
    /// A plan that fills the ghosts around each rank's block, from the blocks that own those cells.
    ///
    /// The blocks may divide the array in any way, and differ in their ghosts and order. Ghosts
    /// wrap around each `periodic` axis. Those beyond the edge of any other are left alone. A block
    /// has none until [`with_ghosts`](Block::with_ghosts).
    ///
    /// # Errors
    /// If two blocks overlap, or the ranks differ in type, global shape, `periodic` or `stencil`. Also
    /// if no block owns a ghost's cell, unless [gaps are allowed](ExchangeBuilder::allow_gaps).
    pub fn halo<C>(comm: &C, block: &Block, periodic: &[bool], stencil: Stencil) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        Self::builder().halo(comm, block, periodic, stencil)
    }

    /// A plan that fetches elements by their global indices, which may repeat, be in any order and
    /// be this rank's own.
    ///
    /// The ranks own consecutive ranges of `owned_len` indices, in rank order. A slice holds the
    /// rank's own elements, and then its ghosts in the order asked for.
    ///
    /// # Errors
    /// If nobody owns an index, or the ranks differ in type.
    pub fn ghosts<C>(comm: &C, owned_len: usize, global_indices: &[usize]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        Self::builder().ghosts(comm, owned_len, global_indices)
    }

    /// A plan that [copies](Self::copy) an array from one decomposition to another.
    ///
    /// The blocks `to` may overlap, and each then gets a copy. Their ghosts are left alone.
    ///
    /// # Errors
    /// If two blocks of `from` overlap, or there are different types or global shapes. Also if no
    /// block of `from` owns a cell of `to`, unless [gaps are allowed](ExchangeBuilder::allow_gaps).
    pub fn redistribute<C>(comm: &C, from: &Block, to: &Block) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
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
    pub fn new<C>(comm: &C, sends: &[(Rank, Shape)], receives: &[(Rank, Shape)]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        Self::builder().build(comm, sends, receives)
    }

    /// For a plan with other options than the defaults.
    pub fn builder() -> ExchangeBuilder<T> {
        ExchangeBuilder::new(ElementOf::whole())
    }
}

impl<T> Exchange<T> {
    /// For a plan that moves only the fields that [`select_fields!`](crate::select_fields) has
    /// chosen. The others are left alone, and `T` need not be an `MpiDatatype`.
    pub fn of_fields(fields: &Selection<T>) -> ExchangeBuilder<T> {
        ExchangeBuilder::new(ElementOf::fields(fields))
    }
}

impl<T> ExchangeBuilder<T> {
    fn new(element: Result<ElementOf<T>>) -> Self {
        let settings =
            Settings { arrays: 1, route: Route::Auto, shared_memory: true, allows_gaps: false };
        Self { element, settings }
    }

    /// `checked` is this rank's verdict on its arguments.
    fn propose(self, call: &'static str, details: String, checked: Result<()>) -> Proposal<T> {
        Proposal { call, details, element: checked.and(self.element), settings: self.settings }
    }

    /// Each step takes this many arrays, by [`Exchange::update_arrays`] and its relatives, and packs
    /// them together for each neighbour. All ranks must give the same number, at most 65,536.
    pub fn arrays(mut self, count: usize) -> Self {
        self.settings.arrays = count;
        self
    }

    /// Whether this rank may use shared memory with its neighbours on the same host, as it does by
    /// default. `MPI_DATATYPE_SHARED_MEMORY=0` in the environment forbids it for all plans.
    pub fn shared_memory(mut self, allowed: bool) -> Self {
        self.settings.shared_memory = allowed;
        self
    }

    /// How this rank hands its messages to MPI. With `Route::Auto`, the default, the plan chooses for
    /// each neighbour as [`send_view`](crate::ViewDestination::send_view) would.
    pub fn route(mut self, route: Route) -> Self {
        self.settings.route = route;
        self
    }

    /// Whether this rank may want cells of the array that no block owns, as around an obstacle or a
    /// refined patch. Steps leave them alone. By default, [`halo`](Self::halo) and
    /// [`redistribute`](Self::redistribute) refuse such a cell.
    pub fn allow_gaps(mut self, allowed: bool) -> Self {
        self.settings.allows_gaps = allowed;
        self
    }

    /// See [`Exchange::halo`].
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
        let global = block.global();
        let checked = (periodic.len() == global.len()).then_some(()).ok_or_else(|| {
            ArgumentKind::Length.error(format!(
                "an array of shape {global:?} needs a `periodic` for each axis, but got {periodic:?}"
            ))
        });
        let details = format!(", global shape {global:?}, periodic {periodic:?}, {stencil:?}");
        self.propose("Exchange::halo", details, checked).build(comm, |build| {
            let blocks = build.gather(block)?;
            Ok(blocks.halo(build.rank(), block, periodic, stencil).and_then(|pattern| {
                build.check_gaps(&blocks, block, Wanted::Ghosts { periodic, stencil })?;
                Ok(Blueprint { pattern, expected: Expected::of_blocks(block, block) })
            }))
        })
    }

    /// See [`Exchange::ghosts`].
    pub fn ghosts<C>(
        self,
        comm: &C,
        owned_len: usize,
        global_indices: &[usize],
    ) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let call = "Exchange::ghosts";
        self.propose(call, String::new(), Ok(())).build(comm, |build| {
            let mut owned_lens = Vec::new();
            build.collective.exchange(call, Flow::AllGather, Ok([&owned_len]), &mut owned_lens)?;
            let list = GhostList::new(&owned_lens, build.rank(), global_indices);
            let GhostList { requests, receives } =
                build.collective.agree::<T, _>(build.terms, list)?;
            let requests =
                Vec::from_iter(requests.into_iter().map(|(to, list)| (to as Rank, list)));
            let asked = build.collective.exchange_sparsely(call, &requests)?.into_iter();
            let sends = asked.map(|(rank, list)| Ok((rank as usize, Shape::indexed(&list)?)));
            Ok(sends.collect::<Result<_>>().map(|sends| Blueprint {
                pattern: Pattern::of_ghosts(sends, receives),
                expected: Expected::of_len(owned_len.saturating_add(global_indices.len())),
            }))
        })
    }

    /// See [`Exchange::redistribute`].
    pub fn redistribute<C>(self, comm: &C, from: &Block, to: &Block) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        let (global, other) = (from.global(), to.global());
        let checked = (global == other).then_some(()).ok_or_else(|| {
            ArgumentKind::Length.error(format!(
                "the two blocks must be of one array, but their global shapes are {global:?} and {other:?}"
            ))
        });
        let details = format!(", global shape {global:?}");
        self.propose("Exchange::redistribute", details, checked).build(comm, |build| {
            let sources = build.gather(from)?;
            let targets = build.gather(to)?;
            Ok(sources.redistribution(&targets, build.rank(), from, to).and_then(|pattern| {
                build.check_gaps(&sources, to, Wanted::Interior)?;
                Ok(Blueprint { pattern, expected: Expected::of_blocks(from, to) })
            }))
        })
    }

    /// See [`Exchange::new`].
    pub fn build<C>(
        self,
        comm: &C,
        sends: &[(Rank, Shape)],
        receives: &[(Rank, Shape)],
    ) -> Result<Exchange<T>>
    where
        C: Communicator + ?Sized,
    {
        self.propose("Exchange::new", String::new(), Ok(())).build(comm, |build| {
            let shares = |role, shapes: &[(Rank, Shape)]| -> Result<Shares> {
                let real = shapes.iter().filter(|(rank, _)| *rank != nobody()).cloned();
                real.map(|(rank, shape)| {
                    build.collective.check_rank(role, rank).map(|()| (rank as usize, shape))
                })
                .collect()
            };
            let pattern = shares("destination", sends)
                .and_then(|sends| Ok(Pattern::listed(sends, shares("source", receives)?)));
            let pattern = build.collective.agree::<T, _>(build.terms, pattern)?;
            let expected = Sides {
                owned: Expected::of_shapes(&pattern.sends),
                ghosts: Expected::of_shapes(&pattern.receives),
            };
            Ok(build.compare_lengths(&pattern)?.map(|()| Blueprint { pattern, expected }))
        })
    }
}

impl<T> fmt::Debug for ExchangeBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ExchangeBuilder").field(&self.settings).finish()
    }
}
