//! Matches an enum's variants with a file's: by name where it has them, and otherwise by number.

use std::collections::{BTreeMap, HashMap};

use super::conversion::{Arm, Chosen, Conversion, Payload, push_file_bytes};
use super::dtype::Field;
use super::form::{TAG, has_payload, number_of};
use crate::types::layout::{Scalar, Variant};

/// The remedy when numbers are all that a file has of an enum's variants.
pub(super) const UNNAMED: &str = "the file does not name its variants, so give them the \
    discriminants that they had when it was written";

/// The error completes "cannot read".
type Mapped<T> = Result<T, String>;

/// An enum of the program, and what a file has for it.
pub(super) struct Enumeration<'a> {
    pub(super) type_name: &'a str,
    pub(super) tag: Scalar,
    pub(super) variants: &'a [Variant],
    /// The file's record of the tag and the payloads, which begins at `offset`. Empty if the file
    /// has only a tag.
    pub(super) fields: &'a [Field],
    pub(super) offset: usize,
    /// Matches a variant's fields with its payload in the file, if there is one.
    pub(super) match_payload: &'a dyn Fn(&Variant) -> Mapped<Option<Vec<Conversion>>>,
}

impl Enumeration<'_> {
    pub(super) fn arms_by_name(&self, names: &BTreeMap<i128, String>) -> Mapped<Vec<Arm>> {
        let own: HashMap<_, _> = self.variants.iter().map(|it| (it.name(), it)).collect();
        let arm = |(&tag, name): (&i128, &String)| match own.get(name.as_str()) {
            Some(variant) => self.arm(tag, variant),
            None => {
                let (name, type_name) = (name.escape_debug(), &self.type_name);
                let reason = format!("it has the variant `{name}`, which `{type_name}` lacks");
                Ok(Arm { tag, variant: Err(reason) })
            }
        };
        names.iter().map(arm).collect()
    }

    pub(super) fn arms_by_number(&self) -> Mapped<Vec<Arm>> {
        let arms = self.variants.iter().map(|it| self.arm(number_of(self.tag, it), it));
        let mut arms = arms.collect::<Mapped<Vec<_>>>()?;
        arms.sort_by_key(|arm| arm.tag);
        // A new variant may have shifted the numbers of all that follow it.
        for pair in arms.windows(2) {
            if let (Err(reason), Ok(_)) = (&pair[0].variant, &pair[1].variant) {
                return Err(format!("{reason}; {UNNAMED}"));
            }
        }
        Ok(arms)
    }

    /// Reads the values that have `tag` in the file as `variant`.
    fn arm(&self, tag: i128, variant: &Variant) -> Mapped<Arm> {
        let matched =
            if has_payload(variant) { (self.match_payload)(variant)? } else { Some(Vec::new()) };
        let Some(conversions) = matched else {
            let reason = format!("it has no fields for the variant `{}`", variant.name());
            return Ok(Arm { tag, variant: Err(reason) });
        };
        let chosen =
            Chosen { name: variant.name(), tag: number_of(self.tag, variant), conversions };
        Ok(Arm { tag, variant: Ok(chosen) })
    }

    /// The record's fields that are payloads. It may have extra fields like any other, so one that
    /// the program does not know counts only if it is spelt as a variant, with a capital.
    pub(super) fn payloads(&self, arms: &[Arm]) -> Vec<Payload> {
        let readable = arms.iter().filter_map(|arm| arm.variant.as_ref().ok());
        let own: HashMap<_, _> = readable.map(|chosen| (chosen.name, chosen)).collect();
        let mut payloads = Vec::new();
        for field in self.fields.iter().filter(|field| field.name != TAG) {
            let chosen = own.get(field.name());
            let mut bytes = Vec::new();
            match chosen {
                Some(chosen) if !chosen.conversions.is_empty() => {
                    push_file_bytes(&chosen.conversions, 0, &mut bytes);
                }
                None if !field.name.starts_with(char::is_uppercase) => continue,
                _ => {
                    let start = self.offset + field.offset;
                    bytes.push(start..start + field.dtype.size());
                }
            }
            payloads.push(Payload {
                name: field.name.clone(),
                tag: chosen.map(|it| it.tag),
                bytes,
            });
        }
        payloads
    }
}
