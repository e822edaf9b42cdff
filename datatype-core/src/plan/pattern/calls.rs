//! The ways to build a pattern.

use mpi::Rank;
use mpi::topology::Communicator;

use super::build::{Build, PatternBuilder};
use super::value::Pattern;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::cells::geometry::{Block, Boundary, Stencil};

impl Pattern {
    /// Fetches cells by their ids, which may be any numbers. Collective.
    ///
    /// A slice holds the cells of `owned_ids` and then those of `ghost_ids`, each in the order given.
    /// Ghosts may repeat, and be the rank's own. No rank holds more than its share of all ids.
    ///
    /// # Errors
    /// If an id has two owners, or a ghost has none. The error names the id.
    #[track_caller]
    pub fn by_ids<C>(comm: &C, owned_ids: &[u64], ghost_ids: &[u64]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::by_ids");
        Build::run::<Self, _>(comm, "Pattern::by_ids", Self::builder(), |build| {
            build.ids(owned_ids, ghost_ids)
        })
    }

    /// Fetches each of `ghosts`, given as its owner and its index there. Collective.
    ///
    /// A slice holds the rank's `owned_len` own elements, and then the ghosts in the order given. They
    /// may repeat, and be the rank's own.
    ///
    /// # Errors
    /// If an owner is not in `comm`, or does not own that many elements.
    #[track_caller]
    pub fn from_owners<C>(comm: &C, owned_len: usize, ghosts: &[(Rank, usize)]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::from_owners");
        Build::run::<Self, _>(comm, "Pattern::from_owners", Self::builder(), |build| {
            build.owners(owned_len, Ok(ghosts))
        })
    }

    /// Delivers each of `sends`, given as its receiver and its index here. Collective.
    ///
    /// A slice holds the rank's `owned_len` own elements, and then what it is sent: by the sender's
    /// rank, and from each in that sender's order. [`receives`](Self::receives) tells how many those are.
    ///
    /// # Errors
    /// If a receiver is not in `comm`, or an index is not below `owned_len`.
    #[track_caller]
    pub fn from_sends<C>(comm: &C, owned_len: usize, sends: &[(Rank, usize)]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::from_sends");
        Build::run::<Self, _>(comm, "Pattern::from_sends", Self::builder(), |build| {
            build.sends(owned_len, sends)
        })
    }

    /// Fills the ghosts around each block, from the blocks that own those cells. Collective.
    ///
    /// A rank may have any number of blocks, which lie end to end in one slice. They may divide the
    /// array in any way, and differ in their ghosts, storage and order.
    ///
    /// # Errors
    /// If two blocks overlap, or the ranks differ in global shape, `boundaries` or `stencil`. Also if no
    /// block owns a ghost's cell, unless [gaps are allowed](PatternBuilder::allow_gaps).
    #[track_caller]
    pub fn halo<C>(
        comm: &C,
        blocks: &[Block],
        boundaries: &[Boundary],
        stencil: Stencil,
    ) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::halo");
        Self::builder().halo(comm, blocks, boundaries, stencil)
    }

    /// Copies an array from one decomposition to another. Collective.
    ///
    /// A rank may have any number of blocks on each side, which lie end to end in that side's slice. The
    /// blocks `to` may overlap, and each then gets a copy. Their ghosts are left alone.
    ///
    /// # Errors
    /// If two blocks of `from` overlap, or there are different global shapes. Also if no block of `from`
    /// owns a cell of `to`, unless [gaps are allowed](PatternBuilder::allow_gaps).
    #[track_caller]
    pub fn redistribute<C>(comm: &C, from: &[Block], to: &[Block]) -> Result<Self>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::redistribute");
        Self::builder().redistribute(comm, from, to)
    }

    /// For a pattern of blocks with other options than the defaults.
    pub fn builder() -> PatternBuilder {
        PatternBuilder { allows_gaps: false, shared_memory: true }
    }
}

impl PatternBuilder {
    /// Whether this rank may want cells that no block owns, as around an obstacle or a refined patch.
    /// Steps leave them alone. By default such a cell is an error.
    pub fn allow_gaps(mut self, allowed: bool) -> Self {
        self.allows_gaps = allowed;
        self
    }

    /// See [`Pattern::halo`].
    #[track_caller]
    pub fn halo<C>(
        self,
        comm: &C,
        blocks: &[Block],
        boundaries: &[Boundary],
        stencil: Stencil,
    ) -> Result<Pattern>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::halo");
        Build::run::<Pattern, _>(comm, "Pattern::halo", self, |build| {
            build.halo(blocks, boundaries, stencil)
        })
    }

    /// See [`Pattern::redistribute`].
    #[track_caller]
    pub fn redistribute<C>(self, comm: &C, from: &[Block], to: &[Block]) -> Result<Pattern>
    where
        C: Communicator + ?Sized,
    {
        let _watch = Watch::begin("Pattern::redistribute");
        Build::run::<Pattern, _>(comm, "Pattern::redistribute", self, |build| {
            build.redistribute(from, to)
        })
    }
}
