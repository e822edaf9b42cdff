//! The type `Domain`: building one, and the calls on it that are local.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::{array, fmt};

use mpi::topology::Communicator;

use super::census::Census;
use super::ghosts::Ghosts;
use super::moves::Moves;
use super::space::{Point, Space};
use super::tiling::{Tile, Tiling};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::{Counters, Watch};
use crate::cells::geometry::{Block, Graph};
use crate::engine::collective::{Extremes, Terms, Venue};
use crate::engine::ffi::Flow;
use crate::plan::exchange::Courier;
use crate::plan::pattern::{Build, Pattern};
use crate::types::layout::Fingerprint;

const CALL: &str = "Domain::new";

/// One rank's part of a box of particles, with `D` axes. It hands particles to their owners, and keeps
/// ghosts of those within reach.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
/// use mpi_datatype::{Block, Domain};
///
/// #[derive(MpiDatatype)]
/// #[repr(C)]
/// struct Atom { x: [f64; 2], f: [f64; 2] }
///
/// mpi_datatype::run(|world| {
///     let grid = Block::suggest_grid(&[60, 60], world.size())?;
///     let block = Block::split(&[60, 60], &grid, world.rank())?;
///     let mut domain = Domain::new(world, &block, [0.0; 2], [30.0; 2], [true; 2], 2.8)?;
///     let mut atoms = vec![Atom { x: [-1.0, 15.0], f: [0.0; 2] }];
///
///     // Every few steps.
///     domain.migrate(&mut atoms, |a| &mut a.x)?;
///     domain.add_ghosts(&mut atoms, |a| &mut a.x)?;
///
///     // Every step.
///     domain.update_ghosts(&mut atoms, |a| &mut a.x)?;
///     domain.accumulate(&mut atoms, |a| &mut a.f, |owner, ghost| {
///         (0..2).for_each(|axis| owner[axis] += ghost[axis]);
///     })?;
///     Ok(())
/// });
/// ```
///
/// A vector holds the rank's [`owned`](Self::owned) particles, and then its ghosts. Its items may be
/// structs, or the positions alone, for which the closure is `|x| x`. A domain keeps the lists of one set
/// of particles, so make one for each vector of positions.
///
/// All ranks make the same calls in the same order. Only [`new`](Self::new) and
/// [`migrate`](Self::migrate) are collective, and the others wait only for the neighbours. Dropping a
/// domain is local, and it may outlive its communicator.
///
/// # Errors
/// If a call that is not collective fails on a rank, as for a vector of the wrong length, its neighbours
/// get [`PeerFailed`](crate::Error::PeerFailed) with the reason. Nobody is left waiting. If a closure
/// panics, the same holds, and then the panic goes on.
pub struct Domain<const D: usize> {
    pub(super) tiling: Tiling<D>,
    pub(super) census: Census,
    pub(super) ghosts: Ghosts<D>,
    pub(super) courier: Arc<Courier>,
    pub(super) venue: Venue,
    /// Tells it from the communicator's other domains.
    pub(super) number: u64,
    /// How many the ranks have agreed to.
    pub(super) migrations: u64,
    /// The last migration's, whose memory the next one uses if no route still has it.
    pub(super) moves: Arc<Moves>,
    /// The particles that a migration has wrapped, and where they were, in case it is called off.
    pub(super) wrapped: Vec<(usize, Point<D>)>,
    /// Has the neighbours and no cells. Every pattern of the ghosts is made from it.
    neighbourhood: Pattern,
    /// Made when it is first asked for after the lists have changed.
    pub(super) pattern: OnceLock<Pattern>,
}

impl<const D: usize> Domain<D> {
    /// Collective. The global grid of `block` spans the box from `lower` to `upper`, and the rank owns
    /// the points in the block's cells. It gets ghosts from up to `reach` beyond them, along each axis.
    ///
    /// The blocks may divide the grid in any way, and may be empty. Their own ghosts play no part. A
    /// block owns its lower faces. An axis that is not `periodic` is closed, and includes both its ends.
    ///
    /// # Errors
    /// On every rank, if the blocks overlap or leave a gap, if the box is empty or not finite, if `reach`
    /// is negative, or if the ranks differ in any argument but their part of the grid.
    #[track_caller]
    pub fn new<C: Communicator + ?Sized>(
        comm: &C,
        block: &Block,
        lower: [f64; D],
        upper: [f64; D],
        periodic: [bool; D],
        reach: f64,
    ) -> Result<Self> {
        const { assert!(1 <= D && D <= 3, "a `Domain` has 1 to 3 axes") };
        let _watch = Watch::begin(CALL);
        Build::run::<Self, _>(comm, CALL, Pattern::builder(), |build| {
            let collective = build.collective;
            let space = grid_of(block).map(|cells| Space { cells, lower, upper, periodic, reach });
            let space = agree_on_space(build, space)?;

            let own = [block.start(), block.shape()].map(|part| array::from_fn(|axis| part[axis]));
            let mut all: Vec<[[usize; D]; 2]> = Vec::new();
            collective.exchange(CALL, Flow::AllGather, Ok([&own]), &mut all)?;
            let tiles = all.into_iter().map(|[start, shape]| Tile { start, shape }).collect();
            let tiling = Tiling::new(space, tiles, collective.rank());
            let neighbours = tiling.iter().flat_map(|tiling| &tiling.neighbours);
            let ranks = Vec::from_iter(neighbours.map(|neighbour| neighbour.rank));
            let checked = tiling.as_ref().map(|_| &ranks[..]).map_err(Error::clone);
            let neighbourhood = build.neighbourhood(checked)?;
            let tiling = tiling?;

            let host = neighbourhood.host();
            Ok(Self {
                courier: Arc::new(Courier::connect(collective, CALL, &ranks, host.as_deref())?),
                venue: collective.venue()?,
                number: collective.mailbox()?.new_topic(),
                migrations: 0,
                census: Census::default(),
                ghosts: Ghosts::new(&tiling),
                tiling,
                moves: Arc::default(),
                wrapped: Vec::new(),
                neighbourhood,
                pattern: OnceLock::new(),
            })
        })
    }

    /// How many particles come before the ghosts, as of the last [`migrate`](Self::migrate) or
    /// [`add_ghosts`](Self::add_ghosts).
    pub fn owned(&self) -> usize {
        self.census.owned()
    }

    /// The calls that have moved particles or ghosts on this rank, their bytes, and the time that they
    /// have waited. A route's further columns count while it leads only to neighbours.
    pub fn counters(&self) -> Counters {
        self.courier.counters()
    }

    /// The extent of this rank's block along each axis.
    pub fn bounds(&self) -> [Range<f64>; D] {
        array::from_fn(|axis| {
            let cells = self.tiling.own_tile().along(axis);
            self.tiling.space.edge(axis, cells.start)..self.tiling.space.edge(axis, cells.end)
        })
    }

    /// Shortens `items` to the rank's own particles. Local.
    ///
    /// Call it once on each column before particles are added or deleted, or are given to another domain.
    /// A vector is left as it is if it has had this call, or if its length is not that with the ghosts. Any
    /// other of that length is taken to have them, so do not pass one that has since been built anew.
    pub fn remove_ghosts<T>(&mut self, items: &mut Vec<T>) {
        self.census.remove_ghosts(items);
    }

    /// Which ghosts belong to which particles, for [plans](crate::Exchange::on) that move any other column
    /// or field. Local.
    ///
    /// It changes with each [`migrate`](Self::migrate) and [`add_ghosts`](Self::add_ghosts), so make the
    /// plans again after those.
    pub fn pattern(&self) -> &Pattern {
        self.pattern.get_or_init(|| {
            let owned = self.owned();
            let graph = match self.census.has_added_ghosts() {
                true => self.ghosts.graph(self.tiling.own_rank, owned),
                false => Graph::new(Vec::new(), Vec::new()),
            };
            self.neighbourhood.with_list(graph, owned, owned + self.census.ghosts_after(owned))
        })
    }
}

fn grid_of<const D: usize>(block: &Block) -> Result<[usize; D]> {
    block.global().try_into().map_err(|_| {
        ArgumentKind::Length.error(format!(
            "the box has {D} axes, but the block is of a grid of {:?} cells; give both the same axes",
            block.global()
        ))
    })
}

/// Collective. Fails unless all ranks have the same, and that makes sense.
fn agree_on_space<const D: usize>(build: &Build<'_>, space: Result<Space<D>>) -> Result<Space<D>> {
    let space = space.and_then(|space| space.check().map(|()| space));
    let describe = |&Space { cells, lower, upper, periodic, reach }: &Space<D>| {
        // Adding 0 gives -0 the same text.
        let [lower, upper] = [lower, upper].map(|corner| corner.map(|x| x + 0.0));
        format!(
            "{cells:?} cells in {lower:?}..{upper:?}, periodic {periodic:?}, reach {}",
            reach + 0.0
        )
    };
    let description = space.as_ref().map(describe).unwrap_or_default();
    let fingerprint = Fingerprint::new().name(&description).finish();
    let explain = || {
        let sides = build.collective.two_sides(fingerprint as i64, &description)?;
        Ok(ArgumentKind::RanksDiffer.error(format!(
            "`{CALL}` was called off: {sides}; all ranks need the same grid, box, periodic axes and \
             reach"
        )))
    };
    let terms = Terms { fingerprint, ..build.terms() };
    Ok(build.collective.agree_or_explain(terms, space, Extremes::NONE, &explain)?.0)
}

impl<const D: usize> fmt::Debug for Domain<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Domain")
            .field("bounds", &self.bounds())
            .field("owned", &self.owned())
            .field("ghosts", &self.census.ghosts_after(self.owned()))
            .field("neighbours", &self.ghosts.exports.ranks)
            .finish()
    }
}
