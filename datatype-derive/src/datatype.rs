//! Expands `#[derive(MpiDatatype)]` into one const, the type's layout.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path, Type};

use crate::attributes::{DefaultValue, Route};
use crate::bounds::{datatype_parts, is_generic, may_hold_address, where_clause};
use crate::input::{Body, Field, Input, Variant, array_element, ungrouped};
use crate::repr::Order;

pub(crate) fn expand(input: &Input<'_>) -> TokenStream {
    let (name, library) = (input.ident, &input.options.library);
    let (impl_generics, type_generics, _) = input.generics.split_for_impl();
    let where_clause = where_clause(input, |field| bounds(input, field));
    let probes = input.fields().into_iter().flat_map(|field| hidden_part_probes(input, field));
    let layout = match (&input.body, &input.repr.order) {
        (Body::Struct(fields), _) => struct_layout(input, fields),
        (Body::Enum(variants), Order::Tagged { integer, c }) => {
            enum_layout(input, variants, integer, *c)
        }
        _ => refused_layout(input),
    };
    let proof = proof_of_fields(input);
    let padding = input.options.send_padding.as_ref().map(|_| quote!(.sending_padding()));
    let rule = input.rule().map(|rule| quote!(.validated::<Self>(#rule)));
    let parameters = parameters(&quote!(#impl_generics));
    quote! {
        #[automatically_derived]
        unsafe impl #impl_generics #library::MpiDatatype for #name #type_generics #where_clause {
            const LAYOUT: &'static #library::Layout = {
                use #library::__private::Unrecognised as _;
                #(#probes;)*
                #proof
                &#layout #padding #rule
            };
        }

        #library::__private::impl_message_and_equivalence!(impl[#parameters] #name #type_generics #where_clause);
    }
}

/// What stands between the angle brackets of `impl<...>`.
fn parameters(impl_generics: &TokenStream) -> TokenStream {
    let mut tokens = impl_generics.clone().into_iter().skip(1).collect::<Vec<_>>();
    tokens.pop();
    tokens.into_iter().collect()
}

/// Compiles only if the type has just the fields that we see. An attribute macro below the derive
/// runs later, and a pointer that it added would pass for padding.
fn proof_of_fields(input: &Input<'_>) -> TokenStream {
    let library = &input.options.library;
    let value = |path: TokenStream, fields: &[Field<'_>]| {
        let (members, types) = (fields.iter().map(|f| &f.member), fields.iter().map(|f| f.ty));
        quote!(#path { #(#members: #library::__private::never::<#types>()),* })
    };
    match &input.body {
        Body::Struct(fields) => {
            let value = value(quote!(Self), fields);
            quote!(let _ = || #value;)
        }
        Body::Enum(variants) => {
            let arms = variants.iter().map(|Variant { ident, fields, .. }| {
                let value = value(quote!(Self::#ident), fields);
                quote!(Self::#ident { .. } => #value)
            });
            quote!(let _ = || match #library::__private::never::<Self>() { #(#arms),* };)
        }
        Body::Union => TokenStream::new(),
    }
}

fn struct_layout(input: &Input<'_>, fields: &[Field<'_>]) -> TokenStream {
    let library = &input.options.library;
    let constructor = match input.repr.order {
        Order::Transparent => quote!(transparent),
        _ => quote!(structure),
    };
    let fields = fields.iter().map(|field| {
        let member = &field.member;
        describe(input, field, &quote!(#library::__private::offset_of!(Self, #member)))
    });
    quote!(#library::Layout::#constructor::<Self>(const { &[#(#fields),*] }))
}

fn enum_layout(
    input: &Input<'_>,
    variants: &[Variant<'_>],
    integer: &Ident,
    c: bool,
) -> TokenStream {
    let library = &input.options.library;
    let integer = quote!(::core::primitive::#integer);
    let tag = quote!(<#integer as #library::MpiDatatype>::LAYOUT);
    let alignments = match (c, input.repr.aligned) {
        (false, _) => Vec::new(),
        // Only the tag and the payloads align the enum, so one figure stands for them all.
        (true, false) => vec![quote!(Self)],
        (true, true) => input.fields().iter().map(|Field { ty, .. }| quote!(#ty)).collect(),
    };
    let start = quote!(#library::__private::payload_start(#tag, &[#(::core::mem::align_of::<#alignments>()),*]));
    let (mut base, mut first) = (quote!(0), 0);
    let variants = variants.iter().zip(0u128..).map(|(variant, index)| {
        if variant.fields.is_empty() {
            // The compiler's own answer, in case an attribute macro below the derive renumbers it.
            let ident = variant.ident;
            base = quote!(unsafe { #library::__private::tag_of::<Self, #integer>(Self::#ident {}) } as ::core::primitive::u128);
            first = index;
        } else if let Some(discriminant) = variant.discriminant {
            base = quote!(::core::convert::identity::<#integer>(#discriminant) as ::core::primitive::u128);
            first = index;
        }
        let (name, steps) = (variant.name(), index - first);
        let fields = variant.fields.iter().map(|field| describe(input, field, &quote!(0)));
        let fields = if variant.fields.is_empty() {
            quote!(&[])
        } else {
            quote!(const { &#library::__private::place_fields(#start, [#(#fields),*]) })
        };
        quote!(#library::__private::Variant::new(#name, #tag, #base, #steps, #fields))
    });
    quote!(#library::Layout::enumeration::<Self>(#tag, const { &[#(#variants),*] }))
}

/// For a type that has been refused: it still has its fields checked.
fn refused_layout(input: &Input<'_>) -> TokenStream {
    let library = &input.options.library;
    let layouts = input.fields().into_iter().map(|field| field_layout(input, field));
    quote!({ #(#layouts;)* #library::Layout::structure::<Self>(&[]) })
}

fn describe(input: &Input<'_>, field: &Field<'_>, offset: &TokenStream) -> TokenStream {
    let (library, name, layout) =
        (&input.options.library, field.name(), field_layout(input, field));
    let stored_as = field.stored.name.as_ref().map(|name| quote!(.stored_as(#name)));
    let ty = field.ty;
    let default = field.stored.default.as_ref().map(|default| match default {
        DefaultValue::OfType => {
            let function = quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default);
            quote!(.with_default::<#ty>(#function))
        }
        DefaultValue::Function(function) => quote!(.with_default::<#ty>(#function)),
    });
    quote!(#library::Field::new(#name, #offset, #layout) #stored_as #default)
}

fn field_layout(input: &Input<'_>, field: &Field<'_>) -> TokenStream {
    let (library, ty) = (&input.options.library, field.ty);
    match field.route {
        Route::Native => probe(library, ty),
        Route::Pod => quote!(<#ty as #library::__private::PodField>::LAYOUT),
        Route::Equivalence => opaque_layout(library, ty),
        // Refused already; a second error about the field's type would only distract.
        Route::Serde | Route::Skip | Route::With(_) => {
            quote!(<() as #library::MpiDatatype>::LAYOUT)
        }
    }
}

/// The layout of `ty`, or the error that suits its kind.
fn probe(library: &Path, ty: &Type) -> TokenStream {
    let kind = match array_element(ty) {
        Type::BareFn(_) => quote!(#library::__private::Pointer),
        element if may_hold_address(element) => {
            quote!(#library::__private::Probe::<#element>::KIND_AROUND_ADDRESS)
        }
        element => quote!(#library::__private::Probe::<#element>::KIND),
    };
    // The compiler points at the method too, so it stands where the field's type does.
    let method = Ident::new("layout", ty.span());
    quote!(#kind.#method::<#ty>())
}

/// The `mpi` crate gives arrays no `Equivalence`, so the attribute applies to their elements.
fn opaque_layout(library: &Path, ty: &Type) -> TokenStream {
    if let Type::Array(array) = ungrouped(ty) {
        let (element, len) = (opaque_layout(library, &array.elem), &array.len);
        quote!(const { &#library::Layout::array::<#ty>(#element, #len) })
    } else {
        quote!(<#ty as #library::__private::EquivalenceField>::LAYOUT)
    }
}

fn bounds(input: &Input<'_>, field: &Field<'_>) -> Vec<TokenStream> {
    let library = &input.options.library;
    let (parts, required) = match field.route {
        Route::Native => (datatype_parts(input, field.ty), quote!(#library::MpiDatatype)),
        Route::Pod => (vec![field.ty], quote!(#library::__private::PodField)),
        Route::Equivalence => {
            (vec![array_element(field.ty)], quote!(#library::__private::EquivalenceField))
        }
        Route::Serde | Route::Skip | Route::With(_) => return Vec::new(),
    };
    let ty = field.ty;
    let needs_default = matches!(field.stored.default, Some(DefaultValue::OfType))
        && is_generic(input.generics, ty);
    parts
        .into_iter()
        .filter(|part| is_generic(input.generics, part))
        .map(|part| quote!(#part: #required))
        .chain(needs_default.then(|| quote!(#ty: ::core::default::Default)))
        .collect()
}

/// A bound would hide the `Vec<T>` in `(T, Vec<T>)` from the field's own probe.
fn hidden_part_probes(input: &Input<'_>, field: &Field<'_>) -> Vec<TokenStream> {
    if !matches!(field.route, Route::Native) || !matches!(array_element(field.ty), Type::Tuple(_)) {
        return Vec::new();
    }
    datatype_parts(input, field.ty)
        .into_iter()
        .map(|part| probe(&input.options.library, part))
        .collect()
}
