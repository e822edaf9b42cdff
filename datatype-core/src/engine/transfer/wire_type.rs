//! The count and datatype of a whole message of views. All have the same signature.

use std::sync::Arc;

use super::raw_view::RawView;
use crate::base::error::Result;
use crate::cells::selection::{Arrangement, JoinedView, Joins, WORD, WireType};
use crate::engine::ffi::Items;
use crate::runtime::ffi::{Committed, Datatype, Member, Permit, packed_datatype, predefined};
use crate::types::layout::Scalar;

/// A view, and the byte of a datatype at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) view: RawView<'a>,
    pub(super) offset: usize,
}

/// The views end to end, as they lie on the wire.
#[inline]
pub(super) fn placed<'a>(views: &[RawView<'a>]) -> impl Iterator<Item = Placed<'a>> + Clone {
    views.iter().scan(0, |end, &view| {
        let offset = *end;
        *end += view.wire_bytes();
        Some(Placed { view, offset })
    })
}

/// The scalar that all of the message is a run of, if there is one.
#[inline]
pub(super) fn uniform(views: &[RawView<'_>]) -> Option<Scalar> {
    let first = views.first().map_or(Some(Scalar::U8), |view| view.element().uniform());
    first.filter(|_| views.iter().all(|view| view.element().uniform() == first))
}

/// The lowest address that is selected.
#[inline]
pub(crate) fn lowest_address(views: &[RawView<'_>]) -> *mut u8 {
    let filled = views.iter().filter(|view| view.wire_bytes() > 0);
    filled.map(|view| view.pointer()).min().unwrap_or(std::ptr::dangling_mut())
}

/// The views where they lie, counted from their [`lowest_address`].
pub(crate) fn as_one_item(permit: Permit, views: &[RawView<'_>]) -> Result<Arc<Committed>> {
    if let [view] = views
        && let Some(shaped) = view.selection().shaped().filter(|_| view.tiles() == 1)
    {
        return Ok(Arc::clone(shaped.datatype()));
    }
    let base = lowest_address(views).addr();
    // Exposed, because MPI reaches each view by arithmetic on the first one's address.
    let offset = move |view: RawView<'_>| view.pointer().expose_provenance().wrapping_sub(base);
    let placed = views.iter().map(move |&view| Placed { view, offset: offset(view) });
    joined(permit, Arrangement::InMemory, placed)
}

impl WireType {
    /// The count and datatype for `views` once they are packed into `bytes`. None may have an opaque member.
    #[inline]
    pub(super) fn items<'a>(
        self,
        permit: Permit,
        views: &[RawView<'a>],
        bytes: usize,
    ) -> Result<Items<'a>> {
        if self == Self::Plain {
            if let [view] = views {
                let (count, item) = view.selection().element_type().on_wire(permit, view.len())?;
                return Ok(Items::Many(count, item));
            }
            if let Some(scalar) = uniform(views) {
                return Ok(Items::Many(bytes / scalar.size(), predefined(scalar)));
            }
            if let Some(packed) = packed_datatype(permit) {
                return Ok(Items::Many(bytes, packed));
            }
        }
        joined(permit, Arrangement::OnWire(self), placed(views)).map(Items::Shared)
    }
}

/// The datatypes of whole messages that start with one selection.
#[derive(Default)]
struct KnownJoins(Joins);

/// A struct datatype of the views, which the first one's selection remembers.
fn joined<'a>(
    permit: Permit,
    arrangement: Arrangement,
    placed: impl Iterator<Item = Placed<'a>> + Clone,
) -> Result<Arc<Committed>> {
    let filled = placed.clone().filter(|placed| placed.view.wire_bytes() > 0);
    let Some(first) = placed.clone().next() else { return commit(permit, arrangement, filled) };
    let key = filled.clone().map(|Placed { view, offset }| JoinedView {
        selection_id: view.selection().id(),
        offset,
        len: view.len(),
    });
    let mut cache = first.view.selection().cache();
    let KnownJoins(joins) = cache.record();
    joins.get_or_commit(arrangement, key, || commit(permit, arrangement, filled))
}

fn commit<'a>(
    permit: Permit,
    arrangement: Arrangement,
    placed: impl Iterator<Item = Placed<'a>>,
) -> Result<Arc<Committed>> {
    let mut members = Vec::new();
    let mut bytes = 0;
    let mut placed = placed.peekable();
    while let Some(Placed { view, offset }) = placed.next() {
        let element_type = view.selection().element_type();
        let on_wire = |offset, len| {
            element_type.on_wire(permit, len).map(|(count, item)| Member::new(offset, count, item))
        };
        match arrangement {
            Arrangement::InMemory => {
                members.push(Member::new(offset, view.tiles(), view.selection().datatype()))
            }
            Arrangement::OnWire(WireType::Fragmented) => {
                members.extend(element_type.in_periods(permit, offset, view.len())?)
            }
            Arrangement::OnWire(WireType::Split) if placed.peek().is_none() => {
                let last = offset + view.wire_bytes() - view.element().wire_size();
                members.extend([on_wire(offset, view.len() - 1)?, on_wire(last + WORD, 1)?]);
            }
            Arrangement::OnWire(_) => members.push(on_wire(offset, view.len())?),
        }
        bytes += view.wire_bytes();
    }
    if let Arrangement::OnWire(WireType::Fenced(offset)) = arrangement {
        // A fence by itself would be contiguous, so an empty message gets a byte before the gap too.
        let posts = if bytes == 0 { &[0, offset][..] } else { &[offset] };
        members.extend(posts.iter().map(|&offset| Member::new(offset, 1, predefined(Scalar::U8))));
    }
    let mut datatype = Datatype::structure(permit, &members)?;
    if arrangement == Arrangement::OnWire(WireType::Fragmented) {
        datatype = datatype.resized(permit, (bytes + WORD) as isize)?;
    }
    datatype.commit(permit).map(Arc::new)
}
