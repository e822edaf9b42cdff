//! `#[mpi(...)]` on types, variants and fields.

use std::collections::HashSet;

use proc_macro2::Span;
use quote::ToTokens;
use syn::parse::{Parse, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, ExprPath, Ident, LitStr, Meta, Path, Token, WherePredicate, parse_quote};

use crate::problems::Problems;

const TYPE_OPTIONS: &str = "a type takes `send_padding`, `rust_layout`, `validate = \"function\"`, `crate = \"path\"` and `bound = \"T: Trait\"`";
const FIELD_OPTIONS: &str = "a field takes `pod`, `equivalence`, `default` or `stored_as = \"name\"` in an `MpiDatatype`, and `skip`, `with = \"module\"`, `serde` or `pod` in an `MpiMessage`";

/// Each flag keeps its tokens, for errors to point at.
pub(crate) struct TypeOptions {
    pub(crate) send_padding: Option<Path>,
    pub(crate) rust_layout: Option<Path>,
    pub(crate) validate: Option<ExprPath>,
    /// How the impls name the library.
    pub(crate) library: Path,
    pub(crate) crate_option: CrateOption,
    /// Replaces the bounds that the derive would infer.
    pub(crate) bound: Option<Punctuated<WherePredicate, Token![,]>>,
}

/// What `#[mpi(crate = ..)]` says.
pub(crate) enum CrateOption {
    Absent,
    /// The impls then name the library by [`LIBRARY_ALIAS`].
    Given(Path),
    /// It has been reported.
    Malformed,
}

const LIBRARY_ALIAS: &str = "__mpi_datatype";

/// How a field travels.
pub(crate) enum Route {
    Native,
    Pod,
    Equivalence,
    Serde,
    Skip,
    /// Converted by this module. `None` if its path is wrong, which has been reported.
    With(Option<Path>),
}

pub(crate) struct FieldOptions {
    pub(crate) route: Route,
    /// The tokens that chose the route.
    pub(crate) attribute: Option<Path>,
    pub(crate) stored: Stored,
}

/// What a field says about checkpoints.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) name: Option<LitStr>,
    pub(crate) default: Option<DefaultValue>,
    /// The tokens of each, for errors to point at.
    pub(crate) attributes: Vec<Path>,
}

pub(crate) enum DefaultValue {
    OfType,
    Function(ExprPath),
}

impl TypeOptions {
    pub(crate) fn parse(attributes: &[Attribute], problems: &mut Problems) -> Self {
        let (mut send_padding, mut rust_layout, mut library, mut bound) = (None, None, None, None);
        let mut validate = None;
        let mut seen = HashSet::new();
        for option in options(attributes, problems) {
            let name = name(&option);
            match name.as_str() {
                "send_padding" => send_padding = Some(flag(&option, problems)),
                "rust_layout" => rust_layout = Some(flag(&option, problems)),
                "crate" => {
                    let example =
                        "a path in quotes, as in `#[mpi(crate = \"my_library::mpi_datatype\")]`";
                    library = problems.accept(quoted(&option, Path::parse_mod_style, example));
                }
                "validate" => {
                    let example =
                        "a function's path in quotes, as in `#[mpi(validate = \"Self::check\")]`";
                    validate = problems.accept(quoted(&option, ExprPath::parse, example));
                }
                "bound" => {
                    let example = "bounds in quotes, as in `#[mpi(bound = \"T: MpiMessage\")]`";
                    bound = problems.accept(quoted(&option, Punctuated::parse_terminated, example));
                }
                other => {
                    let message = format!("unknown attribute `{other}` on a type; {TYPE_OPTIONS}");
                    problems.report(option.path(), message);
                    continue;
                }
            }
            if !seen.insert(name.clone()) {
                problems.report(&option, format!("`{name}` is given twice; remove one"));
            }
        }
        let crate_option = match library {
            Some(path) => CrateOption::Given(path),
            None if seen.contains("crate") => CrateOption::Malformed,
            None => CrateOption::Absent,
        };
        let library = match crate_option {
            CrateOption::Given(_) => Ident::new(LIBRARY_ALIAS, Span::call_site()).into(),
            CrateOption::Absent | CrateOption::Malformed => parse_quote!(::mpi_datatype),
        };
        Self { send_padding, rust_layout, validate, library, crate_option, bound }
    }
}

impl FieldOptions {
    pub(crate) fn parse(attributes: &[Attribute], problems: &mut Problems) -> Self {
        let mut field = Self { route: Route::Native, attribute: None, stored: Stored::default() };
        for option in options(attributes, problems) {
            let route = match name(&option).as_str() {
                "pod" => Route::Pod,
                "equivalence" => Route::Equivalence,
                "serde" => Route::Serde,
                "skip" => Route::Skip,
                "with" => {
                    let example = "a module's path in quotes, as in `#[mpi(with = \"as_pair\")]`";
                    Route::With(problems.accept(quoted(&option, Path::parse, example)))
                }
                "default" | "stored_as" => {
                    field.stored.add(&option, problems);
                    continue;
                }
                other => {
                    problems.report(
                        option.path(),
                        format!("unknown attribute `{other}` on a field; {FIELD_OPTIONS}"),
                    );
                    continue;
                }
            };
            if field.attribute.is_some() {
                problems.report(
                    &option,
                    "a field travels in one way; keep one `#[mpi(...)]` attribute on it",
                );
                continue;
            }
            field.attribute = Some(match route {
                Route::With(_) => option.path().clone(),
                _ => flag(&option, problems),
            });
            field.route = route;
        }
        field
    }
}

impl Stored {
    /// `option` is `default` or `stored_as`.
    fn add(&mut self, option: &Meta, problems: &mut Problems) {
        let name = name(option);
        if self.attributes.iter().any(|given| given.is_ident(&name)) {
            return problems.report(option, format!("`{name}` is given twice; remove one"));
        }
        self.attributes.push(option.path().clone());
        if name == "stored_as" {
            let message = "expected the field's name in files, in quotes and not empty, as in \
                           `#[mpi(stored_as = \"x (m)\")]`";
            let given = text(option).ok().filter(|text| !text.value().is_empty());
            self.name = problems.accept(given.ok_or(syn::Error::new_spanned(option, message)));
        } else if matches!(option, Meta::Path(_)) {
            self.default = Some(DefaultValue::OfType);
        } else {
            let example = "`#[mpi(default)]`, or a function's path in quotes, as in \
                           `#[mpi(default = \"Self::unit_mass\")]`";
            let function = problems.accept(quoted(option, ExprPath::parse, example));
            self.default = function.map(DefaultValue::Function);
        }
    }
}

pub(crate) fn refuse_on_variant(attributes: &[Attribute], problems: &mut Problems) {
    for option in options(attributes, problems) {
        problems.report(
            option,
            "a variant takes no `#[mpi(...)]` attribute; put it on the enum or on a field",
        );
    }
}

fn options(attributes: &[Attribute], problems: &mut Problems) -> Vec<Meta> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("mpi"))
        .filter_map(|mpi| {
            problems.accept(mpi.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated))
        })
        .flatten()
        .collect()
}

fn name(option: &Meta) -> String {
    let segments: Vec<String> =
        option.path().segments.iter().map(|segment| segment.ident.to_string()).collect();
    segments.join("::")
}

fn flag(option: &Meta, problems: &mut Problems) -> Path {
    if !matches!(option, Meta::Path(_)) {
        problems.report(option, format!("`{0}` takes no value; write `#[mpi({0})]`", name(option)));
    }
    option.path().clone()
}

fn quoted<P: Parser>(option: &Meta, parser: P, expected: &str) -> syn::Result<P::Output> {
    let parsed = text(option).and_then(|text| text.parse_with(parser));
    parsed.map_err(|_| syn::Error::new_spanned(option, format!("expected {expected}")))
}

fn text(option: &Meta) -> syn::Result<LitStr> {
    syn::parse2(option.require_name_value()?.value.to_token_stream())
}
