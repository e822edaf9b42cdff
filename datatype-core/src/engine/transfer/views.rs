//! The views of one message: packed, unpacked, or lent to MPI.

use std::ops::{Deref, Range};
use std::slice;
use std::sync::atomic::AtomicU8;

use super::raw_view::RawView;
use super::route::{Handover, Route, SPARE_BYTES};
use super::wire_type::{Placed, as_one_item, lowest_address, placed, uniform};
use crate::base::error::{ArgumentKind, Fault, Result};
use crate::base::memory::Byte;
use crate::cells::pack::Direction;
use crate::cells::selection::{WORD, WireType};
use crate::engine::ffi::{Items, Readable, Region, Writable};
use crate::runtime::ffi::Permit;

/// A view that repeats elements is no larger. Its sender's memory sets it no bound, but the
/// receiver must find room for it even to discard it.
const MOST_REPEATED_BYTES: u64 = 64 << 30;

/// Views that travel in a row.
pub struct Views<'a> {
    list: OneOrMany<'a>,
    pub(crate) route: Route,
    bytes: usize,
}

enum OneOrMany<'a> {
    One(RawView<'a>),
    Many(&'a [RawView<'a>]),
}

/// Views that may be written, and that never overlap.
pub struct ViewsMut<'a>(Views<'a>);

impl<'a> Deref for ViewsMut<'a> {
    type Target = Views<'a>;

    #[inline]
    fn deref(&self) -> &Views<'a> {
        &self.0
    }
}

impl<'a> Views<'a> {
    #[inline]
    pub(crate) fn one(view: RawView<'a>, route: Route) -> Result<Self> {
        Self { list: OneOrMany::One(view), route, bytes: view.wire_bytes() }.checked()
    }

    pub(crate) fn many(views: &'a [RawView<'a>], route: Route) -> Result<Self> {
        let bytes = views.iter().fold(0_usize, |sum, view| sum.saturating_add(view.wire_bytes()));
        Self { list: OneOrMany::Many(views), route, bytes }.checked()
    }

    #[inline(always)]
    fn checked(self) -> Result<Self> {
        if self.bytes as u64 > MOST_REPEATED_BYTES.min(isize::MAX as u64) {
            self.check_huge()?;
        }
        Ok(self)
    }

    #[cold]
    fn check_huge(&self) -> Result<()> {
        let repeats = |view: &RawView<'_>| {
            view.shape().is_some_and(|shape| shape.len() > shape.end() - shape.low())
        };
        let reason = if self.bytes > isize::MAX as usize {
            "overflows; send the views one by one"
        } else if self.list().iter().any(repeats) {
            "is past the limit of 64 GiB for a view that repeats elements; send each once, with a count"
        } else {
            return Ok(());
        };
        Err(ArgumentKind::TooLarge.error(format!("the size of `{}` {reason}", self.name())))
    }

    /// # Safety
    /// The selected elements are borrowed exclusively, and none is selected twice.
    #[inline]
    pub(crate) unsafe fn into_mut(self) -> ViewsMut<'a> {
        ViewsMut(self)
    }

    #[inline]
    pub(crate) fn list(&self) -> &[RawView<'a>] {
        match &self.list {
            OneOrMany::One(view) => slice::from_ref(view),
            OneOrMany::Many(views) => views,
        }
    }

    #[inline]
    pub(crate) fn wire_bytes(&self) -> usize {
        self.bytes
    }

    /// Whether numbers of several kinds lie side by side on the wire.
    #[inline]
    pub(crate) fn mixes_numbers(&self) -> bool {
        uniform(self.list()).is_none()
    }

    #[inline]
    pub(crate) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        self.list().iter().try_for_each(|view| view.element().refuse_opaque(action))
    }

    pub(crate) fn name(&self) -> String {
        RawView::name_all(self.list())
    }

    /// Each view, with its tiles and its offset, in some of `shares` equal shares that must fit in
    /// `room` bytes. Only a single view can be divided.
    #[inline]
    fn within(
        &self,
        some: Range<usize>,
        shares: usize,
        room: usize,
    ) -> impl Iterator<Item = (RawView<'a>, Range<usize>, usize)> + Clone {
        let is_whole = shares == 1 || matches!(self.list(), [view] if view.tiles() % shares == 0);
        assert!(is_whole && some.end <= shares && room >= share(self.bytes, shares) * some.len());
        placed(self.list()).map(move |Placed { view, offset }| {
            assert!(!view.element().has_opaque());
            let tiles = share(view.tiles(), shares);
            (view, some.start * tiles..some.end * tiles, offset)
        })
    }

    /// Copies `some` of `shares` equal shares to the start of `wire`.
    #[inline]
    pub(crate) fn pack(&self, some: Range<usize>, shares: usize, wire: &mut [Byte]) {
        let start = wire.as_mut_ptr().cast::<u8>();
        for (view, tiles, offset) in self.within(some, shares, wire.len()) {
            // SAFETY: `within` has checked the room, and that no member is opaque.
            unsafe { view.copy(Direction::Pack, tiles, start.add(offset)) };
        }
    }

    #[inline]
    pub(super) fn readable<'r>(
        &'r self,
        permit: Permit,
        handover: &'r Handover,
        wire_type: WireType,
        shares: usize,
    ) -> Result<Readable<'r>> {
        let staged = match handover {
            Handover::Staged(buffer) => Some(&raw const buffer[..]),
            _ => None,
        };
        // SAFETY: the views and the buffer are borrowed.
        unsafe {
            self.region(permit, matches!(handover, Handover::InPlace), staged, wire_type, shares)
        }
    }

    /// # Safety
    /// The views, or else `staged`, are borrowed for `'r` as the region needs, and so is a fence.
    #[inline]
    unsafe fn region<'r, const WRITABLE: bool>(
        &'r self,
        permit: Permit,
        in_place: bool,
        staged: Option<*const [Byte]>,
        wire_type: WireType,
        shares: usize,
    ) -> Result<Region<'r, WRITABLE>> {
        let views = self.list();
        let fits = |buffer: *const [Byte]| buffer.len() >= self.bytes + SPARE_BYTES;
        assert!(
            in_place
                || staged.map_or(
                    matches!(views, [view] if view.is_block()) && wire_type != WireType::Split,
                    fits
                )
        );
        let items = match views {
            [view] if in_place => {
                Items::Many(share(view.tiles(), shares), view.selection().datatype())
            }
            _ if in_place => Items::Shared(as_one_item(permit, views)?),
            [view] if shares > 1 => {
                let (count, item) =
                    view.selection().element_type().on_wire(permit, view.len() / shares)?;
                Items::Many(count, item)
            }
            _ => wire_type.items(permit, views, self.bytes)?,
        };
        assert!(shares == 1 || views.len() == 1);
        let start =
            staged.map_or_else(|| lowest_address(views).cast_const(), <*const [Byte]>::cast);
        // SAFETY: the items are the views, or lie within the buffer and its spare bytes.
        unsafe { Region::new(permit, start, items, shares, self.bytes) }
    }
}

impl ViewsMut<'_> {
    pub(crate) fn set_route(&mut self, route: Route) {
        self.0.route = route;
    }

    /// Checks the values of `some` of `shares` equal shares at the start of `wire`.
    ///
    /// # Safety
    /// They are initialised, but for the padding of these views' members.
    #[inline]
    pub(super) unsafe fn validate(
        &self,
        some: Range<usize>,
        shares: usize,
        wire: &[Byte],
    ) -> Result<(), Fault> {
        self.within(some.clone(), shares, wire.len()).enumerate().try_for_each(
            |(nth, (view, _, offset))| {
                let len = share(view.len(), shares) * some.len();
                // SAFETY: the caller's promise, and `within` has checked that no member is opaque.
                unsafe { view.element().check(&wire[offset..], len) }.map_err(|fault| {
                    if self.list().len() > 1 { fault.in_field(&nth.to_string()) } else { fault }
                })
            },
        )
    }

    /// As [`validate`](Self::validate), and only then copies them into the views.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub(super) unsafe fn unpack(
        &mut self,
        some: Range<usize>,
        shares: usize,
        wire: &[Byte],
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.validate(some.clone(), shares, wire) }?;
        for (view, tiles, offset) in self.within(some, shares, wire.len()) {
            // SAFETY: the views are exclusive, the values valid, and the wire is only read.
            unsafe {
                view.copy(Direction::Unpack, tiles, wire.as_ptr().add(offset).cast_mut().cast())
            };
        }
        Ok(())
    }

    /// A `fenced` region has one more byte, past a gap. The views are not in place then.
    #[inline]
    pub(super) fn writable<'r>(
        &'r mut self,
        permit: Permit,
        handover: &'r mut Handover,
        fenced: bool,
        shares: usize,
    ) -> Result<Writable<'r>> {
        /// Takes the first surplus byte of a message into a block. Nothing reads it, and the bytes
        /// around it see to the gap.
        static FENCE: [AtomicU8; 3] = [const { AtomicU8::new(0) }; 3];
        let in_place = matches!(handover, Handover::InPlace);
        let staged = match handover {
            Handover::Staged(buffer) => Some((&raw mut buffer[..]).cast_const()),
            _ => None,
        };
        assert!(
            staged.is_some() || self.list().iter().all(|view| !view.element().has_invalid_values())
        );
        let wire_type = match staged {
            _ if !fenced => WireType::Plain,
            Some(_) => WireType::Fenced(self.bytes + WORD),
            None => WireType::Fenced(
                FENCE[1]
                    .as_ptr()
                    .expose_provenance()
                    .wrapping_sub(lowest_address(self.list()).addr()),
            ),
        };
        assert!(!fenced || staged.is_some() || (!in_place && self.bytes > 0));
        // SAFETY: the views and the buffer are exclusive. What is in place has no invalid values.
        unsafe { self.0.region(permit, in_place, staged, wire_type, shares) }
    }
}

/// Spares a whole message the division.
#[inline(always)]
fn share(all: usize, shares: usize) -> usize {
    if shares == 1 { all } else { all / shares }
}
