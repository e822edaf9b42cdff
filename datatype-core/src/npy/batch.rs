//! Runs conversions over many values, one conversion at a time, so that each is a tight loop.

use std::slice;

use super::conversion::{At, Conversion, Enum, Integer, Payload};
use super::number::Cast;
use super::variants::UNNAMED;
use crate::base::error::Fault;
use crate::base::memory::{Byte, as_bytes, assume_initialised};
use crate::cells::pack::{Direction, Element};

/// Where `count` values lie in memory, and in a buffer of the file's bytes.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub(super) at: At,
    pub(super) stride: At,
    pub(super) count: usize,
}

/// The row of a batch that is no value, and why.
pub(super) type BadRow = (usize, Fault);

impl Batch {
    /// At most `count` rows, from the row `first`.
    #[inline]
    pub(super) fn part(self, first: usize, count: usize) -> Self {
        let at = At { memory: first * self.stride.memory, file: first * self.stride.file };
        Self { count: count.min(self.count - first), ..self.shifted(at) }
    }

    #[inline]
    fn shifted(self, by: At) -> Self {
        Self { at: At { memory: self.at.memory + by.memory, file: self.at.file + by.file }, ..self }
    }
}

/// Copies from memory to a file's bytes if `STORE`, and otherwise back.
pub(super) struct Copier<'a, const STORE: bool> {
    /// A file's bytes, which are all initialised, or values, whose padding may not be.
    from: &'a [Byte],
    to: &'a mut [Byte],
}

impl<'a> Copier<'a, false> {
    pub(super) fn loading(from: &'a [u8], to: &'a mut [Byte]) -> Self {
        Self { from: as_bytes(from), to }
    }
}

impl<'a> Copier<'a, true> {
    /// # Safety
    /// It is given only batches of the values in `from`, with the conversions or the packer of their
    /// type, which read no padding.
    pub(super) unsafe fn storing(from: &'a [Byte], to: &'a mut [u8]) -> Self {
        // SAFETY: only fields are copied, so the bytes stay initialised.
        Self { from, to: unsafe { slice::from_raw_parts_mut(to.as_mut_ptr().cast(), to.len()) } }
    }

    /// Zeroes the batch's bytes of the file.
    pub(super) fn clear(&mut self, batch: Batch) {
        self.to[batch.at.file..][..batch.count * batch.stride.file].fill(Byte::new(0));
    }
}

/// Copies whole values of `size` bytes to memory. `staged` takes the place of the file.
pub(super) fn copy_values(staged: &[Byte], to: &mut [Byte], batch: Batch, size: usize) {
    Copier::<false> { from: staged, to }.copy(batch, size);
}

impl<'a, const STORE: bool> Copier<'a, STORE> {
    /// Copies a batch whose values are neighbours, if the file has them in wire format.
    #[inline]
    pub(super) fn pack(&mut self, batch: Batch, packer: &Element) {
        let direction = if STORE { Direction::Pack } else { Direction::Unpack };
        let (from, to) = Self::in_order(batch.at.memory, batch.at.file);
        packer.copy_slice(direction, batch.count, &self.from[from..], &mut self.to[to..]);
    }

    /// That of the source, and that of the target.
    #[inline(always)]
    fn in_order<V>(memory: V, file: V) -> (V, V) {
        if STORE { (memory, file) } else { (file, memory) }
    }

    /// Copies every field. A value is checked only where a conversion depends on it.
    pub(super) fn convert(&mut self, batch: Batch, all: &[Conversion]) -> Result<(), BadRow> {
        for conversion in all {
            match *conversion {
                Conversion::Copy { at, len } => self.copy(batch.shifted(at), len),
                Conversion::Reverse { at, len: 2 } => self.reverse::<2>(batch.shifted(at)),
                Conversion::Reverse { at, len: 4 } => self.reverse::<4>(batch.shifted(at)),
                Conversion::Reverse { at, len: 8 } => self.reverse::<8>(batch.shifted(at)),
                Conversion::Reverse { .. } => unreachable!("no number has another size"),
                Conversion::Cast { at, ref cast, ref path } => {
                    self.cast(batch.shifted(at), cast)
                        .map_err(|(row, fault)| (row, fault.in_field(path)))?;
                }
                Conversion::Fill { .. } if STORE => {}
                Conversion::Fill { at, ref image } => (0..batch.count).for_each(|row| {
                    let start = batch.part(row, 1).shifted(at).at.memory;
                    self.to[start..start + image.len()].copy_from_slice(image);
                }),
                Conversion::Excess { at, len, ref refusal, ref path } => {
                    let is_cut = |&row: &usize| {
                        let start = batch.part(row, 1).shifted(at).at.file;
                        !is_zero(&self.file()[start..start + len])
                    };
                    if let Some(row) = (0..batch.count).find(is_cut) {
                        return Err((row, Fault::invalid_value(refusal.clone()).in_field(path)));
                    }
                }
                Conversion::Repeat { at, count, stride, ref each, ref path } => {
                    let arrays = batch.shifted(at);
                    self.repeat(arrays, Batch { stride, count, ..arrays }, each)
                        .map_err(|(row, fault)| (row, fault.in_field(path)))?;
                }
                Conversion::Enum(ref form) => (0..batch.count).try_for_each(|row| {
                    self.variant(batch.part(row, 1), form).map_err(|fault| (row, fault))
                })?,
            }
        }
        Ok(())
    }

    /// `first` is the elements of the first of the `arrays`. The longer loop is inside.
    fn repeat(&mut self, arrays: Batch, first: Batch, each: &[Conversion]) -> Result<(), BadRow> {
        if first.count <= arrays.count {
            (0..first.count).try_for_each(|index| {
                let outcome = self.convert(Batch { at: first.part(index, 1).at, ..arrays }, each);
                outcome.map_err(|(row, fault)| (row, fault.at_index(index)))
            })
        } else {
            (0..arrays.count).try_for_each(|row| {
                let outcome = self.convert(Batch { at: arrays.part(row, 1).at, ..first }, each);
                outcome.map_err(|(index, fault)| (row, fault.at_index(index)))
            })
        }
    }

    fn variant(&mut self, one: Batch, form: &Enum) -> Result<(), Fault> {
        let At { memory, file } = one.shifted(form.at).at;
        let ((from, at), (to, place)) =
            Self::in_order((form.in_memory, memory), (form.in_file, file));
        // SAFETY: it is in a file, or else the tag of a value.
        let tag = read_tag(from, unsafe { assume_initialised(&self.from[at..at + from.size]) });
        let refuse = |reason: String| Err(Fault::invalid_value(reason).in_field(&form.path));
        // A file that is being written has the program's own tags.
        let Ok(found) = form.arms.binary_search_by_key(&tag, |arm| arm.tag) else {
            return refuse(format!("{tag} is not a valid `{}`", form.type_name));
        };
        let chosen = match &form.arms[found].variant {
            Ok(chosen) => chosen,
            Err(reason) => return refuse(reason.clone()),
        };
        let is_stray =
            |payload: &&Payload| payload.tag != Some(tag) && self.has_bytes(one, payload);
        if !STORE && let Some(stray) = form.payloads.iter().find(is_stray) {
            return refuse(format!(
                "the tag {tag} chooses `{}::{}`, but there are bytes under `{}`; {UNNAMED}",
                form.type_name,
                chosen.name,
                stray.name.escape_debug()
            ));
        }
        write_tag(to, &mut self.to[place..place + to.size], chosen.tag);
        chosen.conversions.iter().try_for_each(|conversion| match *conversion {
            // The usual case is spared the loop over rows.
            Conversion::Copy { at, len } => {
                self.copy_once(one.shifted(at).at, len);
                Ok(())
            }
            _ => self.convert(one, slice::from_ref(conversion)).map_err(|(_, fault)| fault),
        })
    }

    fn cast(&mut self, batch: Batch, cast: &Cast) -> Result<(), BadRow> {
        let file = self.file();
        (0..batch.count).try_for_each(|row| {
            let at = batch.part(row, 1).at;
            cast.apply(&file[at.file..], &mut self.to[at.memory..]).map_err(|fault| (row, *fault))
        })
    }

    /// Whether a value in the file that is being read has anything but zeros in `payload`.
    fn has_bytes(&self, one: Batch, payload: &Payload) -> bool {
        let value = &self.file()[one.at.file..];
        !payload.bytes.iter().all(|range| is_zero(&value[range.clone()]))
    }

    /// The bytes that are being loaded.
    fn file(&self) -> &'a [u8] {
        assert!(!STORE);
        // SAFETY: what is loaded is a file's bytes.
        unsafe { assume_initialised(self.from) }
    }

    /// Copies the first `len` bytes of each row.
    fn copy(&mut self, batch: Batch, len: usize) {
        match len {
            _ if batch.stride == (At { memory: len, file: len }) => {
                self.copy_once(batch.at, len * batch.count);
            }
            1 => self.copy_fixed::<1>(batch),
            2 => self.copy_fixed::<2>(batch),
            4 => self.copy_fixed::<4>(batch),
            8 => self.copy_fixed::<8>(batch),
            12 => self.copy_fixed::<12>(batch),
            16 => self.copy_fixed::<16>(batch),
            24 => self.copy_fixed::<24>(batch),
            32 => self.copy_fixed::<32>(batch),
            _ => self.each(batch, len, |from, to| to.copy_from_slice(from)),
        }
    }

    #[inline]
    fn copy_once(&mut self, at: At, len: usize) {
        let (from, to) = Self::in_order(at.memory, at.file);
        self.to[to..to + len].copy_from_slice(&self.from[from..from + len]);
    }

    #[inline(never)]
    fn copy_fixed<const LEN: usize>(&mut self, batch: Batch) {
        self.each(batch, LEN, |from, to| to.copy_from_slice(from));
    }

    #[inline(never)]
    fn reverse<const LEN: usize>(&mut self, batch: Batch) {
        self.each(batch, LEN, |from, to| {
            let mut bytes: [Byte; LEN] = from.try_into().expect("that is their length");
            bytes.reverse();
            to.copy_from_slice(&bytes);
        });
    }

    /// Visits the first `len` bytes of each row. The bounds are checked outside the loop.
    #[inline(always)]
    fn each(&mut self, batch: Batch, len: usize, visit: impl Fn(&[Byte], &mut [Byte])) {
        let Some(last) = batch.count.checked_sub(1) else { return };
        let (from, to) = Self::in_order(batch.at.memory, batch.at.file);
        let (from_stride, to_stride) = Self::in_order(batch.stride.memory, batch.stride.file);
        let (from_last, to_last) = (from + last * from_stride, to + last * to_stride);
        if last > 0 {
            assert!(len <= from_stride && len <= to_stride);
            let sources = self.from[from..from_last].chunks_exact(from_stride);
            let targets = self.to[to..to_last].chunks_exact_mut(to_stride);
            sources.zip(targets).for_each(|(from, to)| visit(&from[..len], &mut to[..len]));
        }
        // The last row may end before its stride does.
        visit(&self.from[from_last..from_last + len], &mut self.to[to_last..to_last + len]);
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

#[inline]
fn read_tag(form: Integer, bytes: &[u8]) -> i128 {
    let (bytes, append) = (bytes.iter(), |bits: u64, byte: &u8| bits << 8 | u64::from(*byte));
    form.value(if form.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
}

#[inline]
fn write_tag(form: Integer, bytes: &mut [Byte], value: i128) {
    for (place, byte) in bytes.iter_mut().enumerate() {
        let nth = if form.big_endian { form.size - 1 - place } else { place };
        byte.write((value as u64 >> (8 * nth)) as u8);
    }
}
