//! The derive macros of `mpi-datatype`. Depend on that crate, which re-exports them.

mod attributes;
mod bounds;
mod datatype;
mod input;
mod message;
mod problems;
mod repr;
mod rules;
#[cfg(test)]
mod snapshots;

use proc_macro::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Ident, Path, parse_macro_input};

use crate::attributes::CrateOption;
use crate::bounds::mentions;
use crate::input::Input;
use crate::problems::Problems;

#[doc = include_str!("datatype.md")]
#[proc_macro_derive(MpiDatatype, attributes(mpi))]
pub fn derive_datatype(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), rules::check_datatype, datatype::expand).into()
}

#[doc = include_str!("message.md")]
#[proc_macro_derive(MpiMessage, attributes(mpi))]
pub fn derive_message(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), rules::check_message, message::expand).into()
}

/// The impls are emitted beside any errors, so that one build also reports every bad field, and
/// no use of the type adds errors of its own.
fn derive(
    item: &DeriveInput,
    check: fn(&Input<'_>, &mut Problems),
    expand: fn(&Input<'_>) -> proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    let mut problems = Problems::default();
    let input = Input::parse(item, &mut problems);
    check(&input, &mut problems);
    let mut output = problems.into_errors();
    if matches!(input.options.crate_option, CrateOption::Absent) {
        output.extend(hint_if_library_is_missing(&input));
    }
    if input.is_sized() {
        let mut impls = expand(&input);
        impls.extend(mark_rule(&input));
        if let CrateOption::Given(path) = &input.options.crate_option {
            impls = with_library_imported(&input, path, &impls);
        }
        // The impls name the type and its parts, and its own `allow` does not reach them.
        output.extend(if mentions(item.to_token_stream(), &|ident| ident == "deprecated") {
            quote!(#[allow(deprecated)] const _: () = { #impls };)
        } else {
            impls
        });
    }
    output
}

/// Tells `select_fields!` that the type has a rule, which a write to some fields would bypass.
fn mark_rule(input: &Input<'_>) -> Option<proc_macro2::TokenStream> {
    let (name, library) = (input.ident, &input.options.library);
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    input.options.validate.is_some().then(|| {
        quote! {
            #[automatically_derived]
            impl #impl_generics #library::__private::HasRule for #name #type_generics #where_clause {}
        }
    })
}

/// The `mpi` crate's derive reads the same attribute, and wants the path of `mpi` there. With that
/// path the import fails, which silences every use of it. The compiler's error cannot be reworded,
/// so the name that it fails to find tells the fix.
fn with_library_imported(
    input: &Input<'_>,
    path: &Path,
    impls: &proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    let alias = &input.options.library;
    let library = Ident::new("__give_the_path_of_mpi_datatype_not_of_mpi", path.span());
    let import = quote_spanned!(path.span()=> use #path::#library as #alias;);
    quote!(const _: () = { #import #impls };)
}

/// The compiler's error for a missing crate cannot be reworded, but a warning can follow it. The
/// import hides the deprecated function, unless it fails.
fn hint_if_library_is_missing(input: &Input<'_>) -> proc_macro2::TokenStream {
    // Deprecation is not reported within a derive's own tokens.
    let call = Ident::new("__mpi_datatype_crate", input.ident.span());
    quote! {
        const _: () = {
            #[deprecated = "`mpi_datatype` is renamed or re-exported here; add `#[mpi(crate = \"path::to::mpi_datatype\")]` to this type"]
            const fn __mpi_datatype_crate() {}
            {
                use ::mpi_datatype::__private::found::*;
                #call();
            }
        };
    }
}
