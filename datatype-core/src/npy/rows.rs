//! Runs conversion steps over many values, one step at a time, so that each is a tight loop.

use std::ptr::copy_nonoverlapping;

use super::mapping::{At, Enum, Integer, Step};
use crate::error::Fault;

/// `count` values in memory, and their places in a buffer of the file's bytes.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) memory: *mut u8,
    pub(super) file: *mut u8,
    pub(super) stride: At,
    pub(super) count: usize,
}

/// The row that is no value, and why.
pub(super) type BadRow = (usize, Fault);

impl Rows {
    /// At most `count` rows, from the row `first`.
    pub(super) fn part(self, first: usize, count: usize) -> Self {
        let at = At { memory: first * self.stride.memory, file: first * self.stride.file };
        Self { count: count.min(self.count - first), ..self.shifted(at) }
    }

    fn shifted(self, by: At) -> Self {
        let (memory, file) = (self.memory.wrapping_add(by.memory), self.file.wrapping_add(by.file));
        Self { memory, file, ..self }
    }

    /// Copies every field to the file's side if `STORE`, and otherwise from it. Only a tag is
    /// checked, and only where the steps depend on it.
    ///
    /// # Safety
    /// The steps were made for the type and dtype of the rows, and the two sides are disjoint. The
    /// target is writable. The source is initialised: values in memory, or bytes of a file.
    pub(super) unsafe fn convert<const STORE: bool>(self, steps: &[Step]) -> Result<(), BadRow> {
        for step in steps {
            // SAFETY: a step lies within a row on both sides, and reaches only fields that are in
            // use.
            unsafe {
                match *step {
                    Step::Copy { at, len } => self.shifted(at).copy::<STORE>(len),
                    Step::Reverse { at, len: 2 } => self.shifted(at).reverse::<STORE, 2>(),
                    Step::Reverse { at, len: 4 } => self.shifted(at).reverse::<STORE, 4>(),
                    Step::Reverse { at, len: 8 } => self.shifted(at).reverse::<STORE, 8>(),
                    Step::Reverse { .. } => unreachable!("no number has another size"),
                    Step::Repeat { at, count, stride, ref steps, ref path } => self
                        .shifted(at)
                        .repeat::<STORE>(count, stride, steps)
                        .map_err(|(row, fault)| (row, fault.in_field(path)))?,
                    Step::Enum(ref step) => (0..self.count).try_for_each(|row| {
                        self.part(row, 1).variant::<STORE>(step).map_err(|fault| (row, fault))
                    })?,
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As [`convert`](Self::convert), for rows that start with an array.
    unsafe fn repeat<const STORE: bool>(
        self,
        count: usize,
        stride: At,
        steps: &[Step],
    ) -> Result<(), BadRow> {
        let arrays = Self { stride, count, ..self };
        // SAFETY: both loops visit each element of each row's array; the longer one is inside.
        unsafe {
            if count <= self.count {
                (0..count).try_for_each(|index| {
                    let Self { memory, file, .. } = arrays.part(index, 1);
                    let outcome = Self { memory, file, ..self }.convert::<STORE>(steps);
                    outcome.map_err(|(row, fault)| (row, fault.at_index(index)))
                })
            } else {
                (0..self.count).try_for_each(|row| {
                    let Self { memory, file, .. } = self.part(row, 1);
                    let outcome = Self { memory, file, ..arrays }.convert::<STORE>(steps);
                    outcome.map_err(|(index, fault)| (row, fault.at_index(index)))
                })
            }
        }
    }

    /// # Safety
    /// As [`convert`](Self::convert), for one row.
    unsafe fn variant<const STORE: bool>(self, step: &Enum) -> Result<(), Fault> {
        let tag = self.shifted(step.at);
        let (memory, file) = ((step.in_memory, tag.memory), (step.in_file, tag.file));
        let (from, to) = if STORE { (memory, file) } else { (file, memory) };
        // SAFETY: the tag lies there.
        let value = unsafe { read_tag(from.0, from.1) };
        let Ok(found) = step.variants.binary_search_by_key(&value, |(tag, _)| *tag) else {
            let reason = format!("{value} is not a valid `{}`", step.type_name);
            return Err(Fault::invalid_value(reason).in_field(&step.path));
        };
        // SAFETY: as above, and the steps are those of the variant that the tag names.
        unsafe {
            write_tag(to.0, to.1, value);
            self.convert::<STORE>(&step.variants[found].1).map_err(|(_, fault)| fault)
        }
    }

    /// # Safety
    /// Each row starts with `len` bytes that may be read on one side and written on the other.
    pub(super) unsafe fn copy<const STORE: bool>(self, len: usize) {
        macro_rules! with_constant_len {
            ($($len:literal)*) => {
                match len {
                    _ if self.stride == (At { memory: len, file: len }) => self
                        .part(0, 1)
                        .each::<STORE>(|from, to| copy_nonoverlapping(from, to, len * self.count)),
                    $($len => self.each::<STORE>(|from, to| copy_nonoverlapping(from, to, $len)),)*
                    _ => self.each::<STORE>(|from, to| copy_nonoverlapping(from, to, len)),
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe { with_constant_len!(1 2 4 8 12 16 24 32) }
    }

    /// # Safety
    /// As [`copy`](Self::copy), for `LEN` bytes that are initialised.
    unsafe fn reverse<const STORE: bool, const LEN: usize>(self) {
        // SAFETY: the caller's promise. An array of bytes needs no alignment.
        self.each::<STORE>(|from, to| unsafe {
            let mut bytes = from.cast::<[u8; LEN]>().read();
            bytes.reverse();
            to.cast::<[u8; LEN]>().write(bytes);
        });
    }

    #[inline(always)]
    fn each<const STORE: bool>(self, visit: impl Fn(*const u8, *mut u8)) {
        for row in 0..self.count {
            let memory = self.memory.wrapping_add(row * self.stride.memory);
            let file = self.file.wrapping_add(row * self.stride.file);
            if STORE { visit(memory, file) } else { visit(file, memory) }
        }
    }
}

/// # Safety
/// The bytes of such an integer at `at` are initialised.
#[inline]
unsafe fn read_tag(form: Integer, at: *const u8) -> i128 {
    // SAFETY: the caller's promise.
    let bytes = unsafe { std::slice::from_raw_parts(at, form.size) }.iter();
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    form.value(if form.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
}

/// # Safety
/// The bytes of such an integer at `at` are writable.
#[inline]
unsafe fn write_tag(form: Integer, at: *mut u8, value: i128) {
    for nth in 0..form.size {
        let place = if form.big_endian { form.size - 1 - nth } else { nth };
        // SAFETY: the caller's promise.
        unsafe { at.add(place).write((value as u64 >> (8 * nth)) as u8) };
    }
}
