//! Turns a rank's values into the bytes of a file and back.
//!
//! The values of a block are numbered in the order of the file, and each call takes some that have
//! consecutive numbers.

use std::io::{self, IoSliceMut};
use std::marker::PhantomData;
use std::ops::Range;
use std::{alloc, slice};

use super::batch::{BadRow, Batch, Copier, copy_values};
use super::cells::{Cells, unravel};
use super::conversion::{At, Conversion};
use super::dtype::{Dtype, LARGEST_ELEMENT};
use super::form::has_payload;
use super::header::Header;
use super::invalid::invalid_data;
use super::mapping::{self, MatrixAxes};
use super::slab::Slab;
use crate::base::error::{Fault, join_path};
use crate::base::memory::{Allocation, Byte, Scratch, assume_initialised, will_fill};
use crate::cells::geometry::{Block, Order};
use crate::cells::pack::{Element, bytes_of, spare_bytes};
use crate::types::datatype::MpiDatatype;
use crate::types::layout::{Field, Kind, Layout};

/// Values are converted and checked in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;
/// The kernel fills rows of this many bytes sooner than we would from a buffer.
const SHORTEST_ROW: usize = 512;

/// Converts between a block's slice of `T` and its part of a file.
pub(super) struct Converter<'a, T> {
    block: &'a Block,
    order: Order,
    slab: Slab,
    /// The bytes of one value in the file.
    stored_size: usize,
    conversions: Vec<Conversion>,
    /// The file has the very form that `T` is written in. Only then can values be stored.
    is_own_form: bool,
    /// The compiled packer, if its format is the file's.
    packer: Option<&'static Element>,
    /// Where the values lie in the slice, if that has them just as the file does, in its order.
    verbatim: Option<Cells>,
    values: PhantomData<fn(T) -> T>,
}

impl<'a, T: MpiDatatype> Converter<'a, T> {
    /// `own` is the dtype of `T`, and the header's shape begins with the block's global one. The
    /// error completes "cannot read".
    pub(super) fn new(
        own: &Dtype,
        header: &Header,
        block: &'a Block,
        unmarked: Option<MatrixAxes>,
    ) -> Result<Self, String> {
        let (global, order) = (block.global(), header.order());
        let own_axes = header.shape().strip_prefix(global).expect("the header has been fitted");
        let stored = header.dtype().clone().repeated(own_axes);
        let conversions = mapping::conversions(T::LAYOUT, &stored, unmarked)?;
        let stored_size = stored.size();
        if stored_size > LARGEST_ELEMENT || alloc::Layout::array::<T>(block.len()).is_err() {
            return Err(format!("{} values of {stored_size} bytes are too large", block.len()));
        }
        let is_own_form = *own == stored;
        let packs =
            cfg!(target_endian = "little") && packs_fields_in_order(T::LAYOUT) && is_own_form;
        let size = size_of::<T>();
        let is_verbatim = matches!(conversions[..], [Conversion::Copy { len, .. }] if len == size)
            && size == stored_size
            && (block.order() == order || global.len() < 2);
        let in_slice =
            || Cells::new(&block.local_shape(), block.local_start(), block.shape(), order);
        Ok(Self {
            block,
            order,
            slab: Slab::of(block, size, order),
            stored_size,
            conversions,
            is_own_form,
            packer: packs.then(Element::whole::<T>),
            verbatim: is_verbatim.then(in_slice),
            values: PhantomData,
        })
    }

    /// The file's bytes for `numbers`: part of `data` itself if possible, or else of `buffer`.
    pub(super) fn stored_bytes<'b>(
        &self,
        numbers: Range<usize>,
        data: &'b [T],
        buffer: &'b mut Vec<u8>,
    ) -> &'b [u8] {
        let first_run = self.verbatim.as_ref().and_then(|cells| cells.runs(numbers.clone()).next());
        if let Some(run) = first_run.filter(|run| run.len == numbers.len()) {
            let bytes = &bytes_of(data)[run.bytes_from(0, self.stored_size)];
            // SAFETY: a verbatim type has no padding.
            return unsafe { assume_initialised(bytes) };
        }
        let bytes = first_bytes(buffer, numbers.len() * self.stored_size);
        self.store(numbers, data, bytes);
        bytes
    }

    /// Fills `bytes` with the values of `numbers`.
    pub(super) fn store(&self, numbers: Range<usize>, data: &[T], bytes: &mut [u8]) {
        assert!(self.is_own_form);
        assert!(data.len() == self.block.len() && bytes.len() == numbers.len() * self.stored_size);
        // SAFETY: the batches below are values of `data`, and the conversions and packer are `T`'s.
        let mut copier = unsafe { Copier::storing(bytes_of(data), bytes) };
        let has_unused_bytes = self.conversions.iter().any(has_variants);
        let stored = self.each_batch(numbers, |batch| {
            if has_unused_bytes {
                copier.clear(batch);
            }
            self.convert(&mut copier, batch)
        });
        stored.expect("a value's tag names one of its variants");
    }

    /// Writes the slice only where any bits are valid, or else with whole values that are checked.
    fn load(&self, numbers: Range<usize>, bytes: &[u8], slice: &mut [Byte]) -> io::Result<()> {
        assert_eq!(bytes.len(), numbers.len() * self.stored_size);
        let size = size_of::<T>();
        let checked = T::LAYOUT.has_invalid_values();
        let mut staged = Scratch::new(if checked { BATCH_BYTES.max(size) } else { 0 });
        let loaded = self.each_batch(numbers, |batch @ Batch { at, stride, count }| {
            if !checked {
                return self.convert(&mut Copier::loading(bytes, slice), batch);
            }
            let inward =
                Batch { at: At { memory: 0, ..at }, stride: At { memory: size, ..stride }, count };
            self.convert(&mut Copier::loading(bytes, &mut staged), inward)?;
            // SAFETY: converting has written every field of the staged values.
            unsafe { T::LAYOUT.find_invalid(&staged, count) }.map_or(Ok(()), Err)?;
            let onward =
                Batch { at: At { file: 0, ..at }, stride: At { file: size, ..stride }, count };
            copy_values(&staged, slice, onward, size);
            Ok(())
        });
        loaded.map_err(|(number, fault)| invalid_data(self.explain(number, &fault)))
    }

    #[inline]
    fn convert<const STORE: bool>(
        &self,
        copier: &mut Copier<'_, STORE>,
        batch: Batch,
    ) -> Result<(), BadRow> {
        let Some(packer) = self.packer.filter(|_| batch.stride.memory == size_of::<T>()) else {
            return copier.convert(batch, &self.conversions);
        };
        copier.pack(batch, packer);
        Ok(())
    }

    /// A batch is one value, or else at most `BATCH_BYTES`. A bad row is told by its number.
    fn each_batch(
        &self,
        numbers: Range<usize>,
        mut visit: impl FnMut(Batch) -> Result<(), BadRow>,
    ) -> Result<(), BadRow> {
        let most = (BATCH_BYTES / size_of::<T>().max(self.stored_size)).max(1);
        self.slab.each_strip(numbers.clone(), |strip| {
            let file = (strip.number - numbers.start) * self.stored_size;
            let all = Batch {
                at: At { memory: strip.memory, file },
                stride: At { memory: strip.stride, file: self.stored_size },
                count: strip.count,
            };
            let mut first = 0;
            while first < all.count {
                visit(all.part(first, most))
                    .map_err(|(row, fault)| (strip.number + first + row, fault))?;
                first += most;
            }
            Ok(())
        })
    }

    #[cold]
    fn explain(&self, number: usize, fault: &Fault) -> String {
        let Fault::InvalidValue { path, reason } = fault else { return fault.to_string() };
        let Self { block, order, .. } = *self;
        let index =
            Cells::new(block.global(), block.start(), block.shape(), order).index_of(number);
        let position = format!("{:?}", unravel(index, block.global(), order));
        format!("at `{}`, {reason}", join_path(&position, path))
    }
}

/// A block's slice that is being read. Only valid values are put there, whatever happens.
pub(super) struct Destination<'a, T> {
    converter: &'a Converter<'a, T>,
    /// Values, or zeros.
    slice: &'a mut [Byte],
    /// The numbers of the values that have been put there.
    filled: Vec<Range<usize>>,
}

impl<'a, T: MpiDatatype> Destination<'a, T> {
    pub(super) fn new(converter: &'a Converter<'a, T>, data: &'a mut [T]) -> Self {
        assert_eq!(data.len(), converter.block.len());
        // SAFETY: the values are borrowed exclusively, and both ways to write them leave them valid.
        let slice =
            unsafe { slice::from_raw_parts_mut(data.as_mut_ptr().cast(), size_of_val(data)) };
        Self { converter, slice, filled: Vec::new() }
    }

    /// Converts and checks the file's `bytes` for the values of `numbers`.
    pub(super) fn load(&mut self, numbers: Range<usize>, bytes: &[u8]) -> io::Result<()> {
        self.converter.load(numbers.clone(), bytes, self.slice)?;
        self.note_filled(numbers);
        Ok(())
    }

    /// Whether the file's bytes need neither converting nor checking, and go to long rows.
    pub(super) fn can_be_read_into(&self) -> bool {
        let has_long_rows = |cells: &Cells| cells.run_len() * size_of::<T>() >= SHORTEST_ROW;
        !T::LAYOUT.has_invalid_values()
            && self.converter.verbatim.as_ref().is_some_and(has_long_rows)
    }

    /// Has `read` fill the places of the values of `numbers`.
    ///
    /// # Panics
    /// Unless it [can be read into](Self::can_be_read_into).
    pub(super) fn read_into(
        &mut self,
        numbers: Range<usize>,
        read: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<()>,
    ) -> io::Result<()> {
        assert!(self.can_be_read_into());
        let cells = self.converter.verbatim.as_ref().expect("it can be read into");
        // SAFETY: a verbatim type has no padding, so all bytes are initialised, and any are valid.
        let mut rest: &mut [u8] =
            unsafe { slice::from_raw_parts_mut(self.slice.as_mut_ptr().cast(), self.slice.len()) };
        let mut rest_index = 0;
        let mut rows = Vec::new();
        for run in cells.runs(numbers.clone()) {
            let place = run.bytes_from(rest_index, size_of::<T>());
            let (passed, after) = rest.split_at_mut(place.end);
            rows.push(IoSliceMut::new(&mut passed[place.start..]));
            rest = after;
            rest_index = run.index + run.len as u64;
        }
        read(&mut rows)?;
        self.note_filled(numbers);
        Ok(())
    }

    fn note_filled(&mut self, numbers: Range<usize>) {
        match self.filled.last_mut() {
            Some(last) if last.end == numbers.start => last.end = numbers.end,
            _ => self.filled.push(numbers),
        }
    }

    fn is_full(&mut self) -> bool {
        self.filled.sort_unstable_by_key(|numbers| numbers.start);
        let follow = |end, numbers: &Range<usize>| (numbers.start == end).then_some(numbers.end);
        self.filled.iter().try_fold(0, follow) == Some(self.converter.slab.len())
    }
}

/// A `Vec` that is about to be read.
pub(super) struct Filling<'a, T> {
    converter: &'a Converter<'a, T>,
    /// Still empty. Its room is zeroed, so that a file can be read into it.
    values: Vec<T>,
}

impl<'a, T: MpiDatatype> Filling<'a, T> {
    /// `None` if there is not enough memory. The converter's block has no ghosts.
    pub(super) fn new(converter: &'a Converter<'a, T>) -> Option<Self> {
        let len = converter.block.len();
        assert_eq!(converter.slab.len(), len);
        let mut values = Allocation::zeroed::<T>(len)?.into_vec();
        will_fill(values.spare_capacity_mut());
        Some(Self { converter, values })
    }

    /// # Panics
    /// If `load` succeeds and has left a value out.
    pub(super) fn fill<E>(
        mut self,
        load: impl FnOnce(&mut Destination<'_, T>) -> Result<(), E>,
    ) -> Result<Vec<T>, E> {
        let len = self.converter.block.len();
        let slice = spare_bytes(&mut self.values, len);
        let mut destination = Destination { converter: self.converter, slice, filled: Vec::new() };
        load(&mut destination)?;
        assert!(destination.is_full());
        // SAFETY: a valid value has been put in every place.
        unsafe { self.values.set_len(len) };
        Ok(self.values)
    }
}

/// The start of a buffer that only grows. What it held may be lost.
pub(super) fn first_bytes(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}

fn has_variants(conversion: &Conversion) -> bool {
    match conversion {
        Conversion::Repeat { each, .. } => each.iter().any(has_variants),
        _ => matches!(conversion, Conversion::Enum(_)),
    }
}

/// Whether the wire format is just the fields in declaration order, as a file has them.
fn packs_fields_in_order(layout: &Layout) -> bool {
    let in_order = |field: &Field| packs_fields_in_order(field.layout());
    !layout.sends_padding()
        && layout.matrix().is_none()
        && match layout.node() {
            Kind::Array { element, .. } => packs_fields_in_order(element),
            Kind::Struct { fields, .. } => fields.iter().all(in_order),
            Kind::Enum { variants, .. } => !variants.iter().any(has_payload),
            _ => true,
        }
}
