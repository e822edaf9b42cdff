//! All-to-all of tiled views, which is how an array is transposed across ranks.

use std::ops::Range;

use mpi::topology::Communicator;
use mpi::{Count, Rank};

use super::cargo::{AnyView, AnyViewMut, Cargo};
use super::part::Part;
use super::route::Route;
use super::transfer::{Carrier, Transfer};
use crate::error::{ArgumentKind, Error, Result};
use crate::pack::Direction;
use crate::raw::{Group, Library, Region, Terms};

/// From this many bytes for each rank, a rank's own share bypasses MPI. That takes
/// `MPI_Alltoallv`, which lacks the algorithms that `MPI_Alltoall` has for small shares.
const LARGE_SHARE: usize = 32 << 10;

/// Collectives on views. Every `Communicator` has these.
pub trait ViewCommunicator: Communicator {
    /// Sends the `r`th share of `view` to rank `r`, and receives the `r`th share of `target` from
    /// it, by the fastest [`Route`](crate::Route). Every rank of the communicator must call this.
    ///
    /// Both sides are [tiled](crate::Selection::tiled) views or slices, and are divided evenly
    /// among the ranks by tile or by element.
    ///
    /// ```no_run
    /// use mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// # fn main() -> mpi_datatype::Result<()> {
    /// # let universe = mpi::initialize().unwrap();
    /// # let world = universe.world();
    /// // Each rank holds `rows` rows of an n x n matrix, and gets those rows of its transpose.
    /// let (n, ranks) = (1024, world.size() as usize);
    /// let rows = n / ranks;
    /// let (matrix, mut transposed) = (vec![0.0; rows * n], vec![0.0; rows * n]);
    /// let by_column = Selection::<f64>::vector(rows, 1, n)?.tiled(n, 1)?;
    /// let by_row = Selection::<f64>::vector(rows, rows, n)?.tiled(ranks, rows)?;
    /// world.all_to_all_view(&by_column.view(&matrix)?, &mut by_row.view_mut(&mut transposed)?)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// On every rank, with nothing moved, if on any rank the tiles do not divide evenly, the shares
    /// differ in size, or either side has an `#[mpi(equivalence)]` field. On the rank that gets it,
    /// with `target` unchanged, for an invalid value.
    fn all_to_all_view<V: AnyView + ?Sized, W: AnyViewMut + ?Sized>(
        &self,
        view: &V,
        target: &mut W,
    ) -> Result<()> {
        let group = Group::of::<V>(self)?;
        let sides = view.lend().and_then(|view| {
            view.refuse_opaque("measured, as `all_to_all_view` must")?;
            let from = Side::new(group, Transfer::outgoing(group.session, routed(group, view)?)?)?;
            let to = Side::new(group, incoming(group, target.lend_mut()?)?)?;
            same_size(from, to)
        });
        let len = sides.as_ref().map_or(0, |(from, _)| from.share_bytes);
        let terms = Terms { call: "all_to_all_view", fingerprint: 0, root: 0, len };
        let ((from, to), _) = group.agree::<V, _>(terms, sides, |_| 0)?;
        // SAFETY: `to` is incoming, and the ranks have agreed on the size of a share.
        unsafe { swap(group, from, to) }
    }
}

impl<C: Communicator + ?Sized> ViewCommunicator for C {}

/// One part, divided among the ranks.
struct Side<'a> {
    transfer: Transfer<'a>,
    stage: Option<*mut u8>,
    share_tiles: usize,
    share_bytes: usize,
}

impl<'a> Side<'a> {
    fn new(group: Group<'_>, mut transfer: Transfer<'a>) -> Result<Self> {
        let ranks = group.size;
        let tiles = match transfer.cargo.parts() {
            [part] if part.count() % ranks == 0 => part.count(),
            [part] => {
                return Err(ArgumentKind::Indivisible.error(format!(
                    "`{}` has a count of {}, which cannot be divided among {ranks} ranks; \
                     all-to-all needs a tiled view, as `selection.tiled({ranks}, stride)` gives",
                    part.name(),
                    part.count()
                )));
            }
            _ => {
                return Err(ArgumentKind::Indivisible.error(format!(
                    "the joined view `{}` cannot be divided among ranks; all-to-all needs one \
                     tiled view",
                    transfer.cargo.name()
                )));
            }
        };
        let (share_tiles, share_bytes) = (tiles / ranks, transfer.bytes / ranks);
        Ok(Self { stage: transfer.stage(), transfer, share_tiles, share_bytes })
    }

    fn part(&self) -> &Part<'a> {
        &self.transfer.cargo.parts()[0]
    }

    /// Rank 0's share.
    fn region(&self, group: Group<'_>) -> Result<Region<'_>> {
        let part = self.part();
        let (count, datatype) = match self.transfer.carrier {
            Carrier::InPlace => (self.share_tiles, part.datatype()),
            _ => part.plan.unit.on_wire(group.session, part.len / group.size)?,
        };
        Region::items(group.session, self.stage.unwrap_or(part.pointer()), count, datatype)
    }

    /// Where a rank's share lies in the buffer, if there is one.
    fn staged(&self, rank: usize) -> Option<*mut u8> {
        self.stage.map(|stage| stage.wrapping_add(rank * self.share_bytes))
    }

    /// # Safety
    /// As [`Part::copy`], for the shares of these ranks.
    unsafe fn copy(&self, direction: Direction, ranks: Range<usize>, wire: *mut u8) {
        let tiles = ranks.start * self.share_tiles..ranks.end * self.share_tiles;
        // SAFETY: the caller's promise.
        unsafe { self.part().copy_tiles(direction, tiles, wire) };
    }
}

/// For small shares, Open MPI 4 may lay the received ones out by the sender's datatype. That is
/// harmless only if neither side has gaps.
fn routed<'a>(group: Group<'_>, mut cargo: Cargo<'a>) -> Result<Cargo<'a>> {
    if matches!(Library::current(group.session), Library::OpenMpi { major: ..5 })
        && cargo.wire_bytes()? / group.size < LARGE_SHARE
    {
        cargo.route = Route::Packed;
    }
    Ok(cargo)
}

/// Shares are sent as contiguous memory, which some libraries cannot scatter if it mixes numbers.
fn incoming<'a>(group: Group<'_>, mut cargo: Cargo<'a>) -> Result<Transfer<'a>> {
    if cargo.uniform().is_none() && Library::current(group.session).needs_whole_numbers() {
        cargo.route = Route::Packed;
    }
    Transfer::incoming(group.session, routed(group, cargo)?)
}

fn same_size<'a, 'b>(from: Side<'a>, to: Side<'b>) -> Result<(Side<'a>, Side<'b>)> {
    if from.share_bytes == to.share_bytes {
        return Ok((from, to));
    }
    Err(ArgumentKind::Length.error(format!(
        "`{}` sends {} bytes to each rank, but `{}` receives {} from each; select the same number \
         and type of elements on both sides",
        from.part().name(),
        from.share_bytes,
        to.part().name(),
        to.share_bytes
    )))
}

/// # Safety
/// `to` is [incoming](Transfer::incoming), and all shares on all ranks have the same size.
unsafe fn swap(group: Group<'_>, from: Side<'_>, to: Side<'_>) -> Result<()> {
    if from.share_bytes == 0 {
        return Ok(());
    }
    let (own, ranks) = (group.rank as usize, group.size);
    // The same on every rank, as the choice of collective must be.
    let is_large = from.share_bytes >= LARGE_SHARE && Count::try_from(from.transfer.bytes).is_ok();
    // Only MPI may turn the padding of one type into the data of another.
    let can_bypass = is_large && from.part().element().has_members_of(to.part().element());
    let bypass = to.staged(own).or(from.staged(own)).filter(|_| can_bypass);
    let (sent, received) = (from.region(group)?, to.region(group)?);

    // SAFETY: each buffer has room for all shares, and neither side is opaque.
    // Every byte of `to`'s buffer is written by MPI or the bypass, and checked, before it is
    // unpacked; where `to` has no buffer, it has no invalid values.
    unsafe {
        let others = if bypass.is_some() { [0..own, own + 1..ranks] } else { [0..ranks, 0..0] };
        for shares in others {
            if let Some(wire) = from.staged(shares.start) {
                from.copy(Direction::Pack, shares, wire);
            }
        }
        if is_large {
            group.swap_other_shares(&sent, &received, bypass.is_none())?;
        } else {
            group.swap_shares(&sent, &received)?;
        }
        if let Some(wire) = bypass {
            from.copy(Direction::Pack, own..own + 1, wire);
        }
        match (to.stage, bypass) {
            (Some(wire), _) => {
                validate(&to, wire, ranks)?;
                to.copy(Direction::Unpack, 0..ranks, wire);
            }
            (None, Some(wire)) => to.copy(Direction::Unpack, own..own + 1, wire),
            (None, None) => {}
        }
    }
    Ok(())
}

/// # Safety
/// All shares of `to` have been written at `wire`.
unsafe fn validate(to: &Side<'_>, wire: *const u8, ranks: usize) -> Result<()> {
    let part = to.part();
    (0..ranks).try_for_each(|rank| {
        // SAFETY: the caller's promise.
        let checked =
            unsafe { part.element().validate(wire.add(rank * to.share_bytes), part.len / ranks) };
        checked.map_err(|fault| Error::Receive {
            expected: part.name(),
            source_rank: rank as Rank,
            tag: None,
            fault,
        })
    })
}
