//! Explicit padding, for where another compiler would not put a member at Rust's offset.

use super::model::{BaseType, Component, Definition, Type};
use crate::types::layout::Scalar;

/// The members in address order, with explicit padding wherever the other compiler would not leave
/// the same gap by itself. It aligns each member to `align_of`, and the size to `struct_align`.
pub(super) fn padded_members(
    definition: &Definition,
    align_of: impl Fn(&Component) -> usize,
    struct_align: usize,
) -> Vec<Component> {
    let gap = |end: usize, align, next: usize| {
        (end.next_multiple_of(align) != next)
            .then(|| Component::invented(PADDING, end, next - end, Type::bytes(next - end)))
    };
    let mut sorted = definition.members.clone();
    sorted.sort_by_key(|member| member.offset);
    let (mut members, mut end) = (Vec::new(), 0);
    for member in sorted {
        members.extend(gap(end, align_of(&member), member.offset));
        end = member.offset + member.size;
        members.push(member);
    }
    members.extend(gap(end, struct_align, definition.layout.size()));
    members
}

const PADDING: &str = "padding";

pub(super) fn is_padding(member: &Component) -> bool {
    member.invented && member.name == PADDING
}

/// The first member that is off its natural alignment in some item of an array.
pub(super) fn misaligned<'a>(
    definition: &'a Definition,
    aligns: &[usize],
) -> Option<&'a Component> {
    definition.members.iter().find(|member| {
        let align = natural_align(&member.of, aligns);
        !member.offset.is_multiple_of(align) || !definition.layout.size().is_multiple_of(align)
    })
}

/// The largest natural alignment of any member.
pub(super) fn widest_align(definition: &Definition, aligns: &[usize]) -> usize {
    definition.members.iter().map(|member| natural_align(&member.of, aligns)).max().unwrap_or(1)
}

/// The alignment that C or Fortran gives `of`, given its `aligns` of the earlier definitions.
pub(super) fn natural_align(of: &Type, aligns: &[usize]) -> usize {
    match of.element {
        BaseType::Defined(index) => aligns[index],
        BaseType::Scalar(Scalar::Complex32) => align_of::<f32>(),
        BaseType::Scalar(Scalar::Complex64 | Scalar::F64) => align_of::<f64>(),
        BaseType::Scalar(Scalar::I64 | Scalar::U64) => align_of::<u64>(),
        BaseType::Scalar(Scalar::I128 | Scalar::U128) => align_of::<u128>(),
        BaseType::Scalar(scalar) => scalar.size(),
    }
}
