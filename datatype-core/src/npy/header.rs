//! The start of a file: its magic bytes, version, and a Python `dict` that describes the array.

use std::io::{self, Read};

use super::dtype::{Dtype, Field, parse_shape};
use super::form::MOST_AXES;
use super::invalid::invalid_data;
use super::literal;
use super::stripes::Extent;
use super::trailer;
use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::Order;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const ZIP_MAGIC: &[u8] = b"PK";
/// The elements start at a multiple of this.
const ALIGNMENT: usize = 64;
/// Room for about ten thousand fields.
const LONGEST_TEXT: usize = 256 << 10;

/// What a file holds. See [`read_header`](super::read_header).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// Never an array.
    dtype: Dtype,
    shape: Vec<usize>,
    order: Order,
}

impl Header {
    /// The shape as NumPy shows it. Elements that are arrays, such as `[f64; 3]`, add their axes
    /// at the end.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The named fields of an element. An array of numbers has none.
    pub fn fields(&self) -> &[Field] {
        self.dtype.fields()
    }

    /// The type of an element.
    pub fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    /// How the array lies in the file. Any block can read either order.
    pub fn order(&self) -> Order {
        self.order
    }

    /// For an array of `global` values of type `value`, which all ranks keep in `order`.
    pub(super) fn new(value: &Dtype, global: &[usize], order: Order) -> Result<Self> {
        let mut value = value.clone();
        // In Fortran order, a value that is an array would be spread over the whole file.
        let in_one_piece = value.shape.is_empty() && global.len() > 1;
        let shape = [global, &std::mem::take(&mut value.shape)].concat();
        let header =
            Self { dtype: value, shape, order: if in_one_piece { order } else { Order::RowMajor } };
        let excess = if header.shape.len() > MOST_AXES {
            format!("{MOST_AXES} axes")
        } else if header.checked_data_len().is_none() {
            format!("{} bytes", i64::MAX / 2)
        } else if header.text().len() + ALIGNMENT > LONGEST_TEXT {
            format!("{LONGEST_TEXT} bytes of field names and types")
        } else {
            return Ok(header);
        };
        Err(ArgumentKind::TooLarge.error(format!(
            "an array of shape {:?} is past the limit of {excess} for a .npy file",
            header.shape
        )))
    }

    /// The same elements in the same places, for a `shape` that differs only in axes of length 1.
    pub(super) fn reshaped(&self, shape: Vec<usize>) -> Self {
        Self { shape, ..self.clone() }
    }

    /// The bytes that the elements take.
    pub(super) fn data_len(&self) -> u64 {
        self.checked_data_len().expect("a header's size is checked when it is made")
    }

    /// The array, if it begins at `start`, as values that have all its axes after the first `axes`.
    pub(super) fn extent(&self, axes: usize, start: u64) -> Extent {
        let (global, own) = self.shape.split_at(axes);
        let values = global.iter().map(|&len| len as u64).product();
        Extent { start, values, value_size: own.iter().product::<usize>() * self.dtype.base_size }
    }

    /// An empty axis excuses no other, so that every stride fits too.
    fn checked_data_len(&self) -> Option<u64> {
        let mut factors = self.shape.iter().chain([&self.dtype.base_size]).map(|&it| it as u64);
        let empty = factors.clone().any(|factor| factor == 0);
        let len = factors.try_fold(1, |len, factor| factor.max(1).checked_mul(len))?;
        (len <= i64::MAX as u64 / 2).then_some(if empty { 0 } else { len })
    }

    fn text(&self) -> String {
        format!(
            "{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}",
            self.dtype,
            if self.order == Order::ColumnMajor { "True" } else { "False" },
            literal::tuple(&self.shape)
        )
    }

    /// Everything before the first element, in the lowest version that can hold it.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let text = self.text();
        let padded = |width: usize| {
            let before = MAGIC.len() + 2 + width;
            (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before
        };
        let (version, width) = match text.is_ascii() {
            true if padded(2) <= u16::MAX.into() => (1, 2),
            true => (2, 4),
            false => (3, 4),
        };
        let len = padded(width);
        let spaces = " ".repeat(len - text.len() - 1);
        let length = &len.to_le_bytes()[..width];
        [MAGIC, &[version, 0], length, text.as_bytes(), spaces.as_bytes(), b"\n"].concat()
    }

    /// Reads a header's text from a file of `file_len` bytes, and says where the elements start.
    pub(super) fn read_text(mut file: impl Read, file_len: u64) -> io::Result<(String, u64)> {
        let cut =
            || invalid_data(format!("it is cut short: its {file_len} bytes end in the header"));
        let mut next = |len: usize| -> io::Result<_> {
            let mut bytes = Vec::new();
            file.by_ref().take(len as u64).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let start = next(MAGIC.len() + 2)?;
        let (version, width) = match start.strip_prefix(MAGIC) {
            Some(&[version @ 1, 0]) => (version, 2),
            Some(&[version @ (2 | 3), 0]) => (version, 4),
            Some([major, minor]) => {
                return Err(invalid_data(format!(
                    "it has version {major}.{minor} of the format; only 1.0 to 3.0 are known"
                )));
            }
            Some(_) => return Err(cut()),
            None if MAGIC.starts_with(&start) => return Err(cut()),
            None if start.starts_with(ZIP_MAGIC) => {
                return Err(invalid_data(
                    "it is a zip archive, such as a .npz; open it with `npy::Reader`",
                ));
            }
            None => return Err(invalid_data("it does not start as a .npy file does")),
        };
        let len = next(width)?.iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
        let data_start = (start.len() + width) as u64 + len;
        if data_start > file_len {
            return Err(cut());
        }
        if len > LONGEST_TEXT as u64 {
            return Err(invalid_data(format!("its header is longer than {LONGEST_TEXT} bytes")));
        }
        let bytes = next(len as usize)?;
        let text = if version == 3 {
            String::from_utf8(bytes).map_err(|_| invalid_data("its header is not UTF-8"))?
        } else {
            bytes.into_iter().map(char::from).collect()
        };
        Ok((text, data_start))
    }

    /// `available` is the number of bytes that follow the header.
    pub(super) fn parse(text: &str, available: u64) -> Result<Self, String> {
        let header = Self::parse_dict(text).map_err(|reason| format!("its header {reason}"))?;
        let (shape, size) = (literal::tuple(&header.shape), header.dtype.base_size);
        match header.checked_data_len() {
            Some(len) if len <= available => Ok(header),
            Some(len) => Err(format!(
                "it is cut short: the shape {shape} of {size}-byte elements takes {len} bytes, \
                 but only {available} follow the header"
            )),
            None => Err(format!("its header claims the shape {shape}, more than a file can hold")),
        }
    }

    /// Takes in what the text of the file's trailer says.
    pub(super) fn add_trailer(&mut self, text: &str) -> Result<(), String> {
        trailer::apply(text, &mut self.dtype).map_err(|reason| format!("its trailer {reason}"))
    }

    fn parse_dict(text: &str) -> Result<Self, String> {
        let dict = literal::parse(text)?;
        let entry = |wanted: &str| {
            let mut entries = dict.as_dict().into_iter().flatten();
            let found = entries.rfind(|(key, _)| key.as_string().is_some_and(|key| key == wanted));
            found.map(|(_, value)| value).ok_or(format!("lacks `{wanted}`"))
        };
        let dtype = Dtype::parse(entry("descr")?)?;
        if !dtype.shape.is_empty() {
            return Err("has axes in its `descr`, which belong in its `shape`".to_owned());
        }
        let order = match entry("fortran_order")?.as_boolean() {
            Some(true) => Order::ColumnMajor,
            Some(false) => Order::RowMajor,
            None => return Err("has a `fortran_order` that is neither True nor False".to_owned()),
        };
        Ok(Self { dtype, shape: parse_shape(entry("shape")?)?, order })
    }
}
