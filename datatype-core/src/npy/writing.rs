//! Writes a `.npy` file to a draft, and puts it in the target's place.

use std::path::Path;

use mpi::topology::Communicator;

use super::call::{Call, Purpose, check_slice};
use super::draft::{Draft, check_size_limit};
use super::open::open_to_write;
use super::outgoing::Outgoing;
use super::stripes::Takers;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// Writes the global array that the ranks' blocks make up, without their ghosts. Collective.
///
/// `blocks` is one [`Block`], or a slice of any number, which lie end to end in `data`. Every cell
/// must belong to exactly one block. The file is written beside `path`, synced and renamed, so
/// `path` always holds either the previous checkpoint or this one, whole.
///
/// # Errors
/// Any failure reaches every rank, and leaves the directory as it was. Those of the file system
/// are [`Error::File`](crate::Error::File).
#[track_caller]
pub fn write<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    blocks: &(impl AsRef<[Block]> + ?Sized),
    data: &[T],
) -> Result<()> {
    let _watch = Watch::begin("npy::write");
    let blocks = blocks.as_ref();
    let purpose = Purpose::writing("npy::write", path.as_ref());
    Call::run::<T, _>(comm, purpose, check_slice(blocks, data.len()), |call, dtype| {
        replace(call, Outgoing::of_blocks(call, dtype, blocks, data)?)
    })
}

/// Writes the ranks' slices as one list, in rank order. Collective.
///
/// The slices may differ in length, or be empty. Otherwise as [`write`](fn@write).
#[track_caller]
pub fn write_list<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    items: &[T],
) -> Result<()> {
    let _watch = Watch::begin("npy::write_list");
    let purpose = Purpose::writing("npy::write_list", path.as_ref());
    Call::run::<T, _>(comm, purpose, Ok(()), |call, dtype| {
        replace(call, Outgoing::of_list(call, dtype, items)?)
    })
}

fn replace<T: MpiDatatype>(call: &Call<'_>, array: Outgoing<'_, T>) -> Result<()> {
    call.settle(check_size_limit(array.len()))?;
    let draft = call.on_first_rank(|| {
        let draft = Draft::create(call.path())?;
        draft.reserve(0..array.len()).map(|()| draft)
    })?;
    let draft_path = call.broadcast(draft.as_ref().map(|draft| draft.path().to_owned()))?;
    let stored = open_to_write(call, &draft_path).and_then(|file| {
        let has_written = array.store(call, &file, 0, Takers::AllRanks, None)?;
        let synced = if has_written { file.sync_data() } else { Ok(()) };
        drop(file);
        call.settle(synced)
    });
    if let Err(error) = stored {
        return call.abandon(draft, error);
    }
    let elements = array.elements(0);
    let written_len = (!elements.is_empty()).then_some(elements.end);
    call.settle(draft.map_or(Ok(()), |draft| draft.commit(written_len, &array.into_frame(0))))
}
