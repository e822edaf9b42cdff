//! An array that is being read, from a file of its own or from a member: its header on rank 0, and
//! then every rank's share.

use std::io::{self, ErrorKind};
use std::slice;

use super::archive::{Contents, Entry, Kind};
use super::call::Call;
use super::convert::{Converter, Destination, Filling};
use super::dtype::Dtype;
use super::fitting::Wanted;
use super::header::Header;
use super::invalid::invalid_data;
use super::loading::load;
use super::mapping::MatrixAxes;
use super::open::Opened;
use super::source::Source;
use super::trailer;
use crate::base::error::Result;
use crate::cells::geometry::Block;
use crate::types::datatype::MpiDatatype;

/// An array whose header all ranks know. Every call is collective.
pub(super) struct Incoming<'a> {
    call: &'a Call<'a>,
    opened: &'a Opened,
    /// `None` if the array is the whole file.
    entry: Option<Entry>,
    contents: Contents<'a>,
    pub(super) header: Header,
    data_start: u64,
}

impl<'a> Incoming<'a> {
    /// Reads only the header.
    pub(super) fn find(
        call: &'a Call<'a>,
        opened: &'a Opened,
        entry: Option<Entry>,
    ) -> Result<Self> {
        let mut contents = match &entry {
            None => Contents::of_file(&opened.file, opened.len()),
            Some(entry) => Contents::of_member(&opened.file, entry),
        };
        let bytes = contents.bytes();
        let found = call.on_first_rank(|| {
            let text =
                Header::read_text(contents.stream_from(bytes.start), bytes.end - bytes.start);
            text.map_err(|error| match entry {
                Some(Entry { kind: Kind::Text, .. }) if error.kind() == ErrorKind::InvalidData => {
                    invalid_data("it is not an array; read it with `npy::Reader::text`")
                }
                _ => error,
            })
        })?;
        let (text, header_len): (String, u64) = call.broadcast(found)?;
        let data_start = bytes.start + header_len;
        let header = Header::parse(&text, bytes.end - data_start)
            .map_err(|reason| call.error(ErrorKind::InvalidData, reason))?;
        Ok(Self { call, opened, entry, contents, header, data_start })
    }

    /// Also reads what follows the elements.
    pub(super) fn with_trailer(mut self) -> Result<Self> {
        let rest = self.data_start + self.header.data_len()..self.contents.bytes().end;
        if rest.is_empty() {
            return Ok(self);
        }
        let is_summed = self.contents.is_summed_in_pieces();
        let found = self.call.on_first_rank(|| {
            let mut stream = self.contents.stream_from(rest.start);
            let text = trailer::read_text(&mut stream, rest.end - rest.start)?;
            if is_summed {
                io::copy(&mut stream, &mut io::sink())?;
            }
            Ok(text)
        })?;
        if let Some(text) = self.call.broadcast(found)? {
            let added = self.header.add_trailer(&text);
            added.map_err(|reason| self.call.error(ErrorKind::InvalidData, reason))?;
        }
        Ok(self)
    }

    /// `own` is the dtype of `T`, and `data` the slice of `blocks`.
    pub(super) fn read_blocks<T: MpiDatatype>(
        mut self,
        own: &Dtype,
        unmarked: Option<MatrixAxes>,
        blocks: &[Block],
        mut data: &mut [T],
    ) -> Result<()> {
        let global = self.call.global_shape(blocks)?;
        let wanted = Wanted { layout: T::LAYOUT, dtype: own, unmarked };
        self.header = self.settle(wanted.as_array(&self.header, &global))?;
        let converter = |block| Converter::new(own, &self.header, block, unmarked);
        let converters: Vec<_> = self.settle(blocks.iter().map(converter).collect())?;
        let destinations = converters.iter().zip(blocks).map(|(converter, block)| {
            let part = data.split_off_mut(..block.len()).expect("the slice holds every block");
            Destination::new(converter, part)
        });
        self.load(&global, blocks, &mut Vec::from_iter(destinations))
    }

    /// This rank's even share.
    pub(super) fn read_list<T: MpiDatatype>(
        mut self,
        own: &Dtype,
        unmarked: Option<MatrixAxes>,
    ) -> Result<Vec<T>> {
        let wanted = Wanted { layout: T::LAYOUT, dtype: own, unmarked };
        self.header = self.settle(wanted.as_list(&self.header))?;
        let collective = self.call.collective;
        let share =
            Block::split(&self.header.shape()[..1], &[collective.size()], collective.rank())?;
        self.read_new(own, unmarked, &share)
    }

    /// The one value, on every rank.
    pub(super) fn read_value<T: MpiDatatype>(
        mut self,
        own: &Dtype,
        unmarked: Option<MatrixAxes>,
    ) -> Result<T> {
        let wanted = Wanted { layout: T::LAYOUT, dtype: own, unmarked };
        self.header = self.settle(wanted.as_array(&self.header, &[]))?;
        let mut values = self.read_new(own, unmarked, &Block::new(&[], &[], &[])?)?;
        Ok(values.pop().expect("an array without axes has one cell"))
    }

    fn read_new<T: MpiDatatype>(
        self,
        own: &Dtype,
        unmarked: Option<MatrixAxes>,
        block: &Block,
    ) -> Result<Vec<T>> {
        let converter = self.settle(Converter::new(own, &self.header, block, unmarked))?;
        let values = self.call.settle(Filling::new(&converter).ok_or_else(|| {
            let reason = format!("there is no memory for {} values; use more ranks", block.len());
            io::Error::new(ErrorKind::OutOfMemory, reason)
        }))?;
        values.fill(|destination| {
            self.load(block.global(), slice::from_ref(block), slice::from_mut(destination))
        })
    }

    fn settle<V>(&self, local: std::result::Result<V, String>) -> Result<V> {
        self.call.settle(local.map_err(invalid_data))
    }

    /// The `destinations` are those of converters for `blocks`.
    fn load<T: MpiDatatype>(
        self,
        global: &[usize],
        blocks: &[Block],
        destinations: &mut [Destination<'_, T>],
    ) -> Result<()> {
        let Self { call, opened, entry, mut contents, header, data_start } = self;
        let holders = call.holders(global, blocks, header.order())?;
        let mut source = Source::new(&mut contents, &header, global.len(), data_start);
        let find_overlap = || Ok(call.find_overlap(global, blocks)?.is_some());
        load(call, &mut source, &holders, find_overlap, destinations)?;
        call.on_first_rank(|| opened.require_unchanged())?;
        let Some(entry) = entry else { return Ok(()) };
        let shares = call.all_gather(&call.settle(contents.into_checksum())?)?;
        entry.check(&shares).map_err(|error| call.error(error.kind(), error.to_string()))
    }
}
