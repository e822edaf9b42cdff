//! Zeros for the bytes of values that belong to no field, and so may hold anything that the process
//! once kept there.
//!
//! Like the checks, this goes through a batch of values one gap at a time, so that the layout is
//! walked once for the batch and each inner loop has stores of a fixed size.

use std::ops::Range;

use super::enums::find_variant;
use super::tree::{Field, Kind, Layout};
use crate::base::memory::{Byte, assume_initialised};

/// A batch stays in the first-level cache between its gaps.
const BATCH_BYTES: usize = 8 << 10;

/// The values of an enum are sorted by variant so many at a time.
const SORTED_ROWS: usize = 128;

/// Sorting takes a pass for each variant, so an enum with more is cleared value by value.
const MOST_SORTED_VARIANTS: usize = 8;

impl Layout {
    /// Zeroes the padding of `values`, and what an enum's variant leaves unused.
    ///
    /// # Safety
    /// They are whole values with this layout, initialised but for their padding.
    pub(crate) unsafe fn clear_padding(&self, values: &mut [Byte]) {
        if !self.has_padding {
            return;
        }
        for bytes in values.chunks_mut(batch_bytes(self.size)) {
            let rows = Rows::filling(bytes, self.size);
            Clearing { bytes }.in_memory(self, rows, 0);
        }
    }

    /// Appends a copy of `values`, with their padding [cleared](Self::clear_padding).
    ///
    /// # Safety
    /// As for clearing them in place.
    pub(crate) unsafe fn append_zero_padded(&self, values: &[Byte], to: &mut Vec<Byte>) {
        if !self.has_padding {
            return to.extend_from_slice(values);
        }
        to.reserve(values.len());
        for batch in values.chunks(batch_bytes(self.size)) {
            let start = to.len();
            to.extend_from_slice(batch);
            let rows = Rows::filling(batch, self.size);
            Clearing { bytes: &mut to[start..] }.in_memory(self, rows, 0);
        }
    }
}

/// Zeroes what enums leave unused in `wire`, whose elements are each `members` in wire format.
///
/// # Safety
/// No member is opaque, and the elements are whole and initialised but for their padding.
pub(crate) unsafe fn clear_packed(members: &[Field], wire: &mut [Byte]) {
    let size = members.iter().map(|member| member.layout.wire_size).sum();
    for bytes in wire.chunks_mut(batch_bytes(size)) {
        let rows = Rows::filling(bytes, size);
        Clearing { bytes }.fields_on_wire(members, rows, 0);
    }
}

/// A whole number of values of `size`, which is not 0.
#[inline]
fn batch_bytes(size: usize) -> usize {
    BATCH_BYTES.next_multiple_of(size)
}

/// Where values start.
#[derive(Clone, Copy)]
enum Rows<'a> {
    Spaced { first: usize, stride: usize, count: usize },
    Listed(&'a [usize]),
}

impl Rows<'_> {
    #[inline]
    fn filling(bytes: &[Byte], stride: usize) -> Self {
        Self::Spaced { first: 0, stride, count: bytes.len() / stride }
    }

    #[inline]
    fn count(self) -> usize {
        match self {
            Self::Spaced { count, .. } => count,
            Self::Listed(starts) => starts.len(),
        }
    }

    fn part(self, indices: Range<usize>) -> Self {
        match self {
            Self::Spaced { first, stride, .. } => {
                Self::Spaced { first: first + indices.start * stride, stride, count: indices.len() }
            }
            Self::Listed(starts) => Self::Listed(&starts[indices]),
        }
    }

    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize)) {
        match self {
            Self::Spaced { first, stride, count } => {
                (0..count).for_each(|index| visit(first + index * stride));
            }
            Self::Listed(starts) => starts.iter().for_each(|&start| visit(start)),
        }
    }
}

/// Values that are initialised but for their padding. Each method takes the part that lies `at`
/// bytes into every one of some rows.
struct Clearing<'b> {
    bytes: &'b mut [Byte],
}

impl Clearing<'_> {
    fn in_memory(&mut self, layout: &Layout, rows: Rows<'_>, at: usize) {
        match layout.kind {
            Kind::Struct { fields, .. } => self.around(fields, 0..layout.size, rows, at),
            Kind::Array { element, len } => {
                self.elements(Self::in_memory, element, element.size, len, rows, at);
            }
            Kind::Enum { tag, .. } => {
                self.variants(layout, tag.size()..layout.size, rows, at);
            }
            _ => {}
        }
    }

    fn on_wire(&mut self, layout: &Layout, rows: Rows<'_>, at: usize) {
        match layout.kind {
            _ if !layout.needs_clearing_on_wire => {}
            Kind::Struct { fields, .. } => self.fields_on_wire(fields, rows, at),
            Kind::Array { element, len } => {
                self.elements(Self::on_wire, element, element.wire_size, len, rows, at);
            }
            Kind::Enum { payload, .. } => {
                self.variants(layout, payload.offset..payload.offset + payload.len, rows, at);
            }
            _ => {}
        }
    }

    fn fields_on_wire(&mut self, fields: &[Field], rows: Rows<'_>, mut at: usize) {
        for field in fields {
            self.on_wire(field.layout, rows, at);
            at += field.layout.wire_size;
        }
    }

    /// Has `clear` do the `len` elements of an array, with the longer loop inside.
    fn elements(
        &mut self,
        clear: fn(&mut Self, &Layout, Rows<'_>, usize),
        element: &Layout,
        stride: usize,
        len: usize,
        rows: Rows<'_>,
        at: usize,
    ) {
        if len <= rows.count() {
            (0..len).for_each(|index| clear(self, element, rows, at + index * stride));
        } else {
            rows.for_each(|first| {
                clear(self, element, Rows::Spaced { first, stride, count: len }, at)
            });
        }
    }

    /// For an enum whose tag is followed by the bytes that it has at `span` in memory.
    fn variants(&mut self, layout: &Layout, span: Range<usize>, rows: Rows<'_>, at: usize) {
        let Kind::Enum { tag, variants, consecutive, .. } = layout.kind else { return };
        let after_tag = at + tag.size();
        let tag_in = |this: &Self, row: usize| {
            // SAFETY: the bytes are values, in which a tag is never padding.
            tag.bits(unsafe { assume_initialised(&this.bytes[row + at..row + after_tag]) })
        };
        if rows.count() < variants.len() || variants.len() > MOST_SORTED_VARIANTS {
            return rows.for_each(|row| {
                let variant = find_variant(variants, consecutive, tag_in(self, row));
                let fields = variant.map_or(&[][..], |variant| variant.fields);
                self.around(fields, span.clone(), Rows::Listed(&[row]), after_tag);
            });
        }
        let mut chosen = [0; SORTED_ROWS];
        for first in (0..rows.count()).step_by(SORTED_ROWS) {
            let some = rows.part(first..rows.count().min(first + SORTED_ROWS));
            for variant in variants {
                let mut count = 0;
                // Without a branch, since variants may come in any order.
                some.for_each(|row| {
                    chosen[count] = row;
                    count += usize::from(tag_in(self, row) == variant.discriminant);
                });
                let chosen = Rows::Listed(&chosen[..count]);
                self.around(variant.fields, span.clone(), chosen, after_tag);
            }
        }
    }

    /// Clears all of `span` but the data of `fields`, whose offsets lie in it. It starts at `at`.
    fn around(&mut self, fields: &[Field], span: Range<usize>, rows: Rows<'_>, at: usize) {
        let filled = || fields.iter().filter(|field| field.layout.size > 0);
        let place = |offset: usize| at + (offset - span.start);
        // Fields need not be declared in the order in which they lie, but most are.
        let mut declared = filled().peekable();
        let mut end = span.start;
        loop {
            if declared.peek().is_none_or(|next| next.offset != end) {
                let next = filled().map(|field| field.offset).filter(|&offset| offset >= end).min();
                self.zero(rows, place(end), next.unwrap_or(span.end) - end);
            }
            let Some(field) = declared.next() else { return };
            if field.layout.has_padding {
                self.in_memory(field.layout, rows, place(field.offset));
            }
            end = field.end();
        }
    }

    #[inline]
    fn zero(&mut self, rows: Rows<'_>, at: usize, len: usize) {
        match len {
            0 => {}
            1 => self.zero_ends::<1>(rows, at, len),
            2..4 => self.zero_ends::<2>(rows, at, len),
            4..8 => self.zero_ends::<4>(rows, at, len),
            8..16 => self.zero_ends::<8>(rows, at, len),
            16..=32 => self.zero_ends::<16>(rows, at, len),
            _ => rows.for_each(|row| self.bytes[row + at..][..len].fill(Byte::new(0))),
        }
    }

    /// From `N` to `2 * N` bytes, in two stores that may overlap.
    #[inline(always)]
    fn zero_ends<const N: usize>(&mut self, rows: Rows<'_>, at: usize, len: usize) {
        let bytes = &mut self.bytes[at..];
        rows.for_each(move |row| {
            let gap = &mut bytes[row..row + len];
            gap[..N].copy_from_slice(&[Byte::new(0); N]);
            gap[len - N..].copy_from_slice(&[Byte::new(0); N]);
        });
    }
}
