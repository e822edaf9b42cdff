//! Turns a rank's values into the bytes of a file and back, one round at a time.

use std::alloc;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{io, slice};

use super::batch::{BadRow, Batch, Copier};
use super::call::invalid_data;
use super::dtype::{Dtype, LARGEST_ELEMENT};
use super::form::has_payload;
use super::header::Header;
use super::literal;
use super::mapping::{self, At, Conversion};
use super::open::FilePosition;
use super::planes::Planes;
use super::slab::{FileRanges, Rounds, Slab};
use crate::datatype::MpiDatatype;
use crate::error::{Fault, join_path};
use crate::geometry::{Block, Order};
use crate::layout::{Field, Kind, Layout};
use crate::memory::{Byte, Scratch, Written, will_fill};
use crate::pack::{Direction, Element, spare_bytes, written_bytes};

/// Values are converted and checked in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

/// The most that a rank moves in one round. MPI keeps a table with an entry for each range.
const ROUND_BYTES: usize = 4 << 20;
const ROUND_RANGES: usize = 32 << 10;

/// Converts between a block's slice of `T` and its part of a file.
pub(super) struct Converter<'a, T> {
    block: &'a Block,
    order: Order,
    rounds: Rounds,
    /// The bytes of one value in the file.
    stored_size: usize,
    conversions: Vec<Conversion>,
    /// The compiled packer, if its format is the file's.
    packer: Option<&'static Element>,
    planes: Option<Planes>,
    values: PhantomData<fn(T) -> T>,
}

impl<'a, T: MpiDatatype> Converter<'a, T> {
    /// `own` is the dtype of `T`. The error completes "cannot read".
    pub(super) fn new(own: &Dtype, header: &Header, block: &'a Block) -> Result<Self, String> {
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
        let (conversions, stored_size) = (mapping::conversions(T::LAYOUT, &stored)?, stored.size());
        if stored_size > LARGEST_ELEMENT || alloc::Layout::array::<T>(block.len()).is_err() {
            return Err(format!("{} values of {stored_size} bytes are too large", block.len()));
        }
        let packs =
            cfg!(target_endian = "little") && packs_fields_in_order(T::LAYOUT) && *own == stored;
        let planes = Planes::of(header, global.len());
        let ranges = ROUND_RANGES / planes.as_ref().map_or(1, Planes::count);
        let whole = Slab::of(block, size_of::<T>(), order);
        let rounds = Rounds::new(whole, ROUND_BYTES / stored_size.max(1), ranges);
        let packer = packs.then(Element::whole::<T>);
        Ok(Self {
            block,
            order,
            rounds,
            stored_size,
            conversions,
            packer,
            planes,
            values: PhantomData,
        })
    }

    pub(super) fn rounds(&self) -> usize {
        self.rounds.count()
    }

    /// Where the bytes of one round lie in the file.
    pub(super) fn ranges(&self, round: usize) -> FileRanges {
        let slab = self.rounds.slab(round);
        match &self.planes {
            Some(planes) if slab.len() > 0 => planes.ranges(&slab),
            _ => slab.in_file(self.stored_size),
        }
    }

    /// Whether the slice has the slab's bytes just as the file does, without padding.
    fn is_verbatim(&self, slab: &Slab) -> bool {
        let size = size_of::<T>();
        matches!(self.conversions[..], [Conversion::Copy { len, .. }] if len == size)
            && size == self.stored_size
            && self.planes.is_none()
            && slab.is_dense(size)
    }

    /// The file's bytes for one round: part of `data` itself if possible, or else of `buffer`.
    pub(super) fn store<'b>(
        &self,
        round: usize,
        data: &'b [T],
        buffer: &'b mut Vec<Byte>,
    ) -> &'b [Byte] {
        assert!(data.len() == self.block.len() && self.planes.is_none());
        let (slab, (from, written)) = (self.rounds.slab(round), written_bytes(data));
        let len = slab.len() * self.stored_size;
        if self.is_verbatim(&slab) {
            return &from[slab.memory..][..len];
        }
        let mut copier = Copier::<true> { from, written, to: first_bytes(buffer, len) };
        let has_unused_bytes = self.conversions.iter().any(has_variants);
        let stored = self.each_batch(&slab, |batch| {
            if has_unused_bytes {
                copier.to[batch.at.file..][..batch.count * batch.stride.file].fill(Byte::new(0));
            }
            self.convert(&mut copier, batch)
        });
        stored.expect("a value's tag names one of its variants");
        copier.to
    }

    /// Reads one round into `data`, which holds only valid values whatever happens.
    pub(super) fn load(
        &self,
        round: usize,
        data: &mut [T],
        buffer: &mut Vec<Byte>,
        position: FilePosition<'_>,
    ) -> io::Result<()> {
        assert_eq!(data.len(), self.block.len());
        // SAFETY: the values are borrowed exclusively, and `load_bytes` leaves them valid.
        let bytes =
            unsafe { slice::from_raw_parts_mut(data.as_mut_ptr().cast(), size_of_val(data)) };
        self.load_bytes(round, bytes, buffer, position)
    }

    /// Writes the slice only where any bits are valid, or else with whole values that are checked.
    fn load_bytes(
        &self,
        round: usize,
        slice: &mut [Byte],
        buffer: &mut Vec<Byte>,
        position: FilePosition<'_>,
    ) -> io::Result<()> {
        let (slab, size) = (self.rounds.slab(round), size_of::<T>());
        let (len, checked) = (slab.len() * self.stored_size, T::LAYOUT.has_invalid_values);
        if !checked && self.is_verbatim(&slab) {
            return position.read(&mut slice[slab.memory..][..len]);
        }
        let buffer = first_bytes(buffer, if self.planes.is_some() { 2 * len } else { len });
        let (from, apart) = buffer.split_at_mut(len);
        match &self.planes {
            Some(planes) => position.read(apart).map(|()| planes.interleave(apart, from)),
            None => position.read(from),
        }?;
        // SAFETY: the buffer was zeroed before it was read into, and converting from it fills every
        // field of a staged value.
        let written = unsafe { Written::new() };
        let mut staged = Scratch::new(if checked { BATCH_BYTES.max(size) } else { 0 });
        let loaded = self.each_batch(&slab, |batch @ Batch { at, stride, count }| {
            if !checked {
                return self.convert(&mut Copier::<false> { from, written, to: slice }, batch);
            }
            let inward =
                Batch { at: At { memory: 0, ..at }, stride: At { memory: size, ..stride }, count };
            self.convert(&mut Copier::<false> { from, written, to: &mut staged }, inward)?;
            T::LAYOUT.find_invalid(&staged, count, written).map_or(Ok(()), Err)?;
            let onward =
                Batch { at: At { file: 0, ..at }, stride: At { file: size, ..stride }, count };
            Copier::<false> { from: &staged, written, to: slice }.copy(onward, size);
            Ok(())
        });
        loaded.map_err(|(number, fault)| invalid_data(self.explain(&slab, number, &fault)))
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
        let direction = if STORE { Direction::Pack } else { Direction::Unpack };
        let (from, to) = Copier::<STORE>::in_order(batch.at.memory, batch.at.file);
        packer.copy_slice(direction, batch.count, &copier.from[from..], &mut copier.to[to..]);
        Ok(())
    }

    /// A batch is one value, or else at most `BATCH_BYTES`. A bad row is numbered within the slab.
    fn each_batch(
        &self,
        slab: &Slab,
        mut visit: impl FnMut(Batch) -> Result<(), BadRow>,
    ) -> Result<(), BadRow> {
        let most = (BATCH_BYTES / size_of::<T>().max(self.stored_size)).max(1);
        slab.each_strip(|strip| {
            let all = Batch {
                at: At { memory: strip.memory, file: strip.number * self.stored_size },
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
    fn explain(&self, slab: &Slab, number: usize, fault: &Fault) -> String {
        let Fault::InvalidValue { path, reason } = fault else { return fault.to_string() };
        let index = format!("{:?}", slab.index(number, self.block.global(), self.order));
        format!("at `{}`, {reason}", join_path(&index, path))
    }
}

/// A `Vec` that is being read, round by round.
pub(super) struct Filling<'a, T> {
    converter: &'a Converter<'a, T>,
    /// Still empty. Its room is zeroed, since MPI may claim to have read more than it has.
    values: Vec<T>,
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
            // SAFETY: the size is not zero, and that is the allocation of such a `Vec`.
            values = unsafe {
                Vec::from_raw_parts(
                    NonNull::new(alloc::alloc_zeroed(layout))?.as_ptr().cast(),
                    0,
                    len,
                )
            };
        }
        will_fill(values.spare_capacity_mut());
        Some(Self { converter, values, rounds_done: 0 })
    }

    /// As [`Converter::load`], for the next round.
    pub(super) fn load(
        &mut self,
        buffer: &mut Vec<Byte>,
        position: FilePosition<'_>,
    ) -> io::Result<()> {
        let room = spare_bytes(&mut self.values, self.converter.block.len());
        self.converter.load_bytes(self.rounds_done, room, buffer, position)?;
        self.rounds_done += 1;
        Ok(())
    }

    pub(super) fn finish(mut self) -> Vec<T> {
        assert!(self.rounds_done >= self.converter.rounds());
        // SAFETY: the rounds have stored a valid value in every place.
        unsafe { self.values.set_len(self.converter.block.len()) };
        self.values
    }
}

fn first_bytes(buffer: &mut Vec<Byte>, len: usize) -> &mut [Byte] {
    if buffer.len() < len {
        *buffer = vec![Byte::new(0); len];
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
    let in_order = |field: &Field| packs_fields_in_order(field.layout);
    !layout.send_padding
        && match layout.kind {
            Kind::Array { element, .. } => packs_fields_in_order(element),
            Kind::Struct { fields, .. } => fields.iter().all(in_order),
            Kind::Enum { variants, .. } => !variants.iter().any(has_payload),
            _ => true,
        }
}
