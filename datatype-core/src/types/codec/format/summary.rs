//! What is known of a message type before any value: its fingerprint, and where it can land.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap};

use crate::base::error::join_path;
use crate::types::layout::{Fingerprint, Layout};

/// The first word of each fingerprint. docs/formats.md states these, which must never change.
#[derive(Clone, Copy)]
pub(in crate::types::codec) enum Form {
    Image = 101,
    Struct = 102,
    Enum = 103,
    Array = 104,
    Sequence = 105,
    Text = 106,
    Option = 107,
    Map = 108,
    Set = 109,
    Serde = 110,
    Ancestor = 111,
    BoxedImages = 112,
    Named = 113,
    Cycles = 114,
}

/// A summary of a message type.
#[derive(Clone)]
pub struct Summary {
    pub(in crate::types::codec) fingerprint: u64,
    /// Which recursive type stands at each place: see [`Schema`]. Only a whole message has one.
    pub(in crate::types::codec) cycles: u64,
    /// The fingerprint without `cycles`, if it has them in it. Stored bytes may end in this one.
    pub(in crate::types::codec) short_fingerprint: Option<u64>,
    /// `None` when a value can hold more than one sequence.
    pub(in crate::types::codec) bounded: Option<Bounded>,
    /// The path to an `#[mpi(equivalence)]` field.
    pub(in crate::types::codec) opaque: Option<String>,
    /// An image that has bytes, in a `Box` or not.
    is_image: bool,
}

/// Every value is at most `inline` bytes, plus at most one block of fixed-size elements.
#[derive(Clone, Copy)]
pub(in crate::types::codec) struct Bounded {
    pub(in crate::types::codec) inline: usize,
    pub(in crate::types::codec) element: Option<&'static Layout>,
}

impl Bounded {
    fn inline(inline: usize) -> Self {
        Self { inline, element: None }
    }

    fn beside(self, other: Self) -> Option<Self> {
        let inline = self.inline.checked_add(other.inline)?;
        let both = self.element.is_some() && other.element.is_some();
        (!both).then_some(Self { inline, element: self.element.or(other.element) })
    }

    fn or(self, other: Self) -> Option<Self> {
        Some(Self {
            inline: self.inline.max(other.inline),
            element: self.element.or(other.element),
        })
    }
}

impl Summary {
    /// A struct, tuple or variant with these fields.
    pub fn structure(fields: &[(&str, Summary)]) -> Self {
        Self::named_parts(Form::Struct, fields, Bounded::beside)
    }

    /// An enum with these variants.
    pub fn enumeration(variants: &[(&str, Summary)]) -> Self {
        Self::named_parts(Form::Enum, variants, Bounded::or).after(size_of::<u32>())
    }

    fn named_parts(
        form: Form,
        parts: &[(&str, Summary)],
        join: fn(Bounded, Bounded) -> Option<Bounded>,
    ) -> Self {
        let start = Fingerprint::new().word(form as u64).word(parts.len() as u64);
        let hash =
            parts.iter().fold(start, |hash, (name, part)| hash.name(name).word(part.fingerprint));
        Self {
            fingerprint: hash.finish(),
            cycles: 0,
            short_fingerprint: None,
            bounded: parts
                .iter()
                .try_fold(Bounded::inline(0), |all, (_, part)| join(all, part.bounded?)),
            opaque: parts
                .iter()
                .find_map(|(name, part)| Some(join_path(name, part.opaque.as_ref()?))),
            is_image: false,
        }
    }

    pub(in crate::types::codec) fn unbounded(form: Form, words: &[u64]) -> Self {
        let hash =
            words.iter().fold(Fingerprint::new().word(form as u64), |hash, &word| hash.word(word));
        Self {
            fingerprint: hash.finish(),
            cycles: 0,
            short_fingerprint: None,
            bounded: None,
            opaque: None,
            is_image: false,
        }
    }

    pub(in crate::types::codec) fn image(layout: &'static Layout) -> Self {
        Self {
            bounded: Some(Bounded::inline(layout.size())),
            opaque: layout.has_opaque().then(|| layout.opaque_path()),
            is_image: layout.size() > 0,
            ..Self::unbounded(Form::Image, &[layout.fingerprint()])
        }
    }

    /// Any number of such values.
    pub(in crate::types::codec) fn many(self, form: Form) -> Self {
        Self { opaque: self.opaque, ..Self::unbounded(form, &[self.fingerprint]) }
    }

    /// A sequence of such values, which is one block if its `element` is given. Boxed images are
    /// never a block, so they must not pass for bare ones.
    pub(in crate::types::codec) fn sequence(self, element: Option<&'static Layout>) -> Self {
        let is_boxed = self.is_image && element.is_none();
        self.many(if is_boxed { Form::BoxedImages } else { Form::Sequence }).in_block(element)
    }

    /// The same, now known to be a length and one block of `element`s, if there is one.
    pub(in crate::types::codec) fn in_block(self, element: Option<&'static Layout>) -> Self {
        Self { bounded: element.map(|_| Bounded { inline: size_of::<u64>(), element }), ..self }
    }

    /// A type of `std` or another crate that travels as this one, but must not pass for it.
    pub(crate) fn named(self, name: &str) -> Self {
        let hash = Fingerprint::new().word(Form::Named as u64).name(name).word(self.fingerprint);
        Self { fingerprint: hash.finish(), is_image: false, ..self }
    }

    /// The same, from a sender that copies its blocks, so that none leads the message.
    pub(in crate::types::codec) fn copied(self) -> Self {
        Self { bounded: self.bounded.filter(|bounded| bounded.element.is_none()), ..self }
    }

    /// The same, now known never to take more than so many bytes.
    #[allow(dead_code, reason = "it depends on the features")]
    pub(in crate::types::codec) fn at_most(self, bytes: usize) -> Self {
        Self { bounded: Some(Bounded::inline(bytes)), ..self }
    }

    pub(in crate::types::codec) fn optional(self) -> Self {
        Self { bounded: self.bounded, ..self.many(Form::Option) }.after(1)
    }

    pub(in crate::types::codec) fn array(self, len: usize) -> Self {
        let bounded = self.bounded.filter(|one| len <= 1 || one.element.is_none());
        Self {
            bounded: bounded
                .and_then(|one| Some(Bounded { inline: one.inline.checked_mul(len)?, ..one })),
            opaque: self.opaque,
            ..Self::unbounded(Form::Array, &[len as u64, self.fingerprint])
        }
    }

    fn after(self, tag_bytes: usize) -> Self {
        Self {
            bounded: self.bounded.and_then(|rest| rest.beside(Bounded::inline(tag_bytes))),
            ..self
        }
    }
}

/// The state of one walk over a message type, which may be recursive.
///
/// A later use of a type repeats its first fingerprint, in which an enclosing type is only a
/// distance. Members of different cycles can so share one. The walk therefore also notes which type
/// with mutual recursion in it stands at each place, and the fingerprint of a message that has
/// such members takes that in.
#[derive(Default)]
pub struct Schema {
    /// The derived types whose descriptions have begun and not ended, the outermost first.
    ancestors: Vec<Ancestor>,
    described: HashMap<TypeId, Described>,
    /// What the first type with each fingerprint leads back to.
    meanings: HashMap<u64, BTreeSet<TypeId>>,
    /// Two types have one fingerprint, but lead back to different ones.
    is_ambiguous: bool,
    /// Numbers the types with mutual recursion in them, as their descriptions end.
    cyclic: HashMap<TypeId, u64>,
    cyclic_uses: Vec<u64>,
}

struct Ancestor {
    id: TypeId,
    /// As in [`Described`], of the fields so far.
    leads_back_to: BTreeSet<TypeId>,
}

struct Described {
    /// How many descriptions ended before this one.
    nth: usize,
    summary: Summary,
    /// The types outside it that its fingerprint has only as distances.
    leads_back_to: BTreeSet<TypeId>,
}

impl Schema {
    /// The summary of a whole message.
    pub(in crate::types::codec) fn walk(describe: fn(&mut Self) -> Summary) -> Summary {
        let mut schema = Self::default();
        let mut summary = describe(&mut schema);
        summary.cycles =
            schema.cyclic_uses.into_iter().fold(Fingerprint::new(), Fingerprint::word).finish();
        if schema.is_ambiguous {
            let short = summary.fingerprint;
            summary.short_fingerprint = Some(short);
            summary.fingerprint =
                Summary::unbounded(Form::Cycles, &[short, summary.cycles]).fingerprint;
        }
        summary
    }

    /// The summary of the derived type `T`. Each type is described once; within itself it stands
    /// as the distance to that ancestor.
    pub fn derived<T>(&mut self, describe: fn(&mut Self) -> Summary) -> Summary {
        self.use_type(typeid::of::<T>(), describe)
    }

    fn use_type(&mut self, id: TypeId, describe: fn(&mut Self) -> Summary) -> Summary {
        if let Some(distance) = self.ancestors.iter().rev().position(|ancestor| ancestor.id == id) {
            if distance > 0 {
                self.cyclic_uses.push(u64::MAX);
            }
            self.ancestors.last_mut().expect("one was found").leads_back_to.insert(id);
            return Summary::unbounded(Form::Ancestor, &[distance as u64]);
        }
        if !self.described.contains_key(&id) {
            self.describe_once(id, describe);
        }
        self.cyclic_uses.extend(self.cyclic.get(&id));
        let Described { summary, leads_back_to, .. } = &self.described[&id];
        if let Some(holder) = self.ancestors.last_mut() {
            holder.leads_back_to.extend(leads_back_to);
        }
        summary.clone()
    }

    fn describe_once(&mut self, id: TypeId, describe: fn(&mut Self) -> Summary) {
        let uses_before = self.cyclic_uses.len();
        let types_before = self.described.len();
        self.ancestors.push(Ancestor { id, leads_back_to: BTreeSet::new() });
        let summary = describe(self);
        let Ancestor { leads_back_to: reached, .. } = self.ancestors.pop().expect("it was pushed");
        // Its fingerprint holds all of itself, and of each type that was described within it.
        let is_within = |other| self.described.get(other).is_some_and(|it| it.nth >= types_before);
        let leads_back_to: BTreeSet<TypeId> =
            reached.iter().filter(|&other| *other != id && !is_within(other)).copied().collect();

        let meaning = self.meanings.entry(summary.fingerprint).or_insert(leads_back_to.clone());
        self.is_ambiguous |= *meaning != leads_back_to;
        self.described.insert(id, Described { nth: self.described.len(), summary, leads_back_to });
        if self.cyclic_uses.len() > uses_before {
            self.cyclic.insert(id, self.cyclic.len() as u64);
        }
    }
}
