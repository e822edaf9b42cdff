//! The derive macros of `mpi-datatype`. Depend on that crate, which re-exports them.

mod attributes;
mod bounds;
mod datatype;
mod input;
mod message;
mod problems;
mod repr;
mod rules;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{DeriveInput, parse_macro_input};

use crate::bounds::mentions;
use crate::input::Input;
use crate::problems::Problems;

/// Describes a fixed-size struct or enum to MPI, so that any call of the `mpi` crate takes it.
///
/// It implements `MpiDatatype`, `MpiMessage` and the `mpi` crate's `Equivalence`. A struct needs
/// `#[repr(C)]` or `#[repr(transparent)]`, and an enum an integer `repr`. Every field must be an
/// `MpiDatatype`: pointers, references and heap types are compile errors.
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[mpi(send_padding)]` | type | Travel as plain bytes, padding included. Both ends must do so. |
/// | `#[mpi(rust_layout)]` | struct | Accept the compiler's field order in place of `repr(C)`. |
/// | `#[mpi(crate = "path")]` | type | Where to find `mpi_datatype`, if it is renamed or re-exported. |
/// | `#[mpi(bound = "T: Trait")]` | type | Use these bounds, instead of one for each generic field. |
/// | `#[mpi(pod)]` | field | Send a `bytemuck::Pod` as its bytes. |
/// | `#[mpi(equivalence)]` | field | Use the `mpi` crate's `Equivalence` impl for the field, or for the elements of an array. |
#[proc_macro_derive(MpiDatatype, attributes(mpi))]
pub fn derive_datatype(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), rules::check_datatype, datatype::expand)
}

/// Lets a struct or enum of any length travel as one checked MPI message.
///
/// It needs no `repr`. Every field must be an `MpiMessage`, which every `MpiDatatype` already is:
/// derive one or the other, not both.
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[mpi(crate = "path")]` | type | Where to find `mpi_datatype`, if it is renamed or re-exported. |
/// | `#[mpi(bound = "T: Trait")]` | type | Use these bounds, instead of one for each generic field. |
/// | `#[mpi(skip)]` | field | Do not send it. The receiver gets `Default::default()`. |
/// | `#[mpi(serde)]` | field | Send it through serde. Needs the feature `serde`. |
/// | `#[mpi(pod)]` | field | Send a `bytemuck::Pod` as its bytes. |
#[proc_macro_derive(MpiMessage, attributes(mpi))]
pub fn derive_message(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), rules::check_message, message::expand)
}

/// The impls are emitted beside any errors, so that one build also reports every bad field, and
/// no use of the type adds errors of its own.
fn derive(
    item: &DeriveInput,
    check: fn(&Input<'_>, &mut Problems),
    expand: fn(&Input<'_>) -> proc_macro2::TokenStream,
) -> TokenStream {
    let mut problems = Problems::default();
    let input = Input::parse(item, &mut problems);
    check(&input, &mut problems);
    let mut output = problems.into_errors();
    if input.is_sized() {
        let impls = expand(&input);
        // The impls name the type and its parts, and its own `allow` does not reach them.
        output.extend(if mentions(item.to_token_stream(), &|ident| ident == "deprecated") {
            quote!(#[allow(deprecated)] const _: () = { #impls };)
        } else {
            impls
        });
    }
    output.into()
}
