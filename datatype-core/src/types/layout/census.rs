//! How many bytes of each kind of number a value sends, whatever fields hold them.

use super::fingerprint::Fingerprint;
use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout};

/// A digest of those counts. It is their weighted sum, so the census of a whole is that of its parts
/// added up.
#[derive(Clone, Copy)]
pub(crate) struct Census(pub(crate) u64);

impl Census {
    pub(crate) fn of_fields(fields: &[Field]) -> Self {
        fields.iter().fold(Self(0), |sum, field| sum.and(Self::of(field.layout)))
    }

    pub(crate) fn times(self, count: usize) -> Self {
        Self(self.0.wrapping_mul(count as u64))
    }

    fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    fn of(layout: &Layout) -> Self {
        match (layout.uniform, layout.kind) {
            (Some(scalar), _) => Self::of_run(scalar, layout.size),
            (_, Kind::Struct { fields, .. }) => Self::of_fields(fields),
            (_, Kind::Array { element, len }) => Self::of(element).times(len),
            (_, Kind::Enum { tag, payload, .. }) => {
                Self::of_run(tag.on_wire(), tag.size()).and(Self::of_run(Scalar::U8, payload.len))
            }
            _ => Self::of_run(Scalar::U8, layout.size),
        }
    }

    fn of_run(scalar: Scalar, bytes: usize) -> Self {
        let kind = match scalar {
            Scalar::Complex32 => Scalar::F32,
            Scalar::Complex64 => Scalar::F64,
            Scalar::Bool => Scalar::U8,
            other => other,
        };
        Self(Fingerprint::new().word(kind as u64).finish()).times(bytes)
    }
}
