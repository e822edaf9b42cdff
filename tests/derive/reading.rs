//! A reader of the layout tree, written with the public getters alone.

use std::num::NonZero;

use mpi_datatype::prelude::*;
use mpi_datatype::{Field, Layout, LayoutKind};

fn spell(layout: &Layout) -> String {
    let list = |fields: &[Field]| {
        let one = |field: &Field| {
            format!("{}@{}: {}", field.name(), field.offset(), spell(field.layout()))
        };
        fields.iter().map(one).collect::<Vec<_>>().join(", ")
    };
    match layout.kind() {
        LayoutKind::Scalar(scalar) => format!("{scalar:?}"),
        LayoutKind::NonZero(scalar) => format!("{scalar:?}!"),
        LayoutKind::Bytes => format!("{} bytes", layout.size()),
        LayoutKind::Array { element, len, .. } => format!("[{}; {len}]", spell(element)),
        LayoutKind::Struct { fields, .. } => format!("{{{}}}", list(fields)),
        LayoutKind::Enum { tag, variants, .. } => {
            variants.iter().fold(format!("{tag:?}"), |text, variant| {
                format!(
                    "{text} | {} = {}({})",
                    variant.name(),
                    variant.tag_bits(),
                    list(variant.fields())
                )
            })
        }
        LayoutKind::Opaque => "opaque".to_owned(),
        other => panic!("{other:?} is new"),
    }
}

#[test]
fn every_kind_can_be_read() {
    #[derive(MpiDatatype)]
    #[mpi(send_padding)]
    #[repr(i8)]
    #[allow(dead_code)]
    enum Link {
        None = -1,
        To(NonZero<u16>) = 3,
    }

    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Node {
        r#type: [bool; 2],
        link: Link,
        #[mpi(pod)]
        raw: u16,
        #[mpi(equivalence)]
        weight: f32,
    }

    assert_eq!(
        spell(Node::LAYOUT),
        "{type@0: [Bool; 2], link@2: I8 | None = 255() | To = 3(0@2: U16!), raw@6: 2 bytes, weight@8: opaque}"
    );
    assert_eq!((Node::LAYOUT.align(), Node::LAYOUT.fields().len()), (4, 4));
    assert!(Link::LAYOUT.sends_padding() && !Node::LAYOUT.sends_padding());
}
