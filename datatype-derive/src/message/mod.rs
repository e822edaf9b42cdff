//! Expands `#[derive(MpiMessage)]` into calls that visit each field in order.

mod cases;

use proc_macro2::TokenStream;
use quote::quote;

use self::cases::{Case, Part, cases};
use crate::attributes::Route;
use crate::bounds::{is_generic, may_borrow, message_parts, where_clause};
use crate::input::{Body, Field, Input};

type Method = fn(&Input<'_>, &[Case<'_>], &TokenStream) -> TokenStream;

pub(crate) fn expand(input: &Input<'_>) -> TokenStream {
    let (name, library) = (input.ident, &input.options.library);
    let private = quote!(#library::__private);
    let (impl_generics, type_generics, _) = input.generics.split_for_impl();
    let cases = cases(input);
    let methods = |methods: &[Method]| -> TokenStream {
        let Some(cases) = &cases else { return TokenStream::new() };
        methods.iter().map(|method| method(input, cases, &private)).collect()
    };
    let sending = methods(&[describe, encode]);
    // A target must obey its rule even after a failure, so it is replaced only by a checked value.
    let receiving = match input.options.validate {
        Some(_) => methods(&[decode]),
        None => methods(&[decode, decode_into, survey]),
    };
    let if_sendable = where_clause(input, |field| bounds(input, field, false));
    let if_receivable = where_clause(input, |field| bounds(input, field, true));
    let parts = || cases.iter().flatten().flat_map(|case| &case.parts);
    let whole: Vec<_> = parts().flat_map(|part| &part.whole_bound).collect();
    let ownership = parts().flat_map(|part| &part.ownership);
    quote! {
        #[automatically_derived]
        unsafe impl #impl_generics #library::Sendable for #name #type_generics #if_sendable #(#whole,)* {
            type WithoutReferences = #private::NoImage;
            #sending
        }

        #[automatically_derived]
        unsafe impl #impl_generics #library::MpiMessage for #name #type_generics #if_receivable #(#whole,)* #(#ownership,)* {
            #receiving
        }
    }
}

fn bounds(input: &Input<'_>, field: &Field<'_>, receiving: bool) -> Vec<TokenStream> {
    let (library, ty) = (&input.options.library, field.ty);
    let (parts, required) = match field.route {
        Route::Native if receiving && !may_borrow(input, ty) => {
            (message_parts(input, ty), quote!(#library::MpiMessage))
        }
        Route::Native => (message_parts(input, ty), quote!(#library::Sendable)),
        Route::Equivalence => (vec![ty], quote!(#library::MpiMessage)),
        Route::Pod => (vec![ty], quote!(#library::__private::PodField)),
        Route::Serde => (vec![ty], quote!(#library::__private::SerdeField)),
        Route::Skip if receiving => (vec![ty], quote!(#library::__private::SkippedField)),
        Route::Skip | Route::With(_) => return Vec::new(),
    };
    parts
        .into_iter()
        .filter(|part| is_generic(input.generics, part))
        .map(|part| quote!(#part: #required))
        .collect()
}

fn describe(input: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let summaries = cases.iter().map(|case| {
        let fields = case.sent().map(|part| {
            let (name, sender, conversion) = (part.field.name(), &part.sender, part.conversion());
            quote!((#name, #sender::describe(#conversion __schema)))
        });
        let summary = quote!(#private::Summary::structure(&[#(#fields),*]));
        case.variant.as_ref().map_or(summary.clone(), |(_, name)| quote!((#name, #summary)))
    });
    let summary = match input.body {
        Body::Enum(_) => quote!(#private::Summary::enumeration(&[#(#summaries),*])),
        _ => quote!(#(#summaries)*),
    };
    // A bound hides a pointer behind a generic alias from every other method.
    let native = cases.iter().flat_map(|case| &case.parts).filter(|part| part.is_native());
    let bounded = native.flat_map(|part| message_parts(input, part.field.ty));
    quote! {
        fn describe(__schema: &mut #private::Schema) -> #private::Summary {
            use #private::{MessageKind as _, Unrecognised as _};
            #(#private::Probe::<#bounded>::KIND.message::<#bounded>();)*
            __schema.derived::<Self>(|__schema| #summary)
        }
    }
}

fn encode(_: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let arms = cases.iter().map(|case| {
        let pattern = case.pattern(&quote!());
        let tag = case.variant.as_ref().map(|(index, _)| quote!(__encoder.variant(#index);));
        let fields = case.sent().map(|part @ Part { path, sender, .. }| {
            let (conversion, outgoing) = (part.conversion(), part.outgoing());
            quote!(#private::in_field(#path, #sender::encode(#conversion #outgoing, __encoder))?;)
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
    let body = match input.rule() {
        Some(rule) => quote!(#private::validated({ #body }, #rule)),
        None => body,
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
            let Part { binding, path, receiver, .. } = part;
            if part.is_native() {
                quote!(#private::in_field(#path, #receiver::decode_into(#binding, __decoder))?;)
            } else {
                let value = part.decoded(private);
                quote!(*#binding = #value;)
            }
        });
        quote!(#pattern #guard => { #(#fields)* ::core::result::Result::Ok(()) })
    });
    let other_variant = matches!(input.body, Body::Enum(_))
        .then(|| quote!(_ => #private::replace(self, __decoder)));
    quote! {
        #[inline]
        fn decode_into(&mut self, __decoder: &mut #private::Decoder<'_>) -> #private::Step<()> {
            match *self { #(#arms)* #other_variant }
        }
    }
}

fn survey(_: &Input<'_>, cases: &[Case<'_>], private: &TokenStream) -> TokenStream {
    let arms = cases.iter().map(|case| {
        let pattern = case.pattern(&quote!(mut));
        let variant = case.variant.as_ref().map(|_| quote!(__survey.variant();));
        let fields = case.sent().map(|Part { field, binding, receiver, .. }| match field.route {
            Route::Native => quote!(#receiver::survey(#binding, __survey);),
            Route::Pod => quote!(__survey.small(::core::mem::size_of_val(#binding));),
            _ => quote!(__survey.unknown();),
        });
        quote!(#pattern => { #variant #(#fields)* })
    });
    quote! {
        #[inline]
        fn survey(&mut self, __survey: &mut #private::Survey) {
            match *self { #(#arms)* }
        }
    }
}
