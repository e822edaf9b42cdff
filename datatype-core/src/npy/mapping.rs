//! Matches a type's fields with a file's by name, and lists the conversions between them.

use std::collections::HashMap;
use std::panic;

use super::conversion::{Arm, At, Conversion, Enum, Integer, append, push_copy};
use super::dtype::{self, Base, Dtype};
use super::form::{self, HALVES, TAG, has_payload, is_positional, newtype_field, stored};
use super::literal;
use super::number::{Cast, Number};
use super::variants::Enumeration;
use crate::base::error::{join_path, panic_message};
use crate::types::layout::{Field, Kind, Layout, Matrix, Scalar, Variant};

/// A message lists this many of a file's fields.
const MOST_NAMES_SHOWN: usize = 20;

/// Which of a matrix's two axes in a file comes first. See
/// [`ReadOptions::unmarked_matrices`](super::ReadOptions::unmarked_matrices).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixAxes {
    /// Row `i` and column `j` meet at `[i, j]`, as in NumPy, in C order and Fortran order alike.
    RowsFirst,
    /// They meet at `[j, i]`, as in version 1 of the checkpoint format.
    ColumnsFirst,
}

/// The conversions between `layout` and a file's `dtype`. The error completes "cannot read".
pub(super) fn conversions(
    layout: &Layout,
    dtype: &Dtype,
    unmarked: Option<MatrixAxes>,
) -> Result<Vec<Conversion>, String> {
    let mut list = Vec::new();
    let whole = Part {
        dtype,
        shape: &dtype.shape,
        at: At::default(),
        outer: String::new(),
        path: String::new(),
        unmarked,
    };
    whole.value(layout, &mut list)?;
    Ok(list)
}

/// A part of a file's element, and where its counterpart lies in memory.
#[derive(Clone)]
struct Part<'a> {
    dtype: &'a Dtype,
    /// The axes of `dtype` that are still to be matched.
    shape: &'a [usize],
    at: At,
    /// The path to the enclosing array, and that from its element.
    outer: String,
    path: String,
    /// How to take a matrix that the file does not mark.
    unmarked: Option<MatrixAxes>,
}

/// The fields of a part that is a record.
struct Record<'a> {
    part: &'a Part<'a>,
    by_name: HashMap<&'a str, &'a dtype::Field>,
}

type Mapped<T = ()> = Result<T, String>;

impl Part<'_> {
    fn value(&self, layout: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        if let Some(matrix) = layout.matrix() {
            return self.matrix(layout, matrix, list);
        }
        match layout.node() {
            _ if form::is_half_float(layout) => self.number(Number::Float(2), layout, list),
            Kind::Struct { fields, .. } => self.fields(fields, &layout.name(), list),
            Kind::Array { element, len } => match self.shape {
                [first, ..] if *first == len => self.array(layout, element, len, list),
                [1, rest @ ..] => Part { shape: rest, ..self.clone() }.value(layout, list),
                [] if self.is_string_of(element) => self.string(layout, element, list),
                _ if len == 1 => self.value(element, list),
                _ => Err(self.is_not(layout)),
            },
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => self.scalar(scalar, layout, list),
            Kind::Bytes if self.code() == Some(&format!("V{}", layout.size())) => {
                push_copy(list, self.at, layout.size());
                Ok(())
            }
            Kind::Enum { tag, variants, .. } => self.enumeration(layout, tag, variants, list),
            _ => Err(self.is_not(layout)),
        }
    }

    /// Whether it is one number or record. An axis of length 1 makes no difference.
    fn is_single(&self) -> bool {
        self.shape.iter().all(|&len| len == 1)
    }

    fn code(&self) -> Option<&str> {
        self.dtype.code().filter(|_| self.is_single())
    }

    fn is_big_endian(&self) -> bool {
        matches!(self.dtype.base, Base::Plain { big_endian: true, .. })
    }

    /// `layout` is the type to name in errors.
    fn scalar(&self, scalar: Scalar, layout: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        match self.as_record() {
            Some(record) if form::code(scalar).is_none() => {
                let offsets = if cfg!(target_endian = "big") { [8, 0] } else { [0, 8] };
                (0..2).try_for_each(|nth| {
                    let half = record.field(HALVES[nth], offsets[nth])?;
                    half.scalar(form::halves(scalar)[nth], layout, list)
                })
            }
            _ => self.number(Number::of(scalar), layout, list),
        }
    }

    fn number(&self, to: Number, layout: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        let from = self.code().and_then(|code| Number::stored_as(code, to));
        let from = from.ok_or_else(|| self.is_not(layout))?;
        if from == to {
            self.copy(to.size(), to.part_size(), list);
        } else {
            let cast = Cast { from, to, big_endian: self.is_big_endian(), name: layout.name() };
            list.push(Conversion::Cast { at: self.at, cast, path: self.path.clone() });
        }
        Ok(())
    }

    /// The first `len` bytes, which are numbers of `size` bytes each.
    fn copy(&self, len: usize, size: usize, list: &mut Vec<Conversion>) {
        if size == 1 || self.is_big_endian() == cfg!(target_endian = "big") {
            return push_copy(list, self.at, len);
        }
        list.extend((0..len).step_by(size).map(|offset| Conversion::Reverse {
            at: At { memory: self.at.memory + offset, file: self.at.file + offset },
            len: size,
        }));
    }

    /// Whether it is one of NumPy's fixed strings, and `element` is the type of its characters.
    fn is_string_of(&self, element: &Layout) -> bool {
        let kind = match element.node() {
            Kind::Scalar(Scalar::U8) => 'S',
            Kind::Scalar(Scalar::Char) => 'U',
            _ => return false,
        };
        self.code().is_some_and(|code| code.starts_with(kind))
    }

    /// NumPy fills up a string with zeros, so an array of another length may hold the same one.
    fn string(&self, layout: &Layout, element: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        let common = layout.size().min(self.size());
        self.copy(common, element.size(), list);
        let at = At { memory: self.at.memory + common, file: self.at.file + common };
        if layout.size() > common {
            list.push(Conversion::zeros(at, layout.size() - common));
        } else if self.size() > common {
            let refusal = format!(
                "the string is longer than `{}`; read it as `[{}; {}]`",
                layout.name(),
                element.name(),
                self.size() / element.size()
            );
            let len = self.size() - common;
            list.push(Conversion::Excess { at, len, refusal, path: self.path.clone() });
        }
        Ok(())
    }

    /// The first element along the next `axes`.
    fn first_element(&self, axes: usize) -> Self {
        let shape = &self.shape[axes..];
        Self { shape, at: At::default(), outer: self.whole_path(), path: String::new(), ..*self }
    }

    /// The bytes that it takes in the file.
    fn size(&self) -> usize {
        self.shape.iter().fold(self.dtype.base_size, |size, &len| size.saturating_mul(len))
    }

    fn array(
        &self,
        layout: &Layout,
        element: &Layout,
        count: usize,
        list: &mut Vec<Conversion>,
    ) -> Mapped {
        let at = self.at;
        let first = self.first_element(1);
        let mut inner = Vec::new();
        first.value(element, &mut inner).map_err(|reason| {
            // A difference in the axes reads better for the array as a whole.
            let expected = form::dtype_of(element).map(|it| it.repeated(&[count]));
            match expected {
                Ok(expected) if expected.shape != self.shape => self.is_not(layout),
                _ => reason,
            }
        })?;
        let stride = At { memory: element.size(), file: first.size() };
        match inner[..] {
            [Conversion::Copy { len, .. }] if len == stride.memory && len == stride.file => {
                push_copy(list, at, len * count);
            }
            _ => list.push(Conversion::Repeat {
                at,
                count,
                stride,
                each: inner,
                path: self.path.clone(),
            }),
        }
        Ok(())
    }

    fn matrix(&self, layout: &Layout, matrix: Matrix, list: &mut Vec<Conversion>) -> Mapped {
        let Matrix { rows, columns, entry, column, lanes } = matrix;
        let axes = self.matrix_axes(layout, matrix)?;
        if axes == MatrixAxes::ColumnsFirst && self.shape[1] == lanes {
            return self.array(layout, column, columns, list);
        }
        let first = self.first_element(2);
        let mut each = Vec::new();
        first.value(entry, &mut each)?;
        let [slow, fast] = match axes {
            MatrixAxes::RowsFirst => [entry.size(), column.size()],
            MatrixAxes::ColumnsFirst => [column.size(), entry.size()],
        };
        let line = Conversion::Repeat {
            at: At::default(),
            count: self.shape[1],
            stride: At { memory: fast, file: first.size() },
            each,
            path: String::new(),
        };
        list.push(Conversion::Repeat {
            at: self.at,
            count: self.shape[0],
            stride: At { memory: slow, file: self.shape[1] * first.size() },
            each: vec![line],
            path: self.path.clone(),
        });
        if lanes > rows {
            list.extend((0..columns).map(|nth| {
                let memory = self.at.memory + nth * column.size() + rows * entry.size();
                Conversion::zeros(At { memory, file: 0 }, (lanes - rows) * entry.size())
            }));
        }
        Ok(())
    }

    /// How the next two axes hold `matrix`.
    fn matrix_axes(&self, layout: &Layout, matrix: Matrix) -> Mapped<MatrixAxes> {
        let Matrix { rows, columns, lanes, .. } = matrix;
        let fits_rows = self.shape.starts_with(&[rows, columns]);
        let fits_columns =
            self.shape.starts_with(&[columns, rows]) || self.shape.starts_with(&[columns, lanes]);
        let is_marked = self
            .dtype
            .meaning
            .matrices
            .iter()
            .any(|&after| self.shape.len().checked_sub(2) == Some(after));
        match if is_marked { Some(MatrixAxes::RowsFirst) } else { self.unmarked } {
            None if fits_rows && fits_columns => Err(format!(
                "its {} is not marked as a matrix, so it may hold the rows of `{}` or its \
                 columns; say which with `npy::ReadOptions::unmarked_matrices`: \
                 `MatrixAxes::RowsFirst` for a file from NumPy, or `MatrixAxes::ColumnsFirst` \
                 for one that an earlier release of mpi-datatype wrote",
                self.subject(),
                layout.name()
            )),
            None | Some(MatrixAxes::RowsFirst) if fits_rows => Ok(MatrixAxes::RowsFirst),
            None | Some(MatrixAxes::ColumnsFirst) if fits_columns => Ok(MatrixAxes::ColumnsFirst),
            Some(MatrixAxes::ColumnsFirst) => {
                Err(self.mismatch(&format!("{columns} columns of {rows} entries")))
            }
            _ => Err(self.mismatch(&format!("{rows} rows of {columns} entries"))),
        }
    }

    /// Those of the struct or variant `name`.
    fn fields(&self, fields: &[Field], name: &str, list: &mut Vec<Conversion>) -> Mapped {
        let own = Vec::from_iter(stored(fields));
        let apart = || match self.as_record() {
            Some(record) => record.by_name(&own),
            None => self.by_position(&own, name),
        };
        let conversions = match own[..] {
            // The type that wrote the file may have had more fields.
            [only] if newtype_field(fields).is_some() => {
                self.whole_as(only, &[]).or_else(|reason| apart().map_err(|_| reason))
            }
            // It may have been a newtype.
            [first, ref added @ ..] if is_positional(first.stored_name()) => match apart() {
                Ok(apart)
                    if may_be_wrapped(first, &apart) && self.whole_as(first, added).is_ok() =>
                {
                    Err(format!(
                        "its fields may be those of `{name}` or of its first field, since both \
                             have defaults; read it with the types that wrote it, and name the fields"
                    ))
                }
                Ok(apart) => Ok(apart),
                Err(reason) => self.whole_as(first, added).map_err(|_| reason),
            },
            _ => apart(),
        };
        append(list, conversions?);
        Ok(())
    }

    /// Takes all of this part for the `first` field, and gives the `others` their defaults.
    fn whole_as(&self, first: &Field, others: &[&Field]) -> Mapped<Vec<Conversion>> {
        let at = At { memory: self.at.memory + first.offset(), ..self.at };
        let mut list = Vec::new();
        Part { at, ..self.clone() }.value(first.layout(), &mut list)?;
        list.extend(self.defaults(others)?);
        Ok(list)
    }

    /// Takes the entries along an axis for the fields, in the order of their declaration.
    fn by_position(&self, own: &[&Field], name: &str) -> Mapped<Vec<Conversion>> {
        let mismatch = || self.mismatch(&format!("the fields of `{name}`"));
        let axis = self.shape.iter().position(|&len| len > 1).ok_or_else(mismatch)?;
        let (present, absent) = own.split_at_checked(self.shape[axis]).ok_or_else(mismatch)?;
        if self.size() == 0 || !absent.iter().all(|field| field.default_value().is_some()) {
            return Err(mismatch());
        }
        let mut list = Vec::new();
        let first = Part { shape: &self.shape[axis + 1..], ..self.clone() };
        for (nth, field) in present.iter().enumerate() {
            let memory = self.at.memory + field.offset();
            let at = At { memory, file: self.at.file + nth * first.size() };
            let path = join_path(&self.path, field.stored_name());
            Part { at, path, ..first.clone() }.value(field.layout(), &mut list)?;
        }
        list.extend(self.defaults(absent)?);
        Ok(list)
    }

    /// For fields that the file lacks.
    fn defaults(&self, absent: &[&Field]) -> Mapped<Vec<Conversion>> {
        let fill = |field: &&Field| {
            let name = field.stored_name();
            // A panic would leave the other ranks waiting.
            let image =
                panic::catch_unwind(|| field.default_value().map(|default| default.image()));
            let image = image.map_err(|panic| {
                format!("the default of `{name}` panicked: {}", panic_message(&*panic))
            })?;
            let image = image.ok_or_else(|| {
                format!(
                    "{}; if files may lack it, mark it `#[mpi(default)]`, and if it has another \
                     name there, give that with `#[mpi(stored_as = \"name\")]`",
                    self.lacks(name)
                )
            })?;
            let at = At { memory: self.at.memory + field.offset(), file: 0 };
            Ok(Conversion::Fill { at, image })
        };
        absent.iter().map(fill).collect()
    }

    fn enumeration(
        &self,
        layout: &Layout,
        tag: Scalar,
        variants: &[Variant],
        list: &mut Vec<Conversion>,
    ) -> Mapped {
        let type_name = layout.name();
        let payloads = variants.iter().any(has_payload);
        let record = self.as_record();
        // The enum that wrote the file may have had no payloads yet, if the file says so.
        if payloads && record.is_none() && self.dtype.meaning.variants.is_none() {
            return Err(self.mismatch(&format!("the tag and variants of `{type_name}`")));
        }
        let stored_tag = record.as_ref().map_or(Ok(self.clone()), |it| it.field(TAG, 0))?;
        let signed = match stored_tag.code() {
            Some("i1" | "i2" | "i4" | "i8") => true,
            Some("u1" | "u2" | "u4" | "u8") => false,
            _ => return Err(stored_tag.mismatch(&format!("an integer for `{type_name}`"))),
        };
        let match_payload = |variant: &Variant| {
            let part = record.as_ref().and_then(|record| record.field(variant.name(), 0).ok());
            let Some(part) = part else {
                // Only its name shows that this is an old variant, which has since gained fields.
                let added = Vec::from_iter(stored(variant.fields()));
                let has_grown = stored_tag.dtype.meaning.variants.is_some()
                    && added.iter().all(|field| field.default_value().is_some());
                return has_grown.then(|| self.defaults(&added)).transpose();
            };
            let mut conversions = Vec::new();
            part.fields(variant.fields(), variant.name(), &mut conversions)?;
            Ok(Some(conversions))
        };
        let enumeration = Enumeration {
            type_name: &type_name,
            tag,
            variants,
            fields: self.dtype.fields(),
            offset: self.at.file,
            match_payload: &match_payload,
        };
        let (arms, stored_payloads) = match &stored_tag.dtype.meaning.variants {
            Some(names) => (enumeration.arms_by_name(names)?, Vec::new()),
            None => {
                let arms = enumeration.arms_by_number()?;
                let payloads = enumeration.payloads(&arms);
                (arms, payloads)
            }
        };
        let keeps_tag = |arm: &Arm| arm.variant.as_ref().is_ok_and(|chosen| chosen.tag == arm.tag);
        if !payloads
            && stored_payloads.is_empty()
            && arms.iter().all(keeps_tag)
            && stored_tag.code() == form::code(tag).as_deref()
        {
            return stored_tag.scalar(tag, layout, list);
        }
        let (size, big_endian) = (stored_tag.dtype.base_size, stored_tag.is_big_endian());
        list.push(Conversion::Enum(Enum {
            at: stored_tag.at,
            in_memory: Integer {
                size: tag.size(),
                signed: tag.is_signed_integer(),
                big_endian: cfg!(target_endian = "big"),
            },
            in_file: Integer { size, signed, big_endian },
            arms,
            payloads: stored_payloads,
            type_name,
            path: self.path.clone(),
        }));
        Ok(())
    }

    fn as_record(&self) -> Option<Record<'_>> {
        match &self.dtype.base {
            Base::Record(fields) if self.is_single() => {
                let by_name = fields.iter().map(|field| (field.name(), field)).collect();
                Some(Record { part: self, by_name })
            }
            _ => None,
        }
    }

    fn whole_path(&self) -> String {
        join_path(&self.outer, &self.path)
    }

    fn subject(&self) -> String {
        let path = self.whole_path();
        if path.is_empty() { "element".to_owned() } else { format!("field `{path}`") }
    }

    fn mismatch(&self, expected: &str) -> String {
        let mut found = match self.dtype.base {
            Base::Plain { .. } => self.dtype.base_descr(),
            Base::Record(_) => format!("a record of {}", self.names()),
        };
        if !self.shape.is_empty() {
            found = format!("({found}, {})", literal::tuple(self.shape));
        }
        let subject = self.subject();
        format!(
            "its {subject} is {found}, but the program expects {expected}; change the type in the \
             program, or convert the array before it is saved"
        )
    }

    fn is_not(&self, layout: &Layout) -> String {
        self.mismatch(&format!("`{}`", layout.name()))
    }

    fn lacks(&self, name: &str) -> String {
        format!("it has no field `{}`, only {}", join_path(&self.whole_path(), name), self.names())
    }

    fn names(&self) -> String {
        let fields = self.dtype.fields();
        let shown = fields.iter().take(MOST_NAMES_SHOWN);
        let mut names: Vec<_> = shown.map(|it| format!("`{}`", it.name.escape_debug())).collect();
        names.extend((fields.len() > MOST_NAMES_SHOWN).then(|| "and more".to_owned()));
        if names.is_empty() { "nothing".to_owned() } else { names.join(", ") }
    }
}

impl<'a> Record<'a> {
    fn by_name(&self, own: &[&Field]) -> Mapped<Vec<Conversion>> {
        let mut list = Vec::new();
        let mut absent = Vec::new();
        for &field in own {
            let name = field.stored_name();
            let found = match self.named(name) {
                None => self.named_in_another_case(name, own)?,
                found => found,
            };
            match found {
                Some(found) => {
                    self.enter(found, field.offset()).value(field.layout(), &mut list)?
                }
                None => absent.push(field),
            }
        }
        list.extend(self.part.defaults(&absent)?);
        match absent[..] {
            // Defaults alone would let any record pass for this one.
            [first, ..] if absent.len() == own.len() => Err(format!(
                "{}; defaults stand in only if the file has at least one of the fields",
                self.part.lacks(first.stored_name())
            )),
            _ => Ok(list),
        }
    }

    /// The field `name`, which lies at `offset` in memory.
    fn field(&self, name: &str, offset: usize) -> Mapped<Part<'a>> {
        let found = self.named(name).ok_or_else(|| self.part.lacks(name))?;
        Ok(self.enter(found, offset))
    }

    fn named(&self, name: &str) -> Option<&'a dtype::Field> {
        // NumPy calls the fields of `dtype("i4, f8")` `f0` and `f1`.
        let unnamed = || self.by_name.get(&*format!("f{name}")).filter(|_| is_positional(name));
        self.by_name.get(name).or_else(unnamed).copied()
    }

    /// The one field that differs from `name` only in case, and is no other field of `own`.
    fn named_in_another_case(
        &self,
        name: &str,
        own: &[&Field],
    ) -> Mapped<Option<&'a dtype::Field>> {
        let folded = name.to_lowercase();
        let is_alike = |other: &str| other.to_lowercase() == folded;
        let rivals = own.iter().map(|field| field.stored_name()).filter(|other| is_alike(other));
        let rivals = Vec::from_iter(rivals);
        let is_free = |it: &&dtype::Field| is_alike(it.name()) && !rivals.contains(&it.name());
        let wanting = rivals.iter().filter(|rival| self.named(rival).is_none()).count();
        match Vec::from_iter(self.part.dtype.fields().iter().filter(is_free))[..] {
            [] => Ok(None),
            [only] if wanting == 1 => Ok(Some(only)),
            _ => Err(format!(
                "{}; several names differ only in case, so choose with \
                 `#[mpi(stored_as = \"name\")]`",
                self.part.lacks(name)
            )),
        }
    }

    /// `offset` is that of its counterpart in memory.
    fn enter(&self, field: &'a dtype::Field, offset: usize) -> Part<'a> {
        let Part { at, outer, path, unmarked, .. } = self.part;
        Part {
            dtype: &field.dtype,
            shape: &field.dtype.shape,
            at: At { memory: at.memory + offset, file: at.file + field.offset },
            outer: outer.clone(),
            path: join_path(path, field.name()),
            unmarked: *unmarked,
        }
    }
}

/// Whether a tuple struct's `first` field may be what the file holds whole, although the file also fits
/// the struct by the conversions `apart`. A file that the same types wrote needs no default.
fn may_be_wrapped(first: &Field, apart: &[Conversion]) -> bool {
    let has_several_fields = stored(first.layout().fields()).count() > 1;
    has_several_fields && apart.iter().any(|one| matches!(one, Conversion::Fill { .. }))
}
