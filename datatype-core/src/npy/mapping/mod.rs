//! Matches a type's fields with a file's by name, and lists the conversions between them.

mod enums;
mod matrices;
mod structs;

pub use matrices::MatrixAxes;

use super::conversion::{At, Conversion, push_copy};
use super::dtype::{Base, Dtype};
use super::form::{self, HALVES};
use super::literal;
use super::number::{Cast, Number};
use crate::base::error::join_path;
use crate::types::layout::{Kind, Layout, Scalar};

/// A message lists this many of a file's fields.
const MOST_NAMES_SHOWN: usize = 20;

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
