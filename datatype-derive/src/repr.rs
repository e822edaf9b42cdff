//! `#[repr(...)]`. The compiler reports a malformed or conflicting one itself.

use syn::punctuated::Punctuated;
use syn::{Attribute, Ident, Meta, Token};

const INTEGERS: [&str; 12] =
    ["u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize"];

pub(crate) enum Order {
    Rust,
    C,
    Transparent,
    /// An enum's tag type. With `C` beside it, all payloads start at one offset.
    Tagged {
        integer: Ident,
        c: bool,
    },
}

pub(crate) struct Repr {
    pub(crate) order: Order,
    pub(crate) packed: bool,
    pub(crate) aligned: bool,
}

impl Repr {
    pub(crate) fn parse(attributes: &[Attribute]) -> Self {
        let hints: Vec<Ident> = attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident("repr"))
            .filter_map(|repr| {
                repr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()
            })
            .flatten()
            .filter_map(|hint| hint.path().get_ident().map(syn::ext::IdentExt::unraw))
            .collect();
        let has = |name: &str| hints.iter().any(|hint| hint == name);
        let order = match hints.iter().find(|hint| INTEGERS.iter().any(|name| hint == name)) {
            Some(integer) => Order::Tagged { integer: integer.clone(), c: has("C") },
            None if has("transparent") => Order::Transparent,
            None if has("C") => Order::C,
            None => Order::Rust,
        };
        Self { order, packed: has("packed"), aligned: has("align") }
    }
}
