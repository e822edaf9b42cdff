//! Straight-line code that copies one item.

use std::marker::PhantomData;
use std::ptr::copy_nonoverlapping;

use crate::datatype::MpiDatatype;
use crate::layout::{Kind, Layout};

/// A type with more stretches of data than this is copied by walking its layout instead.
const MOST_STRETCHES: usize = 32;

/// The sizes of an item, for movers that learn them only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The bytes from one index of the slice to the next.
    pub(crate) element: usize,
    /// The bytes of one item on the wire.
    pub(crate) wire: usize,
}

/// Copies one item: an element, chosen fields of one, or a block of elements without padding.
pub trait Mover {
    /// Replaces what the type knows of `sizes` by constants.
    #[inline(always)]
    fn sizes(sizes: Sizes) -> Sizes {
        sizes
    }

    /// Copies from `memory` to `wire` if `PACK`, and otherwise back.
    ///
    /// # Safety
    /// The item at `memory` and the `bytes` at `wire`, which is the item's size there, are
    /// disjoint. The source is readable and the target writable. Neither need be aligned.
    unsafe fn copy<const PACK: bool>(memory: *mut u8, wire: *mut u8, bytes: usize);
}

/// # Safety
/// As [`Mover::copy`], for `len` bytes on both sides.
#[inline(always)]
unsafe fn copy_bytes<const PACK: bool>(memory: *mut u8, wire: *mut u8, len: usize) {
    let (from, to) = if PACK { (memory, wire) } else { (wire, memory) };
    // SAFETY: the caller's promise. The copy is untyped, so it may include padding.
    unsafe { copy_nonoverlapping(from, to, len) }
}

/// Any number of plain bytes.
pub(super) struct Bytes;

impl Mover for Bytes {
    #[inline(always)]
    unsafe fn copy<const PACK: bool>(memory: *mut u8, wire: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes::<PACK>(memory, wire, bytes) }
    }
}

/// From `HEAD` to `HEAD + TAIL` plain bytes, as two moves that may overlap. `TAIL <= HEAD`.
pub(super) struct Ends<const HEAD: usize, const TAIL: usize>;

impl<const HEAD: usize, const TAIL: usize> Mover for Ends<HEAD, TAIL> {
    #[inline(always)]
    unsafe fn copy<const PACK: bool>(memory: *mut u8, wire: *mut u8, bytes: usize) {
        // SAFETY: the item has at least `HEAD` bytes, so both moves lie within it.
        unsafe {
            copy_bytes::<PACK>(memory, wire, HEAD);
            copy_bytes::<PACK>(memory.add(bytes - TAIL), wire.add(bytes - TAIL), TAIL);
        }
    }
}

/// Every field of one `T`.
pub(crate) struct Whole<T>(PhantomData<T>);

impl<T: MpiDatatype> Whole<T> {
    const STRETCHES: &'static Stretches = &Stretches::of(T::LAYOUT);
}

impl<T: MpiDatatype> Mover for Whole<T> {
    #[inline(always)]
    fn sizes(_: Sizes) -> Sizes {
        Sizes { element: size_of::<T>(), wire: const { T::LAYOUT.wire_size } }
    }

    #[inline(always)]
    unsafe fn copy<const PACK: bool>(memory: *mut u8, wire: *mut u8, _: usize) {
        macro_rules! unrolled {
            ($($nth:literal)*) => {
                const _: () = assert!([$($nth),*].len() == MOST_STRETCHES);
                $(if const { $nth < Self::STRETCHES.len } {
                    let Stretch { offset, on_wire, len } = const { Self::STRETCHES.list[$nth] };
                    // SAFETY: the layout places the stretch within `T` and its wire size.
                    unsafe { copy_bytes::<PACK>(memory.add(offset), wire.add(on_wire), len) };
                })*
            };
        }
        if const { Self::STRETCHES.complete } {
            unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
        } else {
            // SAFETY: the caller's promise.
            unsafe { copy_by_layout::<PACK>(T::LAYOUT, memory, wire) }
        }
    }
}

/// Bytes that are consecutive both in memory and on the wire.
#[derive(Clone, Copy)]
struct Stretch {
    offset: usize,
    on_wire: usize,
    len: usize,
}

struct Stretches {
    list: [Stretch; MOST_STRETCHES],
    len: usize,
    /// All of them fitted in the list.
    complete: bool,
}

impl Stretches {
    const fn of(layout: &Layout) -> Self {
        let list = [Stretch { offset: 0, on_wire: 0, len: 0 }; MOST_STRETCHES];
        let mut stretches = Self { list, len: 0, complete: !layout.has_opaque };
        stretches.add(layout, 0);
        stretches
    }

    const fn add(&mut self, layout: &Layout, offset: usize) {
        match layout.kind {
            _ if !self.complete || layout.wire_size == 0 => {}
            _ if layout.dense => self.push(offset, layout.size),
            Kind::Struct { mut fields, .. } => {
                while let [field, rest @ ..] = fields {
                    self.add(field.layout, offset + field.offset);
                    fields = rest;
                }
            }
            Kind::Array { element, len } => {
                let mut index = 0;
                while index < len && self.complete {
                    self.add(element, offset + index * element.size);
                    index += 1;
                }
            }
            Kind::Enum { tag, payload, .. } => {
                self.push(offset, tag.size());
                self.push(offset + payload.offset, payload.len);
            }
            _ => self.complete = false,
        }
    }

    const fn push(&mut self, offset: usize, len: usize) {
        let mut on_wire = 0;
        if self.len > 0 {
            let last = &mut self.list[self.len - 1];
            if len == 0 || last.offset + last.len == offset {
                last.len += len;
                return;
            }
            on_wire = last.on_wire + last.len;
        }
        if self.len == MOST_STRETCHES {
            self.complete = false;
        } else {
            self.list[self.len] = Stretch { offset, on_wire, len };
            self.len += 1;
        }
    }
}

/// # Safety
/// As [`Mover::copy`], for one value of `layout`, which has no opaque field.
pub(super) unsafe fn copy_by_layout<const PACK: bool>(
    layout: &Layout,
    memory: *mut u8,
    mut wire: *mut u8,
) {
    // SAFETY: each part lies within the value, and their wire sizes add up to the value's.
    unsafe {
        let mut part = |layout: &Layout, offset| {
            if layout.dense {
                copy_bytes::<PACK>(memory.add(offset), wire, layout.size);
            } else {
                copy_by_layout::<PACK>(layout, memory.add(offset), wire);
            }
            wire = wire.add(layout.wire_size);
        };
        match layout.kind {
            _ if layout.dense => part(layout, 0),
            Kind::Struct { fields, .. } => {
                fields.iter().for_each(|field| part(field.layout, field.offset));
            }
            Kind::Array { element, len } => {
                (0..len).for_each(|index| part(element, index * element.size));
            }
            Kind::Enum { tag, payload, .. } => {
                copy_bytes::<PACK>(memory, wire, tag.size());
                copy_bytes::<PACK>(memory.add(payload.offset), wire.add(tag.size()), payload.len);
            }
            _ => unreachable!("opaque fields are refused before anything is copied"),
        }
    }
}
