//! Turns a rank's values into the bytes of a file and back, one round at a time.

use std::alloc;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::{io, slice};

use super::call::invalid_data;
use super::dtype::{Dtype, LARGEST_ELEMENT};
use super::form::has_payload;
use super::header::Header;
use super::literal;
use super::mapping::{self, At, Step};
use super::piece::{Piece, Rounds, Run, Stretches};
use super::planes::Planes;
use super::rows::{BadRow, Rows};
use crate::datatype::MpiDatatype;
use crate::error::{Fault, join_path};
use crate::geometry::{Block, Order};
use crate::layout::{Field, Kind, Layout};
use crate::memory::{Scratch, will_fill};
use crate::pack::{Direction, Element};

/// Values are converted and checked in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

/// How much one round may move.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) bytes: usize,
    pub(super) runs: usize,
}

/// Converts between a block's slice of `T` and its part of a file.
pub(super) struct Converter<'a, T> {
    block: &'a Block,
    order: Order,
    rounds: Rounds,
    /// The bytes of one value in the file.
    stored_size: usize,
    steps: Vec<Step>,
    /// The compiled packer, if its format is the file's.
    packer: Option<&'static Element>,
    planes: Option<Planes>,
    values: PhantomData<fn(T) -> T>,
}

impl<'a, T: MpiDatatype> Converter<'a, T> {
    /// `own` is the dtype of `T`. The error completes "cannot read".
    pub(super) fn new(
        own: &Dtype,
        header: &Header,
        block: &'a Block,
        limits: Limits,
    ) -> Result<Self, String> {
        let (global, order) = (block.global(), header.order());
        let expected = [global, own.shape()].concat();
        if header.shape() != expected {
            let (found, expected) = (literal::tuple(header.shape()), literal::tuple(&expected));
            return Err(format!(
                "its shape is {found}, but the program expects {expected}; `npy::read_header` \
                 tells a file's shape"
            ));
        }
        let stored = header.dtype().clone().repeated(own.shape());
        let (steps, stored_size) = (mapping::steps(T::LAYOUT, &stored)?, stored.size());
        if stored_size > LARGEST_ELEMENT || alloc::Layout::array::<T>(block.len()).is_err() {
            return Err(format!("{} values of {stored_size} bytes are too large", block.len()));
        }
        let packs =
            cfg!(target_endian = "little") && packs_fields_in_order(T::LAYOUT) && *own == stored;
        let planes = Planes::of(header, global.len());
        let runs = limits.runs / planes.as_ref().map_or(1, Planes::count);
        let whole = Piece::of(block, size_of::<T>(), order);
        let rounds = Rounds::new(whole, limits.bytes / stored_size.max(1), runs);
        let packer = packs.then(Element::whole::<T>);
        Ok(Self { block, order, rounds, stored_size, steps, packer, planes, values: PhantomData })
    }

    pub(super) fn rounds(&self) -> usize {
        self.rounds.count()
    }

    /// Where the bytes of one round lie in the file.
    pub(super) fn stretches(&self, round: usize) -> Stretches {
        let piece = self.rounds.piece(round);
        match &self.planes {
            Some(planes) if piece.len() > 0 => planes.stretches(&piece),
            _ => piece.in_file(self.stored_size),
        }
    }

    /// Whether a value has no padding, and the same bytes in memory as in the file.
    fn is_verbatim(&self) -> bool {
        let size = size_of::<T>();
        matches!(self.steps[..], [Step::Copy { len, .. }] if len == size && len == self.stored_size)
            && self.planes.is_none()
    }

    /// The file's bytes for one round: part of `data` itself if possible, or else of `buffer`.
    pub(super) fn store<'b>(
        &self,
        round: usize,
        data: &'b [T],
        buffer: &'b mut Vec<u8>,
    ) -> &'b [u8] {
        assert!(data.len() == self.block.len() && self.planes.is_none());
        let (piece, slice) = (self.rounds.piece(round), data.as_ptr().cast::<u8>());
        let len = piece.len() * self.stored_size;
        if self.is_verbatim() && piece.is_dense(size_of::<T>()) {
            // SAFETY: these bytes are values of `data`, and none is padding.
            return unsafe { slice::from_raw_parts(slice.add(piece.memory), len) };
        }
        let buffer = first_bytes(buffer, len);
        let (file, has_unused_bytes) = (buffer.as_mut_ptr(), self.steps.iter().any(has_variants));
        let stored = piece.each_run(|run| {
            self.each_batch(self.rows(run, slice.cast_mut(), file), |rows| {
                // SAFETY: the rows are values in `data`, which is only read, and their places in
                // the buffer. It receives only fields, so it stays initialised.
                unsafe {
                    if has_unused_bytes {
                        rows.file.write_bytes(0, rows.count * rows.stride.file);
                    }
                    self.convert::<true>(rows)
                }
            })
        });
        stored.expect("a value's tag names one of its variants");
        buffer
    }

    /// Has `read` fill in the file's bytes for one round, and stores them in `data`, which holds
    /// only valid values whatever happens.
    pub(super) fn load(
        &self,
        round: usize,
        data: &mut [T],
        buffer: &mut Vec<u8>,
        read: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        assert_eq!(data.len(), self.block.len());
        // SAFETY: the slice has that length, and its fields are initialised.
        unsafe { self.load_at(round, data.as_mut_ptr().cast(), buffer, read) }
    }

    /// # Safety
    /// `slice` is writable for `self.block.len()` values, in which at least the fields are initialised.
    unsafe fn load_at(
        &self,
        round: usize,
        slice: *mut u8,
        buffer: &mut Vec<u8>,
        read: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let piece = self.rounds.piece(round);
        let (len, checked) = (piece.len() * self.stored_size, T::LAYOUT.has_invalid_values);
        if !checked && self.is_verbatim() && piece.is_dense(size_of::<T>()) {
            // SAFETY: these bytes are values of the slice, none is padding, and any bits are valid.
            return read(unsafe { slice::from_raw_parts_mut(slice.add(piece.memory), len) });
        }
        let buffer = first_bytes(buffer, if self.planes.is_some() { 2 * len } else { len });
        let (buffer, apart) = buffer.split_at_mut(len);
        match &self.planes {
            Some(planes) => read(apart).map(|()| planes.interleave(apart, buffer)),
            None => read(buffer),
        }?;
        let file = buffer.as_mut_ptr();
        let mut batch = Scratch::new(if checked { BATCH_BYTES.max(size_of::<T>()) } else { 0 });
        let loaded = piece.each_run(|run| {
            // SAFETY: the rows are values of the slice and their places in the buffer. Either any
            // bits are valid, or they are checked in `batch`, which has room for one.
            let loaded = self.each_batch(self.rows(run, slice, file), |rows| unsafe {
                if checked {
                    self.load_checked(rows, batch.as_mut_ptr().cast())
                } else {
                    self.convert::<false>(rows)
                }
            });
            loaded.map_err(|(row, fault)| (run.number + row, fault))
        });
        loaded.map_err(|(number, fault)| invalid_data(self.explain(&piece, number, &fault)))
    }

    /// # Safety
    /// As [`convert`](Self::convert), and `batch` has room for the rows' values side by side.
    unsafe fn load_checked(&self, rows: Rows, batch: *mut u8) -> Result<(), BadRow> {
        let (layout, size) = (T::LAYOUT, size_of::<T>());
        let staged = Rows { memory: batch, stride: At { memory: size, ..rows.stride }, ..rows };
        // SAFETY: the caller's promise. Converting initialises every field that a check reads.
        unsafe {
            self.convert::<false>(staged)?;
            if layout.validate_all(batch, rows.count).is_err() {
                let check = |row| layout.validate(batch.add(row * size)).map_err(|it| (row, it));
                (0..rows.count).try_for_each(check)?;
            }
            Rows { file: batch, stride: At { file: size, ..rows.stride }, ..rows }
                .copy::<false>(size);
        }
        Ok(())
    }

    /// # Safety
    /// As [`Rows::convert`], for rows of this converter's values.
    unsafe fn convert<const STORE: bool>(&self, rows: Rows) -> Result<(), BadRow> {
        let direction = if STORE { Direction::Pack } else { Direction::Unpack };
        // SAFETY: the caller's promise. The packer is for the values' type and the file's format.
        unsafe {
            match self.packer.filter(|_| rows.stride.memory == size_of::<T>()) {
                Some(packer) => packer.copy_run(direction, rows.count, rows.memory, rows.file),
                None => rows.convert::<STORE>(&self.steps)?,
            }
        }
        Ok(())
    }

    fn rows(&self, run: Run, slice: *mut u8, buffer: *mut u8) -> Rows {
        Rows {
            memory: slice.wrapping_add(run.memory),
            file: buffer.wrapping_add(run.number * self.stored_size),
            stride: At { memory: run.stride, file: self.stored_size },
            count: run.count,
        }
    }

    /// A batch is one value, or else at most `BATCH_BYTES`.
    fn each_batch(
        &self,
        rows: Rows,
        mut visit: impl FnMut(Rows) -> Result<(), BadRow>,
    ) -> Result<(), BadRow> {
        let batch = (BATCH_BYTES / size_of::<T>().max(rows.stride.file)).max(1);
        (0..rows.count).step_by(batch).try_for_each(|first| {
            visit(rows.part(first, batch)).map_err(|(row, fault)| (first + row, fault))
        })
    }

    #[cold]
    fn explain(&self, piece: &Piece, number: usize, fault: &Fault) -> String {
        let Fault::InvalidValue { path, reason } = fault else { return fault.to_string() };
        let index = format!("{:?}", piece.index(number, self.block.global(), self.order));
        format!("at `{}`, {reason}", join_path(&index, path))
    }
}

/// A `Vec` that is being read, round by round.
pub(super) struct Filling<'a, T> {
    converter: &'a Converter<'a, T>,
    /// Zeroed, so that MPI may be given initialised bytes.
    values: Vec<MaybeUninit<T>>,
    rounds_done: usize,
}

impl<'a, T: MpiDatatype> Filling<'a, T> {
    /// `None` if there is not enough memory. The converter's block has no ghosts.
    pub(super) fn new(converter: &'a Converter<'a, T>) -> Option<Self> {
        let len = converter.block.len();
        assert_eq!(converter.rounds.whole.len(), len);
        let layout = alloc::Layout::array::<T>(len).ok()?;
        let mut values = Vec::new();
        if layout.size() > 0 {
            // SAFETY: the size is not zero.
            let start = std::ptr::NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
            // SAFETY: that is the allocation of such a `Vec`, whose elements may hold anything.
            values = unsafe { Vec::from_raw_parts(start.as_ptr().cast(), len, len) };
        }
        will_fill(&mut values);
        Some(Self { converter, values, rounds_done: 0 })
    }

    /// As [`Converter::load`], for the next round.
    pub(super) fn load(
        &mut self,
        buffer: &mut Vec<u8>,
        read: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let slice = self.values.as_mut_ptr().cast();
        // SAFETY: there is room for the converter's slice, and it was zeroed.
        unsafe { self.converter.load_at(self.rounds_done, slice, buffer, read) }?;
        self.rounds_done += 1;
        Ok(())
    }

    pub(super) fn finish(self) -> Vec<T> {
        assert!(self.rounds_done >= self.converter.rounds());
        let mut values = ManuallyDrop::new(self.values);
        // SAFETY: the rounds have stored a valid value in every place.
        unsafe { Vec::from_raw_parts(values.as_mut_ptr().cast(), values.len(), values.capacity()) }
    }
}

fn first_bytes(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}

fn has_variants(step: &Step) -> bool {
    match step {
        Step::Repeat { steps, .. } => steps.iter().any(has_variants),
        _ => matches!(step, Step::Enum(_)),
    }
}

/// Whether the wire format is just the fields in declaration order, as a file has them.
fn packs_fields_in_order(layout: &Layout) -> bool {
    let in_order = |field: &Field| packs_fields_in_order(field.layout);
    !layout.send_padding
        && match layout.kind {
            Kind::Array { element, .. } => packs_fields_in_order(element),
            Kind::Struct { fields, .. } => fields.iter().all(in_order),
            Kind::Enum { variants, .. } => !variants.iter().any(has_payload),
            _ => true,
        }
}
