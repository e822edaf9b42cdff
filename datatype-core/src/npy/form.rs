//! How a Rust type appears in NumPy. docs/formats.md states these rules. Other programs rely on them.

use super::dtype::{Dtype, LARGEST_ELEMENT};
use super::literal::DEEPEST_BRACKETS;
use crate::base::error::{ArgumentKind, Error, Result, join_path};
use crate::types::layout::{Field, Kind, Layout, Scalar, Variant};

/// The field that holds the tag of an enum with payloads.
pub(super) const TAG: &str = "tag";
/// The fields that hold a 128-bit integer.
pub(super) const HALVES: [&str; 2] = ["low", "high"];

/// The limit of NumPy 1.
pub(super) const MOST_AXES: usize = 32;
/// A record takes two levels of brackets, and the header and a shape one each.
const DEEPEST_RECORDS: usize = (DEEPEST_BRACKETS - 2) / 2;

/// The fields that a file holds.
pub(super) fn stored(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().filter(|field| field.layout().size() > 0)
}

/// The one field of a newtype. The file shows it in the newtype's whole, whatever the `repr`.
pub(super) fn newtype_field(fields: &[Field]) -> Option<&Field> {
    let mut fields = stored(fields);
    fields.next().filter(|field| is_positional(field.stored_name()) && fields.next().is_none())
}

/// Whether this is the layout of `half::f16`, which NumPy has as `f2`.
pub(super) fn is_half_float(layout: &Layout) -> bool {
    layout.size() == 2
        && matches!(layout.fields(), [only] if only.name() == "f16_bits"
            && matches!(only.layout().node(), Kind::Scalar(Scalar::U16)))
}

pub(super) fn is_positional(name: &str) -> bool {
    name.parse::<usize>().is_ok()
}

pub(super) fn has_payload(variant: &Variant) -> bool {
    stored(variant.fields()).next().is_some()
}

/// The value of a variant's `tag`, which has at most eight bytes.
pub(super) fn number_of(tag: Scalar, variant: &Variant) -> i128 {
    let bits = variant.tag_bits().cast_signed();
    let unused = 128 - 8 * tag.size();
    if tag.is_signed_integer() { bits << unused >> unused } else { bits }
}

/// NumPy's code, such as `f8`. It has no 128-bit integers.
pub(super) fn code(scalar: Scalar) -> Option<String> {
    let kind = match scalar {
        Scalar::I128 | Scalar::U128 => return None,
        Scalar::Char => return Some("U1".to_owned()),
        Scalar::Bool => 'b',
        Scalar::F32 | Scalar::F64 => 'f',
        Scalar::Complex32 | Scalar::Complex64 => 'c',
        _ if scalar.is_signed_integer() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", scalar.size()))
}

/// The types of the [`HALVES`] of a 128-bit integer.
pub(super) fn halves(scalar: Scalar) -> [Scalar; 2] {
    [Scalar::U64, Scalar::integer(scalar.is_signed_integer(), 8)]
}

/// The dtype that `layout` is written as.
pub(super) fn dtype_of(layout: &Layout) -> Result<Dtype> {
    layout.refuse_opaque("stored in a file")?;
    let whole = TypePart { root: layout, path: String::new(), depth: 0 };
    let dtype = whole.value(layout)?;
    if dtype.size() == 0 {
        return Err(whole.refusal("has no bytes; store a type that has some"));
    }
    if dtype.size() > LARGEST_ELEMENT {
        return Err(
            whole.refusal(&format!("has more than {LARGEST_ELEMENT} bytes; store its parts"))
        );
    }
    Ok(dtype)
}

/// A part of the type that is being described.
struct TypePart<'a> {
    root: &'a Layout,
    path: String,
    depth: usize,
}

impl TypePart<'_> {
    fn value(&self, layout: &Layout) -> Result<Dtype> {
        match layout.node() {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => self.scalar(scalar),
            Kind::Bytes => Ok(Dtype::plain(format!("V{}", layout.size()), layout.size())),
            Kind::Array { element, len } => {
                let array = match layout.matrix() {
                    Some(matrix) => {
                        let mut entry = self.value(matrix.entry)?;
                        entry.meaning.matrices.push(entry.shape.len());
                        entry.repeated(&[matrix.rows, matrix.columns])
                    }
                    None => self.value(element)?.repeated(&[len]),
                };
                if array.shape.len() > MOST_AXES {
                    return Err(self.refusal(&format!("has more than {MOST_AXES} axes; join some")));
                }
                Ok(array)
            }
            _ if is_half_float(layout) => Ok(Dtype::plain("f2".to_owned(), 2)),
            Kind::Struct { fields, .. } => self.fields(fields),
            Kind::Enum { tag: Scalar::I128 | Scalar::U128, .. } => {
                Err(self.refusal("has a 128-bit tag, which NumPy lacks; use a narrower `repr`"))
            }
            Kind::Enum { tag, variants, .. } if variants.iter().any(has_payload) => {
                let mut parts = vec![(TAG.to_owned(), self.tag(tag, variants)?)];
                for variant in variants.iter().filter(|variant| has_payload(variant)) {
                    let dtype = self.inside(variant.name())?.fields(variant.fields())?;
                    parts.push((variant.name().to_owned(), dtype));
                }
                self.record(parts)
            }
            Kind::Enum { tag, variants, .. } => self.tag(tag, variants),
            Kind::Opaque(_) => unreachable!("opaque fields have been refused"),
        }
    }

    fn tag(&self, tag: Scalar, variants: &[Variant]) -> Result<Dtype> {
        let names = variants.iter().map(|variant| (number_of(tag, variant), variant.name().into()));
        let mut dtype = self.scalar(tag)?;
        dtype.meaning.variants = Some(names.collect());
        Ok(dtype)
    }

    fn scalar(&self, scalar: Scalar) -> Result<Dtype> {
        if let Some(code) = code(scalar) {
            return Ok(Dtype::plain(code, scalar.size()));
        }
        let half = |(name, half): (&str, _)| Ok((name.into(), self.inside(name)?.scalar(half)?));
        self.record(HALVES.into_iter().zip(halves(scalar)).map(half).collect::<Result<_>>()?)
    }

    fn fields(&self, fields: &[Field]) -> Result<Dtype> {
        if let Some(field) = newtype_field(fields) {
            return self.value(field.layout());
        }
        let part = |field: &Field| {
            let name = field.stored_name();
            Ok((name.to_owned(), self.inside(name)?.value(field.layout())?))
        };
        self.record(stored(fields).map(part).collect::<Result<_>>()?)
    }

    fn record(&self, parts: Vec<(String, Dtype)>) -> Result<Dtype> {
        Dtype::record(parts).map_err(|reason| self.refusal(&reason))
    }

    fn inside(&self, name: &str) -> Result<Self> {
        if name.is_empty() {
            return Err(self.refusal("has a field without a name, which NumPy takes for padding"));
        }
        if self.depth == DEEPEST_RECORDS {
            return Err(self.refusal(&format!("lies more than {DEEPEST_RECORDS} records deep")));
        }
        Ok(Self { root: self.root, path: join_path(&self.path, name), depth: self.depth + 1 })
    }

    fn refusal(&self, reason: &str) -> Error {
        let (name, subject) = (self.root.name(), subject(&self.path));
        ArgumentKind::Type
            .error(format!("`{name}` cannot be stored in a .npy file: {subject} {reason}"))
    }
}

fn subject(path: &str) -> String {
    if path.is_empty() { "it".to_owned() } else { format!("its field `{path}`") }
}
