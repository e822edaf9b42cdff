//! Matches the fields of a struct or variant with a file's, by name or position, and fills in defaults.

use std::collections::HashMap;
use std::panic;

use super::{Mapped, Part};
use crate::base::error::{join_path, panic_message};
use crate::npy::conversion::{At, Conversion, append};
use crate::npy::dtype::{self, Base};
use crate::npy::form::{is_positional, newtype_field, stored};
use crate::types::layout::Field;

/// The fields of a part that is a record.
pub(super) struct Record<'a> {
    part: &'a Part<'a>,
    by_name: HashMap<&'a str, &'a dtype::Field>,
}

impl Part<'_> {
    /// Those of the struct or variant `name`.
    pub(super) fn fields(
        &self,
        fields: &[Field],
        name: &str,
        list: &mut Vec<Conversion>,
    ) -> Mapped {
        let own = Vec::from_iter(stored(fields));
        let apart = || match self.as_record() {
            Some(record) => record.by_name(&own),
            None => self.by_position(&own, name),
        };
        let conversions = match own[..] {
            // The type that wrote the file may have had more fields.
            [only] if newtype_field(fields).is_some() => {
                self.whole_as(only, &[]).or_else(|reason| apart().map_err(|_| reason))
            }
            // It may have been a newtype.
            [first, ref added @ ..] if is_positional(first.stored_name()) => match apart() {
                Ok(apart)
                    if may_be_wrapped(first, &apart) && self.whole_as(first, added).is_ok() =>
                {
                    Err(format!(
                        "its fields may be those of `{name}` or of its first field, since both \
                             have defaults; read it with the types that wrote it, and name the fields"
                    ))
                }
                Ok(apart) => Ok(apart),
                Err(reason) => self.whole_as(first, added).map_err(|_| reason),
            },
            _ => apart(),
        };
        append(list, conversions?);
        Ok(())
    }

    /// Takes all of this part for the `first` field, and gives the `others` their defaults.
    fn whole_as(&self, first: &Field, others: &[&Field]) -> Mapped<Vec<Conversion>> {
        let at = At { memory: self.at.memory + first.offset(), ..self.at };
        let mut list = Vec::new();
        Part { at, ..self.clone() }.value(first.layout(), &mut list)?;
        list.extend(self.defaults(others)?);
        Ok(list)
    }

    /// Takes the entries along an axis for the fields, in the order of their declaration.
    fn by_position(&self, own: &[&Field], name: &str) -> Mapped<Vec<Conversion>> {
        let mismatch = || self.mismatch(&format!("the fields of `{name}`"));
        let axis = self.shape.iter().position(|&len| len > 1).ok_or_else(mismatch)?;
        let (present, absent) = own.split_at_checked(self.shape[axis]).ok_or_else(mismatch)?;
        if self.size() == 0 || !absent.iter().all(|field| field.default_value().is_some()) {
            return Err(mismatch());
        }
        let mut list = Vec::new();
        let first = Part { shape: &self.shape[axis + 1..], ..self.clone() };
        for (nth, field) in present.iter().enumerate() {
            let memory = self.at.memory + field.offset();
            let at = At { memory, file: self.at.file + nth * first.size() };
            let path = join_path(&self.path, field.stored_name());
            Part { at, path, ..first.clone() }.value(field.layout(), &mut list)?;
        }
        list.extend(self.defaults(absent)?);
        Ok(list)
    }

    /// For fields that the file lacks.
    pub(super) fn defaults(&self, absent: &[&Field]) -> Mapped<Vec<Conversion>> {
        let fill = |field: &&Field| {
            let name = field.stored_name();
            // A panic would leave the other ranks waiting.
            let image =
                panic::catch_unwind(|| field.default_value().map(|default| default.image()));
            let image = image.map_err(|panic| {
                format!("the default of `{name}` panicked: {}", panic_message(&*panic))
            })?;
            let image = image.ok_or_else(|| {
                format!(
                    "{}; if files may lack it, mark it `#[mpi(default)]`, and if it has another \
                     name there, give that with `#[mpi(stored_as = \"name\")]`",
                    self.lacks(name)
                )
            })?;
            let at = At { memory: self.at.memory + field.offset(), file: 0 };
            Ok(Conversion::Fill { at, image })
        };
        absent.iter().map(fill).collect()
    }

    pub(super) fn as_record(&self) -> Option<Record<'_>> {
        match &self.dtype.base {
            Base::Record(fields) if self.is_single() => {
                let by_name = fields.iter().map(|field| (field.name(), field)).collect();
                Some(Record { part: self, by_name })
            }
            _ => None,
        }
    }
}

impl<'a> Record<'a> {
    fn by_name(&self, own: &[&Field]) -> Mapped<Vec<Conversion>> {
        let mut list = Vec::new();
        let mut absent = Vec::new();
        for &field in own {
            let name = field.stored_name();
            let found = match self.named(name) {
                None => self.named_in_another_case(name, own)?,
                found => found,
            };
            match found {
                Some(found) => {
                    self.enter(found, field.offset()).value(field.layout(), &mut list)?
                }
                None => absent.push(field),
            }
        }
        list.extend(self.part.defaults(&absent)?);
        match absent[..] {
            // Defaults alone would let any record pass for this one.
            [first, ..] if absent.len() == own.len() => Err(format!(
                "{}; defaults stand in only if the file has at least one of the fields",
                self.part.lacks(first.stored_name())
            )),
            _ => Ok(list),
        }
    }

    /// The field `name`, which lies at `offset` in memory.
    pub(super) fn field(&self, name: &str, offset: usize) -> Mapped<Part<'a>> {
        let found = self.named(name).ok_or_else(|| self.part.lacks(name))?;
        Ok(self.enter(found, offset))
    }

    fn named(&self, name: &str) -> Option<&'a dtype::Field> {
        // NumPy calls the fields of `dtype("i4, f8")` `f0` and `f1`.
        let unnamed = || self.by_name.get(&*format!("f{name}")).filter(|_| is_positional(name));
        self.by_name.get(name).or_else(unnamed).copied()
    }

    /// The one field that differs from `name` only in case, and is no other field of `own`.
    fn named_in_another_case(
        &self,
        name: &str,
        own: &[&Field],
    ) -> Mapped<Option<&'a dtype::Field>> {
        let folded = name.to_lowercase();
        let is_alike = |other: &str| other.to_lowercase() == folded;
        let rivals = own.iter().map(|field| field.stored_name()).filter(|other| is_alike(other));
        let rivals = Vec::from_iter(rivals);
        let is_free = |it: &&dtype::Field| is_alike(it.name()) && !rivals.contains(&it.name());
        let wanting = rivals.iter().filter(|rival| self.named(rival).is_none()).count();
        match Vec::from_iter(self.part.dtype.fields().iter().filter(is_free))[..] {
            [] => Ok(None),
            [only] if wanting == 1 => Ok(Some(only)),
            _ => Err(format!(
                "{}; several names differ only in case, so choose with \
                 `#[mpi(stored_as = \"name\")]`",
                self.part.lacks(name)
            )),
        }
    }

    /// `offset` is that of its counterpart in memory.
    fn enter(&self, field: &'a dtype::Field, offset: usize) -> Part<'a> {
        let Part { at, outer, path, unmarked, .. } = self.part;
        Part {
            dtype: &field.dtype,
            shape: &field.dtype.shape,
            at: At { memory: at.memory + offset, file: at.file + field.offset },
            outer: outer.clone(),
            path: join_path(path, field.name()),
            unmarked: *unmarked,
        }
    }
}

/// Whether a tuple struct's `first` field may be what the file holds whole, although the file also fits
/// the struct by the conversions `apart`. A file that the same types wrote needs no default.
fn may_be_wrapped(first: &Field, apart: &[Conversion]) -> bool {
    let has_several_fields = stored(first.layout().fields()).count() > 1;
    has_several_fields && apart.iter().any(|one| matches!(one, Conversion::Fill { .. }))
}
