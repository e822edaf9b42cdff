//! The variants and fields of a message, with what the generated code calls for each.
//!
//! Every use of a field's type is spelled `<Type as Trait>::method`, so the compiler reports a
//! field that cannot travel once, not once per method.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::attributes::Route;
use crate::bounds::{is_bounded_whole, is_generic, may_borrow, spells_pointer};
use crate::input::{Body, Field, Input};

/// A struct, or one variant of an enum.
pub(super) struct Case<'a> {
    pub(super) constructor: TokenStream,
    /// The index and name of a variant.
    pub(super) variant: Option<(u32, String)>,
    pub(super) parts: Vec<Part<'a>>,
}

/// A field, with the names that the generated code has for it.
pub(super) struct Part<'a> {
    pub(super) field: &'a Field<'a>,
    pub(super) binding: Ident,
    /// Its path in an error.
    pub(super) path: String,
    /// The bound under which the field can be sent, if its parts have none.
    pub(super) whole_bound: Option<TokenStream>,
    /// The bound under which a field that may borrow can be received.
    pub(super) ownership: Option<TokenStream>,
    /// What has the functions `describe` and `encode`.
    pub(super) sender: TokenStream,
    /// What has `decode`, and for a field without an attribute `decode_into` and `survey`.
    pub(super) receiver: TokenStream,
}

/// `None` for a type that has been refused.
pub(super) fn cases<'a>(input: &'a Input<'a>) -> Option<Vec<Case<'a>>> {
    if input.fields().iter().any(|field| matches!(field.route, Route::With(None))) {
        return None;
    }
    let mut number = 0;
    let mut case = |constructor, variant: Option<(u32, String)>, fields: &'a [Field<'a>]| {
        let prefix = variant.as_ref().map(|(_, name)| format!("{name}.")).unwrap_or_default();
        let parts = fields.iter().map(|field| {
            number += 1;
            Part::new(input, field, number, &prefix)
        });
        Case { constructor, parts: parts.collect(), variant }
    };
    match &input.body {
        Body::Struct(fields) if !input.repr.packed => Some(vec![case(quote!(Self), None, fields)]),
        Body::Enum(variants) => Some(
            variants
                .iter()
                .zip(0..)
                .map(|(variant, index)| {
                    let ident = variant.ident;
                    case(quote!(Self::#ident), Some((index, variant.name())), &variant.fields)
                })
                .collect(),
        ),
        _ => None,
    }
}

impl<'a> Case<'a> {
    /// Binds each field by reference, with `mutability`.
    pub(super) fn pattern(&self, mutability: &TokenStream) -> TokenStream {
        let constructor = &self.constructor;
        let fields = self.parts.iter().map(|Part { field: Field { member, .. }, binding, .. }| quote!(#member: ref #mutability #binding));
        quote!(#constructor { #(#fields),* })
    }

    pub(super) fn sent(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(|part| !matches!(part.field.route, Route::Skip))
    }
}

impl<'a> Part<'a> {
    /// `number` counts the fields of all variants, from 1.
    fn new(input: &Input<'_>, field: &'a Field<'a>, number: usize, prefix: &str) -> Self {
        let (library, ty) = (&input.options.library, field.ty);
        let private = quote!(#library::__private);
        let both = |carrier: TokenStream| (carrier.clone(), carrier);
        let (sendable, owned) =
            (quote!(<#ty as #library::Sendable>), quote!(<#ty as #private::MessageField>));
        let (mut whole_bound, mut ownership) = (None, None);
        let (sender, receiver) = match field.route {
            Route::Native
                if spells_pointer(ty)
                    && !is_generic(input.generics, ty)
                    && !may_borrow(input, ty) =>
            {
                both(quote!(<#ty as #private::PointerField>))
            }
            Route::Native if may_borrow(input, ty) => {
                let number = Literal::usize_unsuffixed(number);
                // With a binder, even a bound that names no parameter may be false.
                ownership = Some(quote!(for<'__any> #ty: #private::BorrowingField<#number>));
                let receiver = quote!(<#ty as #private::BorrowingField<#number>>);
                if is_bounded_whole(input, ty) {
                    whole_bound = Some(quote!(#ty: #private::SendableField<#number>));
                    (quote!(<#ty as #private::SendableField<#number>>), receiver)
                } else {
                    (sendable, receiver)
                }
            }
            Route::Native if is_generic(input.generics, ty) => (sendable, owned),
            Route::Native | Route::Equivalence => both(owned),
            Route::Pod => both(quote!(<#ty as #private::PodField>)),
            Route::Serde => both(quote!(<#ty as #private::SerdeField>)),
            Route::Skip => both(quote!(<#ty as #private::SkippedField>)),
            Route::With(_) => both(quote!(#private::With::<#ty, _, _>)),
        };
        let (binding, path) =
            (format_ident!("__field{number}"), format!("{prefix}{}", field.name()));
        Self { field, binding, path, whole_bound, ownership, sender, receiver }
    }

    pub(super) fn is_native(&self) -> bool {
        matches!(self.field.route, Route::Native)
    }

    /// The first argument of each function of `With`, and its comma.
    pub(super) fn conversion(&self) -> Option<TokenStream> {
        let Route::With(Some(module)) = &self.field.route else { return None };
        let (with, from_message) =
            (&self.sender, quote_spanned!(module.span()=> #module::from_message));
        Some(quote!(#with::new(#from_message),))
    }

    /// What `encode` is given.
    pub(super) fn outgoing(&self) -> TokenStream {
        let binding = &self.binding;
        match &self.field.route {
            Route::With(Some(module)) => {
                quote_spanned!(module.span()=> #module::to_message(#binding))
            }
            _ => quote!(#binding),
        }
    }

    /// An expression for a new value of the field, which returns from the function if it fails.
    pub(super) fn decoded(&self, private: &TokenStream) -> TokenStream {
        let (Self { path, receiver, .. }, conversion) = (self, self.conversion());
        match self.field.route {
            Route::Skip => quote!(#receiver::fill()),
            _ => quote! {
                match #receiver::decode(#conversion __decoder) {
                    ::core::result::Result::Ok(__part) => __part,
                    ::core::result::Result::Err(__fault) => return #private::failed_in(#path, __fault),
                }
            },
        }
    }
}
