//! Layouts as a list of named definitions, the form that all three languages need.

use std::collections::HashMap;

use crate::base::error::{Error, Result, join_path};
use crate::types::layout::{Field, Kind, Layout, Scalar, Variant};

/// MPI's type constructors count in `int`, and so does numpy's item size.
const LARGEST_TYPE: usize = i32::MAX as usize;

/// A type that the user asked for.
#[derive(Clone, Debug)]
pub(super) struct Root {
    pub(super) layout: &'static Layout,
    pub(super) name: Option<String>,
}

pub(super) struct Model {
    language: &'static str,
    /// Each comes after those that it uses.
    pub(super) definitions: Vec<Definition>,
    /// The definition of each root, and the name that the user chose for it.
    pub(super) roots: Vec<(usize, Option<String>)>,
    /// `type_name` alone may be the same for two types.
    known: HashMap<(&'static str, u64, usize), usize>,
}

#[derive(Clone)]
pub(super) struct Definition {
    /// For a variant, that of its enum.
    pub(super) layout: &'static Layout,
    pub(super) shape: Form,
    /// In wire order, without those of size zero.
    pub(super) members: Vec<Component>,
    /// Where it was first met.
    place: Origin,
}

#[derive(Clone)]
pub(super) enum Form {
    /// Another name for the type of its one member.
    Alias,
    Struct,
    /// An enum with payloads. Its members are the tag and the payload's bytes; `views` has the
    /// name and definition of each variant with fields.
    Union {
        views: Vec<(&'static str, usize)>,
    },
    /// An enum seen as one variant. Its members are the tag and that variant's fields.
    View {
        variant: &'static str,
    },
}

#[derive(Clone)]
pub(super) struct Component {
    pub(super) name: &'static str,
    /// We made the name up, so it gives way to the user's.
    pub(super) invented: bool,
    pub(super) offset: usize,
    pub(super) size: usize,
    pub(super) of: Type,
}

#[derive(Clone)]
pub(super) struct Type {
    pub(super) element: BaseType,
    /// Outermost first; empty unless it is an array.
    pub(super) dimensions: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BaseType {
    Scalar(Scalar),
    Defined(usize),
}

#[derive(Clone)]
struct Origin {
    root: &'static Layout,
    path: String,
}

impl Origin {
    fn field(&self, name: &str) -> Self {
        Self { root: self.root, path: join_path(&self.path, name) }
    }
}

impl Type {
    pub(super) fn bytes(count: usize) -> Self {
        Self { element: BaseType::Scalar(Scalar::U8), dimensions: vec![count] }
    }

    fn single(element: BaseType) -> Self {
        Self { element, dimensions: Vec::new() }
    }
}

impl Component {
    pub(super) fn invented(name: &'static str, offset: usize, size: usize, of: Type) -> Self {
        Self { name, invented: true, offset, size, of }
    }
}

impl Definition {
    /// The tag's type and the variants, if this defines an enum.
    pub(super) fn enumeration(&self) -> Option<(Scalar, &'static [Variant])> {
        match (self.layout.node(), &self.shape) {
            (_, Form::View { .. }) => None,
            (Kind::Enum { tag, variants, .. }, _) => Some((tag, variants)),
            _ => None,
        }
    }

    /// The Rust type or variant, with its module path.
    pub(super) fn rust_path(&self) -> String {
        match self.shape {
            Form::View { variant } => format!("{}::{variant}", self.layout.full_name()),
            _ => self.layout.full_name().to_owned(),
        }
    }
}

impl Model {
    pub(super) fn new(roots: &[Root], language: &'static str) -> Result<Self> {
        let mut model =
            Self { language, definitions: Vec::new(), roots: Vec::new(), known: HashMap::new() };
        for Root { layout, name } in roots {
            layout.refuse_opaque("exported")?;
            let place = Origin { root: layout, path: String::new() };
            if layout.size() == 0 {
                return Err(model.refusal(place, "has size zero; give it a field, or leave it out"));
            }
            let index = model.define(layout, &place)?;
            model.roots.push((index, name.clone()));
        }
        Ok(model)
    }

    /// The error for a member that the language cannot express. `reason` follows its name.
    pub(super) fn refuse(&self, owner: &Definition, member: &Component, reason: &str) -> Error {
        let name = if member.invented { "" } else { member.name };
        let place = if name.is_empty() { owner.place.clone() } else { owner.place.field(name) };
        self.refusal(place, reason)
    }

    fn refusal(&self, place: Origin, reason: &str) -> Error {
        Error::Export {
            type_name: place.root.name(),
            language: self.language,
            field: place.path,
            reason: reason.to_owned(),
        }
    }

    /// Fails at the first 128-bit integer, or array of more than `most_dimensions` dimensions.
    pub(super) fn check_members(&self, most_dimensions: usize) -> Result<()> {
        for owner in &self.definitions {
            for member in &owner.members {
                let of = self.resolve(&member.of, |_| true);
                let reason = if matches!(of.element, BaseType::Scalar(Scalar::I128 | Scalar::U128))
                {
                    "needs a 128-bit integer, which that language lacks; use 64-bit integers".into()
                } else if of.dimensions.len() > most_dimensions {
                    format!("has more than {most_dimensions} dimensions; merge some of them")
                } else {
                    continue;
                };
                return Err(self.refuse(owner, member, &reason));
            }
        }
        Ok(())
    }

    /// `of`, with each alias that `expand` accepts replaced by what it stands for.
    pub(super) fn resolve(&self, of: &Type, expand: fn(&Definition) -> bool) -> Type {
        let mut of = of.clone();
        while let BaseType::Defined(index) = of.element
            && let alias @ Definition { shape: Form::Alias, .. } = &self.definitions[index]
            && expand(alias)
        {
            of.element = alias.members[0].of.element;
            of.dimensions.extend(&alias.members[0].of.dimensions);
        }
        of
    }

    fn define(&mut self, layout: &'static Layout, place: &Origin) -> Result<usize> {
        let key = (layout.full_name(), layout.fingerprint(), layout.align());
        if let Some(index) = self.known.get(&key) {
            return Ok(*index);
        }
        let (shape, members) = match layout.node() {
            Kind::Struct { fields, transparent } => {
                let shape = if transparent { Form::Alias } else { Form::Struct };
                (shape, self.members(fields, place)?)
            }
            Kind::Enum { tag, variants, payload, .. } => {
                let tag =
                    Component::invented("tag", 0, tag.size(), Type::single(BaseType::Scalar(tag)));
                if payload.len == 0 {
                    (if tag.size == layout.size() { Form::Alias } else { Form::Struct }, vec![tag])
                } else {
                    let views = self.views(layout, &tag, variants, place)?;
                    let bytes = Type::bytes(payload.len);
                    let payload =
                        Component::invented("payload", payload.offset, payload.len, bytes);
                    (Form::Union { views }, vec![tag, payload])
                }
            }
            _ => {
                let of = self.type_of(layout, place)?;
                (Form::Alias, vec![Component::invented("value", 0, layout.size(), of)])
            }
        };
        let index = self.push(Definition { layout, shape, members, place: place.clone() })?;
        self.known.insert(key, index);
        Ok(index)
    }

    fn views(
        &mut self,
        layout: &'static Layout,
        tag: &Component,
        variants: &[Variant],
        place: &Origin,
    ) -> Result<Vec<(&'static str, usize)>> {
        let mut views = Vec::new();
        for variant in variants {
            let place = place.field(variant.name());
            let mut members = self.members(variant.fields(), &place)?;
            if !members.is_empty() {
                members.insert(0, tag.clone());
                let shape = Form::View { variant: variant.name() };
                views.push((
                    variant.name(),
                    self.push(Definition { layout, shape, members, place })?,
                ));
            }
        }
        Ok(views)
    }

    fn push(&mut self, definition: Definition) -> Result<usize> {
        let mut members: Vec<_> = definition.members.iter().collect();
        members.sort_by_key(|member| member.offset);
        let Some(largest) = members.iter().max_by_key(|member| member.size) else {
            let reason = "has only padding; give it a field that is not of size zero";
            return Err(self.refusal(definition.place, reason));
        };
        if definition.layout.size() > LARGEST_TYPE {
            let reason = "brings the type to 2 GiB or more; send that data as a slice";
            return Err(self.refuse(&definition, largest, reason));
        }
        if let Some(pair) = members.windows(2).find(|m| m[0].offset + m[0].size > m[1].offset) {
            let reason = "overlaps another field; correct the offsets in its type's `LAYOUT`";
            return Err(self.refuse(&definition, pair[1], reason));
        }
        self.definitions.push(definition);
        Ok(self.definitions.len() - 1)
    }

    fn members(&mut self, fields: &[Field], place: &Origin) -> Result<Vec<Component>> {
        let sized = fields.iter().filter(|field| field.layout().size() > 0);
        sized
            .map(|field| {
                let (name, offset, layout) = (field.name(), field.offset(), field.layout());
                let name = name.strip_prefix("r#").unwrap_or(name);
                let of = self.type_of(layout, &place.field(name))?;
                Ok(Component { name, invented: false, offset, size: layout.size(), of })
            })
            .collect()
    }

    fn type_of(&mut self, layout: &'static Layout, place: &Origin) -> Result<Type> {
        Ok(match layout.node() {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => Type::single(BaseType::Scalar(scalar)),
            Kind::Bytes => Type::bytes(layout.size()),
            Kind::Array { element, len } => {
                let mut of = self.type_of(element, place)?;
                of.dimensions.insert(0, len);
                of
            }
            Kind::Struct { .. } | Kind::Enum { .. } => {
                Type::single(BaseType::Defined(self.define(layout, place)?))
            }
            Kind::Opaque(_) => unreachable!("opaque fields were refused at the root"),
        })
    }
}
