//! Writes a draft, and puts it in the target's place.

use std::path::Path;

use mpi::topology::Communicator;

use super::call::Call;
use super::cells::Cells;
use super::convert::Converter;
use super::draft::{Draft, check_size_limit};
use super::dtype::Dtype;
use super::header::Header;
use super::open::open_to_write;
use super::storing::{Part, store};
use super::trailer;
use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::{Block, Order};
use crate::types::datatype::MpiDatatype;

/// Writes the global array that the ranks' blocks make up, without their ghosts. Collective.
///
/// `blocks` is one [`Block`], or a slice of any number, which lie end to end in `data`. Every cell must
/// belong to exactly one block. The file is written beside `path`, synced and renamed, so `path` always holds either the
/// previous checkpoint or this one, whole.
///
/// # Errors
/// Any failure reaches every rank, and leaves the directory as it was. Those of the file system
/// are [`Error::File`](crate::Error::File).
pub fn write<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    blocks: &(impl AsRef<[Block]> + ?Sized),
    data: &[T],
) -> Result<()> {
    let blocks = blocks.as_ref();
    let (call, dtype) =
        Call::begin::<T>(comm, "npy::write", path.as_ref(), Some((blocks, data.len())))?;
    let global = call.global_shape(blocks)?;
    let is_row_major = blocks.iter().any(|block| block.order() == Order::RowMajor);
    let [any_row_major] = call.collective.max([is_row_major.into()])?;
    let order = if any_row_major == 0 { Order::ColumnMajor } else { Order::RowMajor };
    let header = Header::new(&dtype, &global, order)?;
    let holders = call.holders(&global, blocks, header.order())?;
    require_one_owner(&call, &global, blocks, &holders)?;
    replace(&call, &dtype, &header, global.len(), &holders, blocks, data)
}

/// Writes the ranks' slices as one list, in rank order. Collective.
///
/// The slices may differ in length, or be empty. Otherwise as [`write`](fn@write).
pub fn write_list<T: MpiDatatype>(
    comm: &(impl Communicator + ?Sized),
    path: impl AsRef<Path>,
    items: &[T],
) -> Result<()> {
    let (call, dtype) = Call::begin::<T>(comm, "npy::write_list", path.as_ref(), None)?;
    let lens = call.all_gather(&items.len())?;
    let sum = |lens: &[usize]| lens.iter().copied().fold(0, usize::saturating_add);
    let (len, start) = (sum(&lens), sum(&lens[..call.collective.rank() as usize]));
    let block = Block::new(&[len], &[start], &[items.len()])?;
    let header = Header::new(&dtype, &[len], Order::RowMajor)?;
    let holders = call.holders(&[len], block.as_ref(), header.order())?;
    replace(&call, &dtype, &header, 1, &holders, block.as_ref(), items)
}

/// The array fits in a file, so no count of its cells overflows.
fn require_one_owner(
    call: &Call<'_>,
    global: &[usize],
    blocks: &[Block],
    holders: &[Vec<Cells>],
) -> Result<()> {
    if let Some(reason) = call.find_overlap(global, blocks)? {
        return Err(ArgumentKind::Overlap.error(reason));
    }
    let owned: usize = holders.iter().flatten().map(Cells::len).sum();
    let all: usize = global.iter().product();
    if owned == all {
        return Ok(());
    }
    Err(ArgumentKind::Length.error(format!(
        "the blocks hold {owned} of the {all} cells of an array of shape {global:?}; give every \
         cell to a rank, or the file would have gaps"
    )))
}

fn replace<T: MpiDatatype>(
    call: &Call<'_>,
    dtype: &Dtype,
    header: &Header,
    axes: usize,
    holders: &[Vec<Cells>],
    blocks: &[Block],
    mut data: &[T],
) -> Result<()> {
    let parts = Vec::from_iter(blocks.iter().map(|block| Part {
        converter:
            Converter::new(dtype, header, block, None).expect("a type matches its own dtype"),
        data: data.split_off(..block.len()).expect("the slice holds every block"),
    }));
    let start = header.to_bytes();
    let end = trailer::to_bytes(dtype)?;
    let len = start.len() as u64 + header.data_len() + end.len() as u64;
    call.settle(check_size_limit(len))?;
    let draft = call.on_first_rank(|| Draft::create(call.path, len))?;
    let extent = header.extent(axes, start.len() as u64);
    let outcome = open_to_write(call, draft.as_ref().map(Draft::path))
        .and_then(|file| store(call, &file, extent, holders, &parts));
    // No rank returns before the draft is renamed or removed.
    let committed = match draft.filter(|_| outcome.is_ok()) {
        Some(draft) => draft.commit(&start, header.data_len(), &end),
        None => Ok(()),
    };
    outcome.and(call.settle(committed))
}
