//! A member as XDMF can see it: rows of one size, each with some columns of numbers.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::super::archive::{Contents, Entry, shown};
use super::super::dtype::{Base, Dtype, LARGEST_ELEMENT};
use super::super::header::Header;
use super::super::invalid::invalid_data;
use super::super::literal;
use crate::base::error::join_path;
use crate::cells::geometry::Order;

/// An array of structs inside an element has columns for each, and ParaView lists them all.
const MOST_COLUMNS: usize = 1000;

/// The error for what XDMF cannot describe.
pub(super) fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, reason.into())
}

pub(super) struct Table {
    pub(super) member: String,
    /// Of the first row, in the file.
    pub(super) start: u64,
    /// The array's axes, as NumPy has them.
    pub(super) shape: Vec<usize>,
    pub(super) order: Order,
    pub(super) row_size: usize,
    pub(super) columns: Vec<Column>,
}

/// Some numbers that lie side by side in each row.
#[derive(Clone)]
pub(super) struct Column {
    /// Empty for the element itself.
    pub(super) field: String,
    pub(super) offset: usize,
    pub(super) number: Number,
    pub(super) components: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    /// XDMF's word for the type.
    pub(super) kind: &'static str,
    pub(super) size: usize,
    pub(super) big_endian: bool,
}

impl Table {
    /// The member's first `axes` are the array's.
    pub(super) fn read(
        file: &File,
        entry: &Entry,
        member: &str,
        axes: usize,
        left_out: &[&str],
    ) -> io::Result<Self> {
        if entry.deflated_len.is_some() {
            return Err(refusal(
                "it is compressed, so XDMF cannot point into it; save it with `numpy.savez`",
            ));
        }
        let mut contents = Contents::of_member(file, entry);
        let (text, header_len) = Header::read_text(contents.stream_from(entry.start), entry.len)?;
        let header = Header::parse(&text, entry.len - header_len).map_err(invalid_data)?;
        let Some((shape, own_axes)) = header.shape().split_at_checked(axes) else {
            let shape = literal::tuple(header.shape());
            return Err(refusal(format!("its shape is {shape}, which has not {axes} axes")));
        };
        if header.order() == Order::ColumnMajor && own_axes.iter().any(|&len| len > 1) {
            return Err(refusal(
                "it is in Fortran order, which keeps a vector's components apart; save it in C order",
            ));
        }
        let row = header.dtype().clone().repeated(own_axes);
        if row.size() > LARGEST_ELEMENT {
            return Err(refusal(format!("it has {} bytes for each point", row.size())));
        }
        let mut flattening = Flattening { left_out, columns: Vec::new(), parts_seen: 0 };
        flattening.add(&row, String::new(), 0)?;
        Ok(Self {
            member: member.to_owned(),
            start: entry.start + header_len,
            shape: shape.to_vec(),
            order: header.order(),
            row_size: row.size(),
            columns: flattening.columns,
        })
    }

    /// The coordinates in `field`, which is an array or has the fields `x`, `y` and perhaps `z`.
    pub(super) fn position(&self, field: &str) -> io::Result<Column> {
        let named = |name: &str| self.columns.iter().find(|column| column.field == name);
        let axis = |name: &str| named(&join_path(field, name)).filter(|it| it.components == 1);
        let of_fields = || {
            let axes = Vec::from_iter(["x", "y", "z"].into_iter().map_while(axis));
            let first = *axes.first()?;
            let follows = |(nth, column): (usize, &&Column)| {
                column.number == first.number
                    && column.offset == first.offset + nth * first.number.size
            };
            let are_adjacent = axes.iter().enumerate().all(follows);
            are_adjacent.then(|| Column { components: axes.len(), ..first.clone() })
        };
        let found = named(field).cloned().or_else(of_fields);
        found.filter(|column| matches!(column.components, 2 | 3)).ok_or_else(|| {
            let fields = Vec::from_iter(self.columns.iter().map(|column| shown(&column.field)));
            refusal(format!(
                "the position {} is neither two or three numbers, nor has the fields `x`, `y` and \
                 `z` in a row; the fields are {}",
                shown(field),
                fields.join(", ")
            ))
        })
    }
}

struct Flattening<'a> {
    left_out: &'a [&'a str],
    columns: Vec<Column>,
    parts_seen: usize,
}

impl Flattening<'_> {
    fn add(&mut self, dtype: &Dtype, field: String, offset: usize) -> io::Result<()> {
        if self.left_out.contains(&field.as_str()) || dtype.size() == 0 {
            return Ok(());
        }
        let count = dtype.size() / dtype.base_size;
        self.parts_seen += if dtype.code().is_some() { 1 } else { count };
        if self.parts_seen > MOST_COLUMNS {
            return Err(refusal(format!(
                "it has over {MOST_COLUMNS} fields, up to {}; leave some out with `Xdmf::without`",
                shown(&field)
            )));
        }
        match &dtype.base {
            Base::Record(fields) => (0..count).try_for_each(|nth| {
                let whole = if count == 1 { field.clone() } else { format!("{field}[{nth}]") };
                let start = offset + nth * dtype.base_size;
                fields.iter().try_for_each(|part| {
                    self.add(&part.dtype, join_path(&whole, &part.name), start + part.offset)
                })
            }),
            Base::Plain { code, big_endian } => {
                let Some((kind, size)) = number_type(code) else {
                    let subject = if field.is_empty() {
                        "element".to_owned()
                    } else {
                        format!("field {}", shown(&field))
                    };
                    return Err(refusal(format!(
                        "its {subject} is {}, for which XDMF has no type; leave it out with \
                         `Xdmf::without`",
                        dtype.base_descr()
                    )));
                };
                let number = Number { kind, size, big_endian: *big_endian };
                self.columns.push(Column {
                    field,
                    offset,
                    number,
                    components: dtype.size() / size,
                });
                Ok(())
            }
        }
    }
}

/// XDMF's name and size for NumPy's `code`. A complex number is two of them.
fn number_type(code: &str) -> Option<(&'static str, usize)> {
    Some(match code {
        "i1" => ("Char", 1),
        "u1" | "b1" => ("UChar", 1),
        "i2" => ("Short", 2),
        "u2" => ("UShort", 2),
        "i4" => ("Int", 4),
        "u4" | "U1" => ("UInt", 4),
        // VTK takes an unsigned integer of eight bytes for two of four.
        "i8" | "u8" => ("Int", 8),
        _ if code.starts_with("M8") || code.starts_with("m8") => ("Int", 8),
        "f4" | "c8" => ("Float", 4),
        "f8" | "c16" => ("Float", 8),
        _ => return None,
    })
}
