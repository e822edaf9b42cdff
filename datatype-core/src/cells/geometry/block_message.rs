//! A block as a message. What arrives goes through the constructors, so it is a valid block.

use super::block::Block;
use super::shape::Order;
use crate::base::error::Result;
use crate::types::codec::{Decoder, Encoder, Schema, Step, Summary, With, impl_message};

/// One number for each axis.
type Axes = Vec<usize>;

/// The global shape, start, shape and ghosts; the storage's shape and start, if the block was given
/// one; and whether it is column-major.
type Parts = (Axes, Axes, Axes, Axes, Option<(Axes, Axes)>, bool);

fn to_parts(block: &Block) -> Parts {
    (
        block.global().to_vec(),
        block.start().to_vec(),
        block.shape().to_vec(),
        block.ghosts().to_vec(),
        block.has_own_storage().then(|| (block.local_shape(), block.local_start().to_vec())),
        block.order() == Order::ColumnMajor,
    )
}

fn from_parts((global, start, shape, ghosts, storage, is_column_major): Parts) -> Result<Block> {
    let order = if is_column_major { Order::ColumnMajor } else { Order::RowMajor };
    let block = Block::new(&global, &start, &shape)?.with_ghosts(&ghosts)?.with_order(order);
    match storage {
        Some((local_shape, local_start)) => block.with_storage(&local_shape, &local_start),
        None => Ok(block),
    }
}

fn conversion() -> With<Block, Parts, Result<Block>> {
    With::new(from_parts)
}

impl_message! {
    // SAFETY: all three describe, write and read the same `Parts`.
    unsafe impl[] Block {
        fn describe(schema: &mut Schema) -> Summary {
            conversion().describe(schema).named("Block")
        }

        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            conversion().encode(to_parts(self), encoder)
        }
    } receive[] {
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            conversion().decode(decoder)
        }
    }
}
