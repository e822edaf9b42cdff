//! The definitions as a Rust program around runtime.rs.

use crate::definitions::{Body, Definition, Element, Field, Repr};

pub fn program(definitions: &[Definition]) -> String {
    let mut text = "#![allow(unused)]\ninclude!(\"runtime.rs\");\n".to_owned();
    text.extend(definitions.iter().enumerate().map(|(index, of)| definition(index, of)));
    let cases = joined((0..definitions.len()).map(|index| format!("case::<T{index}>()")));
    text + &format!("fn main() {{ run(&[{cases}]) }}\n")
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// `G<index>` is the derived type, and `T<index>` its one instance.
fn definition(index: usize, definition: &Definition) -> String {
    let mut generics = Generics::default();
    let (keyword, attribute, body, random, digest) = match &definition.body {
        Body::Struct { repr, fields } => {
            let attribute = match repr {
                Repr::C => "repr(C)".to_owned(),
                Repr::Packed(pack) => format!("repr(C, packed({pack}))"),
                Repr::Aligned(align) => format!("repr(C, align({align}))"),
                Repr::Transparent => "repr(transparent)".to_owned(),
                Repr::Rust => "mpi(rust_layout)".to_owned(),
            };
            let digest = format!("let {} = self; {}", pattern("Self", fields), digest(fields));
            ("struct", attribute, generics.declare(fields), random("Self", fields), digest)
        }
        Body::Enum { tag, c_union, variants } => {
            let (mut body, mut randoms, mut digests) = (Vec::new(), String::new(), String::new());
            for (number, variant) in variants.iter().enumerate() {
                let (fields, value) = (&variant.fields, variant.discriminant);
                let braces =
                    if fields.is_empty() { String::new() } else { generics.declare(fields) };
                body.push(format!("V{number} {braces} = {value}"));
                let path = format!("Self::V{number}");
                randoms += &format!("{number} => {},", random(&path, fields));
                let (pattern, digest, tag) = (pattern(&path, fields), digest(fields), tag.rust);
                digests += &format!("{pattern} => {{ ({value}{tag}).digest(hash); {digest} }}");
            }
            (
                "enum",
                format!("repr({}{})", if *c_union { "C, " } else { "" }, tag.rust),
                format!("{{ {} }}", body.join(", ")),
                format!("match rng.usize(..{}) {{ {randoms} _ => unreachable!() }}", body.len()),
                format!("match self {{ {digests} }}"),
            )
        }
    };
    let send_padding = if definition.send_padding { "#[mpi(send_padding)]" } else { "" };
    let (parameters, arguments) = (generics.parameters.join(", "), generics.arguments.join(", "));
    format!(
        "
#[derive(MpiDatatype, Clone, Copy)] #[{attribute}] {send_padding}
{keyword} G{index}<{parameters}> {body}
type T{index} = G{index}<{arguments}>;
impl Value for T{index} {{
    fn random(rng: &mut Rng) -> Self {{ {random} }}
    fn digest(self, hash: &mut u64) {{ {digest} }}
}}
"
    )
}

#[derive(Default)]
struct Generics {
    parameters: Vec<String>,
    arguments: Vec<String>,
}

impl Generics {
    fn declare(&mut self, fields: &[Field]) -> String {
        let declare = |(number, field)| format!("f{number}: {}", self.type_of(field));
        format!("{{ {} }}", joined(fields.iter().enumerate().map(declare)))
    }

    fn type_of(&mut self, field: &Field) -> String {
        let mut element = match field.element {
            Element::Leaf(leaf) => leaf.rust.to_owned(),
            Element::Defined(index) => format!("T{index}"),
            Element::Phantom => "PhantomData<f64>".to_owned(),
        };
        let mut lengths: Vec<_> = field.dimensions.iter().map(usize::to_string).collect();
        if field.generic {
            self.abstract_over(&mut element, "", "");
            if let Some(length) = lengths.first_mut() {
                self.abstract_over(length, "const ", ": usize");
            }
        }
        lengths.iter().rfold(element, |inner, length| format!("[{inner}; {length}]"))
    }

    /// Replaces `argument` by a new parameter.
    fn abstract_over(&mut self, argument: &mut String, before: &str, after: &str) {
        let name = format!("P{}", self.parameters.len());
        self.parameters.push(format!("{before}{name}{after}"));
        self.arguments.push(std::mem::replace(argument, name));
    }
}

fn pattern(path: &str, fields: &[Field]) -> String {
    format!("{path} {{ {} }}", joined((0..fields.len()).map(|number| format!("f{number}"))))
}

fn random(path: &str, fields: &[Field]) -> String {
    let values = (0..fields.len()).map(|number| format!("f{number}: Value::random(rng)"));
    format!("{path} {{ {} }}", joined(values))
}

fn digest(fields: &[Field]) -> String {
    (0..fields.len()).map(|number| format!("f{number}.digest(hash); ")).collect()
}
