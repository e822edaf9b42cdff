//! Matches a type's fields with a file's by name, and lists the conversions between them.

use std::collections::HashMap;

use super::dtype::{Base, Dtype};
use super::form::{self, HALVES, TAG, has_payload, is_positional, newtype_field, stored};
use super::literal;
use crate::error::join_path;
use crate::layout::{Field, Kind, Layout, Scalar, Variant};

/// A message lists this many of a file's fields.
const MOST_NAMES_SHOWN: usize = 20;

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
    Repeat {
        at: At,
        count: usize,
        stride: At,
        each: Vec<Conversion>,
        path: String,
    },
    Enum(Enum),
}

/// An enum whose tag decides what else is converted, or has another width in the file.
#[derive(Debug)]
pub(super) struct Enum {
    /// Of the tag.
    pub(super) at: At,
    pub(super) in_memory: Integer,
    pub(super) in_file: Integer,
    /// In the order of their tags.
    pub(super) variants: Vec<(i128, Vec<Conversion>)>,
    pub(super) type_name: String,
    pub(super) path: String,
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

/// The conversions between `layout` and a file's `dtype`. The error completes "cannot read".
pub(super) fn conversions(layout: &Layout, dtype: &Dtype) -> Result<Vec<Conversion>, String> {
    let mut list = Vec::new();
    let (path, outer) = (String::new(), String::new());
    Part { dtype, shape: &dtype.shape, at: At::default(), path, outer }.value(layout, &mut list)?;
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
}

/// The fields of a part that is a record.
struct Record<'a> {
    part: &'a Part<'a>,
    by_name: HashMap<&'a str, (usize, &'a Dtype)>,
}

type Mapped<T = ()> = Result<T, String>;

impl Part<'_> {
    fn value(&self, layout: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        match layout.kind {
            _ if form::is_half_float(layout) => self.numbers("f2", 1, 2, list),
            Kind::Struct { fields, .. } => self.fields(fields, &layout.name(), list),
            Kind::Array { element, len } if self.shape.first() == Some(&len) => {
                self.array(element, len, list)
            }
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => self.scalar(scalar, list),
            Kind::Bytes if self.code() == Some(&format!("V{}", layout.size)) => {
                push_copy(list, self.at, layout.size);
                Ok(())
            }
            Kind::Enum { tag, variants, .. } => self.enumeration(layout, tag, variants, list),
            _ => Err(self.mismatch(&format!("`{}`", layout.name()))),
        }
    }

    fn code(&self) -> Option<&str> {
        self.dtype.code().filter(|_| self.shape.is_empty())
    }

    fn is_big_endian(&self) -> bool {
        matches!(self.dtype.base, Base::Plain { big_endian: true, .. })
    }

    fn scalar(&self, scalar: Scalar, list: &mut Vec<Conversion>) -> Mapped {
        let Some(code) = form::code(scalar) else {
            let record = self.record("a 128-bit integer")?;
            let offsets = if cfg!(target_endian = "big") { [8, 0] } else { [0, 8] };
            return (0..2).try_for_each(|nth| {
                record.field(HALVES[nth], offsets[nth])?.scalar(form::halves(scalar)[nth], list)
            });
        };
        let parts = if matches!(scalar, Scalar::Complex32 | Scalar::Complex64) { 2 } else { 1 };
        self.numbers(&code, parts, scalar.size() / parts, list)
    }

    /// A value of type `code` that consists of `parts` numbers of `len` bytes.
    fn numbers(&self, code: &str, parts: usize, len: usize, list: &mut Vec<Conversion>) -> Mapped {
        if self.code() != Some(code) {
            return Err(self.mismatch(&Dtype::plain(code.to_owned(), parts * len).to_string()));
        }
        for part in 0..parts {
            let at = At { memory: self.at.memory + part * len, file: self.at.file + part * len };
            if len == 1 || self.is_big_endian() == cfg!(target_endian = "big") {
                push_copy(list, at, len);
            } else {
                list.push(Conversion::Reverse { at, len });
            }
        }
        Ok(())
    }

    fn array(&self, element: &Layout, count: usize, list: &mut Vec<Conversion>) -> Mapped {
        let (dtype, shape, at) = (self.dtype, &self.shape[1..], self.at);
        let first =
            Part { dtype, shape, at: At::default(), outer: self.whole_path(), path: String::new() };
        let mut inner = Vec::new();
        first.value(element, &mut inner).map_err(|reason| {
            // A difference in the axes reads better for the array as a whole.
            let expected = form::dtype_of(element).map(|it| it.repeated(&[count]));
            match expected {
                Ok(expected) if expected.shape != self.shape => {
                    self.mismatch(&expected.to_string())
                }
                _ => reason,
            }
        })?;
        let file = shape.iter().product::<usize>() * dtype.base_size;
        let stride = At { memory: element.size, file };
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

    fn fields(&self, fields: &[Field], name: &str, list: &mut Vec<Conversion>) -> Mapped {
        let by_name = |list: &mut Vec<Conversion>| {
            let record = self.record(&format!("the fields of `{name}`"))?;
            stored(fields).try_for_each(|field| {
                record.field(field.name, field.offset)?.value(field.layout, list)
            })
        };
        let Some(only) = newtype_field(fields) else { return by_name(list) };
        let at = At { memory: self.at.memory + only.offset, ..self.at };
        let mut inner = Vec::new();
        if let Err(reason) = (Part { at, ..self.clone() }).value(only.layout, &mut inner) {
            // The type that wrote the file may have had more fields.
            inner.clear();
            by_name(&mut inner).map_err(|_| reason)?;
        }
        for conversion in inner {
            match conversion {
                Conversion::Copy { at, len } => push_copy(list, at, len),
                other => list.push(other),
            }
        }
        Ok(())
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
        let record = self.record(&format!("the tag and variants of `{type_name}`"));
        let record = if payloads { Some(record?) } else { record.ok() };
        let stored_tag = record.as_ref().map_or(Ok(self.clone()), |it| it.field(TAG, 0))?;
        let signed = match stored_tag.code() {
            Some("i1" | "i2" | "i4" | "i8") => true,
            Some("u1" | "u2" | "u4" | "u8") => false,
            _ => return Err(stored_tag.mismatch(&format!("an integer for `{type_name}`"))),
        };
        if !payloads && stored_tag.code() == form::code(tag).as_deref() {
            return stored_tag.scalar(tag, list);
        }
        let (size, big_endian) = (stored_tag.dtype.base_size, stored_tag.is_big_endian());
        let in_file = Integer { size, signed, big_endian };
        let in_memory = Integer {
            size: tag.size(),
            signed: tag.is_signed_integer(),
            big_endian: cfg!(target_endian = "big"),
        };
        let mut arms = Vec::new();
        for variant in variants {
            let mut list = Vec::new();
            if let Some(record) = record.as_ref().filter(|_| has_payload(variant)) {
                record.field(variant.name, 0)?.fields(variant.fields, variant.name, &mut list)?;
            }
            arms.push((in_memory.value(variant.discriminant as u64), list));
        }
        arms.sort_by_key(|(tag, _)| *tag);
        let (at, path) = (stored_tag.at, self.path.clone());
        list.push(Conversion::Enum(Enum {
            at,
            in_memory,
            in_file,
            variants: arms,
            type_name,
            path,
        }));
        Ok(())
    }

    fn record(&self, expected: &str) -> Mapped<Record<'_>> {
        match &self.dtype.base {
            Base::Record(fields) if self.shape.is_empty() => {
                let fields = fields.iter().map(|it| (it.name.as_str(), (it.offset, &it.dtype)));
                Ok(Record { part: self, by_name: fields.collect() })
            }
            _ => Err(self.mismatch(expected)),
        }
    }

    fn whole_path(&self) -> String {
        join_path(&self.outer, &self.path)
    }

    fn mismatch(&self, expected: &str) -> String {
        let mut found = match self.dtype.base {
            Base::Plain { .. } => self.dtype.base_descr(),
            Base::Record(_) => format!("a record of {}", self.names()),
        };
        if !self.shape.is_empty() {
            found = format!("({found}, {})", literal::tuple(self.shape));
        }
        let path = self.whole_path();
        let subject =
            if path.is_empty() { "element".to_owned() } else { format!("field `{path}`") };
        format!(
            "its {subject} is {found}, but the program expects {expected}; nothing is converted"
        )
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
    /// The field `name`, which lies at `offset` in memory.
    fn field(&self, name: &str, offset: usize) -> Mapped<Part<'a>> {
        let Part { at, outer, path, .. } = self.part;
        // NumPy calls the fields of `dtype("i4, f8")` `f0` and `f1`.
        let unnamed = || self.by_name.get(&*format!("f{name}")).filter(|_| is_positional(name));
        let Some(&(in_file, dtype)) = self.by_name.get(name).or_else(unnamed) else {
            let missing = join_path(&self.part.whole_path(), name);
            return Err(format!("it has no field `{missing}`, only {}", self.part.names()));
        };
        let at = At { memory: at.memory + offset, file: at.file + in_file };
        Ok(Part {
            dtype,
            shape: &dtype.shape,
            at,
            outer: outer.clone(),
            path: join_path(path, name),
        })
    }
}

/// Lengthens the last conversion instead, if this continues it on both sides.
fn push_copy(list: &mut Vec<Conversion>, at: At, len: usize) {
    match list.last_mut() {
        Some(Conversion::Copy { at: last, len: before })
            if at == (At { memory: last.memory + *before, file: last.file + *before }) =>
        {
            *before += len;
        }
        _ => list.push(Conversion::Copy { at, len }),
    }
}
