//! From layouts to an MPI datatype.

use std::collections::HashMap;
use std::ptr;

use crate::base::error::{ArgumentKind, Result};
use crate::runtime::ffi::{
    Datatype, Member, MpiLock, Permit, TypeRef, predefined, true_bounds, type_size,
};
use crate::types::layout::{Field, Kind, Layout, Segment, SegmentItem};

/// Where a datatype puts the segments of a signature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    InMemory,
    /// Each right after the last.
    OnWire,
}

pub(crate) struct Builder<'f> {
    permit: Permit,
    placement: Placement,
    fields: &'f [Field],
    /// By address, so that a type that is used in many places is built once.
    nested: HashMap<*const Layout, Datatype>,
}

impl<'f> Builder<'f> {
    /// For elements that are made of `fields`.
    pub(crate) fn new(permit: Permit, placement: Placement, fields: &'f [Field]) -> Self {
        Self { permit, placement, fields, nested: HashMap::new() }
    }

    /// One element, which takes `size` bytes in memory.
    pub(crate) fn element(&mut self, size: usize) -> Result<Datatype> {
        for field in self.fields.iter().filter(|field| field.layout().sends_opaque_as_bytes()) {
            field
                .layout()
                .refuse_opaque("sent as plain bytes, as `send_padding` and enum payloads are")?;
        }
        self.structure(&self.segments(), size)
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        let shifted = |field: &Field| {
            let start = field.offset();
            field
                .layout()
                .segments()
                .into_iter()
                .map(move |segment| Segment { offset: start + segment.offset, ..segment })
        };
        self.fields.iter().flat_map(shifted).collect()
    }

    /// MPI's own guess at the extent is wrong for packed and over-aligned types, and on the wire.
    pub(crate) fn structure(&mut self, segments: &[Segment], size: usize) -> Result<Datatype> {
        for segment in segments {
            if let SegmentItem::Nested(layout) = segment.item
                && !self.nested.contains_key(&ptr::from_ref(layout))
            {
                let datatype = self.build_nested(layout)?;
                self.nested.insert(layout, datatype);
            }
        }
        let (mut members, mut end) = (Vec::new(), 0);
        let place = |in_memory, on_wire| {
            if self.placement == Placement::OnWire { on_wire } else { in_memory }
        };
        for segment in segments {
            let item = match segment.item {
                SegmentItem::Scalar(scalar) => predefined(scalar).into(),
                SegmentItem::Nested(layout) => self.nested[&ptr::from_ref(layout)].as_ref(),
            };
            members.push(Member::new(place(segment.offset, end), segment.count, item));
            end += segment.wire_size();
        }
        Datatype::structure(self.permit, &members)?.with_extent(self.permit, place(size, end))
    }

    fn build_nested(&mut self, layout: &'static Layout) -> Result<Datatype> {
        let Kind::Opaque(lend) = layout.node() else {
            return self.structure(&layout.segments(), layout.size());
        };
        let mut built = None;
        // The user's `Equivalence` impl may make a datatype, and free it after the loan.
        let _lock = MpiLock::for_handles();
        lend(&mut |datatype| built = Some(self.opaque(layout, datatype)));
        built.expect("the datatype is always lent")
    }

    fn opaque(&self, layout: &Layout, datatype: TypeRef<'_>) -> Result<Datatype> {
        let (reach, sent) =
            (true_bounds(self.permit, datatype)?, type_size(self.permit, datatype)?);
        if sent == 0
            || (sent <= layout.size() && reach.start >= 0 && reach.end as usize <= layout.size())
        {
            return Datatype::structure(self.permit, &[Member::new(0, 1, datatype)])?
                .with_extent(self.permit, layout.size());
        }
        let holder = |field: &Field| {
            Some((
                field.layout().path_to_opaque(&|inner| ptr::eq(inner, layout))?,
                field.layout().name(),
            ))
        };
        let (path, holder) = self.fields.iter().find_map(holder).unwrap_or_default();
        Err(ArgumentKind::Type.error(format!(
            "the `#[mpi(equivalence)]` field `{path}` of `{holder}` has {} bytes, but the datatype of \
             `{}` moves {sent} bytes at offsets {reach:?}; correct its `Equivalence` impl",
            layout.size(),
            layout.name(),
        )))
    }
}
