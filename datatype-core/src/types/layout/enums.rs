//! The layout of enums with an integer `repr`.
//!
//! `offset_of!` cannot reach into variants, but the language defines their layout. Under
//! `repr(u8)` each variant is a `repr(C)` struct that starts with the tag. Under `repr(C, u8)` the
//! tag is followed by a union of `repr(C)` structs.

use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout, Span, Variant};

/// Where the union starts under `repr(C, int)`, given the alignment of every variant's fields.
pub const fn payload_start(tag: &Layout, mut alignments: &[usize]) -> usize {
    let mut start = tag.size;
    while let [align, rest @ ..] = alignments {
        start = start.next_multiple_of(*align);
        alignments = rest;
    }
    start
}

/// Gives `fields` the offsets that `repr(C)` gives them from `start` on.
pub const fn place_fields<const N: usize>(mut start: usize, mut fields: [Field; N]) -> [Field; N] {
    let mut index = 0;
    while index < N {
        fields[index].offset = start.next_multiple_of(fields[index].layout.align);
        start = fields[index].end();
        index += 1;
    }
    fields
}

impl Variant {
    /// The variant `name`, whose tag is `base` (sign-extended) plus `steps`.
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        tag: &Layout,
        base: u128,
        steps: u128,
        fields: &'static [Field],
    ) -> Self {
        Self { name, discriminant: tag_scalar(tag).truncate(base.wrapping_add(steps)), fields }
    }
}

impl Layout {
    #[doc(hidden)]
    pub const fn enumeration<T>(tag: &Layout, variants: &'static [Variant]) -> Self {
        let tag = tag_scalar(tag);
        let (mut start, mut end) = (usize::MAX, tag.size());
        let mut reach = end;
        let mut consecutive = true;
        let mut index = 0;
        while index < variants.len() {
            let expected = variants[0].discriminant.wrapping_add(index as u128);
            consecutive &= variants[index].discriminant == expected;
            let mut fields = variants[index].fields;
            while let [field, rest @ ..] = fields {
                reach = max(reach, field.end());
                if field.layout.size > 0 {
                    end = max(end, field.end());
                    if field.offset < start {
                        start = field.offset;
                    }
                }
                fields = rest;
            }
            index += 1;
        }
        assert!(
            reach.next_multiple_of(align_of::<T>()) == size_of::<T>(),
            "the compiler laid this enum out differently than its `repr` prescribes"
        );
        let len = end.saturating_sub(start);
        let payload = Span { offset: end - len, len };
        Self::of::<T>(Kind::Enum { tag, variants, payload, consecutive })
    }
}

#[inline(always)]
pub(super) fn find_variant(variants: &[Variant], consecutive: bool, tag: u128) -> Option<&Variant> {
    if consecutive {
        variants.get(usize::try_from(tag.wrapping_sub(variants.first()?.discriminant)).ok()?)
    } else {
        variants.iter().find(|variant| variant.discriminant == tag)
    }
}

const fn tag_scalar(tag: &Layout) -> Scalar {
    match tag.kind {
        Kind::Scalar(scalar) => scalar,
        _ => panic!("an enum's tag must be an integer"),
    }
}

const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}
