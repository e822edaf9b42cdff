//! Matches a type's fields with a file's by name, and lists the conversions between them.

use std::collections::HashMap;

use super::conversion::{Arm, At, Conversion, Enum, Integer, push_copy};
use super::dtype::{Base, Dtype};
use super::form::{self, HALVES, TAG, has_payload, is_positional, newtype_field, stored};
use super::literal;
use super::variants::Enumeration;
use crate::base::error::join_path;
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
    by_name: HashMap<&'a str, (usize, &'a Dtype)>,
}

type Mapped<T = ()> = Result<T, String>;

impl Part<'_> {
    fn value(&self, layout: &Layout, list: &mut Vec<Conversion>) -> Mapped {
        if let Some(matrix) = layout.matrix() {
            return self.matrix(layout, matrix, list);
        }
        match layout.node() {
            _ if form::is_half_float(layout) => self.numbers("f2", 1, 2, list),
            Kind::Struct { fields, .. } => self.fields(fields, &layout.name(), list),
            Kind::Array { element, len } if self.shape.first() == Some(&len) => {
                self.array(element, len, list)
            }
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => self.scalar(scalar, list),
            Kind::Bytes if self.code() == Some(&format!("V{}", layout.size())) => {
                push_copy(list, self.at, layout.size());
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

    /// The first element along the next `axes`.
    fn first_element(&self, axes: usize) -> Self {
        let shape = &self.shape[axes..];
        Self { shape, at: At::default(), outer: self.whole_path(), path: String::new(), ..*self }
    }

    /// The bytes that it takes in the file.
    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.base_size
    }

    fn array(&self, element: &Layout, count: usize, list: &mut Vec<Conversion>) -> Mapped {
        let at = self.at;
        let first = self.first_element(1);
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
            return self.array(column, columns, list);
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
            list.extend((0..columns).map(|nth| Conversion::Zero {
                at: At {
                    memory: self.at.memory + nth * column.size() + rows * entry.size(),
                    file: 0,
                },
                len: (lanes - rows) * entry.size(),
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

    fn fields(&self, fields: &[Field], name: &str, list: &mut Vec<Conversion>) -> Mapped {
        let by_name = |list: &mut Vec<Conversion>| {
            let record = self.record(&format!("the fields of `{name}`"))?;
            stored(fields).try_for_each(|field| {
                record.field(field.name(), field.offset())?.value(field.layout(), list)
            })
        };
        let Some(only) = newtype_field(fields) else { return by_name(list) };
        let at = At { memory: self.at.memory + only.offset(), ..self.at };
        let mut inner = Vec::new();
        if let Err(reason) = (Part { at, ..self.clone() }).value(only.layout(), &mut inner) {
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
        // The enum that wrote the file may have had no payloads yet, if the file says so.
        let needs_record = payloads && self.dtype.meaning.variants.is_none();
        let record = if needs_record { Some(record?) } else { record.ok() };
        let stored_tag = record.as_ref().map_or(Ok(self.clone()), |it| it.field(TAG, 0))?;
        let signed = match stored_tag.code() {
            Some("i1" | "i2" | "i4" | "i8") => true,
            Some("u1" | "u2" | "u4" | "u8") => false,
            _ => return Err(stored_tag.mismatch(&format!("an integer for `{type_name}`"))),
        };
        let match_payload = |variant: &Variant| {
            let part = record.as_ref().and_then(|record| record.field(variant.name(), 0).ok());
            let Some(part) = part else { return Ok(None) };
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
            return stored_tag.scalar(tag, list);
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
            unmarked: self.part.unmarked,
        })
    }
}
