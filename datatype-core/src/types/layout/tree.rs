//! The const tree. Each node summarises its subtree, so that no question about a whole type
//! needs a walk.

use std::any::type_name;

use mpi::datatype::UncommittedDatatypeRef;

use super::default_value::DefaultValue;
use super::fingerprint::Fingerprint;
use super::name::short_name;
use super::rule::Rule;
use super::scalar::Scalar;
use crate::base::error::{Error, Result, join_path};

/// Where the fields of a fixed-size type lie, and which values they may hold.
///
/// Every [`MpiDatatype`](crate::MpiDatatype) has one, as `T::LAYOUT`. It prints as a table of
/// fields, offsets and padding.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// A function because `type_name` is not `const`.
    pub(super) type_name: fn() -> &'static str,
    pub(super) size: usize,
    pub(super) align: usize,
    pub(super) kind: Kind,
    /// Travels as `size` plain bytes.
    pub(super) send_padding: bool,
    pub(super) wire_size: usize,
    pub(super) fingerprint: u64,
    pub(super) dense: bool,
    pub(super) uniform: Option<Scalar>,
    pub(super) has_invalid_values: bool,
    /// The type's own `#[mpi(validate)]`.
    pub(super) rule: Option<Rule>,
    has_rules: bool,
    pub(super) has_padding: bool,
    pub(super) needs_clearing: bool,
    pub(super) needs_clearing_on_wire: bool,
    pub(super) has_opaque: bool,
    /// Set when the type is the columns of a matrix.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    pub(super) matrix_rows: Option<usize>,
}

impl Layout {
    /// As [`kind`](Self::kind), with the details that users do not see.
    #[inline(always)]
    pub(crate) const fn node(&self) -> Kind {
        self.kind
    }

    /// The bytes on the wire are the bytes in memory: no gaps, and in address order.
    #[inline(always)]
    pub(crate) const fn dense(&self) -> bool {
        self.dense
    }

    /// Set when the type is dense and travels as a run of this one scalar.
    #[inline(always)]
    pub(crate) const fn uniform(&self) -> Option<Scalar> {
        self.uniform
    }

    /// Some bit patterns are no value of the type, or break a rule of it or of a part.
    #[inline(always)]
    pub(crate) const fn has_invalid_values(&self) -> bool {
        self.has_invalid_values
    }

    /// It or a part has a `#[mpi(validate)]`.
    #[inline(always)]
    pub(crate) const fn has_rules(&self) -> bool {
        self.has_rules
    }

    /// Some value has a byte that belongs to no field.
    #[inline(always)]
    pub(crate) const fn has_padding(&self) -> bool {
        self.has_padding
    }

    /// Such a byte lies outside any `send_padding` type, so it must be zeroed to leave the process.
    #[inline(always)]
    pub(crate) const fn needs_clearing(&self) -> bool {
        self.needs_clearing
    }

    /// The wire format has such a byte too, in the payload of an enum.
    #[inline(always)]
    pub(crate) const fn needs_clearing_on_wire(&self) -> bool {
        self.needs_clearing_on_wire
    }

    /// Holds an `#[mpi(equivalence)]` field at some depth.
    #[inline(always)]
    pub(crate) const fn has_opaque(&self) -> bool {
        self.has_opaque
    }
}

/// Calls its argument with the datatype of a type that has only the `mpi` crate's trait.
pub(crate) type LendDatatype = fn(&mut dyn FnMut(UncommittedDatatypeRef<'_>));

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Scalar(Scalar),
    NonZero(Scalar),
    /// An `#[mpi(pod)]` field: bytes that may hold anything.
    Bytes,
    Array {
        element: &'static Layout,
        len: usize,
    },
    /// A struct or tuple, with its fields in declaration order.
    Struct {
        fields: &'static [Field],
        transparent: bool,
    },
    /// The tag lies at offset 0, and the fields of all variants within `payload`.
    Enum {
        tag: Scalar,
        variants: &'static [Variant],
        payload: Span,
        /// Each discriminant is one more than the last.
        consecutive: bool,
    },
    /// An `#[mpi(equivalence)]` field.
    Opaque(LendDatatype),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

/// One field of a [`Layout`].
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(super) name: &'static str,
    pub(super) offset: usize,
    pub(super) layout: &'static Layout,
    /// Its name in a checkpoint. No fingerprint or message depends on this or the next.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    pub(super) stored_name: &'static str,
    /// Its value when a checkpoint lacks it.
    #[cfg_attr(not(feature = "npy"), allow(dead_code))]
    pub(super) default: Option<DefaultValue>,
}

/// One variant of an enum. Its fields' offsets count from the start of the enum.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub(super) name: &'static str,
    /// The bits of the tag, zero-extended.
    pub(super) discriminant: u128,
    pub(super) fields: &'static [Field],
}

impl Field {
    /// The field `name`, which starts `offset` bytes into its struct.
    pub const fn new(name: &'static str, offset: usize, layout: &'static Layout) -> Self {
        Self { name, offset, layout, stored_name: name, default: None }
    }

    #[doc(hidden)]
    pub const fn stored_as(self, stored_name: &'static str) -> Self {
        Self { stored_name, ..self }
    }

    #[doc(hidden)]
    pub const fn with_default<T>(self, make: fn() -> T) -> Self {
        assert!(size_of::<T>() == self.layout.size, "the default is of another type");
        Self { default: Some(DefaultValue::new(make)), ..self }
    }

    #[cfg(feature = "npy")]
    pub(crate) fn stored_name(&self) -> &'static str {
        self.stored_name
    }

    #[cfg(feature = "npy")]
    pub(crate) fn default_value(&self) -> Option<DefaultValue> {
        self.default
    }

    pub(crate) const fn end(&self) -> usize {
        self.offset + self.layout.size
    }
}

/// What a list of fields comes to, when they travel in that order.
pub(crate) struct FieldTotals {
    size: usize,
    pub(crate) wire_size: usize,
    /// The bytes on the wire are all those of the type that has the fields.
    pub(crate) dense: bool,
    /// Set when the wire format is a run of this one scalar.
    pub(crate) uniform: Option<Scalar>,
    pub(crate) has_invalid_values: bool,
    has_rules: bool,
    has_padding: bool,
    needs_clearing: bool,
    pub(crate) needs_clearing_on_wire: bool,
    pub(crate) has_opaque: bool,
}

impl FieldTotals {
    /// For fields of a type of `type_size` bytes.
    pub(crate) const fn of(mut fields: &[Field], type_size: usize) -> Self {
        let mut totals = Self {
            size: 0,
            wire_size: 0,
            dense: true,
            uniform: None,
            has_invalid_values: false,
            has_rules: false,
            has_padding: false,
            needs_clearing: false,
            needs_clearing_on_wire: false,
            has_opaque: false,
        };
        while let [field, rest @ ..] = fields {
            assert!(field.end() <= type_size, "a field ends outside its type");
            let layout = field.layout;
            if layout.size > 0 || layout.has_opaque {
                totals.dense &= layout.dense && field.offset == totals.wire_size;
                totals.uniform = match (totals.uniform, layout.uniform) {
                    (_, first) if totals.size == 0 && !totals.has_opaque => first,
                    (Some(run), Some(next)) if run as u8 == next as u8 => Some(run),
                    _ => None,
                };
            }
            totals.size += layout.size;
            totals.wire_size += layout.wire_size;
            totals.has_invalid_values |= layout.has_invalid_values;
            totals.has_rules |= layout.has_rules;
            totals.has_padding |= layout.has_padding;
            totals.needs_clearing |= layout.needs_clearing;
            totals.needs_clearing_on_wire |= layout.needs_clearing_on_wire;
            totals.has_opaque |= layout.has_opaque;
            fields = rest;
        }
        totals.dense &= totals.wire_size == type_size;
        totals
    }
}

impl Layout {
    /// Describes the struct `T`, for a hand-written [`MpiDatatype`](crate::MpiDatatype) impl.
    ///
    /// # Panics
    /// If a field ends outside `T`. In a `const`, that is a compile error.
    pub const fn structure<T>(fields: &'static [Field]) -> Self {
        Self::of::<T>(Kind::Struct { fields, transparent: false })
    }

    /// Describes `T` as having the very bytes and values of the type that `inner` describes, for
    /// a hand-written [`MpiDatatype`](crate::MpiDatatype) impl.
    ///
    /// # Panics
    /// If the sizes differ. In a `const`, that is a compile error.
    pub const fn same_as<T>(inner: &Layout) -> Self {
        assert!(size_of::<T>() == inner.size, "the type and its description differ in size");
        Self { type_name: type_name::<T>, align: align_of::<T>(), ..*inner }
    }

    /// The type's name, without module paths.
    pub fn name(&self) -> String {
        short_name(self.full_name())
    }

    /// The type's name, with module paths.
    pub(crate) fn full_name(&self) -> &'static str {
        (self.type_name)()
    }

    /// The bytes that one value takes in memory: `size_of::<T>()`, and the datatype's extent.
    #[inline(always)]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The bytes of one value that its datatype sends. An `#[mpi(equivalence)]` field counts in
    /// full here; the [registry](crate::registered_types) has MPI's own figure.
    #[inline(always)]
    pub const fn wire_size(&self) -> usize {
        self.wire_size
    }

    /// A hash of everything that two programs must agree on to exchange the type. It does not
    /// depend on the type's own name or module, nor on the release of this crate.
    #[inline(always)]
    pub const fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    #[doc(hidden)]
    pub const fn transparent<T>(fields: &'static [Field]) -> Self {
        Self::of::<T>(Kind::Struct { fields, transparent: true })
    }

    #[doc(hidden)]
    pub const fn array<T>(element: &'static Layout, len: usize) -> Self {
        assert!(element.size * len == size_of::<T>(), "the elements do not fill the array");
        Self::of::<T>(Kind::Array { element, len })
    }

    #[doc(hidden)]
    pub const fn validated<T>(mut self, validate: fn(&T) -> Result<(), String>) -> Self {
        assert!(size_of::<T>() == self.size, "the rule is for another type");
        assert!(
            !self.has_opaque,
            "`#[mpi(validate)]` needs a type's bytes, but only MPI knows those of an `#[mpi(equivalence)]` field; derive `MpiDatatype` for that field's type"
        );
        self.rule = Some(Rule::new(validate));
        self.has_rules = true;
        self.has_invalid_values = true;
        self
    }

    #[doc(hidden)]
    pub const fn sending_padding(mut self) -> Self {
        self.send_padding = true;
        self.needs_clearing = false;
        self.needs_clearing_on_wire = false;
        self.wire_size = self.size;
        self.dense = !self.has_opaque;
        self.uniform = if self.dense { Some(Scalar::U8) } else { None };
        self.fingerprint = self.hash();
        self
    }

    pub(crate) const fn of<T>(kind: Kind) -> Self {
        let size = size_of::<T>();
        Self {
            type_name: type_name::<T>,
            size,
            align: align_of::<T>(),
            kind,
            send_padding: false,
            wire_size: size,
            fingerprint: 0,
            dense: true,
            uniform: None,
            has_invalid_values: false,
            has_rules: false,
            rule: None,
            has_padding: false,
            needs_clearing: false,
            needs_clearing_on_wire: false,
            has_opaque: false,
            matrix_rows: None,
        }
        .summarised()
    }

    const fn summarised(mut self) -> Self {
        match self.kind {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => {
                assert!(scalar.size() == self.size, "the type and its scalar differ in size");
                self.uniform = Some(scalar.on_wire());
                self.has_invalid_values = matches!(
                    self.kind,
                    Kind::NonZero(_) | Kind::Scalar(Scalar::Bool | Scalar::Char)
                );
            }
            Kind::Bytes => self.uniform = Some(Scalar::U8),
            Kind::Array { element, len } => {
                self.wire_size = element.wire_size * len;
                self.dense = element.dense || len == 0;
                self.uniform = element.uniform;
                self.has_invalid_values = element.has_invalid_values && len > 0;
                self.has_rules = element.has_rules;
                self.has_padding = element.has_padding && len > 0;
                self.needs_clearing = element.needs_clearing && len > 0;
                self.needs_clearing_on_wire = element.needs_clearing_on_wire && len > 0;
                self.has_opaque = element.has_opaque;
            }
            Kind::Struct { fields, .. } => {
                let totals = FieldTotals::of(fields, self.size);
                self.absorb(0, &totals);
                self.wire_size = totals.wire_size;
                self.needs_clearing_on_wire = totals.needs_clearing_on_wire;
                self.dense = totals.dense;
                self.uniform = totals.uniform;
            }
            Kind::Enum { tag, variants, payload, .. } => {
                self.wire_size = tag.size() + payload.len;
                self.dense = self.wire_size == self.size;
                if self.dense && (payload.len == 0 || matches!(tag, Scalar::U8)) {
                    self.uniform = Some(tag.on_wire());
                }
                self.has_invalid_values = true;
                let mut index = 0;
                while index < variants.len() {
                    let totals = FieldTotals::of(variants[index].fields, self.size);
                    self.absorb(tag.size(), &totals);
                    // A payload travels as it lies in memory.
                    self.needs_clearing_on_wire |=
                        totals.needs_clearing || totals.size != payload.len;
                    index += 1;
                }
            }
            Kind::Opaque(_) => self.has_opaque = true,
        }
        self.dense &= !self.has_opaque;
        if !self.dense {
            self.uniform = None;
        }
        self.fingerprint = self.hash();
        self
    }

    /// Takes on what its fields, or those of one variant after a tag of `tag_size`, may hold.
    const fn absorb(&mut self, tag_size: usize, fields: &FieldTotals) {
        self.has_invalid_values |= fields.has_invalid_values;
        self.has_rules |= fields.has_rules;
        let has_gap = tag_size + fields.size != self.size;
        self.has_padding |= fields.has_padding || has_gap;
        self.needs_clearing |= fields.needs_clearing || has_gap;
        self.has_opaque |= fields.has_opaque;
    }

    /// The plain number that this type is, or transparently wraps.
    pub(crate) const fn plain_number(&self) -> Option<Scalar> {
        self.plain(false)
    }

    /// As [`plain_number`](Self::plain_number), but also for arrays of one.
    pub(crate) const fn plain_numbers(&self) -> Option<Scalar> {
        self.plain(true)
    }

    const fn plain(&self, through_arrays: bool) -> Option<Scalar> {
        if self.send_padding || self.has_opaque {
            return None;
        }
        match self.kind {
            Kind::Scalar(scalar) if scalar.is_plain_number() => Some(scalar),
            Kind::Array { element, .. } if through_arrays => element.plain(true),
            Kind::Struct { mut fields, transparent: true } => {
                while let [field, rest @ ..] = fields {
                    if field.layout.size > 0 {
                        return field.layout.plain(through_arrays);
                    }
                    fields = rest;
                }
                None
            }
            _ => None,
        }
    }

    /// Fails if the type holds an `#[mpi(equivalence)]` field. `action` completes "cannot be".
    #[inline]
    pub(crate) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        if self.has_opaque {
            Err(Error::Opaque { type_name: self.name(), field: self.opaque_path(), action })
        } else {
            Ok(())
        }
    }

    /// The path to the first `#[mpi(equivalence)]` field.
    pub(crate) fn opaque_path(&self) -> String {
        self.path_to_opaque(&|_| true).unwrap_or_default()
    }

    pub(crate) fn path_to_opaque(&self, wanted: &dyn Fn(&Self) -> bool) -> Option<String> {
        let among = |fields: &[Field]| {
            let path =
                |field: &Field| Some(join_path(field.name, &field.layout.path_to_opaque(wanted)?));
            fields.iter().find_map(path)
        };
        match self.kind {
            _ if !self.has_opaque => None,
            Kind::Array { element, .. } => element.path_to_opaque(wanted),
            Kind::Struct { fields, .. } => among(fields),
            Kind::Enum { variants, .. } => variants
                .iter()
                .find_map(|variant| Some(join_path(variant.name, &among(variant.fields)?))),
            _ => wanted(self).then(String::new),
        }
    }

    /// See [`Fingerprint`]; docs/formats.md states this recipe, which must never change.
    const fn hash(&self) -> u64 {
        let hash = Fingerprint::new()
            .word(cfg!(target_endian = "big") as u64)
            .word(self.size as u64)
            .word(self.send_padding as u64);
        match self.kind {
            Kind::Scalar(scalar) => hash.word(1).word(scalar as u64),
            Kind::NonZero(scalar) => hash.word(2).word(scalar as u64),
            Kind::Bytes => hash.word(3),
            Kind::Array { element, len } => hash.word(4).word(len as u64).word(element.fingerprint),
            Kind::Struct { fields, .. } => hash_fields(hash.word(5), fields),
            Kind::Enum { tag, mut variants, .. } => {
                let mut hash = hash.word(6).word(tag as u64).word(variants.len() as u64);
                while let [variant, rest @ ..] = variants {
                    let (low, high) =
                        (variant.discriminant as u64, (variant.discriminant >> 64) as u64);
                    hash =
                        hash_fields(hash.name(variant.name).word(low).word(high), variant.fields);
                    variants = rest;
                }
                hash
            }
            Kind::Opaque(_) => hash.word(7),
        }
        .finish()
    }
}

const fn hash_fields(hash: Fingerprint, mut fields: &[Field]) -> Fingerprint {
    let mut hash = hash.word(fields.len() as u64);
    while let [field, rest @ ..] = fields {
        hash = hash.name(field.name).word(field.offset as u64).word(field.layout.fingerprint);
        fields = rest;
    }
    hash
}
