//! The moves that copy one item, as straight-line code.

use std::marker::PhantomData;

use crate::types::datatype::MpiDatatype;
use crate::types::layout::{Field, Kind, Layout, Stretch};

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

/// Says which bytes of an item to copy. An item is an element, chosen fields of one, or a block of
/// elements without padding.
///
/// # Safety
/// `sizes` are the item's, and every move lies within the item, in memory and on the wire.
pub unsafe trait Mover {
    /// Replaces what the type knows of `sizes` by constants.
    #[inline(always)]
    fn sizes(sizes: Sizes) -> Sizes {
        sizes
    }

    /// Divides `item` into stretches that are consecutive in memory too.
    fn each_move(item: Stretch, visit: impl Fn(Stretch) + Copy);
}

/// A mover of chosen fields of `T`.
///
/// # Safety
/// `fields` lists exactly what it moves.
pub unsafe trait FieldMover<T>: Mover {
    /// Those fields in wire order, given a name for each.
    fn fields(names: &[&'static str]) -> Vec<Field>;
}

/// Any number of plain bytes.
pub(super) struct Bytes;

// SAFETY: the one move is the item.
unsafe impl Mover for Bytes {
    #[inline(always)]
    fn each_move(item: Stretch, visit: impl Fn(Stretch) + Copy) {
        visit(item);
    }
}

/// From `HEAD` to `HEAD + TAIL` plain bytes, as two moves that may overlap. `TAIL <= HEAD`.
pub(super) struct Ends<const HEAD: usize, const TAIL: usize>;

// SAFETY: its items have at least `HEAD` bytes, and so at least `TAIL`.
unsafe impl<const HEAD: usize, const TAIL: usize> Mover for Ends<HEAD, TAIL> {
    #[inline(always)]
    fn each_move(item: Stretch, visit: impl Fn(Stretch) + Copy) {
        visit(item.part(0, 0, HEAD));
        visit(item.part(item.len - TAIL, item.len - TAIL, TAIL));
    }
}

/// Every field of one `T`.
pub(crate) struct Whole<T>(PhantomData<T>);

impl<T: MpiDatatype> Whole<T> {
    const STRETCHES: &'static Stretches = &Stretches::of(T::LAYOUT);
}

// SAFETY: the moves are the fields of `T::LAYOUT`, which `MpiDatatype` vouches for.
unsafe impl<T: MpiDatatype> Mover for Whole<T> {
    #[inline(always)]
    fn sizes(_: Sizes) -> Sizes {
        Sizes { element: size_of::<T>(), wire: const { T::LAYOUT.wire_size() } }
    }

    #[inline(always)]
    fn each_move(item: Stretch, visit: impl Fn(Stretch) + Copy) {
        macro_rules! unrolled {
            ($($nth:literal)*) => {
                const _: () = assert!([$($nth),*].len() == MOST_STRETCHES);
                $(if const { $nth < Self::STRETCHES.len } {
                    let Stretch { offset, on_wire, len } = const { Self::STRETCHES.list[$nth] };
                    visit(item.part(offset, on_wire, len));
                })*
            };
        }
        if const { Self::STRETCHES.complete } {
            unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
        } else {
            T::LAYOUT.each_stretch(item.offset, item.on_wire, &visit);
        }
    }
}

struct Stretches {
    list: [Stretch; MOST_STRETCHES],
    len: usize,
    /// All of them fitted in the list.
    complete: bool,
}

impl Stretches {
    const fn of(layout: &Layout) -> Self {
        let list = [Stretch::first(0); MOST_STRETCHES];
        let mut stretches = Self { list, len: 0, complete: !layout.has_opaque() };
        stretches.add(layout, 0);
        stretches
    }

    const fn add(&mut self, layout: &Layout, offset: usize) {
        match layout.node() {
            _ if !self.complete || layout.wire_size() == 0 => {}
            _ if layout.dense() => self.push(offset, layout.size()),
            Kind::Struct { mut fields, .. } => {
                while let [field, rest @ ..] = fields {
                    self.add(field.layout(), offset + field.offset());
                    fields = rest;
                }
            }
            Kind::Array { element, len } => {
                let mut index = 0;
                while index < len && self.complete {
                    self.add(element, offset + index * element.size());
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
