//! Turns Rust's names into distinct identifiers of another language.

use std::collections::{HashMap, HashSet};

use super::model::{Component, Form, Model, VariantView};
use super::reserved::Rules;
use crate::types::layout::Fingerprint;

/// Who keeps a name that several want. Earlier ones choose first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The user wrote it: a field's name, or one given to `with_name`.
    Chosen,
    /// That of a type which the user asked for.
    Root,
    /// That of a type inside another, or of a member that we added.
    Implied,
}

struct Wanted {
    name: String,
    priority: Priority,
}

/// Names that must differ from each other.
pub(super) struct Scope {
    rules: &'static Rules,
    taken: HashSet<String>,
    /// The last number appended to each name, so that many clashes stay cheap.
    numbers: HashMap<String, usize>,
}

impl Scope {
    pub(super) fn new(rules: &'static Rules) -> Self {
        Self { rules, taken: HashSet::new(), numbers: HashMap::new() }
    }

    pub(super) fn exclude(&mut self, name: &str) {
        self.taken.insert(self.key(name));
    }

    /// The free, legal identifier that is closest to `wanted`.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let stem = self.escape(wanted);
        let mut name = self.shorten(stem.clone());
        while !self.taken.insert(self.key(&name)) {
            let number = self.numbers.entry(self.key(&stem)).or_insert(1);
            *number += 1;
            let numbered = format!("{}_{number}", stem.trim_end_matches('_'));
            name = self.shorten(self.escape(&numbered));
        }
        name
    }

    /// Claims several names, in order of priority. Among equals, those that need no change go first,
    /// so that an escaped name cannot displace a legal one.
    fn claim_all(&mut self, wanted: &[Wanted]) -> Vec<String> {
        let mut names = vec![String::new(); wanted.len()];
        for priority in [Priority::Chosen, Priority::Root, Priority::Implied] {
            let mut changed = Vec::new();
            let equals = wanted.iter().zip(&mut names).filter(|(one, _)| one.priority == priority);
            for (one, name) in equals {
                if self.is_free_and_legal(&one.name) {
                    *name = self.claim(&one.name);
                } else {
                    changed.push((one, name));
                }
            }
            for (one, name) in changed {
                *name = self.claim(&one.name);
            }
        }
        names
    }

    fn is_free_and_legal(&self, name: &str) -> bool {
        self.shorten(self.escape(name)) == name && !self.taken.contains(&self.key(name))
    }

    pub(super) fn claim_members(mut self, members: &[Component]) -> Vec<String> {
        let wanted = members.iter().map(|member| Wanted {
            name: member.name.to_owned(),
            priority: if member.invented { Priority::Implied } else { Priority::Chosen },
        });
        self.claim_all(&wanted.collect::<Vec<_>>())
    }

    /// The form in which the language compares names.
    fn key(&self, name: &str) -> String {
        if self.rules.ignores_case { name.to_ascii_lowercase() } else { name.to_owned() }
    }

    fn escape(&self, wanted: &str) -> String {
        let mut name = String::new();
        for character in wanted.chars() {
            match character {
                _ if character.is_ascii_alphanumeric() || (self.rules.keeps)(character) => {
                    name.push(character);
                }
                _ if character.is_ascii() => name.push('_'),
                _ => name += &format!("u{:04x}", u32::from(character)),
            }
        }
        if (self.rules.bad_start)(&self.key(&name)) {
            let prefix = match name.chars().next() {
                Some('0'..='9') => "f",
                Some('_') | None => "rs",
                Some(_) => "rs_",
            };
            name.insert_str(0, prefix);
        }
        if (self.rules.reserved)(&self.key(&name)) {
            name.push('_');
        }
        name
    }

    /// Replaces the middle by a hash, so that a suffix such as `_datatype` stays readable.
    fn shorten(&self, name: String) -> String {
        const TAIL: usize = 12;
        if name.len() <= self.rules.longest {
            return name;
        }
        let hash = format!("_{:08x}_", Fingerprint::new().name(&name).finish() as u32);
        let head = self.rules.longest - hash.len() - TAIL;
        format!("{}{hash}{}", &name[..head], &name[name.len() - TAIL..])
    }
}

/// The names at the top level of a file, each list indexed by definition.
pub(super) struct Names {
    pub(super) types: Vec<String>,
    /// One for each variant of an enum.
    pub(super) constants: Vec<Vec<String>>,
    /// For further names.
    pub(super) scope: Scope,
}

impl Names {
    pub(super) fn new(model: &Model, mut scope: Scope) -> Self {
        let mut wanted = Vec::from_iter(model.definitions.iter().map(|definition| Wanted {
            name: of_type(&definition.layout.name()),
            priority: Priority::Implied,
        }));
        for root in &model.roots {
            let wanted = &mut wanted[root.definition];
            match &root.name {
                Some(name) => *wanted = Wanted { name: name.clone(), priority: Priority::Chosen },
                None => wanted.priority = wanted.priority.min(Priority::Root),
            }
        }
        // A view is named below, after its enum.
        let (indices, wanted): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !model.definitions[*index].is_view())
            .unzip();
        let mut types = vec![String::new(); model.definitions.len()];
        for (index, name) in indices.into_iter().zip(scope.claim_all(&wanted)) {
            types[index] = name;
        }

        let mut constants = Vec::new();
        for (index, definition) in model.definitions.iter().enumerate() {
            let variants = definition.enumeration().map_or(&[][..], |(_, variants)| variants);
            let constant = |variant| scope.claim(&joined(&types[index], variant));
            constants.push(variants.iter().map(|variant| variant.name()).map(constant).collect());
            if let Form::Union { views } = &definition.form {
                for &VariantView { variant, definition: view } in views {
                    types[view] = scope.claim(&joined(&joined(&types[index], variant), "fields"));
                }
            }
        }
        Self { types, constants, scope }
    }

    /// Claims `<type>_<suffix>` for every definition.
    pub(super) fn claim_suffixed(&mut self, suffix: &str) -> Vec<String> {
        self.types.iter().map(|name| self.scope.claim(&joined(name, suffix))).collect()
    }
}

fn joined(first: &str, second: &str) -> String {
    format!("{}_{second}", first.trim_end_matches('_'))
}

/// A type's name as one word: `W<[f32; 3], -1>` becomes `W_array_f32_3_minus_1`.
pub(super) fn of_type(name: &str) -> String {
    let spelled = name.replace("r#", "").replace("'_", "");
    let spelled = spelled.replace('[', " array ").replace('(', " tuple ").replace('-', " minus ");
    let words = spelled.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// `text` without anything that could end or continue a comment, in any of the languages.
pub(super) fn comment(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || " _<>[](){},;:-'".contains(c);
    text.chars().map(|c| if harmless(c) { c } else { '.' }).collect()
}

#[cfg(test)]
mod tests {
    use super::super::reserved::{C_MEMBER, FORTRAN_MEMBER};
    use super::*;

    #[test]
    fn generic_instances_become_one_word() {
        assert_eq!(of_type("W<[f32; 3], -1>"), "W_array_f32_3_minus_1");
        assert_eq!(of_type("(u8, View<'_, f64>)"), "tuple_u8_View_f64");
    }

    #[test]
    fn legal_names_are_not_displaced_by_escaped_ones() {
        let wanted = ["int", "int_", "0", "f0", "é", "u00e9"]
            .map(|name| Wanted { name: name.to_owned(), priority: Priority::Chosen });
        let names = Scope::new(&C_MEMBER).claim_all(&wanted);
        assert_eq!(names, ["int_2", "int_", "f0_2", "f0", "u00e9_2", "u00e9"]);
    }

    #[test]
    fn long_fortran_names_stay_distinct_within_the_limit() {
        let mut scope = Scope::new(&FORTRAN_MEMBER);
        let (fits, long) = ("x".repeat(63), "x".repeat(80));
        let wanted = [&fits, &fits.to_uppercase(), &long, &long, &format!("{long}x")];
        let names: HashSet<_> =
            wanted.iter().map(|name| scope.claim(name).to_lowercase()).collect();
        assert_eq!(names.len(), wanted.len());
        assert!(names.contains(&fits) && names.iter().all(|name| name.len() <= 63));
    }
}
