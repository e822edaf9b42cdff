//! The transfers that each threshold decides about.

use std::mem;

use mpi_datatype::Result;
use mpi_datatype::mpi::topology::Process;
use mpi_datatype::prelude::*;

/// One side of a ping-pong. It sends on what it last received, which is then in no other cache.
pub trait Transfer {
    fn send(&mut self, to: &Process<'_>) -> Result<()>;
    fn receive(&mut self, from: &Process<'_>) -> Result<()>;
}

type Transfers = Result<Vec<Box<dyn Transfer>>>;

pub struct Trial {
    pub threshold: &'static str,
    /// In order.
    pub sizes: &'static [usize],
    /// Those of one size.
    pub transfers: fn(usize) -> Transfers,
}

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// The bytes between the blocks of a grid's face.
const FACE_GAP: usize = 4040;

pub const TRIALS: &[Trial] = &[
    Trial {
        threshold: "fragmented_bytes",
        sizes: &[16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB],
        transfers: |bytes| {
            // A padded struct, which is always packed.
            let count = bytes / (size_of::<u8>() + size_of::<f64>() + size_of::<f32>());
            Ok(vec![view(Selection::<(u8, f64, f32)>::contiguous(count)?, count)])
        },
    },
    Trial {
        threshold: "eager_block",
        sizes: &[8, 32, 128, 512],
        transfers: |block| Ok(vec![strided(2 * KIB, block, block)?]),
    },
    Trial {
        threshold: "strided_block",
        sizes: &[8, 16, 24, 40, 64, 128, 512, 2 * KIB, 16 * KIB],
        // Many blocks close together, and a few far apart as in the face of a small grid.
        transfers: |block| {
            let face = (500 * block).min(512 * KIB);
            Ok(vec![strided(512 * KIB, block, block)?, strided(face, block, FACE_GAP)?])
        },
    },
    Trial {
        threshold: "distant_block",
        sizes: &[8, 16, 24, 40, 64, 128, 512, 2 * KIB],
        transfers: |block| Ok(vec![strided(3000 * block, block, FACE_GAP)?]),
    },
    Trial {
        threshold: "listed_block",
        sizes: &[8, 32, 128, 512, 2 * KIB, 16 * KIB],
        transfers: |block| {
            let (count, len) = (256 * KIB / block, block / 8);
            // The square keeps the blocks from being evenly spaced.
            let blocks =
                Vec::from_iter((0..count).map(|nth| ((4 * nth + nth * nth % 3) * len, len)));
            Ok(vec![view(Selection::<f64>::blocks(&blocks)?, 4 * count * len)])
        },
    },
];

/// A message of `bytes` in evenly spaced blocks. All three sizes are in bytes.
fn strided(bytes: usize, block: usize, gap: usize) -> Result<Box<dyn Transfer>> {
    let (count, stride) = (bytes / block, (block + gap) / 8);
    Ok(view(Selection::<f64>::vector(count, block / 8, stride)?, count * stride))
}

fn view<T: MpiDatatype + Clone + Default + 'static>(
    selection: Selection<T>,
    len: usize,
) -> Box<dyn Transfer> {
    let array = || Vec::from_iter((0..len).map(|_| T::default()));
    Box::new(Views { selection, outgoing: array(), incoming: array() })
}

struct Views<T> {
    selection: Selection<T>,
    outgoing: Vec<T>,
    incoming: Vec<T>,
}

impl<T> Transfer for Views<T> {
    fn send(&mut self, to: &Process<'_>) -> Result<()> {
        to.send_view(&self.selection.view(&self.outgoing)?)
    }

    fn receive(&mut self, from: &Process<'_>) -> Result<()> {
        from.receive_view(&mut self.selection.view_mut(&mut self.incoming)?)?;
        mem::swap(&mut self.incoming, &mut self.outgoing);
        Ok(())
    }
}
