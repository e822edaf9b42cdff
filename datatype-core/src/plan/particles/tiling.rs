//! The blocks of all ranks as regions of space: who owns a point, and who is within reach.

use std::array;
use std::ops::Range;
use std::sync::OnceLock;

use mpi::Rank;

use super::space::{NO_SHIFT, Point, Region, Space};
use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::BoxTree;

/// The cells of one rank.
#[derive(Clone, Copy)]
pub(super) struct Tile<const D: usize> {
    pub(super) start: [usize; D],
    pub(super) shape: [usize; D],
}

impl<const D: usize> Tile<D> {
    fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub(super) fn along(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.start[axis] + self.shape[axis]
    }
}

/// The particles in `region` have ghosts on some rank, which lie `shift` further on.
#[derive(Clone, Copy)]
pub(super) struct Zone<const D: usize> {
    pub(super) region: Region<D>,
    pub(super) shift: Point<D>,
    /// The part of the shift that is along axes which the ghosts' block spans. Unless it is zero, the
    /// ghosts are *repeats*: periodic images of others that the block has.
    pub(super) repeat: Point<D>,
}

impl<const D: usize> Zone<D> {
    pub(super) fn is_repeat(&self) -> bool {
        self.repeat != [0.0; D]
    }
}

/// Another rank whose block touches this one's, or is within reach of it.
pub(super) struct Neighbour<const D: usize> {
    pub(super) rank: Rank,
    pub(super) region: Region<D>,
}

pub(super) struct Tiling<const D: usize> {
    pub(super) space: Space<D>,
    pub(super) own_rank: Rank,
    pub(super) own: Region<D>,
    /// In the order of their ranks. Each has this rank for a neighbour too.
    pub(super) neighbours: Vec<Neighbour<D>>,
    /// By rank.
    tiles: Vec<Tile<D>>,
    /// Of all tiles. It is made for the first particle that goes past the neighbours.
    tree: OnceLock<BoxTree>,
}

impl<const D: usize> Tiling<D> {
    /// Fails if this rank's tile overlaps another. If none does, it fails unless they fill the grid.
    pub(super) fn new(space: Space<D>, tiles: Vec<Tile<D>>, own_rank: Rank) -> Result<Self> {
        refuse_overlap(&tiles, own_rank)?;
        refuse_gaps(&space.cells, &tiles)?;
        let own_tile = tiles[own_rank as usize];
        let own = region_of(&space, &own_tile);
        let mut neighbours = Vec::new();
        for (rank, tile) in (0..).zip(&tiles) {
            if rank == own_rank || tile.is_empty() || own_tile.is_empty() {
                continue;
            }
            let region = region_of(&space, tile);
            // Asked both ways, so that rounding cannot give the two ranks different answers.
            let is_near = |axis| {
                let mut there = periods_between(&space, axis, &own, &region, space.margin(axis));
                let mut back = periods_between(&space, axis, &region, &own, space.margin(axis));
                there.next().is_some() || back.next().is_some()
            };
            if (0..D).all(is_near) {
                neighbours.push(Neighbour { rank, region });
            }
        }
        Ok(Self { space, own_rank, own, neighbours, tiles, tree: OnceLock::new() })
    }

    pub(super) fn own_tile(&self) -> &Tile<D> {
        &self.tiles[self.own_rank as usize]
    }

    /// The part of this rank's region that is in no zone.
    pub(super) fn interior(&self) -> Region<D> {
        Region {
            lower: array::from_fn(|axis| self.own.lower[axis] + self.space.margin(axis)),
            upper: array::from_fn(|axis| self.own.upper[axis] - self.space.margin(axis)),
        }
    }

    /// Those of this rank's particles whose periodic images it wants itself.
    pub(super) fn own_zones(&self) -> Vec<Zone<D>> {
        if self.own_tile().is_empty() {
            return Vec::new();
        }
        let mut zones = self.zones_for(&self.own);
        zones.retain(|zone| zone.shift != [0.0; D]);
        zones
    }

    /// Those of this rank's particles that the owner of `target` wants. The repeats come last, in the order
    /// of their shifts.
    pub(super) fn zones_for(&self, target: &Region<D>) -> Vec<Zone<D>> {
        let reach = self.space.reach;
        let mut zones = vec![Zone { region: *target, shift: [0.0; D], repeat: [0.0; D] }];
        for axis in 0..D {
            let along = |mut zone: Zone<D>| {
                periods_between(&self.space, axis, &self.own, target, reach).map(move |shift| {
                    zone.region.lower[axis] = target.lower[axis] - shift - reach;
                    zone.region.upper[axis] = target.upper[axis] - shift + reach;
                    zone.shift[axis] = shift;
                    if self.space.is_spanned_by(target, axis) {
                        zone.repeat[axis] = shift;
                    }
                    zone
                })
            };
            zones = zones.into_iter().flat_map(along).collect();
        }
        zones.sort_by_key(|zone| (zone.is_repeat(), zone.repeat.map(f64::to_bits)));
        zones
    }

    /// The rank that owns an admitted `point`.
    pub(super) fn owner_of(&self, point: &Point<D>) -> Rank {
        let tree = self.tree.get_or_init(|| {
            let signed = |range: Range<usize>| range.start as isize..range.end as isize;
            let bounds = |tile: &Tile<D>| (0..D).map(|axis| signed(tile.along(axis))).collect();
            BoxTree::new(self.tiles.iter().map(bounds).enumerate()).expect("the grid has a cell")
        });
        let cell: [isize; D] =
            array::from_fn(|axis| self.space.cell_along(axis, point[axis]) as isize);
        let holds = |bounds: &[Range<isize>]| {
            bounds.iter().zip(&cell).all(|(range, at)| range.contains(at))
        };
        let mut owner = None;
        tree.each_meeting(&holds, &mut |rank| owner = Some(rank as Rank));
        owner.expect("the tiles fill the grid")
    }
}

fn region_of<const D: usize>(space: &Space<D>, tile: &Tile<D>) -> Region<D> {
    Region {
        lower: array::from_fn(|axis| space.border(axis, tile.along(axis).start)),
        upper: array::from_fn(|axis| space.border(axis, tile.along(axis).end)),
    }
}

/// The shifts by whole periods that bring some of `from` within `distance` of `to`, along one axis.
fn periods_between<const D: usize>(
    space: &Space<D>,
    axis: usize,
    from: &Region<D>,
    to: &Region<D>,
    distance: f64,
) -> impl Iterator<Item = f64> + use<D> {
    let side = space.side(axis);
    let most = if space.periodic[axis] { (distance / side) as i64 + 2 } else { 0 };
    let (from, to) = (from.lower[axis]..from.upper[axis], to.lower[axis]..to.upper[axis]);
    let shifts = (-most..=most)
        .map(move |periods| if periods == 0 { NO_SHIFT } else { periods as f64 * side });
    shifts.filter(move |shift| {
        to.start - shift - distance < from.end && from.start < to.end - shift + distance
    })
}

fn refuse_overlap<const D: usize>(tiles: &[Tile<D>], own_rank: Rank) -> Result<()> {
    let own = &tiles[own_rank as usize];
    for (rank, other) in (0..).zip(tiles).filter(|(rank, _)| *rank != own_rank) {
        let cell: [usize; D] = array::from_fn(|axis| own.start[axis].max(other.start[axis]));
        let has_cell = |tile: &Tile<D>| (0..D).all(|axis| tile.along(axis).contains(&cell[axis]));
        if has_cell(own) && has_cell(other) {
            return Err(ArgumentKind::Overlap.error(format!(
                "the cell at {cell:?} has two owners, ranks {} and {}; the blocks must not overlap",
                own_rank.min(rank),
                own_rank.max(rank)
            )));
        }
    }
    Ok(())
}

/// Tiles that have too many cells overlap, which their ranks report.
fn refuse_gaps<const D: usize>(cells: &[usize; D], tiles: &[Tile<D>]) -> Result<()> {
    let count =
        |shape: &[usize; D]| shape.iter().map(|&len| len as u128).fold(1, u128::saturating_mul);
    let owned = tiles.iter().map(|tile| count(&tile.shape)).fold(0, u128::saturating_add);
    if owned >= count(cells) {
        return Ok(());
    }
    Err(ArgumentKind::OutOfBounds.error(format!(
        "the blocks own only {owned} of the {} cells of the grid {cells:?}, so some points have no \
         owner; the blocks must tile it, and a grid of ranks must have the communicator's size",
        count(cells)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of one rank in a periodic cube of `side` ranks each way. A call sends each neighbour one message.
    fn neighbours_and_zones(side: usize, rank: Rank, reach: f64) -> (usize, usize) {
        let upper = [8.4 * side as f64; 3];
        let space = Space { cells: [side; 3], lower: [0.0; 3], upper, periodic: [true; 3], reach };
        let tile =
            |nth| Tile { start: [nth / side / side, nth / side % side, nth % side], shape: [1; 3] };
        let tiling = Tiling::new(space, (0..side.pow(3)).map(tile).collect(), rank).unwrap();
        let zones = tiling.neighbours.iter().map(|one| tiling.zones_for(&one.region).len());
        (tiling.neighbours.len(), zones.sum())
    }

    #[test]
    #[cfg_attr(miri, ignore = "it has no unsafe code, and is long")]
    fn a_rank_of_4096_sends_as_many_messages_as_one_of_27() {
        for side in [3_usize, 8, 16] {
            for rank in (0..side.pow(3) as Rank).step_by(13) {
                assert_eq!(neighbours_and_zones(side, rank, 2.8), (26, 26));
                assert_eq!(neighbours_and_zones(side, rank, 0.0).0, 26);
            }
        }
        assert_eq!(neighbours_and_zones(16, 0, 9.0), (124, 124));
    }
}
