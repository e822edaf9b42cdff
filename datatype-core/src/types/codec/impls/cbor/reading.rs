//! Stands between the CBOR deserializer and a value: applies the notes, and narrows floats exactly.

use std::any::type_name;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{
    self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess,
    SeqAccess, VariantAccess, Visitor,
};

use super::notes::{Notes, SomeLimits};
use super::numbers::{Number, is_signalling, narrowed, rounding_error};

/// As deep as `ciborium` lets anything else nest.
const MOST_SOMES: u32 = 256;

thread_local! {
    /// `ciborium` takes no seed, so the notes reach [`Read`] this way, before any user's code runs.
    static STATE: Cell<Option<State>> = const { Cell::new(None) };
}

pub(super) struct Read<T> {
    pub(super) value: T,
    /// The value was given a number that not every float holds, without saying what it wanted.
    pub(super) may_have_rounded: bool,
}

/// Reads the item that `bytes` start with. `buffer` is room for its longest text.
pub(super) fn with_notes<T: DeserializeOwned>(
    notes: Notes,
    limits: Rc<SomeLimits>,
    bytes: &mut &[u8],
    buffer: &mut [u8],
) -> Result<Read<T>, impl fmt::Display + use<T>> {
    STATE.set(Some(State { notes, limits, may_have_rounded: Cell::new(false) }));
    ciborium::from_reader_with_buffer(bytes, buffer)
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Read<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let state = STATE.take().expect("`with_notes` has left it");
        let value = T::deserialize(state.around(deserializer))?;
        if !state.notes.into_list().is_empty() {
            return Err(de::Error::custom("a note belongs to no null or NaN"));
        }
        Ok(Self { value, may_have_rounded: state.may_have_rounded.get() })
    }
}

struct State {
    notes: Notes,
    limits: Rc<SomeLimits>,
    may_have_rounded: Cell<bool>,
}

impl State {
    fn around<T>(&self, inner: T) -> Restoring<'_, T> {
        Restoring { inner, state: self }
    }

    fn visitor<V>(&self, inner: V, wanted: Wanted) -> RestoringVisitor<'_, V> {
        RestoringVisitor { inner, state: self, wanted }
    }
}

/// A deserializer, a seed or an access, which applies the notes to all that is inside it.
struct Restoring<'s, T> {
    inner: T,
    state: &'s State,
}

struct RestoringVisitor<'s, V> {
    inner: V,
    state: &'s State,
    wanted: Wanted,
}

/// What a visitor was passed to the deserializer for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    F32,
    Anything,
    Other,
}

type Name = &'static str;

macro_rules! requests {
    ($($wanted:ident: $($method:ident($($argument:ident: $type:ty),*))+;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.inner.$method($($argument,)* self.state.visitor(visitor, Wanted::$wanted))
        }
    )+)+};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Restoring<'_, D> {
    type Error = D::Error;

    requests! {
        F32: deserialize_f32();
        Anything: deserialize_any();
        Other:
            deserialize_bool() deserialize_f64() deserialize_char()
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
            deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
            deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
            deserialize_identifier() deserialize_ignored_any()
            deserialize_unit_struct(name: Name)
            deserialize_newtype_struct(name: Name)
            deserialize_tuple(len: usize)
            deserialize_tuple_struct(name: Name, len: usize)
            deserialize_struct(name: Name, fields: &'static [Name])
            deserialize_enum(name: Name, variants: &'static [Name]);
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

impl<V> RestoringVisitor<'_, V> {
    fn watch(&self, number: Number) {
        if self.wanted == Wanted::Anything && number.roundings().next().is_some() {
            self.state.may_have_rounded.set(true);
        }
    }
}

macro_rules! unchanged {
    ($($method:ident($type:ty))+) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<V::Value, E> {
            self.inner.$method(value)
        }
    )+};
}

macro_rules! compounds {
    ($($method:ident($access:ident))+) => {$(
        fn $method<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.inner.$method(self.state.around(access))
        }
    )+};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for RestoringVisitor<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    // These, with the methods below, are all that `ciborium` calls.
    unchanged! {
        visit_bool(bool) visit_u8(u8) visit_i128(i128) visit_u128(u128) visit_char(char)
        visit_str(&str) visit_string(String) visit_bytes(&[u8]) visit_byte_buf(Vec<u8>)
    }

    compounds! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<V::Value, E> {
        self.watch(Number::Integer(value.into()));
        self.inner.visit_i64(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<V::Value, E> {
        self.watch(Number::Integer(value.into()));
        self.inner.visit_u64(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<V::Value, E> {
        let noted = if value.is_nan() { self.state.notes.take() } else { None };
        match noted.map(f32::from_bits) {
            Some(nan) if is_signalling(nan) => self.inner.visit_f32(nan),
            Some(_) => Err(E::custom("the note of a NaN is no signalling NaN")),
            None if self.wanted == Wanted::F32 => match narrowed(value) {
                Some(narrow) => self.inner.visit_f32(narrow),
                None => {
                    Err(E::custom(rounding_error(Number::float(value), f64::from(value as f32))))
                }
            },
            None => {
                self.watch(Number::float(value));
                self.inner.visit_f64(value)
            }
        }
    }

    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        match self.state.notes.take() {
            None => self.inner.visit_none(),
            Some(somes @ 1..=MOST_SOMES) => {
                let (limits, visitor) = (&self.state.limits, type_name::<V>());
                let somes = limits.apply(visitor, somes);
                let read = Null::within(somes).deserialize_option(self.inner);
                read.inspect_err(|_| limits.note_refusal(visitor, somes))
            }
            Some(somes) => Err(E::custom(format!(
                "a null stands in {somes} `Some`s, and the limit is {MOST_SOMES}"
            ))),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<V::Value, E> {
        // `Some(())` passes for `()`, as `Some(5)` does for 5.
        self.state.notes.take();
        self.inner.visit_unit()
    }
}

/// `None`, `()` or a unit struct, in so many `Some`s.
struct Null<E> {
    somes: u32,
    error: PhantomData<E>,
}

impl<E> Null<E> {
    fn within(somes: u32) -> Self {
        Self { somes, error: PhantomData }
    }
}

impl<'de, E: de::Error> Deserializer<'de> for Null<E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        // From its own buffer, serde takes a unit for `None` too, but not the other way round.
        if self.somes == 0 { visitor.visit_unit() } else { self.deserialize_option(visitor) }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        match self.somes.checked_sub(1) {
            Some(somes) => visitor.visit_some(Self::within(somes)),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: Name,
        visitor: V,
    ) -> Result<V::Value, E> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Restoring<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.state.around(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Restoring<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(self.state.around(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Restoring<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(self.state.around(seed))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(self.state.around(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'de, 's, A: EnumAccess<'de>> EnumAccess<'de> for Restoring<'s, A> {
    type Error = A::Error;
    type Variant = Restoring<'s, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, variant) = self.inner.variant_seed(self.state.around(seed))?;
        Ok((name, self.state.around(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Restoring<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(self.state.around(seed))
    }

    requests! {
        Other: tuple_variant(len: usize) struct_variant(fields: &'static [Name]);
    }
}
