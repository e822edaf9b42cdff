//! What each derive refuses on sight. Whether a field's type can travel is left to the compiler,
//! which sees through aliases.

use crate::attributes::Route;
use crate::input::{Body, Input};
use crate::problems::Problems;
use crate::repr::Order;

pub(crate) fn check_datatype(input: &Input<'_>, problems: &mut Problems) {
    no_union(input, problems);
    no_unsized_field(input, problems);
    layout_is_defined(input, problems);
    no_message_attribute(input, problems);
    opaque_is_not_sent_as_bytes(input, problems);
}

pub(crate) fn check_message(input: &Input<'_>, problems: &mut Problems) {
    no_union(input, problems);
    no_unsized_field(input, problems);
    not_packed(input, problems);
    no_datatype_attribute(input, problems);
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
