//! A type's signature: its fields in declaration order, as merged runs.

use super::scalar::Scalar;
use super::tree::{Kind, Layout};

/// A struct of more blocks than this stays one item of its parent, so that describing a type
/// never costs more than its definitions are long.
const MOST_INLINED_BLOCKS: usize = 64;

/// `count` items side by side, from byte `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) item: Item,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    /// A scalar that has a predefined MPI type.
    Scalar(Scalar),
    /// A type with blocks of its own, or an opaque one.
    Nested(&'static Layout),
}

impl Block {
    pub(crate) fn wire_size(&self) -> usize {
        match self.item {
            Item::Scalar(scalar) => self.count * scalar.size(),
            Item::Nested(nested) => self.count * nested.wire_size,
        }
    }
}

impl Layout {
    /// The blocks that travel, in wire order. An opaque type is its own single item.
    pub(crate) fn blocks(&'static self) -> Vec<Block> {
        let mut blocks = Vec::new();
        match self.kind {
            Kind::Struct { fields, .. } if self.uniform.is_none() => {
                for field in fields {
                    let mut inner = Vec::new();
                    if field.layout.flatten(field.offset, &mut inner) {
                        inner.into_iter().for_each(|block| merge(&mut blocks, block));
                    } else {
                        let item = Item::Nested(field.layout);
                        blocks.push(Block { offset: field.offset, count: 1, item });
                    }
                }
            }
            _ => _ = self.flatten(0, &mut blocks),
        }
        blocks
    }

    /// Appends this type's blocks, or gives up and returns `false` when they are too many.
    fn flatten(&'static self, offset: usize, blocks: &mut Vec<Block>) -> bool {
        let run = |offset, scalar: Scalar, bytes| Block {
            offset,
            count: bytes / scalar.size(),
            item: Item::Scalar(scalar),
        };
        match (self.uniform, self.kind) {
            _ if self.size == 0 => {}
            (Some(scalar), _) => merge(blocks, run(offset, scalar, self.size)),
            (_, Kind::Struct { fields, .. }) => {
                return fields
                    .iter()
                    .all(|field| field.layout.flatten(offset + field.offset, blocks));
            }
            (_, Kind::Array { element, len }) => {
                blocks.push(Block { offset, count: len, item: Item::Nested(element) });
            }
            (_, Kind::Enum { tag, payload, .. }) => {
                merge(blocks, run(offset, tag.on_wire(), tag.size()));
                merge(blocks, run(offset + payload.offset, Scalar::U8, payload.len));
            }
            _ => blocks.push(Block { offset, count: 1, item: Item::Nested(self) }),
        }
        blocks.len() <= MOST_INLINED_BLOCKS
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

fn merge(blocks: &mut Vec<Block>, next: Block) {
    match (blocks.last_mut(), next.item) {
        _ if next.count == 0 => {}
        (Some(Block { offset, count, item: Item::Scalar(last) }), Item::Scalar(scalar))
            if *last == scalar && *offset + *count * scalar.size() == next.offset =>
        {
            *count += next.count;
        }
        _ => blocks.push(next),
    }
}
