//! A type's signature: its fields in declaration order, as merged runs.

use super::scalar::Scalar;
use super::tree::{Kind, Layout};

/// A struct of more segments than this stays one item of its parent, so that describing a type
/// never costs more than its definitions are long.
const MOST_INLINED_SEGMENTS: usize = 64;

/// `count` items side by side, from byte `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) item: SegmentItem,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SegmentItem {
    /// A scalar that has a predefined MPI type.
    Scalar(Scalar),
    /// A type with segments of its own, or an opaque one.
    Nested(&'static Layout),
}

impl Segment {
    pub(crate) fn wire_size(&self) -> usize {
        match self.item {
            SegmentItem::Scalar(scalar) => self.count * scalar.size(),
            SegmentItem::Nested(nested) => self.count * nested.wire_size,
        }
    }
}

impl Layout {
    /// The segments that travel, in wire order. An opaque type is its own single item.
    pub(crate) fn segments(&'static self) -> Vec<Segment> {
        let mut segments = Vec::new();
        match self.kind {
            Kind::Struct { fields, .. } if self.uniform.is_none() => {
                for field in fields {
                    let mut inner = Vec::new();
                    if field.layout.flatten(field.offset, &mut inner) {
                        inner.into_iter().for_each(|segment| merge(&mut segments, segment));
                    } else {
                        let item = SegmentItem::Nested(field.layout);
                        segments.push(Segment { offset: field.offset, count: 1, item });
                    }
                }
            }
            _ => _ = self.flatten(0, &mut segments),
        }
        segments
    }

    /// Appends this type's segments, or gives up and returns `false` when they are too many.
    fn flatten(&'static self, offset: usize, segments: &mut Vec<Segment>) -> bool {
        let run = |offset, scalar: Scalar, bytes| Segment {
            offset,
            count: bytes / scalar.size(),
            item: SegmentItem::Scalar(scalar),
        };
        match (self.uniform, self.kind) {
            _ if self.size == 0 => {}
            (Some(scalar), _) => merge(segments, run(offset, scalar, self.size)),
            (_, Kind::Struct { fields, .. }) => {
                return fields
                    .iter()
                    .all(|field| field.layout.flatten(offset + field.offset, segments));
            }
            (_, Kind::Array { element, len }) => {
                segments.push(Segment { offset, count: len, item: SegmentItem::Nested(element) });
            }
            (_, Kind::Enum { tag, payload, .. }) => {
                merge(segments, run(offset, tag.on_wire(), tag.size()));
                merge(segments, run(offset + payload.offset, Scalar::U8, payload.len));
            }
            _ => segments.push(Segment { offset, count: 1, item: SegmentItem::Nested(self) }),
        }
        segments.len() <= MOST_INLINED_SEGMENTS
    }

    /// Whether MPI's datatype for this type would move an opaque field as plain bytes.
    pub(crate) fn sends_opaque_as_bytes(&self) -> bool {
        self.has_opaque
            && match self.kind {
                _ if self.send_padding => true,
                Kind::Enum { .. } => true,
                Kind::Array { element, .. } => element.sends_opaque_as_bytes(),
                Kind::Struct { fields, .. } => {
                    fields.iter().any(|field| field.layout.sends_opaque_as_bytes())
                }
                _ => false,
            }
    }
}

fn merge(segments: &mut Vec<Segment>, next: Segment) {
    match (segments.last_mut(), next.item) {
        _ if next.count == 0 => {}
        (
            Some(Segment { offset, count, item: SegmentItem::Scalar(last) }),
            SegmentItem::Scalar(scalar),
        ) if *last == scalar && *offset + *count * scalar.size() == next.offset => {
            *count += next.count;
        }
        _ => segments.push(next),
    }
}
