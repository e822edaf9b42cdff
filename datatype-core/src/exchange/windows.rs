//! The shared windows of this process, and the rings that plans have in them.
//!
//! A window costs a communicator and can only be freed collectively, so plans share a few. A ring
//! lies in its sender's segment, of any window that the receiver is in too, and its room is used
//! again once both ends have closed it. Each build frees the windows that all their ranks find empty.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use mpi::Rank;

use super::ring::{Ring, RingSize, Segment};
use crate::codec::MpiMessage;
use crate::collective::Collective;
use crate::error::Result;
use crate::ffi::{Flow, Permit, free_shared_bytes};

const MOST_WINDOWS: usize = 256;

/// A new segment doubles what a rank has, within these bounds, unless it needs more.
const LEAST_SEGMENT: usize = 256 << 10;
const MOST_SPARE_SEGMENT: usize = 4 << 20;

/// Names this process to others, whatever communicator they meet in.
static PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(std::process::id()));

/// A number that the window's first process gave it, and that process. All ranks free windows in
/// this order, so none waits for another in a circle.
type WindowId = (u64, u64);

/// Where a ring is: a window, the rank there whose segment it is in, and the offset in that.
pub(super) type RingPlace = (WindowId, (usize, usize));

struct KnownWindow {
    segment: Segment,
    processes: Vec<u64>,
    /// The size of all segments together.
    all_bytes: usize,
    /// A build, perhaps on another thread, is making it or may free it.
    is_claimed: bool,
}

fn windows() -> MutexGuard<'static, BTreeMap<WindowId, KnownWindow>> {
    static WINDOWS: Mutex<BTreeMap<WindowId, KnownWindow>> = Mutex::new(BTreeMap::new());
    WINDOWS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KnownWindow {
    fn reserve(&mut self, id: WindowId, size: RingSize) -> Option<RingPlace> {
        self.segment.reserve(size).map(|place| (id, place))
    }
}

/// This rank's end of a ring that a neighbour or it has reserved.
pub(super) fn open<const RECEIVES: bool>((id, place): RingPlace, size: RingSize) -> Ring<RECEIVES> {
    windows()[&id].segment.open(place, size)
}

fn all_gather<M: MpiMessage>(host: &Collective<'_>, mine: &M) -> Result<Vec<M>> {
    let mut all = Vec::new();
    host.exchange("Exchange", Flow::AllGather, Ok([mine]), &mut all)?;
    Ok(all)
}

/// Finds room for each of `rings`, given as its receiver and its size, if that is on this host and
/// `takes_part` too. Collective over `host`. `rank` and the receivers count in the plan's communicator.
pub(super) fn reserve(
    host: &Collective<'_>,
    (rank, takes_part): (Rank, bool),
    rings: &[(Rank, RingSize)],
) -> Result<Vec<Option<RingPlace>>> {
    let members = all_gather(host, &(rank, takes_part, *PROCESS))?;
    let processes: Vec<u64> = members.iter().map(|member| member.2).collect();
    let receivers: BTreeMap<Rank, u64> =
        members.iter().filter(|member| member.1).map(|member| (member.0, member.2)).collect();
    let is_wanted =
        |&(receiver, _): &(Rank, RingSize)| takes_part && receivers.contains_key(&receiver);

    let mut known = windows();
    known.values_mut().for_each(|shared| shared.segment.forget_abandoned_rings());
    let in_old_window = |ring: &(Rank, RingSize)| {
        let receiver = receivers.get(&ring.0).filter(|_| takes_part)?;
        let mut usable = known.iter_mut().filter(|(_, shared)| !shared.is_claimed);
        usable.find_map(|(&id, shared)| {
            shared.processes.contains(receiver).then(|| shared.reserve(id, ring.1))?
        })
    };
    let mut places: Vec<_> = rings.iter().map(in_old_window).collect();
    let mut empty = Vec::new();
    for (&id, shared) in known.iter_mut().filter(|(_, shared)| !shared.is_claimed) {
        if shared.segment.is_empty() && shared.processes.iter().all(|one| processes.contains(one)) {
            shared.is_claimed = true;
            empty.push(id);
        }
    }
    let unplaced = rings.iter().zip(&places).filter(|(ring, at)| at.is_none() && is_wanted(ring));
    let needed: usize = unplaced.map(|(ring, _)| ring.1.bytes()).sum();
    let held =
        known.values().filter(|shared| !shared.is_claimed).map(|shared| shared.segment.bytes());
    let ample = held.sum::<usize>().clamp(LEAST_SEGMENT, MOST_SPARE_SEGMENT).max(needed);
    let room = if known.len() < MOST_WINDOWS { free_shared_bytes() } else { Some(0) };
    drop(known);

    static NUMBER: AtomicU64 = AtomicU64::new(0);
    let number = NUMBER.fetch_add(1, Ordering::Relaxed);
    let all =
        all_gather(host, &([needed, ample], room.unwrap_or(usize::MAX), number, empty.clone()))?;
    let votes = |id| all.iter().filter(|(.., empty)| empty.contains(&id)).count();
    let mut room = all.iter().map(|one| one.1).min().unwrap_or(0);
    for id in empty {
        room = room.saturating_add(free_if_unanimous(host.permit, id, votes(id))?);
    }
    // Only its own ranks know of a freed window, and all must decide alike.
    let room = host.max([i64::try_from(room).unwrap_or(i64::MAX)])?[0] as usize;

    // MPI's own transports need shared memory too, and take theirs as they go.
    let total = |size: usize| all.iter().fold(0, |total, one| one.0[size].saturating_add(total));
    let size = [1, 0].into_iter().find(|&size| total(0) > 0 && total(size) <= room / 2);
    let Some(size) = size else { return Ok(places) };
    let id = (all[0].2, processes[0]);
    if create(host, id, processes, [needed, ample][size], total(size))? {
        let mut known = windows();
        let shared = known.get_mut(&id).expect("it has just been made");
        for (ring, place) in rings.iter().zip(&mut places).filter(|(ring, _)| is_wanted(ring)) {
            *place = place.or_else(|| shared.reserve(id, ring.1));
        }
        shared.is_claimed = false;
    }
    Ok(places)
}

/// Ends this rank's claim on an empty window, and tells how many bytes that has freed.
fn free_if_unanimous(permit: Permit, id: WindowId, votes: usize) -> Result<usize> {
    let mut known = windows();
    let mut shared = known.remove(&id).expect("it is claimed");
    if votes < shared.processes.len() {
        shared.is_claimed = false;
        known.insert(id, shared);
        return Ok(0);
    }
    drop(known);
    // No segment has a ring, and none can get one while its rank claims the window.
    shared.segment.free(permit).map(|()| shared.all_bytes)
}

/// Whether all ranks have got a new window, which they then claim.
fn create(
    host: &Collective<'_>,
    id: WindowId,
    processes: Vec<u64>,
    bytes: usize,
    all_bytes: usize,
) -> Result<bool> {
    let segment = Segment::allocate(**host, bytes);
    let has_failed = segment.is_err();
    if let Ok(segment) = segment {
        windows().insert(id, KnownWindow { segment, processes, all_bytes, is_claimed: true });
    }
    let everywhere = host.max([has_failed.into()]).map(|[failed]| failed == 0);
    if everywhere != Ok(true) {
        // A window that some rank lacks cannot be freed.
        windows().remove(&id);
    }
    everywhere
}

/// For finalize, after all plans have closed.
pub(super) fn free_all(permit: Permit) {
    let all = std::mem::take(&mut *windows());
    for shared in all.into_values() {
        _ = shared.segment.free(permit);
    }
}
