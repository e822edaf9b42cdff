//! Which types get a `where` bound.
//!
//! Bounds go on field types, not on parameters, so that `C::Value` can travel when `C` cannot.
//! But a bound also defers any error to the type's first use. So it goes only on the parts of a
//! field that depend on a type parameter, and never on a pointer. The exception is a field of a
//! message that may borrow: there the deferred error is wanted, since such a type can still be sent.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, Ident, PathArguments, Type, TypePath};

use crate::input::{Field, Input, ungrouped};

/// The parts of a datatype's field that need a bound.
pub(crate) fn datatype_parts<'a>(input: &Input<'_>, ty: &'a Type) -> Vec<&'a Type> {
    generic_parts(input, ty, false)
}

/// The parts of a message's field that need a bound.
pub(crate) fn message_parts<'a>(input: &Input<'_>, ty: &'a Type) -> Vec<&'a Type> {
    if is_bounded_whole(input, ty) { Vec::new() } else { generic_parts(input, ty, true) }
}

/// Whether a message's field gives a reference to a generic type. Only that type knows whether the
/// referent is sent, as in a `Vec<&T>`, or just named, as in a marker.
pub(crate) fn is_bounded_whole(input: &Input<'_>, ty: &Type) -> bool {
    input.options.bound.is_none()
        && is_generic(input.generics, ty)
        && !spells_pointer(ty)
        && !is_recursive(input.ident, ty)
        && contains(ty, &|ty| matches!(ty, Type::Path(_)) && Borrows::of(ty).reference)
}

fn generic_parts<'a>(input: &Input<'_>, ty: &'a Type, follows_references: bool) -> Vec<&'a Type> {
    let parts = |ty| generic_parts(input, ty, follows_references);
    let within = |types: Vec<&'a Type>| types.into_iter().flat_map(parts).collect();
    match ungrouped(ty) {
        _ if !is_generic(input.generics, ty) => Vec::new(),
        Type::Array(array) => parts(&array.elem),
        Type::Slice(slice) => parts(&slice.elem),
        Type::Reference(reference) if follows_references => parts(&reference.elem),
        Type::Tuple(tuple) => within(tuple.elems.iter().collect()),
        // A bound that mentions the type itself could only be proved by itself.
        Type::Path(path)
            if path.qself.is_none() && (spells_address(ty) || is_recursive(input.ident, ty)) =>
        {
            within(type_arguments(path))
        }
        part @ (Type::Path(_) | Type::Macro(_)) => vec![part],
        _ => Vec::new(),
    }
}

/// The type's own `where` clause, and then `#[mpi(bound)]` or else what each field `needs`.
pub(crate) fn where_clause(
    input: &Input<'_>,
    needs: impl Fn(&Field<'_>) -> Vec<TokenStream>,
) -> TokenStream {
    let own = input.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let added: Vec<TokenStream> = match &input.options.bound {
        Some(given) => given.iter().map(ToTokens::to_token_stream).collect(),
        None => input.fields().into_iter().flat_map(needs).collect(),
    };
    quote!(where #(#own,)* #(#added,)*)
}

/// Whether `ty` mentions a type or const parameter.
pub(crate) fn is_generic(generics: &Generics, ty: &Type) -> bool {
    let mut parameters = generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .chain(generics.const_params().map(|parameter| &parameter.ident));
    let tokens = ty.to_token_stream();
    parameters
        .any(|parameter| mentions(tokens.clone(), &|ident| ident == parameter || ident == "Self"))
}

pub(crate) fn mentions(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        _ => false,
    })
}

fn type_arguments(path: &TypePath) -> Vec<&Type> {
    match path.path.segments.last() {
        Some(last) if last.ident != "PhantomData" => match &last.arguments {
            PathArguments::AngleBracketed(list) => {
                list.args
                    .iter()
                    .filter_map(|argument| {
                        if let GenericArgument::Type(ty) = argument { Some(ty) } else { None }
                    })
                    .collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// `Self`, `Name`, `self::Name` or `crate::..::Name`; not the associated type `T::Name`.
fn is_recursive(name: &Ident, ty: &Type) -> bool {
    contains(ty, &|ty| {
        let Type::Path(TypePath { qself: None, path }) = ty else { return false };
        let (Some(first), Some(last)) = (path.segments.first(), path.segments.last()) else {
            return false;
        };
        let is_local = path.segments.len() == 1
            || ["self", "super", "crate"].iter().any(|root| first.ident == root);
        path.is_ident("Self") || (is_local && last.ident == *name)
    })
}

fn spells_address(ty: &Type) -> bool {
    spells_pointer(ty) || contains(ty, &|ty| matches!(ty, Type::Reference(_)))
}

/// Whether the spelling suggests an address inside. That proves nothing, and only chooses advice.
pub(crate) fn may_hold_address(ty: &Type) -> bool {
    const OWNERS: [&str; 11] = [
        "Box", "Vec", "String", "VecDeque", "HashMap", "BTreeMap", "HashSet", "BTreeSet", "Rc",
        "Arc", "NonNull",
    ];
    spells_address(ty)
        || mentions(ty.to_token_stream(), &|ident| OWNERS.iter().any(|owner| ident == owner))
}

/// Whether a field of a message may hold a reference, so that the type is perhaps only for sending.
pub(crate) fn may_borrow(input: &Input<'_>, ty: &Type) -> bool {
    let Borrows { reference, lifetime } = Borrows::of(ty);
    // A lifetime may be that of a `Cow`, and then a bound that leads back here could not be proved.
    reference || (lifetime && input.options.bound.is_none() && !is_recursive(input.ident, ty))
}

/// What a type spells outside any `PhantomData`.
#[derive(Default)]
struct Borrows {
    reference: bool,
    lifetime: bool,
}

impl Borrows {
    fn of(ty: &Type) -> Self {
        let mut borrows = Self::default();
        borrows.visit_type(ty);
        borrows
    }
}

impl Visit<'_> for Borrows {
    fn visit_type_reference(&mut self, _: &syn::TypeReference) {
        self.reference = true;
    }

    fn visit_lifetime(&mut self, _: &syn::Lifetime) {
        self.lifetime = true;
    }

    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        if segment.ident != "PhantomData" {
            visit::visit_path_segment(self, segment);
        }
    }
}

/// Whether the spelling shows a raw pointer, function pointer or trait object.
pub(crate) fn spells_pointer(ty: &Type) -> bool {
    contains(ty, &|ty| matches!(ty, Type::Ptr(_) | Type::BareFn(_) | Type::TraitObject(_)))
}

fn contains(ty: &Type, wanted: &dyn Fn(&Type) -> bool) -> bool {
    struct Search<'a> {
        wanted: &'a dyn Fn(&Type) -> bool,
        found: bool,
    }

    impl Visit<'_> for Search<'_> {
        fn visit_type(&mut self, ty: &Type) {
            self.found |= (self.wanted)(ty);
            visit::visit_type(self, ty);
        }
    }

    let mut search = Search { wanted, found: false };
    search.visit_type(ty);
    search.found
}
