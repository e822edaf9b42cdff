//! Finds the first field in which two ranks' layouts differ.
//!
//! The two descend their trees in step and show each other one level at a time, so the work
//! grows with the path to the field rather than with the whole type.

use mpi_datatype_derive::MpiMessage;

use crate::base::error::{Result, join_path};
use crate::types::layout::{Field, Fingerprint, Kind, Layout, Scalar, Variant};

/// What one rank tells the others about a field or variant.
#[derive(Clone, MpiMessage)]
#[mpi(crate = "crate")]
pub(super) struct Outline {
    name: String,
    /// Parts of different forms cannot be compared any further.
    form: String,
    /// A field's offset, or a variant's discriminant.
    position: u128,
    fingerprint: u64,
    label: String,
    details: String,
}

pub(super) struct Difference {
    /// Empty for the type itself.
    pub(super) path: String,
    pub(super) descriptions: [String; 2],
}

/// `compare` takes this rank's outlines, and returns those of the two ranks that differ.
pub(super) fn first_difference(
    layout: &'static Layout,
    mut compare: impl FnMut(Vec<Outline>) -> Result<[Vec<Outline>; 2]>,
) -> Result<Difference> {
    let mut parts = vec![Part::Field(Field::new("", 0, layout))];
    let (mut path, mut pair) = (String::new(), [None, None]);
    loop {
        let levels = compare(parts.iter().map(Part::outline).collect())?;
        let pair_at = |index| levels.each_ref().map(|level| level.get(index));
        let Some(index) = (0..levels[0].len().max(levels[1].len())).find(|&index| {
            let [first, second] = pair_at(index).map(|part| part.map(Outline::identity));
            first != second
        }) else {
            // The parts agree, so the whole differs in its size or in how it is sent.
            break;
        };
        pair = pair_at(index).map(Option::<&Outline>::cloned);
        path = join_path(&path, pair.iter().flatten().next().map_or("", |part| &part.name));
        match &pair {
            [Some(first), Some(second)] if first.differs_inside(second) => {
                parts = parts.get(index).map(Part::parts).unwrap_or_default();
            }
            _ => break,
        }
    }
    let show_form = matches!(&pair, [Some(first), Some(second)] if first.form != second.form);
    let describe = |part: Outline| part.describe(show_form);
    let descriptions = pair.map(|part| part.map_or_else(|| "nothing".to_owned(), describe));
    Ok(Difference { path, descriptions })
}

impl Outline {
    fn identity(&self) -> (&str, u128, u64) {
        (&self.name, self.position, self.fingerprint)
    }

    fn differs_inside(&self, other: &Self) -> bool {
        self.name == other.name && self.form == other.form && self.fingerprint != other.fingerprint
    }

    fn describe(self, show_form: bool) -> String {
        let Self { label, form, details, .. } = self;
        if show_form && !label.ends_with(&form) {
            format!("`{label}` ({form}, {details})")
        } else {
            format!("`{label}` ({details})")
        }
    }
}

enum Part {
    Field(Field),
    Variant(Scalar, Variant),
}

impl Part {
    fn parts(&self) -> Vec<Self> {
        let all = |fields: &[Field]| fields.iter().copied().map(Self::Field).collect();
        match self {
            Self::Variant(_, variant) => all(variant.fields()),
            Self::Field(field) => match field.layout().node() {
                Kind::Struct { fields, .. } => all(fields),
                Kind::Array { element, .. } => all(&[Field::new("[0]", 0, element)]),
                Kind::Enum { tag, variants, .. } => {
                    variants.iter().map(|variant| Self::Variant(tag, *variant)).collect()
                }
                _ => Vec::new(),
            },
        }
    }

    fn outline(&self) -> Outline {
        match *self {
            Self::Field(field) => {
                let (name, offset, layout) = (field.name(), field.offset(), field.layout());
                let (type_name, size) = (layout.name(), layout.size());
                let plural = if size == 1 { "" } else { "s" };
                let sent = if layout.sends_padding() { ", `send_padding`" } else { "" };
                let (label, place) = if name.is_empty() {
                    (type_name, String::new())
                } else {
                    (format!("{name}: {type_name}"), format!(" at offset {offset}"))
                };
                Outline {
                    name: name.to_owned(),
                    form: form_of(layout),
                    position: offset as u128,
                    fingerprint: layout.fingerprint(),
                    label,
                    details: format!("{size} byte{plural}{place}{sent}"),
                }
            }
            Self::Variant(tag, variant) => {
                let (name, fields) = (variant.name(), variant.fields());
                let discriminant = variant.tag_bits();
                let hash = fields.iter().fold(Fingerprint::new(), |hash, field| {
                    hash.name(field.name())
                        .word(field.offset() as u64)
                        .word(field.layout().fingerprint())
                });
                Outline {
                    name: name.to_owned(),
                    form: String::new(),
                    position: discriminant,
                    fingerprint: hash.finish(),
                    label: name.to_owned(),
                    details: format!("discriminant {}", tag.decimal(discriminant)),
                }
            }
        }
    }
}

fn form_of(layout: &Layout) -> String {
    let name = |scalar: Scalar| format!("{scalar:?}").to_lowercase();
    match layout.node() {
        Kind::Scalar(scalar) => name(scalar),
        Kind::NonZero(scalar) => format!("NonZero<{}>", name(scalar)),
        Kind::Bytes | Kind::Opaque(_) => "plain bytes".to_owned(),
        Kind::Array { len, .. } => format!("an array of {len}"),
        Kind::Struct { .. } => "a struct".to_owned(),
        Kind::Enum { tag, .. } => format!("an enum tagged by {}", name(tag)),
    }
}
