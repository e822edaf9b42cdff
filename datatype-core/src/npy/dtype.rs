//! NumPy's description of an element, to and from the `descr` of a header.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use py_literal::Value;

use super::literal;

/// NumPy keeps an element's size in a C `int`.
pub(super) const LARGEST_ELEMENT: usize = i32::MAX as usize;

/// The limit of NumPy 2.
const MOST_AXES: usize = 64;

/// The type of a file's elements, or of one of their fields.
///
/// It prints as in a header, such as `'<f8'` or `[('id', '<u4'), ('pos', '<f8', (3,))]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub(super) base: Base,
    /// Empty unless this is an array of `base`.
    pub(super) shape: Vec<usize>,
    /// Of one `base`.
    pub(super) base_size: usize,
    pub(super) meaning: Meaning,
}

/// What NumPy's description leaves open, and a file's trailer says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Meaning {
    /// For an enum's tag, the name of each variant by its number.
    pub(super) variants: Option<BTreeMap<i128, String>>,
    /// For each pair of axes that are a matrix's rows and columns, how many axes follow them.
    pub(super) matrices: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Base {
    /// `code` is such as `f8`, `U1` or `M8[ns]`.
    Plain {
        code: String,
        big_endian: bool,
    },
    Record(Vec<Field>),
}

/// A named field of a file's elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub(super) name: String,
    pub(super) offset: usize,
    pub(super) dtype: Dtype,
}

impl Field {
    /// The name by which NumPy and [`read`](super::read) find the field.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field's type.
    pub fn dtype(&self) -> &Dtype {
        &self.dtype
    }
}

impl Dtype {
    /// The fields, in the file's order. A number has none.
    pub fn fields(&self) -> &[Field] {
        if let Base::Record(fields) = &self.base { fields } else { &[] }
    }

    /// The lengths of the axes, if this is an array inside an element.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// NumPy's code for the kind and size of a number, such as `f8` or `u1`. A record has none.
    pub fn code(&self) -> Option<&str> {
        if let Base::Plain { code, .. } = &self.base { Some(code) } else { None }
    }

    /// The bytes that one value takes in the file.
    pub fn size(&self) -> usize {
        self.shape.iter().fold(self.base_size, |size, &len| size.saturating_mul(len))
    }

    fn new(base: Base, base_size: usize) -> Self {
        Self { base, shape: Vec::new(), base_size, meaning: Meaning::default() }
    }

    pub(super) fn plain(code: String, size: usize) -> Self {
        Self::new(Base::Plain { code, big_endian: false }, size)
    }

    /// The fields side by side. One without a name is padding.
    pub(super) fn record(parts: Vec<(String, Self)>) -> Result<Self, String> {
        let mut names = HashSet::new();
        if let Some((name, _)) = parts.iter().find(|(it, _)| !it.is_empty() && !names.insert(it)) {
            return Err(format!("has two fields named `{}`", name.escape_debug()));
        }
        let (mut fields, mut size) = (Vec::new(), 0_usize);
        for (name, dtype) in parts {
            let offset = size;
            size = size.saturating_add(dtype.size());
            fields.extend((!name.is_empty()).then_some(Field { name, offset, dtype }));
        }
        if size > LARGEST_ELEMENT {
            return Err(too_large());
        }
        Ok(Self::new(Base::Record(fields), size))
    }

    /// An array of this.
    pub(super) fn repeated(mut self, shape: &[usize]) -> Self {
        self.shape.splice(..0, shape.iter().copied());
        self
    }

    /// The error completes "its header".
    pub(super) fn parse(descr: &Value) -> Result<Self, String> {
        match descr {
            Value::String(text) => Self::parse_plain(text),
            Value::List(fields) => {
                Self::record(fields.iter().map(Self::parse_field).collect::<Result<_, _>>()?)
            }
            Value::Tuple(parts) => Self::parse_array(parts),
            _ => Err(no_dtype()),
        }
    }

    fn parse_field(field: &Value) -> Result<(String, Self), String> {
        let (name, rest) = field.as_tuple().and_then(|it| it.split_first()).ok_or_else(no_dtype)?;
        // A field with a title has `(title, name)` here.
        let name = name.as_tuple().and_then(|pair| pair.last()).unwrap_or(name);
        Ok((name.as_string().ok_or_else(no_dtype)?.clone(), Self::parse_array(rest)?))
    }

    fn parse_array(parts: &[Value]) -> Result<Self, String> {
        match parts {
            [base] => Self::parse(base),
            [base, shape] => Ok(Self::parse(base)?.repeated(&parse_shape(shape)?)),
            _ => Err(no_dtype()),
        }
    }

    fn parse_plain(text: &str) -> Result<Self, String> {
        let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
        let code = if code == "?" { "b1" } else { code };
        let unknown = || format!("has the unknown dtype {}", literal::string(text));
        let (kind, rest) = code.split_at_checked(1).ok_or_else(unknown)?;
        let (digits, unit) = match kind {
            "O" => {
                return Err("describes Python objects, which are stored as a pickle; convert \
                            them to numbers or a structured dtype before saving"
                    .to_owned());
            }
            "b" | "i" | "u" | "f" | "c" | "S" | "V" => (rest, 1),
            "M" | "m" => (rest.split('[').next().unwrap_or(rest), 1),
            "U" => (rest, 4),
            _ => return Err(unknown()),
        };
        let size = digits.parse::<usize>().map_err(|_| unknown())?.saturating_mul(unit);
        if size > LARGEST_ELEMENT {
            return Err(too_large());
        }
        let big_endian = has_byte_order(code, size)
            && (text.starts_with('>') || (cfg!(target_endian = "big") && !text.starts_with('<')));
        let base = Base::Plain { code: code.to_owned(), big_endian };
        Ok(Self::new(base, size))
    }

    /// The `descr` of one `base`.
    pub(super) fn base_descr(&self) -> String {
        let fields = match &self.base {
            Base::Record(fields) => fields,
            Base::Plain { code, big_endian } => {
                let ordered = has_byte_order(code, self.base_size);
                let order = if ordered { ["<", ">"][usize::from(*big_endian)] } else { "|" };
                return literal::string(&format!("{order}{code}"));
            }
        };
        let padding = |len: usize| (len > 0).then(|| format!("('', '|V{len}')"));
        let (mut parts, mut end) = (Vec::new(), 0);
        for Field { name, offset, dtype } in fields {
            parts.extend(padding(offset - end));
            let shape = (!dtype.shape.is_empty()).then(|| literal::tuple(&dtype.shape));
            let words = [literal::string(name), dtype.base_descr()].into_iter().chain(shape);
            parts.push(format!("({})", words.collect::<Vec<_>>().join(", ")));
            end = offset + dtype.size();
        }
        parts.extend(padding(self.base_size - end));
        format!("[{}]", parts.join(", "))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.shape.is_empty() {
            f.write_str(&self.base_descr())
        } else {
            write!(f, "({}, {})", self.base_descr(), literal::tuple(&self.shape))
        }
    }
}

/// The error completes "its header".
pub(super) fn parse_shape(shape: &Value) -> Result<Vec<usize>, String> {
    let lengths = shape.as_tuple().map_or(std::slice::from_ref(shape), Vec::as_slice);
    if lengths.len() > MOST_AXES {
        return Err(format!("has a shape of more than {MOST_AXES} axes"));
    }
    let length = |value: &Value| usize::try_from(value.as_integer()?).ok();
    let lengths: Option<_> = lengths.iter().map(length).collect();
    lengths.ok_or_else(|| "has a shape that is not a tuple of lengths".to_owned())
}

fn has_byte_order(code: &str, size: usize) -> bool {
    size > 1 && !code.starts_with(['S', 'V'])
}

fn no_dtype() -> String {
    "has a `descr` that is not a dtype".to_owned()
}

fn too_large() -> String {
    format!("has a record or field of more than {LARGEST_ELEMENT} bytes, which is NumPy's limit")
}
