//! What each derive refuses on sight. Whether a field's type can travel is left to the compiler,
//! which sees through aliases.

use std::collections::HashMap;

use crate::attributes::Route;
use crate::input::{Body, Field, Input};
use crate::problems::Problems;
use crate::repr::Order;

pub(crate) fn check_datatype(input: &Input<'_>, problems: &mut Problems) {
    no_union(input, problems);
    no_unsized_field(input, problems);
    layout_is_defined(input, problems);
    no_message_attribute(input, problems);
    opaque_is_not_sent_as_bytes(input, problems);
    opaque_is_not_stored(input, problems);
    newtype_has_no_default(input, problems);
    match &input.body {
        Body::Struct(fields) => stored_names_differ(fields, problems),
        Body::Enum(variants) => {
            variants.iter().for_each(|variant| stored_names_differ(&variant.fields, problems));
        }
        Body::Union => {}
    }
}

pub(crate) fn check_message(input: &Input<'_>, problems: &mut Problems) {
    no_union(input, problems);
    no_unsized_field(input, problems);
    not_packed(input, problems);
    no_datatype_attribute(input, problems);
    no_checkpoint_attribute(input, problems);
}

fn no_union(input: &Input<'_>, problems: &mut Problems) {
    if matches!(input.body, Body::Union) {
        problems.report(
            input.ident,
            "a union cannot travel: the receiver could not tell which field is set; \
             use an enum with `#[repr(C, u8)]`, which C sees as a tag and a union",
        );
    }
}

fn no_unsized_field(input: &Input<'_>, problems: &mut Problems) {
    for field in input.fields().into_iter().filter(|field| !field.is_sized()) {
        let message = format!(
            "field `{}` has no fixed size, so it cannot travel; use a fixed array `[T; N]`, \
             a `Flexible<Header, T>`, or a `Vec<T>` with `#[derive(MpiMessage)]`",
            field.name()
        );
        problems.report(field.ty, message);
    }
}

fn layout_is_defined(input: &Input<'_>, problems: &mut Problems) {
    let name = input.ident;
    match (&input.body, &input.repr.order, &input.options.rust_layout) {
        // One field has no order to get wrong.
        (Body::Struct(fields), Order::Rust, None) if fields.len() > 1 => problems.report(
            name,
            format!(
                "`{name}` needs `#[repr(C)]`: without it the compiler may reorder the fields, and \
                 a C program or another build would not agree; to keep the compiler's order, add \
                 `#[mpi(rust_layout)]` instead"
            ),
        ),
        (Body::Enum(_), Order::Tagged { .. }, Some(attribute)) => {
            problems.report(attribute, "`rust_layout` is for structs; an enum's `repr` fixes its layout, so remove it");
        }
        (Body::Enum(_), Order::Rust | Order::C | Order::Transparent, _) => problems.report(
            name,
            format!(
                "`{name}` needs an integer `repr`, such as `#[repr(u8)]` or `#[repr(i32)]`, so \
                 that every rank reads its tag alike; or use `#[derive(MpiMessage)]`, which needs none"
            ),
        ),
        _ => {}
    }
}

fn no_message_attribute(input: &Input<'_>, problems: &mut Problems) {
    for field in input.fields() {
        let message = match field.route {
            Route::Skip => {
                "an `MpiDatatype` cannot skip a field: a receive would leave it unwritten; use \
                 `#[derive(MpiMessage)]`, or pick fields with `select_fields!`"
            }
            Route::Serde => {
                "a serde field has no fixed size; use `#[derive(MpiMessage)]` instead of `MpiDatatype`"
            }
            Route::With(_) => {
                "MPI reads an `MpiDatatype` where it lies, so no field can be converted; use \
                 `#[derive(MpiMessage)]`, or `#[mpi(pod)]` if the field is `bytemuck::Pod`"
            }
            _ => continue,
        };
        problems.report(&field.attribute, message);
    }
}

fn opaque_is_not_sent_as_bytes(input: &Input<'_>, problems: &mut Problems) {
    let cause = match (&input.body, &input.options.send_padding) {
        (Body::Enum(_), _) => "an enum's payload travels as plain bytes",
        (_, Some(_)) => "`send_padding` sends plain bytes",
        _ => return,
    };
    for field in
        input.fields().into_iter().filter(|field| matches!(field.route, Route::Equivalence))
    {
        let message = format!(
            "{cause}, but only MPI knows which bytes of the field `{}` may travel; derive \
             `MpiDatatype` for its type and remove this attribute",
            field.name()
        );
        problems.report(&field.attribute, message);
    }
}

fn opaque_is_not_stored(input: &Input<'_>, problems: &mut Problems) {
    let fields = input.fields().into_iter();
    let opaque = fields.filter(|field| matches!(field.route, Route::Equivalence));
    for attribute in opaque.flat_map(|field| &field.stored.attributes) {
        problems.report(
            attribute,
            "this is for checkpoints, which cannot hold an `#[mpi(equivalence)]` field; derive \
             `MpiDatatype` for the field's type, or remove this",
        );
    }
}

fn newtype_has_no_default(input: &Input<'_>, problems: &mut Problems) {
    let Body::Struct(fields) = &input.body else { return };
    let [only] = &fields[..] else { return };
    let default = only.stored.attributes.iter().find(|attribute| attribute.is_ident("default"));
    if let Some(attribute) = default {
        problems.report(
            attribute,
            format!(
                "this is the only field of `{0}`, so a file that lacks it has no `{0}`; put \
                 `default` on the field that holds the `{0}`",
                input.ident
            ),
        );
    }
}

fn stored_names_differ(fields: &[Field<'_>], problems: &mut Problems) {
    let mut seen = HashMap::new();
    for field in fields {
        let Some(earlier) = seen.insert(field.stored_name(), field) else { continue };
        // Two fields of one name in the source are the compiler's to report.
        if let Some(given) = field.stored.name.as_ref().or(earlier.stored.name.as_ref()) {
            let message = format!(
                "the fields `{}` and `{}` would have one name in files; give each its own",
                earlier.name(),
                field.name()
            );
            problems.report(given, message);
        }
    }
}

fn no_checkpoint_attribute(input: &Input<'_>, problems: &mut Problems) {
    for attribute in input.fields().into_iter().flat_map(|field| &field.stored.attributes) {
        problems.report(
            attribute,
            "this is for checkpoints, which hold `#[derive(MpiDatatype)]` types; both ends of a \
             message have the same fields, so remove it",
        );
    }
}

fn not_packed(input: &Input<'_>, problems: &mut Problems) {
    if input.repr.packed {
        problems.report(
            input.ident,
            "the fields of a packed struct cannot be borrowed for sending; remove `packed` (a \
             message has no padding between fields anyway), or use `#[derive(MpiDatatype)]`",
        );
    }
}

fn no_datatype_attribute(input: &Input<'_>, problems: &mut Problems) {
    for attribute in [&input.options.send_padding, &input.options.rust_layout].into_iter().flatten()
    {
        problems.report(
            attribute,
            "this is for `#[derive(MpiDatatype)]`; a message travels field by field, so remove it",
        );
    }
    for field in
        input.fields().into_iter().filter(|field| matches!(field.route, Route::Equivalence))
    {
        let message = format!(
            "a message copies and checks its bytes, but only MPI knows those of the field `{}`; \
             derive `MpiDatatype` for its type and remove this attribute",
            field.name()
        );
        problems.report(&field.attribute, message);
    }
}
