//! The definitions as a C programmer would write them, with the tables of
//! tests/peers/random_types.c. gcc alone lays these out.

use crate::definitions::{Body, Definition, Element, Field, LEAVES, Repr, Variant};

pub fn header(definitions: &[Definition]) -> String {
    let mut text: String = LEAVES
        .iter()
        .map(|leaf| format!("LEAF({}, {}, {})\n", leaf.rust, leaf.c, leaf.mpi))
        .collect();
    for (index, Definition { body, send_padding, .. }) in definitions.iter().enumerate() {
        let name = format!("T{index}");
        let table = match body {
            Body::Struct { repr, fields } => structure(&mut text, &name, *repr, fields),
            Body::Enum { tag, c_union, variants } => {
                text += &union(&name, tag.c, *c_union, variants);
                format!(".tag = &type_{}, {}", tag.rust, variant_table(&mut text, &name, variants))
            }
        };
        text += &format!("TYPE({name}, .send_padding = {send_padding}, {table})\n\n");
    }
    let all: String = (0..definitions.len()).map(|index| format!("&type_T{index}, ")).collect();
    text + &format!("static struct type *const all_types[] = {{{all}0}};\n")
}

fn structure(text: &mut String, name: &str, repr: Repr, fields: &[Field]) -> String {
    let plain = format!("typedef struct {{ {} }}", members(fields));
    *text += &match repr {
        Repr::C | Repr::Transparent => format!("{plain} own_{name};\n"),
        Repr::Aligned(align) => format!("{plain} __attribute__((aligned({align}))) own_{name};\n"),
        Repr::Packed(pack) => {
            format!("#pragma pack({pack})\n{plain} own_{name};\n#pragma pack()\n")
        }
        // Only rustc knows this order, so the export is all that C can go by.
        Repr::Rust => format!("typedef {name} own_{name};\n"),
    };
    // A transparent type is exported as a typedef, without members.
    let exported = repr != Repr::Transparent;
    format!(".fields = {}", field_table(text, name, "", exported, fields))
}

/// As the Rust reference defines these two representations.
fn union(name: &str, tag: &str, c_union: bool, variants: &[Variant]) -> String {
    let own_tag = if c_union { String::new() } else { format!("{tag} tag;") };
    let structs = variants.iter().enumerate().map(|(number, variant)| {
        format!("struct {{ {own_tag} {} }} V{number}; ", members(&variant.fields))
    });
    let union = format!("union {{ {} }};", structs.collect::<String>());
    let outer_tag = if c_union { format!("{tag} tag;") } else { String::new() };
    format!("typedef struct {{ {outer_tag} {union} }} own_{name};\n")
}

fn variant_table(text: &mut String, name: &str, variants: &[Variant]) -> String {
    let mut rows = String::new();
    for (number, Variant { discriminant, fields }) in variants.iter().enumerate() {
        *text += &format!("static_assert({name}_V{number} == {discriminant}, \"tag\");\n");
        let path = format!("V{number}.");
        rows += &format!("{{{discriminant}, {}}}, ", field_table(text, name, &path, true, fields));
    }
    format!(".variants = (struct variant[]){{{rows}{{0}}}}")
}

fn members(fields: &[Field]) -> String {
    let member = |(number, field): (usize, &Field)| {
        let element = match field.element {
            Element::Leaf(leaf) => leaf.c.to_owned(),
            Element::Defined(index) => format!("own_T{index}"),
            Element::Phantom => return String::new(),
        };
        let dimensions: String = field.dimensions.iter().map(|len| format!("[{len}]")).collect();
        format!("{element} f{number}{dimensions}; ")
    };
    fields.iter().enumerate().map(member).collect()
}

/// Also asserts that the exported type has each field at the same offset.
fn field_table(
    text: &mut String,
    name: &str,
    path: &str,
    exported: bool,
    fields: &[Field],
) -> String {
    let mut rows = String::new();
    for (number, field) in fields.iter().enumerate() {
        let element = match field.element {
            Element::Leaf(leaf) if !field.is_zero_size() => leaf.rust.to_owned(),
            Element::Defined(index) if !field.is_zero_size() => format!("T{index}"),
            _ => continue,
        };
        let count: usize = field.dimensions.iter().product();
        rows += &format!("{{&type_{element}, {count}, offsetof(own_{name}, {path}f{number})}}, ");
        if exported {
            *text += &format!("SAME_OFFSET({name}, {path}f{number})\n");
        }
    }
    format!("(struct field[]){{{rows}{{0}}}}")
}
