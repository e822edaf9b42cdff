//! What is selected of each element: all of it, or some fields.

use std::any::type_name;
use std::borrow::Cow;
use std::marker::PhantomData;

use super::kernel::Kernels;
use super::mover::{FieldMover, Whole};
use crate::base::error::{ArgumentKind, Error, Fault, Result, join_path};
use crate::base::memory::Byte;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::{Field, FieldTotals, Scalar, check_packed, short_name};

/// Completes "cannot be".
const CLEARING: &str =
    "sent with zeros for the unused bytes of an enum that lacks `#[mpi(send_padding)]`";

#[derive(Clone, Debug)]
pub(crate) struct Element {
    type_name: fn() -> &'static str,
    members: Cow<'static, [Field]>,
    size: usize,
    wire_size: usize,
    dense: bool,
    needs_clearing: bool,
    uniform: Option<Scalar>,
    has_invalid_values: bool,
    has_opaque: bool,
    /// The members are fields of a type with `#[mpi(validate)]`, whose rule no check of them runs.
    bypasses_rule: bool,
    kernels: Kernels,
}

impl Element {
    /// In wire order. A whole element is its own single member, which has no name.
    #[inline(always)]
    pub(crate) fn members(&self) -> &[Field] {
        &self.members
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub(crate) fn wire_size(&self) -> usize {
        self.wire_size
    }

    /// The bytes on the wire are the bytes in memory, and need no clearing.
    #[inline(always)]
    pub(crate) fn dense(&self) -> bool {
        self.dense
    }

    /// An enum may leave bytes on the wire unused. Packing zeroes them, so MPI must not read such
    /// an element where it lies.
    #[inline(always)]
    pub(crate) fn needs_clearing(&self) -> bool {
        self.needs_clearing
    }

    /// Set when the wire format is a run of this one scalar.
    #[inline(always)]
    pub(crate) fn uniform(&self) -> Option<Scalar> {
        self.uniform
    }

    #[inline(always)]
    pub(crate) fn has_invalid_values(&self) -> bool {
        self.has_invalid_values
    }

    #[inline(always)]
    pub(crate) fn has_opaque(&self) -> bool {
        self.has_opaque
    }

    #[inline(always)]
    pub(super) fn kernels(&self) -> Kernels {
        self.kernels
    }
}

struct Constants<T>(PhantomData<T>);

impl<T: MpiDatatype> Constants<T> {
    const ITSELF: &'static [Field] = &[Field::new("", 0, T::LAYOUT)];
    const WHOLE: &'static Element = &Element {
        type_name: type_name::<T>,
        members: Cow::Borrowed(Self::ITSELF),
        size: size_of::<T>(),
        wire_size: T::LAYOUT.wire_size(),
        dense: T::LAYOUT.dense() && !T::LAYOUT.needs_clearing_on_wire(),
        needs_clearing: T::LAYOUT.needs_clearing_on_wire(),
        uniform: T::LAYOUT.uniform(),
        has_invalid_values: T::LAYOUT.has_invalid_values(),
        has_opaque: T::LAYOUT.has_opaque(),
        bypasses_rule: false,
        kernels: Kernels::of::<Whole<T>>(),
    };
}

impl Element {
    pub(crate) fn whole<T: MpiDatatype>() -> &'static Self {
        Constants::<T>::WHOLE
    }

    /// The fields that `M` moves, under these names. `has_rule` says whether `T` itself has one.
    pub(crate) fn fields<T, M: FieldMover<T>>(names: &[&'static str], has_rule: bool) -> Self {
        let members = M::fields(names);
        let FieldTotals {
            wire_size,
            dense,
            uniform,
            has_invalid_values,
            has_opaque,
            needs_clearing_on_wire,
            ..
        } = FieldTotals::of(&members, size_of::<T>());
        Self {
            type_name: type_name::<T>,
            members: members.into(),
            size: size_of::<T>(),
            wire_size,
            dense: dense && !needs_clearing_on_wire,
            needs_clearing: needs_clearing_on_wire,
            uniform,
            has_invalid_values,
            has_opaque,
            bypasses_rule: has_rule,
            kernels: Kernels::of::<M>(),
        }
    }

    /// Checks the first `count` elements of `wire`, before any is unpacked. The fault's path starts
    /// with the element's place in the message.
    ///
    /// # Safety
    /// Those elements are initialised, but for their padding. No member is opaque.
    #[inline]
    pub(crate) unsafe fn check(&self, wire: &[Byte], count: usize) -> Result<(), Fault> {
        if !self.has_invalid_values {
            return Ok(());
        }
        // SAFETY: the caller's promise, and the members are fields of a datatype.
        unsafe { check_packed(&self.members, wire, count) }
    }

    pub(crate) fn name(&self) -> String {
        short_name((self.type_name)())
    }

    /// Whether all of the element is selected, rather than some fields.
    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        matches!(&self.members[..], [only] if only.name().is_empty())
    }

    /// The name, followed by the fields if only some are selected.
    pub(crate) fn description(&self) -> String {
        let fields: Vec<_> = self.members.iter().map(|member| member.name()).collect();
        if fields == [""] {
            self.name()
        } else {
            format!("{} {{ {} }}", self.name(), fields.join(", "))
        }
    }

    /// Fails if writing the members could leave an element that breaks its own rule.
    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.bypasses_rule { Err(self.rule_error()) } else { Ok(()) }
    }

    #[cold]
    fn rule_error(&self) -> Error {
        ArgumentKind::Type.error(format!(
            "`{}` cannot be written, since the `validate` rule of `{}` needs the whole value; \
             receive whole values, or move the rule to a field's own type",
            self.description(),
            self.name()
        ))
    }

    /// Fails if a member hides its bytes. `action` completes "cannot be".
    #[inline]
    pub(crate) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        if self.has_opaque { Err(self.opaque_error(action)) } else { Ok(()) }
    }

    /// Fails if it has bytes to clear, but cannot be packed to clear them.
    #[inline]
    pub(crate) fn check_clearable(&self) -> Result<()> {
        if self.needs_clearing { self.refuse_opaque(CLEARING) } else { Ok(()) }
    }

    #[cold]
    fn opaque_error(&self, action: &'static str) -> Error {
        let member = self.members.iter().find(|member| member.layout().has_opaque());
        let field = member.map(|member| join_path(member.name(), &member.layout().opaque_path()));
        Error::Opaque { type_name: self.name(), field: field.unwrap_or_default(), action }
    }

    pub(crate) fn has_members_of(&self, other: &Self) -> bool {
        let kind = |member: &Field| member.layout().fingerprint();
        self.members.iter().map(kind).eq(other.members.iter().map(kind))
    }
}
