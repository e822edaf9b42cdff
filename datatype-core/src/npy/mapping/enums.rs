//! Matches an enum with a file's tag and payloads.

use super::{Mapped, Part};
use crate::npy::conversion::{Arm, Conversion, Enum, Integer};
use crate::npy::form::{self, TAG, has_payload, stored};
use crate::npy::variants::Enumeration;
use crate::types::layout::{Layout, Scalar, Variant};

impl Part<'_> {
    pub(super) fn enumeration(
        &self,
        layout: &Layout,
        tag: Scalar,
        variants: &[Variant],
        list: &mut Vec<Conversion>,
    ) -> Mapped {
        let type_name = layout.name();
        let payloads = variants.iter().any(has_payload);
        let record = self.as_record();
        // The enum that wrote the file may have had no payloads yet, if the file says so.
        if payloads && record.is_none() && self.dtype.meaning.variants.is_none() {
            return Err(self.mismatch(&format!("the tag and variants of `{type_name}`")));
        }
        let stored_tag = record.as_ref().map_or(Ok(self.clone()), |it| it.field(TAG, 0))?;
        let signed = match stored_tag.code() {
            Some("i1" | "i2" | "i4" | "i8") => true,
            Some("u1" | "u2" | "u4" | "u8") => false,
            _ => return Err(stored_tag.mismatch(&format!("an integer for `{type_name}`"))),
        };
        let match_payload = |variant: &Variant| {
            let part = record.as_ref().and_then(|record| record.field(variant.name(), 0).ok());
            let Some(part) = part else {
                // Only its name shows that this is an old variant, which has since gained fields.
                let added = Vec::from_iter(stored(variant.fields()));
                let has_grown = stored_tag.dtype.meaning.variants.is_some()
                    && added.iter().all(|field| field.default_value().is_some());
                return has_grown.then(|| self.defaults(&added)).transpose();
            };
            let mut conversions = Vec::new();
            part.fields(variant.fields(), variant.name(), &mut conversions)?;
            Ok(Some(conversions))
        };
        let enumeration = Enumeration {
            type_name: &type_name,
            tag,
            variants,
            fields: self.dtype.fields(),
            offset: self.at.file,
            match_payload: &match_payload,
        };
        let (arms, stored_payloads) = match &stored_tag.dtype.meaning.variants {
            Some(names) => (enumeration.arms_by_name(names)?, Vec::new()),
            None => {
                let arms = enumeration.arms_by_number()?;
                let payloads = enumeration.payloads(&arms);
                (arms, payloads)
            }
        };
        let keeps_tag = |arm: &Arm| arm.variant.as_ref().is_ok_and(|chosen| chosen.tag == arm.tag);
        if !payloads
            && stored_payloads.is_empty()
            && arms.iter().all(keeps_tag)
            && stored_tag.code() == form::code(tag).as_deref()
        {
            return stored_tag.scalar(tag, layout, list);
        }
        let (size, big_endian) = (stored_tag.dtype.base_size, stored_tag.is_big_endian());
        list.push(Conversion::Enum(Enum {
            at: stored_tag.at,
            in_memory: Integer {
                size: tag.size(),
                signed: tag.is_signed_integer(),
                big_endian: cfg!(target_endian = "big"),
            },
            in_file: Integer { size, signed, big_endian },
            arms,
            payloads: stored_payloads,
            type_name,
            path: self.path.clone(),
        }));
        Ok(())
    }
}
