//! Datatypes for the wire format: a signature with every item right after the last.

use std::collections::HashMap;

use crate::error::Result;
use crate::layout::{Block, Field, Item, Layout};
use crate::raw::{Datatype, Member, Session, predefined};

/// MPI pads a struct of predefined types to a multiple of at most this many bytes.
pub(super) const WORD: usize = 8;

/// One element that is made of `fields`.
pub(super) fn element(session: Session, fields: &[Field]) -> Result<Datatype> {
    Builder { session, nested: HashMap::new() }.build(&blocks_of(fields))
}

/// The fewest elements of `wire_size` bytes that make a whole number of words.
pub(super) fn period_len(wire_size: usize) -> usize {
    WORD >> wire_size.trailing_zeros().min(WORD.trailing_zeros())
}

/// `elements` elements, as [`period_len`] counts them.
///
/// MPICH copies a struct as one block only if it needs no padding, and searches a struct's members
/// one by one for the end of each fragment. So the period is made of a few smaller structs, each of
/// which is a whole number of words too.
pub(super) fn period(session: Session, fields: &[Field], elements: usize) -> Result<Datatype> {
    let mut builder = Builder { session, nested: HashMap::new() };
    let blocks = blocks_of(fields).repeat(elements);
    let (mut pieces, mut first, mut start, mut end) = (Vec::new(), 0, 0, 0);
    for (nth, block) in blocks.iter().enumerate() {
        end += wire_size(block);
        if end % WORD == 0 {
            pieces.push((start, builder.build(&blocks[first..=nth])?));
            (first, start) = (nth + 1, end);
        }
    }
    let members: Vec<_> = (pieces.iter())
        .map(|(offset, piece)| Member { offset: *offset as isize, count: 1, item: piece.as_ref() })
        .collect();
    Datatype::structure(session, &members)
}

fn blocks_of(fields: &[Field]) -> Vec<Block> {
    fields.iter().flat_map(|field| field.layout.blocks()).collect()
}

fn wire_size(block: &Block) -> usize {
    match block.item {
        Item::Scalar(scalar) => block.count * scalar.size(),
        Item::Nested(nested) => block.count * nested.wire_size,
    }
}

struct Builder {
    session: Session,
    /// By address, so that a type that is used in many places is built once.
    nested: HashMap<*const Layout, Datatype>,
}

impl Builder {
    fn build(&mut self, blocks: &[Block]) -> Result<Datatype> {
        for block in blocks {
            if let Item::Nested(nested) = block.item
                && !self.nested.contains_key(&std::ptr::from_ref(nested))
            {
                let datatype = self.build(&nested.blocks())?;
                self.nested.insert(nested, datatype);
            }
        }
        let (mut members, mut end) = (Vec::new(), 0);
        for block in blocks {
            let item = match block.item {
                Item::Scalar(scalar) => predefined(scalar).into(),
                Item::Nested(nested) => self.nested[&std::ptr::from_ref(nested)].as_ref(),
            };
            members.push(Member { offset: end, count: block.count, item });
            end += wire_size(block) as isize;
        }
        Datatype::resized(self.session, Datatype::structure(self.session, &members)?.as_ref(), end)
    }
}
