//! The count and datatype of a whole message of views. All have the same signature.

use std::iter;
use std::sync::Arc;

use super::raw_view::RawView;
use crate::base::error::Result;
use crate::cells::selection::WORD;
use crate::engine::ffi::Items;
use crate::runtime::ffi::{Committed, Datatype, Member, Permit, packed_datatype, predefined};
use crate::types::layout::Scalar;

/// How many datatypes of whole messages one selection keeps.
const KEPT_JOINS: usize = 32;

/// How views in wire format are described.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WireType {
    Plain,
    /// With a gap after them, so that MPICH sends fragments, which end between numbers.
    Fragmented,
    /// With a gap of a word before the last element, so that Open MPI sends fragments.
    Split,
    /// With one more byte at this offset, past a gap, so that no MPI takes them for contiguous.
    Fenced(usize),
}

/// Each view, with its offset on the wire.
#[inline]
pub(super) fn placed<'a>(
    views: &[RawView<'a>],
) -> impl Iterator<Item = (RawView<'a>, usize)> + Clone {
    views
        .iter()
        .scan(0, |end, &view| Some((view, std::mem::replace(end, *end + view.wire_bytes()))))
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
        return Ok(Arc::clone(&shaped.datatype()));
    }
    let base = lowest_address(views).addr();
    // Exposed, because MPI reaches each view by arithmetic on the first one's address.
    let offset = move |view: RawView<'_>| view.pointer().expose_provenance().wrapping_sub(base);
    joined(permit, None, views.iter().map(move |&view| (view, offset(view))))
}

impl WireType {
    /// The packed views, which have `bytes` and no opaque member.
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
        joined(permit, Some(self), placed(views)).map(Items::Shared)
    }
}

/// A struct of the views at the given offsets, which the first one's selection remembers. They are
/// in memory unless there is a `wire_type`.
fn joined<'a>(
    permit: Permit,
    wire_type: Option<WireType>,
    placed: impl Iterator<Item = (RawView<'a>, usize)> + Clone,
) -> Result<Arc<Committed>> {
    let filled = placed.clone().filter(|(view, _)| view.wire_bytes() > 0);
    let Some((first, _)) = placed.clone().next() else { return commit(permit, wire_type, filled) };
    let kind = match wire_type {
        None => [0, 0, 0],
        Some(WireType::Plain) => [1, 0, 0],
        Some(WireType::Fragmented) => [2, 0, 0],
        Some(WireType::Split) => [3, 0, 0],
        Some(WireType::Fenced(offset)) => [4, offset as u64, 0],
    };
    let words = filled
        .clone()
        .map(|(view, offset)| [view.selection().id(), offset as u64, view.len() as u64]);
    let joins = &mut first.selection().cache().joins;
    let is_ours = |known: &[_]| known[0] == kind && words.clone().eq(known[1..].iter().copied());
    match joins.iter().rposition(|(known, _)| is_ours(known)) {
        Some(index) if index + 1 == joins.len() => {}
        Some(index) => joins[index..].rotate_left(1),
        None => {
            let join =
                (iter::once(kind).chain(words).collect(), commit(permit, wire_type, filled)?);
            joins.drain(..joins.len().saturating_sub(KEPT_JOINS - 1));
            joins.push(join);
        }
    }
    Ok(Arc::clone(&joins[joins.len() - 1].1))
}

fn commit<'a>(
    permit: Permit,
    wire_type: Option<WireType>,
    placed: impl Iterator<Item = (RawView<'a>, usize)>,
) -> Result<Arc<Committed>> {
    let (mut members, mut bytes, mut placed) = (Vec::new(), 0, placed.peekable());
    while let Some((view, offset)) = placed.next() {
        let element_type = view.selection().element_type();
        let on_wire = |offset, len| {
            element_type.on_wire(permit, len).map(|(count, item)| Member::new(offset, count, item))
        };
        match wire_type {
            None => members.push(Member::new(offset, view.tiles(), view.selection().datatype())),
            Some(WireType::Fragmented) => {
                members.extend(element_type.in_periods(permit, offset, view.len())?)
            }
            Some(WireType::Split) if placed.peek().is_none() => {
                let last = offset + view.wire_bytes() - view.element().wire_size();
                members.extend([on_wire(offset, view.len() - 1)?, on_wire(last + WORD, 1)?]);
            }
            Some(_) => members.push(on_wire(offset, view.len())?),
        }
        bytes += view.wire_bytes();
    }
    if let Some(WireType::Fenced(offset)) = wire_type {
        // An empty message would leave the fence alone, and so contiguous.
        let posts = if bytes == 0 { &[0, offset][..] } else { &[offset] };
        members.extend(posts.iter().map(|&offset| Member::new(offset, 1, predefined(Scalar::U8))));
    }
    let mut datatype = Datatype::structure(permit, &members)?;
    if wire_type == Some(WireType::Fragmented) {
        datatype = datatype.resized(permit, (bytes + WORD) as isize)?;
    }
    datatype.commit(permit).map(Arc::new)
}
