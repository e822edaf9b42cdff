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
    /// Such as "a struct" or "f64". Parts of different forms cannot be compared any further.
    form: String,
    /// A field's offset, or a variant's discriminant.
    position: u128,
    fingerprint: u64,
    /// Such as `pos: [f64; 3]`.
    label: String,
    /// Such as "24 bytes at offset 8".
    details: String,
}

/// Something of each of the two ranks that are compared.
#[derive(Clone, Copy)]
pub(super) struct Both<T> {
    /// Rank 0's.
    pub(super) first: T,
    /// That of the lowest rank whose layout is another.
    pub(super) other: T,
}

impl<T> Both<T> {
    pub(super) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Both<U> {
        Both { first: convert(self.first), other: convert(self.other) }
    }
}

pub(super) struct Difference {
    /// Empty for the type itself.
    pub(super) path: String,
    pub(super) descriptions: Both<String>,
}

/// `compare` takes this rank's outlines, and returns those of the two ranks that differ.
pub(super) fn first_difference(
    layout: &'static Layout,
    mut compare: impl FnMut(Vec<Outline>) -> Result<Both<Vec<Outline>>>,
) -> Result<Difference> {
    let mut parts = vec![Part::Field(Field::new("", 0, layout))];
    let mut path = String::new();
    let mut differing: Both<Option<Outline>> = Both { first: None, other: None };
    loop {
        let level = compare(parts.iter().map(Part::outline).collect())?;
        // If all parts agree, the whole differs in its size or in how it is sent.
        let Some(index) = first_mismatch(&level) else { break };
        differing = level.map(|outlines| outlines.into_iter().nth(index));
        let named = differing.first.as_ref().or(differing.other.as_ref());
        path = join_path(&path, named.map_or("", |part| &part.name));
        match &differing {
            Both { first: Some(first), other: Some(other) } if first.differs_inside(other) => {
                parts = parts.get(index).map(Part::parts).unwrap_or_default();
            }
            _ => break,
        }
    }
    let show_form = matches!(
        &differing,
        Both { first: Some(first), other: Some(other) } if first.form != other.form
    );
    let describe = |part: Outline| part.describe(show_form);
    let descriptions = differing.map(|part| part.map_or_else(|| "nothing".to_owned(), describe));
    Ok(Difference { path, descriptions })
}

/// The index of the first part that differs, or that only one of the ranks has.
fn first_mismatch(Both { first, other }: &Both<Vec<Outline>>) -> Option<usize> {
    let alike = first.iter().zip(other).take_while(|(first, other)| first.matches(other)).count();
    (alike < first.len().max(other.len())).then_some(alike)
}

impl Outline {
    fn matches(&self, other: &Self) -> bool {
        self.name == other.name
            && self.position == other.position
            && self.fingerprint == other.fingerprint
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
    Variant { tag: Scalar, variant: Variant },
}

impl Part {
    fn parts(&self) -> Vec<Self> {
        let all = |fields: &[Field]| fields.iter().copied().map(Self::Field).collect();
        match self {
            Self::Variant { variant, .. } => all(variant.fields()),
            Self::Field(field) => match field.layout().node() {
                Kind::Struct { fields, .. } => all(fields),
                Kind::Array { element, .. } => all(&[Field::new("[0]", 0, element)]),
                Kind::Enum { tag, variants, .. } => {
                    variants.iter().map(|&variant| Self::Variant { tag, variant }).collect()
                }
                _ => Vec::new(),
            },
        }
    }

    fn outline(&self) -> Outline {
        match *self {
            Self::Field(field) => {
                let name = field.name();
                let offset = field.offset();
                let layout = field.layout();
                let type_name = layout.name();
                let size = layout.size();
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
            Self::Variant { tag, variant } => {
                let name = variant.name();
                let discriminant = variant.tag_bits();
                let hash = variant.fields().iter().fold(Fingerprint::new(), |hash, field| {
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
