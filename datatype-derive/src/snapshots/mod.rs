//! What the derives write, pinned so that a change shows. `SNAPSHOTS=overwrite` rewrites the files.

use std::{env, fs};

use syn::{DeriveInput, parse_quote};

use crate::{datatype, derive, message, rules};

fn assert_pinned(name: &str, item: &DeriveInput) {
    let expansions = [
        ("datatype", derive(item, rules::check_datatype, datatype::expand)),
        ("message", derive(item, rules::check_message, message::expand)),
    ];
    for (kind, tokens) in expansions {
        let path = format!("{}/src/snapshots/{kind}_{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let code = prettyplease::unparse(&syn::parse2(tokens).unwrap());
        assert!(!code.contains("compile_error"), "{code}");
        if env::var("SNAPSHOTS").is_ok_and(|mode| mode == "overwrite") {
            fs::write(&path, &code).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == code, "{path} should now be:\n{code}");
    }
}

#[test]
fn a_struct() {
    let item = parse_quote! {
        #[mpi(validate = "Self::check")]
        #[repr(C)]
        struct Particle { id: u32, #[mpi(pod)] colour: Rgb }
    };
    assert_pinned("struct", &item);
}

#[test]
fn a_generic() {
    let item = parse_quote! {
        #[repr(C)]
        struct Row<C: Cell, const N: usize>([C::Value; N]) where C: Copy;
    };
    assert_pinned("generic", &item);
}

#[test]
fn an_enum() {
    let item = parse_quote! {
        #[repr(C, u8)]
        enum Link { Here = 1, Ghost { rank: i32 } }
    };
    assert_pinned("enum", &item);
}
