//! The steps that turn one value in memory into its bytes in a file, or back.

use std::ops::Range;

use super::number::Cast;
use crate::base::memory::Byte;

/// Offsets, or strides, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct At {
    pub(super) memory: usize,
    pub(super) file: usize,
}

/// Together, the conversions of a value reach each of its fields and nothing else. Each `path` leads
/// from the enclosing [`Conversion::Repeat`], or else from the whole value.
#[derive(Debug)]
pub(super) enum Conversion {
    Copy {
        at: At,
        len: usize,
    },
    /// One number, which the file has in the other byte order.
    Reverse {
        at: At,
        len: usize,
    },
    /// One number, which the file has as another type.
    Cast {
        at: At,
        cast: Cast,
        path: String,
    },
    /// Memory that the file has nothing for: a default, the end of a short string, or the spare
    /// lanes of a SIMD type.
    Fill {
        at: At,
        image: Vec<Byte>,
    },
    /// The end of a string that memory has no room for. It must be empty.
    Excess {
        at: At,
        len: usize,
        refusal: String,
        path: String,
    },
    Repeat {
        at: At,
        count: usize,
        stride: At,
        each: Vec<Conversion>,
        path: String,
    },
    Enum(Enum),
}

impl Conversion {
    pub(super) fn zeros(at: At, len: usize) -> Self {
        Self::Fill { at, image: vec![Byte::new(0); len] }
    }
}

/// An enum whose tag decides what else is converted, or is another in the file.
#[derive(Debug)]
pub(super) struct Enum {
    /// Of the tag.
    pub(super) at: At,
    pub(super) in_memory: Integer,
    pub(super) in_file: Integer,
    /// In the order of the file's tags.
    pub(super) arms: Vec<Arm>,
    /// Empty if the file names its variants. Otherwise a tag may have meant another variant to the
    /// writer, and the only sign of that is bytes in a payload that it does not choose.
    pub(super) payloads: Vec<Payload>,
    pub(super) type_name: String,
    pub(super) path: String,
}

/// What one tag of the file stands for.
#[derive(Debug)]
pub(super) struct Arm {
    pub(super) tag: i128,
    /// Or why it cannot be read. That does no harm until a value has this tag.
    pub(super) variant: Result<Chosen, String>,
}

#[derive(Debug)]
pub(super) struct Chosen {
    pub(super) name: &'static str,
    /// In memory.
    pub(super) tag: i128,
    pub(super) conversions: Vec<Conversion>,
}

/// The bytes that a file has for one variant's fields.
#[derive(Debug)]
pub(super) struct Payload {
    pub(super) name: String,
    /// The tag that chooses it, if the program has such a variant.
    pub(super) tag: Option<i128>,
    pub(super) bytes: Vec<Range<usize>>,
}

/// The form of a tag, which has at most eight bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Integer {
    pub(super) size: usize,
    pub(super) signed: bool,
    pub(super) big_endian: bool,
}

impl Integer {
    /// The number that has these low bits.
    pub(super) fn value(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size;
        if self.signed { ((bits << unused).cast_signed() >> unused).into() } else { bits.into() }
    }
}

/// Lists the bytes of the file that conversions read, for a value at `start`.
pub(super) fn push_file_bytes(
    conversions: &[Conversion],
    start: usize,
    bytes: &mut Vec<Range<usize>>,
) {
    let push = |bytes: &mut Vec<Range<usize>>, at: At, len: usize| match bytes.last_mut() {
        Some(last) if last.end == start + at.file => last.end += len,
        _ => bytes.push(start + at.file..start + at.file + len),
    };
    for conversion in conversions {
        match conversion {
            Conversion::Copy { at, len }
            | Conversion::Reverse { at, len }
            | Conversion::Excess { at, len, .. } => push(bytes, *at, *len),
            Conversion::Cast { at, cast, .. } => push(bytes, *at, cast.from.size()),
            Conversion::Fill { .. } => {}
            Conversion::Repeat { at, count, stride, each, .. } => {
                for nth in 0..*count {
                    push_file_bytes(each, start + at.file + nth * stride.file, bytes);
                }
            }
            Conversion::Enum(inner) => {
                push(bytes, inner.at, inner.in_file.size);
                for chosen in inner.arms.iter().filter_map(|arm| arm.variant.as_ref().ok()) {
                    push_file_bytes(&chosen.conversions, start, bytes);
                }
            }
        }
    }
}

/// Adds `more` to `list`, and joins the copies that continue each other.
pub(super) fn append(list: &mut Vec<Conversion>, more: Vec<Conversion>) {
    for conversion in more {
        match conversion {
            Conversion::Copy { at, len } => push_copy(list, at, len),
            other => list.push(other),
        }
    }
}

/// Lengthens the last conversion instead, if this continues it on both sides.
pub(super) fn push_copy(list: &mut Vec<Conversion>, at: At, len: usize) {
    match list.last_mut() {
        Some(Conversion::Copy { at: last, len: before })
            if at == (At { memory: last.memory + *before, file: last.file + *before }) =>
        {
            *before += len;
        }
        _ => list.push(Conversion::Copy { at, len }),
    }
}
