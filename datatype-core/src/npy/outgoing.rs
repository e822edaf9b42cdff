//! An array that is being written, to a file of its own or to a member.

use std::fs::File;
use std::ops::Range;

use super::archive::{Checksum, Piece};
use super::call::Call;
use super::cells::Cells;
use super::convert::Converter;
use super::dtype::Dtype;
use super::header::Header;
use super::storing::{Part, store};
use super::stripes::{Stripes, Takers};
use super::trailer;
use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::{Block, Order};
use crate::types::datatype::MpiDatatype;

/// An array of which the ranks hold each cell once. Making one is collective.
pub(super) struct Outgoing<'a, T> {
    dtype: &'a Dtype,
    header: Header,
    /// How many of the header's axes are the array's, and not a value's.
    axes: usize,
    holders: Vec<Vec<Cells>>,
    blocks: Vec<Block>,
    data: &'a [T],
    /// The bytes before the elements, and those after them.
    header_bytes: Vec<u8>,
    trailer_bytes: Vec<u8>,
}

impl<'a, T: MpiDatatype> Outgoing<'a, T> {
    /// `dtype` is that of `T`, and `data` the slice of `blocks`.
    pub(super) fn of_blocks(
        call: &Call<'_>,
        dtype: &'a Dtype,
        blocks: &[Block],
        data: &'a [T],
    ) -> Result<Self> {
        let global = call.global_shape(blocks)?;
        let is_row_major = blocks.iter().any(|block| block.order() == Order::RowMajor);
        let [any_row_major] = call.collective.max([is_row_major.into()])?;
        let order = if any_row_major == 0 { Order::ColumnMajor } else { Order::RowMajor };
        let array = Self::new(call, dtype, &global, order, blocks.to_vec(), data)?;
        array.require_one_owner(call, &global)?;
        Ok(array)
    }

    /// The ranks' `items`, in rank order.
    pub(super) fn of_list(call: &Call<'_>, dtype: &'a Dtype, items: &'a [T]) -> Result<Self> {
        let lens = call.all_gather(&items.len())?;
        let sum = |lens: &[usize]| lens.iter().copied().fold(0, usize::saturating_add);
        let len = sum(&lens);
        let start = sum(&lens[..call.collective.rank() as usize]);
        let block = Block::new(&[len], &[start], &[items.len()])?;
        Self::new(call, dtype, &[len], Order::RowMajor, vec![block], items)
    }

    /// Rank 0's `value`, as an array without axes.
    pub(super) fn of_value(call: &Call<'_>, dtype: &'a Dtype, value: &'a T) -> Result<Self> {
        let (blocks, data) = match call.collective.rank() {
            0 => (vec![Block::new(&[], &[], &[])?], std::slice::from_ref(value)),
            _ => (Vec::new(), &[][..]),
        };
        Self::new(call, dtype, &[], Order::RowMajor, blocks, data)
    }

    fn new(
        call: &Call<'_>,
        dtype: &'a Dtype,
        global: &[usize],
        order: Order,
        blocks: Vec<Block>,
        data: &'a [T],
    ) -> Result<Self> {
        let header = Header::new(dtype, global, order)?;
        Ok(Self {
            dtype,
            axes: global.len(),
            holders: call.holders(global, &blocks, header.order())?,
            blocks,
            data,
            header_bytes: header.to_bytes(),
            trailer_bytes: trailer::to_bytes(dtype)?,
            header,
        })
    }

    /// The array fits in a file, so no count of its cells overflows.
    fn require_one_owner(&self, call: &Call<'_>, global: &[usize]) -> Result<()> {
        if let Some(reason) = call.find_overlap(global, &self.blocks)? {
            return Err(ArgumentKind::Overlap.error(reason));
        }
        let owned: usize = self.holders.iter().flatten().map(Cells::len).sum();
        let all: usize = global.iter().product();
        if owned == all {
            return Ok(());
        }
        Err(ArgumentKind::Length.error(format!(
            "the blocks hold {owned} of the {all} cells of an array of shape {global:?}; give every \
             cell to a rank, or the file would have gaps"
        )))
    }

    /// All its bytes, header and trailer included.
    pub(super) fn len(&self) -> u64 {
        self.elements(0).end + self.trailer_bytes.len() as u64
    }

    /// Where the elements lie, if the header is at `start`.
    pub(super) fn elements(&self, start: u64) -> Range<u64> {
        let first = start + self.header_bytes.len() as u64;
        first..first + self.header.data_len()
    }

    /// The trailer and then the header, which rank 0 writes.
    pub(super) fn into_frame(self, start: u64) -> [Piece; 2] {
        let end = self.elements(start).end;
        [
            Piece { offset: end, bytes: self.trailer_bytes },
            Piece { offset: start, bytes: self.header_bytes },
        ]
    }

    /// Writes the elements, for a header at `start`. Says whether this rank wrote any, and so must
    /// sync. Collective.
    pub(super) fn store(
        &self,
        call: &Call<'_>,
        file: &File,
        start: u64,
        takers: Takers,
        checksum: Option<&mut Checksum>,
    ) -> Result<bool> {
        let mut data = self.data;
        let parts = Vec::from_iter(self.blocks.iter().map(|block| {
            Part {
                converter: Converter::new(self.dtype, &self.header, block, None)
                    .expect("a type matches its own dtype"),
                data: data.split_off(..block.len()).expect("the slice holds every block"),
            }
        }));
        let extent = self.header.extent(self.axes, self.elements(start).start);
        let stripes = Stripes::agree(call, file, extent, takers)?;
        store(call, file, &stripes, &self.holders, &parts, checksum)?;
        Ok(stripes.of(call.collective.rank() as usize, 0).is_some())
    }
}
