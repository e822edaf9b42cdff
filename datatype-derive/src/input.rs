//! The item under a derive, with its attributes parsed.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Expr, Fields, Generics, Ident, LitStr, Member, Path, Type};

use crate::attributes::{FieldOptions, Route, Stored, TypeOptions, refuse_on_variant};
use crate::problems::Problems;
use crate::repr::Repr;

pub(crate) struct Input<'a> {
    pub(crate) ident: &'a Ident,
    pub(crate) generics: &'a Generics,
    pub(crate) repr: Repr,
    pub(crate) options: TypeOptions,
    pub(crate) body: Body<'a>,
}

pub(crate) enum Body<'a> {
    Struct(Vec<Field<'a>>),
    Enum(Vec<Variant<'a>>),
    Union,
}

pub(crate) struct Variant<'a> {
    pub(crate) ident: &'a Ident,
    pub(crate) discriminant: Option<&'a Expr>,
    pub(crate) fields: Vec<Field<'a>>,
}

pub(crate) struct Field<'a> {
    pub(crate) member: Member,
    pub(crate) ty: &'a Type,
    pub(crate) route: Route,
    pub(crate) attribute: Option<Path>,
    pub(crate) stored: Stored,
}

impl<'a> Input<'a> {
    pub(crate) fn parse(item: &'a DeriveInput, problems: &mut Problems) -> Self {
        let options = TypeOptions::parse(&item.attrs, problems);
        let body = match &item.data {
            Data::Struct(data) => Body::Struct(Field::parse_all(&data.fields, problems)),
            Data::Enum(data) => Body::Enum(
                data.variants.iter().map(|variant| Variant::parse(variant, problems)).collect(),
            ),
            Data::Union(_) => Body::Union,
        };
        Self {
            ident: &item.ident,
            generics: &item.generics,
            repr: Repr::parse(&item.attrs),
            options,
            body,
        }
    }

    /// The fields of the struct, or of all variants.
    pub(crate) fn fields(&self) -> Vec<&Field<'a>> {
        match &self.body {
            Body::Struct(fields) => fields.iter().collect(),
            Body::Enum(variants) => variants.iter().flat_map(|variant| &variant.fields).collect(),
            Body::Union => Vec::new(),
        }
    }

    /// `#[mpi(validate)]` as a closure whose error is text. The function's own may borrow the value.
    pub(crate) fn rule(&self) -> Option<TokenStream> {
        let (library, validate) = (&self.options.library, self.options.validate.as_ref()?);
        let value = quote!(__value);
        let outcome = quote_spanned!(validate.span()=> #validate(#value));
        Some(quote!(|#value| #library::__private::verdict(#outcome)))
    }

    pub(crate) fn is_sized(&self) -> bool {
        self.fields().iter().all(|field| field.is_sized())
    }
}

impl<'a> Variant<'a> {
    fn parse(variant: &'a syn::Variant, problems: &mut Problems) -> Self {
        refuse_on_variant(&variant.attrs, problems);
        let discriminant = variant.discriminant.as_ref().map(|(_, value)| value);
        Self {
            ident: &variant.ident,
            discriminant,
            fields: Field::parse_all(&variant.fields, problems),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.ident.unraw().to_string()
    }
}

impl<'a> Field<'a> {
    fn parse_all(fields: &'a Fields, problems: &mut Problems) -> Vec<Self> {
        let parse = |(field, member): (&'a syn::Field, Member)| {
            let FieldOptions { route, attribute, stored } =
                FieldOptions::parse(&field.attrs, problems);
            Self { member, ty: &field.ty, route, attribute, stored }
        };
        fields.iter().zip(fields.members()).map(parse).collect()
    }

    pub(crate) fn name(&self) -> String {
        match &self.member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        }
    }

    /// Its name in a checkpoint.
    pub(crate) fn stored_name(&self) -> String {
        self.stored.name.as_ref().map_or_else(|| self.name(), LitStr::value)
    }

    pub(crate) fn is_sized(&self) -> bool {
        !matches!(ungrouped(self.ty), Type::Slice(_) | Type::TraitObject(_))
    }
}

/// `ty` without parentheses, or the invisible ones around a macro's `$t:ty`.
pub(crate) fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

/// The innermost element type of nested arrays, or `ty` itself.
pub(crate) fn array_element(ty: &Type) -> &Type {
    match ungrouped(ty) {
        Type::Array(array) => array_element(&array.elem),
        other => other,
    }
}
