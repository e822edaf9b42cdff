//! Expands `#[derive(MpiMessage)]` into calls that visit each field in order.
//!
//! Every use of a field's type is spelled `<Type as Trait>::method`, so the compiler reports a
//! field that cannot travel once, not once per method.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::attributes::Route;
use crate::bounds::{generic_parts, is_generic, where_clause};
use crate::input::{Body, Field, Input};

/// A struct, or one variant of an enum.
struct Case<'a> {
    constructor: TokenStream,
    /// The index and name of a variant.
    variant: Option<(u32, String)>,
    parts: Vec<Part<'a>>,
}

/// A field, with the names that the generated code has for it.
struct Part<'a> {
    field: &'a Field<'a>,
    binding: Ident,
    /// Its path in an error.
    path: String,
    /// `<Type as Trait>`.
    carrier: TokenStream,
}

pub(crate) fn expand(input: &Input<'_>) -> TokenStream {
    let (name, library) = (input.ident, &input.options.library);
    let private = quote!(#library::__private);
    let (impl_generics, type_generics, _) = input.generics.split_for_impl();
    let where_clause = where_clause(input, bounds);
    let methods = cases(input).map(|cases| {
        let methods = [describe, encode, decode, decode_into, take_block];
        methods.map(|method| method(input, &cases, &private)).into_iter().collect::<TokenStream>()
    });
    quote! {
        #[automatically_derived]
        unsafe impl #impl_generics #library::MpiMessage for #name #type_generics #where_clause {
            #methods
        }
    }
}

/// `None` for a type that has been refused.
fn cases<'a>(input: &'a Input<'a>) -> Option<Vec<Case<'a>>> {
    match &input.body {
        Body::Struct(fields) if !input.repr.packed => {
            Some(vec![Case::new(input, quote!(Self), None, fields)])
        }
        Body::Enum(variants) => Some(
            variants
                .iter()
                .zip(0..)
                .map(|(variant, index)| {
                    let ident = variant.ident;
                    Case::new(
                        input,
                        quote!(Self::#ident),
                        Some((index, variant.name())),
                        &variant.fields,
                    )
                })
                .collect(),
        ),
        _ => None,
    }
}

impl<'a> Case<'a> {
    fn new(
        input: &Input<'_>,
        constructor: TokenStream,
        variant: Option<(u32, String)>,
        fields: &'a [Field<'a>],
    ) -> Self {
        let prefix = variant.as_ref().map(|(_, name)| format!("{name}.")).unwrap_or_default();
        let part = |(index, field): (usize, &'a Field<'a>)| {
            let (ty, carrier) = (field.ty, carrier(input, field.route));
            let (binding, path) =
                (format_ident!("__field{index}"), format!("{prefix}{}", field.name()));
            Part { field, binding, path, carrier: quote!(<#ty as #carrier>) }
        };
        Self { constructor, variant, parts: fields.iter().enumerate().map(part).collect() }
    }

    /// Binds each field by reference, with `mutability`.
    fn pattern(&self, mutability: &TokenStream) -> TokenStream {
        let constructor = &self.constructor;
        let fields = self.parts.iter().map(|Part { field: Field { member, .. }, binding, .. }| quote!(#member: ref #mutability #binding));
        quote!(#constructor { #(#fields),* })
    }

    fn sent(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(|part| part.field.route != Route::Skip)
    }
}

impl Part<'_> {
    fn decoded(&self, private: &TokenStream) -> TokenStream {
        let Self { path, carrier, .. } = self;
        match self.field.route {
            Route::Skip => quote!(#carrier::fill()),
            _ => quote!(#private::in_field(#path, #carrier::decode(__decoder))?),
        }
    }
}

fn carrier(input: &Input<'_>, route: Route) -> TokenStream {
    let library = &input.options.library;
    match route {
        Route::Native | Route::Equivalence => quote!(#library::MpiMessage),
        Route::Pod => quote!(#library::__private::PodField),
        Route::Serde => quote!(#library::__private::SerdeField),
        Route::Skip => quote!(#library::__private::SkippedField),
    }
}

fn bounds(input: &Input<'_>, field: &Field<'_>) -> Vec<TokenStream> {
    let carrier = carrier(input, field.route);
    let parts =
        if field.route == Route::Native { generic_parts(input, field.ty) } else { vec![field.ty] };
    parts
        .into_iter()
        .filter(|part| is_generic(input.generics, part))
        .map(|part| quote!(#part: #carrier))
        .collect()
}

fn describe(input: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let shapes = cases.iter().map(|case| {
        let fields = case.sent().map(|Part { field, carrier, .. }| {
            let name = field.name();
            quote!((#name, #carrier::describe(__schema)))
        });
        let shape = quote!(#private::Shape::structure(&[#(#fields),*]));
        case.variant.as_ref().map_or(shape.clone(), |(_, name)| quote!((#name, #shape)))
    });
    let shape = match input.body {
        Body::Enum(_) => quote!(#private::Shape::enumeration(&[#(#shapes),*])),
        _ => quote!(#(#shapes)*),
    };
    // A bound hides a pointer behind a generic alias from every other method.
    let native = input.fields().into_iter().filter(|field| field.route == Route::Native);
    let bounded = native.flat_map(|field| generic_parts(input, field.ty));
    quote! {
        fn describe(__schema: &mut #private::Schema) -> #private::Shape {
            use #private::{MessageKind as _, Unrecognised as _};
            #(#private::Probe::<#bounded>::KIND.message::<#bounded>();)*
            __schema.derived::<Self>(|__schema| #shape)
        }
    }
}

fn encode(_: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let arms = cases.iter().map(|case| {
        let pattern = case.pattern(&quote!());
        let tag = case.variant.as_ref().map(|(index, _)| quote!(__encoder.variant(#index);));
        let fields = case.sent().map(|Part { binding, path, carrier, .. }| {
            quote!(#private::in_field(#path, #carrier::encode(#binding, __encoder))?;)
        });
        quote!(#pattern => { #tag #(#fields)* ::core::result::Result::Ok(()) })
    });
    quote! {
        #[inline]
        fn encode<'__value>(&'__value self, __encoder: &mut #private::Encoder<'__value>) -> #private::Step<()> {
            match *self { #(#arms)* }
        }
    }
}

fn decode(input: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let values = cases.iter().map(|case| {
        let constructor = &case.constructor;
        let fields = case.parts.iter().map(|part| {
            let (member, value) = (&part.field.member, part.decoded(private));
            quote!(#member: #value)
        });
        let value = quote!(::core::result::Result::Ok(#constructor { #(#fields),* }));
        case.variant.as_ref().map_or(value.clone(), |(index, _)| quote!(#index => #value,))
    });
    let name = input.ident.to_string();
    let body = match input.body {
        Body::Enum(_) => quote! {
            match __decoder.variant()? {
                #(#values)*
                __other => #private::Decoder::unknown_variant(#name, __other),
            }
        },
        _ => quote!(#(#values)*),
    };
    quote! {
        #[inline]
        fn decode(__decoder: &mut #private::Decoder<'_>) -> #private::Step<Self> { #body }
    }
}

fn decode_into(input: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let arms = cases.iter().map(|case| {
        let pattern = case.pattern(&quote!(mut));
        let guard = case.variant.as_ref().map(|(index, _)| quote!(if __decoder.variant_is(#index)));
        let fields = case.parts.iter().map(|part| {
            let Part { field, binding, path, carrier } = part;
            if field.route == Route::Native {
                quote!(#private::in_field(#path, #carrier::decode_into(#binding, __decoder))?;)
            } else {
                let value = part.decoded(private);
                quote!(*#binding = #value;)
            }
        });
        quote!(#pattern #guard => { #(#fields)* ::core::result::Result::Ok(()) })
    });
    let library = &input.options.library;
    let other_variant = matches!(input.body, Body::Enum(_))
        .then(|| quote!(_ => <Self as #library::MpiMessage>::decode(__decoder).map(|__value| *self = __value)));
    quote! {
        #[inline]
        fn decode_into(&mut self, __decoder: &mut #private::Decoder<'_>) -> #private::Step<()> {
            match *self { #(#arms)* #other_variant }
        }
    }
}

fn take_block(_: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let arms = cases.iter().map(|case| {
        let pattern = case.pattern(&quote!(mut));
        let native = case.parts.iter().filter(|part| part.field.route == Route::Native);
        let blocks =
            native.map(|Part { binding, carrier, .. }| quote!(.or(#carrier::take_block(#binding))));
        quote!(#pattern => ::core::option::Option::None #(#blocks)*,)
    });
    quote! {
        fn take_block(&mut self) -> ::core::option::Option<#private::Allocation> {
            match *self { #(#arms)* }
        }
    }
}
