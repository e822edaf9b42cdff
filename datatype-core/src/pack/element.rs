//! What is selected of each element: all of it, or some fields.

use std::any::type_name;
use std::borrow::Cow;
use std::marker::PhantomData;

use super::kernel::Kernels;
use super::mover::{Mover, Whole};
use crate::datatype::MpiDatatype;
use crate::error::{Error, Result, join_path};
use crate::layout::{Field, Scalar, short_name};

#[derive(Clone, Debug)]
pub(crate) struct Element {
    type_name: fn() -> &'static str,
    /// In wire order. A whole element is its own single member, which has no name.
    pub(crate) members: Cow<'static, [Field]>,
    pub(crate) size: usize,
    pub(crate) wire_size: usize,
    /// The bytes on the wire are the bytes in memory.
    pub(crate) dense: bool,
    /// Set when the wire format is a run of this one scalar.
    pub(crate) uniform: Option<Scalar>,
    pub(crate) has_invalid_values: bool,
    pub(crate) has_opaque: bool,
    pub(super) kernels: Kernels,
}

struct Constants<T>(PhantomData<T>);

impl<T: MpiDatatype> Constants<T> {
    const ITSELF: &'static [Field] = &[Field::new("", 0, T::LAYOUT)];
    const WHOLE: &'static Element = &Element {
        type_name: type_name::<T>,
        members: Cow::Borrowed(Self::ITSELF),
        size: size_of::<T>(),
        wire_size: T::LAYOUT.wire_size,
        dense: T::LAYOUT.dense,
        uniform: T::LAYOUT.uniform,
        has_invalid_values: T::LAYOUT.has_invalid_values,
        has_opaque: T::LAYOUT.has_opaque,
        kernels: Kernels::of::<Whole<T>>(),
    };
}

impl Element {
    pub(crate) fn whole<T: MpiDatatype>() -> &'static Self {
        Constants::<T>::WHOLE
    }

    /// # Safety
    /// The members are distinct fields of `T`, and `M` copies exactly them, in this order.
    pub(crate) unsafe fn fields<T, M: Mover>(members: Vec<Field>) -> Self {
        let (mut wire_size, mut dense) = (0, true);
        for member in &members {
            dense &= member.layout.dense && member.offset == wire_size;
            wire_size += member.layout.wire_size;
        }
        let first = members.first().and_then(|member| member.layout.uniform);
        Self {
            type_name: type_name::<T>,
            size: size_of::<T>(),
            wire_size,
            dense: dense && wire_size == size_of::<T>(),
            uniform: first.filter(|_| members.iter().all(|member| member.layout.uniform == first)),
            has_invalid_values: members.iter().any(|member| member.layout.has_invalid_values),
            has_opaque: members.iter().any(|member| member.layout.has_opaque),
            kernels: Kernels::of::<M>(),
            members: members.into(),
        }
    }

    pub(crate) fn name(&self) -> String {
        short_name((self.type_name)())
    }

    /// Whether all of the element is selected, rather than some fields.
    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        matches!(&self.members[..], [only] if only.name.is_empty())
    }

    /// The name, followed by the fields if only some are selected.
    pub(crate) fn description(&self) -> String {
        let fields: Vec<_> = self.members.iter().map(|member| member.name).collect();
        if fields == [""] {
            self.name()
        } else {
            format!("{} {{ {} }}", self.name(), fields.join(", "))
        }
    }

    /// Fails if a member hides its bytes. `action` completes "cannot be".
    #[inline]
    pub(crate) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        if self.has_opaque { Err(self.opaque_error(action)) } else { Ok(()) }
    }

    #[cold]
    fn opaque_error(&self, action: &'static str) -> Error {
        let member = self.members.iter().find(|member| member.layout.has_opaque);
        let field = member.map(|member| join_path(member.name, &member.layout.opaque_path()));
        Error::Opaque { type_name: self.name(), field: field.unwrap_or_default(), action }
    }

    pub(crate) fn has_members_of(&self, other: &Self) -> bool {
        let kind = |member: &Field| member.layout.fingerprint;
        self.members.iter().map(kind).eq(other.members.iter().map(kind))
    }
}
