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
    pub(super) roots: Vec<DefinedRoot>,
    /// The index in `definitions` of each type that has been met.
    known: HashMap<Identity, usize>,
}

/// A [`Root`] whose type has been defined.
pub(super) struct DefinedRoot {
    /// An index into the model's definitions.
    pub(super) definition: usize,
    /// The name that the user chose for it.
    pub(super) name: Option<String>,
}

/// Tells types apart. The name alone may be the same for two.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    type_name: &'static str,
    fingerprint: u64,
    align: usize,
}

#[derive(Clone)]
pub(super) struct Definition {
    /// For a variant, that of its enum.
    pub(super) layout: &'static Layout,
    pub(super) form: Form,
    /// In wire order, without those of size zero.
    pub(super) members: Vec<Component>,
    /// Where it was first met.
    origin: Origin,
}

#[derive(Clone)]
pub(super) enum Form {
    /// Another name for the type of its one member.
    Alias,
    Struct,
    /// An enum with payloads. Its members are the tag and the payload's bytes; there is a view
    /// for each variant with fields.
    Union {
        views: Vec<VariantView>,
    },
    /// An enum seen as one variant. Its members are the tag and that variant's fields.
    View {
        variant: &'static str,
    },
}

/// Where to find the [`Form::View`] of a variant.
#[derive(Clone, Copy)]
pub(super) struct VariantView {
    pub(super) variant: &'static str,
    /// An index into the model's definitions.
    pub(super) definition: usize,
}

/// A member of a definition.
#[derive(Clone)]
pub(super) struct Component {
    pub(super) name: &'static str,
    /// The name is ours, such as `tag` or `padding`, so it is the one to change if the user's clashes.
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
    /// An index into the model's definitions.
    Defined(usize),
}

/// The field of a root by which a type was reached, for errors to name.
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
    /// What a [`Form::Alias`] stands for.
    pub(super) fn aliased(&self) -> &Type {
        &self.members[0].of
    }

    /// The tag of a [`Form::Union`].
    pub(super) fn tag(&self) -> &Component {
        &self.members[0]
    }

    pub(super) fn is_view(&self) -> bool {
        matches!(self.form, Form::View { .. })
    }

    /// The tag's type and the variants, if this defines an enum.
    pub(super) fn enumeration(&self) -> Option<(Scalar, &'static [Variant])> {
        match (self.layout.node(), &self.form) {
            (_, Form::View { .. }) => None,
            (Kind::Enum { tag, variants, .. }, _) => Some((tag, variants)),
            _ => None,
        }
    }

    /// The Rust type or variant, with its module path.
    pub(super) fn rust_path(&self) -> String {
        match self.form {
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
            let origin = Origin { root: layout, path: String::new() };
            if layout.size() == 0 {
                return Err(
                    model.refusal(origin, "has size zero; give it a field, or leave it out")
                );
            }
            let definition = model.define(layout, &origin)?;
            model.roots.push(DefinedRoot { definition, name: name.clone() });
        }
        Ok(model)
    }

    /// The error for a member that the language cannot express. `reason` follows its name.
    pub(super) fn refuse(&self, owner: &Definition, member: &Component, reason: &str) -> Error {
        let name = if member.invented { "" } else { member.name };
        let origin = if name.is_empty() { owner.origin.clone() } else { owner.origin.field(name) };
        self.refusal(origin, reason)
    }

    fn refusal(&self, origin: Origin, reason: &str) -> Error {
        Error::Export {
            type_name: origin.root.name(),
            language: self.language,
            field: origin.path,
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
            && let alias @ Definition { form: Form::Alias, .. } = &self.definitions[index]
            && expand(alias)
        {
            of.element = alias.aliased().element;
            of.dimensions.extend(&alias.aliased().dimensions);
        }
        of
    }

    fn define(&mut self, layout: &'static Layout, origin: &Origin) -> Result<usize> {
        let key = Identity {
            type_name: layout.full_name(),
            fingerprint: layout.fingerprint(),
            align: layout.align(),
        };
        if let Some(index) = self.known.get(&key) {
            return Ok(*index);
        }
        let (form, members) = match layout.node() {
            Kind::Struct { fields, transparent } => {
                let form = if transparent { Form::Alias } else { Form::Struct };
                (form, self.members(fields, origin)?)
            }
            Kind::Enum { tag, variants, payload, .. } => {
                let tag =
                    Component::invented("tag", 0, tag.size(), Type::single(BaseType::Scalar(tag)));
                if payload.len == 0 {
                    (if tag.size == layout.size() { Form::Alias } else { Form::Struct }, vec![tag])
                } else {
                    let views = self.views(layout, &tag, variants, origin)?;
                    let bytes = Type::bytes(payload.len);
                    let payload =
                        Component::invented("payload", payload.offset, payload.len, bytes);
                    (Form::Union { views }, vec![tag, payload])
                }
            }
            _ => {
                let of = self.type_of(layout, origin)?;
                (Form::Alias, vec![Component::invented("value", 0, layout.size(), of)])
            }
        };
        let index = self.push(Definition { layout, form, members, origin: origin.clone() })?;
        self.known.insert(key, index);
        Ok(index)
    }

    fn views(
        &mut self,
        layout: &'static Layout,
        tag: &Component,
        variants: &[Variant],
        origin: &Origin,
    ) -> Result<Vec<VariantView>> {
        let mut views = Vec::new();
        for variant in variants {
            let origin = origin.field(variant.name());
            let mut members = self.members(variant.fields(), &origin)?;
            if !members.is_empty() {
                members.insert(0, tag.clone());
                let form = Form::View { variant: variant.name() };
                let definition = self.push(Definition { layout, form, members, origin })?;
                views.push(VariantView { variant: variant.name(), definition });
            }
        }
        Ok(views)
    }

    fn push(&mut self, definition: Definition) -> Result<usize> {
        let mut members: Vec<_> = definition.members.iter().collect();
        members.sort_by_key(|member| member.offset);
        let Some(largest) = members.iter().max_by_key(|member| member.size) else {
            let reason = "has only padding; give it a field that is not of size zero";
            return Err(self.refusal(definition.origin, reason));
        };
        if definition.layout.size() > LARGEST_TYPE {
            let reason = "brings the type to 2 GiB or more; send that data as a slice";
            return Err(self.refuse(&definition, largest, reason));
        }
        let mut neighbours = members.iter().zip(members.iter().skip(1));
        if let Some((_, later)) =
            neighbours.find(|(before, next)| before.offset + before.size > next.offset)
        {
            let reason = "overlaps another field; correct the offsets in its type's `LAYOUT`";
            return Err(self.refuse(&definition, later, reason));
        }
        self.definitions.push(definition);
        Ok(self.definitions.len() - 1)
    }

    fn members(&mut self, fields: &[Field], origin: &Origin) -> Result<Vec<Component>> {
        let sized = fields.iter().filter(|field| field.layout().size() > 0);
        sized
            .map(|field| {
                let (name, offset, layout) = (field.name(), field.offset(), field.layout());
                let name = name.strip_prefix("r#").unwrap_or(name);
                let of = self.type_of(layout, &origin.field(name))?;
                Ok(Component { name, invented: false, offset, size: layout.size(), of })
            })
            .collect()
    }

    fn type_of(&mut self, layout: &'static Layout, origin: &Origin) -> Result<Type> {
        Ok(match layout.node() {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => Type::single(BaseType::Scalar(scalar)),
            Kind::Bytes => Type::bytes(layout.size()),
            Kind::Array { element, len } => {
                let mut of = self.type_of(element, origin)?;
                of.dimensions.insert(0, len);
                of
            }
            Kind::Struct { .. } | Kind::Enum { .. } => {
                Type::single(BaseType::Defined(self.define(layout, origin)?))
            }
            Kind::Opaque(_) => unreachable!("opaque fields were refused at the root"),
        })
    }
}
