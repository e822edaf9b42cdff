//! A rank's part of a window, and the leases that it carves from it.
//!
//! Like any memory that is shared, it trusts the other processes to run this same code.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::budget::Budget;
use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::engine::ffi::{Comm, SEGMENT_ALIGNMENT, Window};
use crate::runtime::ffi::Permit;
use crate::types::layout::Fingerprint;

/// A segment takes its pages at least this many bytes at a time, since each time it asks the system
/// how much is free.
const GROWTH_BYTES: usize = 256 << 10;

/// What precedes the bytes of a lease: the state of each end.
#[repr(C, align(128))]
struct Header {
    owner: AtomicU64,
    /// The lease's [`seal`] until it is opened.
    guest: AtomicU64,
}

const OPEN: u64 = 0;
const CLOSED: u64 = 1;

const _: () = assert!(align_of::<Header>() == SEGMENT_ALIGNMENT);

/// Neither [`OPEN`] nor [`CLOSED`].
fn seal(bytes: usize, key: u64) -> u64 {
    Fingerprint::new().word(bytes as u64).word(key).finish() | 2
}

/// How much of a segment a lease of `bytes` takes.
fn footprint(bytes: usize) -> usize {
    size_of::<Header>() + bytes.next_multiple_of(SEGMENT_ALIGNMENT)
}

/// Where a lease is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The rank, in the window, whose segment has it.
    pub(crate) segment: usize,
    pub(crate) offset: usize,
}

pub(super) struct Segment {
    window: Window,
    /// This process's, in the window.
    rank: usize,
    ledger: Mutex<Ledger>,
}

struct Ledger {
    /// In order. Each starts with a header.
    leased: Vec<Range<usize>>,
    /// What it has taken is the start of the segment, which has pages. Nothing touches the rest.
    budget: Budget,
}

impl Segment {
    /// Collective, as [`Window::allocate`]. It takes no pages yet.
    pub(super) fn allocate(host: Comm<'_>, budget: Budget) -> Result<Self> {
        let window = Window::allocate(host, budget.share())?;
        let ledger = Mutex::new(Ledger { leased: Vec::new(), budget });
        Ok(Self { window, rank: host.rank() as usize, ledger })
    }

    /// Collective over the window's ranks.
    pub(super) fn free(self, permit: Permit) -> Result<()> {
        self.window.free(permit)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// See [`Host::reclaim`](super::Host::reclaim).
    pub(super) fn reclaim(&self) -> usize {
        let Ledger { leased, budget } = &mut *self.ledger();
        leased.retain(|range| {
            let start = self.window.address(self.rank, range.clone());
            // SAFETY: the range starts with a header, which is only ever accessed atomically.
            let Header { owner, guest } = unsafe { &*start.cast::<Header>() };
            owner.load(Acquire) != CLOSED || guest.load(Acquire) != CLOSED
        });
        budget.taken() + budget.left() - leased.iter().map(Range::len).sum::<usize>()
    }

    /// See [`Host::carve`](super::Host::carve). It takes the first gap that is long enough.
    pub(super) fn carve(
        self: &Arc<Self>,
        bytes: usize,
        key: u64,
        prepare: impl FnOnce(&mut [Byte]),
    ) -> Option<Lease> {
        let Ledger { leased, budget } = &mut *self.ledger();
        let len = footprint(Some(bytes).filter(|&bytes| bytes < budget.share())?);
        let (mut index, mut offset) = (0, 0);
        while let Some(next) = leased.get(index).filter(|next| next.start - offset < len) {
            offset = next.end;
            index += 1;
        }
        let range = offset..offset + len;
        if range.end > budget.taken() {
            let needed = range.end - budget.taken();
            let growth = GROWTH_BYTES.min(budget.left()).max(needed);
            let new = budget.taken()..budget.taken() + growth;
            // SAFETY: no lease has ever reached past what the budget has taken.
            let get_pages = || unsafe { self.window.get_pages(self.rank, new) };
            budget.take(growth, get_pages).then_some(())?;
        }
        let start = self.window.address(self.rank, range.clone());
        leased.insert(index, range);
        // SAFETY: no rank uses a gap, which is aligned and has its pages.
        let header = unsafe {
            start.write_bytes(0, size_of::<Header>());
            prepare(slice::from_raw_parts_mut(start.add(size_of::<Header>()).cast(), bytes));
            &*start.cast::<Header>()
        };
        header.owner.store(OPEN, Release);
        header.guest.store(seal(bytes, key), Release);
        let place = Place { segment: self.rank, offset };
        Some(Lease { header, is_owner: true, place, _segment: Arc::clone(self) })
    }

    /// See [`Host::open`](super::Host::open).
    pub(super) fn open(self: &Arc<Self>, place: Place, bytes: usize, key: u64) -> Lease {
        let range = place.offset..place.offset + footprint(bytes);
        let header = self.window.address(place.segment, range).cast::<Header>();
        assert!(header.is_aligned());
        // SAFETY: the memory is mapped and initialised, and is only read unless it has the seal.
        let guest = unsafe { &(*header).guest };
        let opened = guest.compare_exchange(seal(bytes, key), OPEN, Acquire, Acquire);
        assert!(opened.is_ok(), "the two ends of a lease disagree about it");
        Lease { header, is_owner: false, place, _segment: Arc::clone(self) }
    }
}

/// One end's hold on bytes that two processes share. Their room is used again once both ends are
/// dropped, which takes no MPI call.
pub(crate) struct Lease {
    header: *const Header,
    is_owner: bool,
    place: Place,
    /// Keeps the window from being freed.
    _segment: Arc<Segment>,
}

// SAFETY: the memory belongs to the process.
unsafe impl Send for Lease {}

impl Lease {
    /// Aligned to [`SEGMENT_ALIGNMENT`]. The bytes are there for as long as this end is.
    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.header.wrapping_add(1).cast_mut().cast()
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    #[inline]
    fn state(&self, of_owner: bool) -> &AtomicU64 {
        // SAFETY: the header is mapped, and while this end is open it is only accessed atomically.
        let header = unsafe { &*self.header };
        if of_owner { &header.owner } else { &header.guest }
    }

    /// Whether the other end has been dropped. All that it did before is then visible.
    #[inline]
    pub(crate) fn is_deserted(&self) -> bool {
        self.state(!self.is_owner).load(Acquire) == CLOSED
    }

    /// Drops the owner's end, and closes the other for a neighbour that will not open it.
    pub(crate) fn withdraw(self) {
        let unopened = |state| (state != OPEN).then_some(CLOSED);
        _ = self.state(false).fetch_update(Release, Acquire, unopened);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.state(self.is_owner).store(CLOSED, Release);
    }
}
