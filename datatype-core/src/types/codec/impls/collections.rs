//! Messages with a length: sequences, text, maps and sets.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::mem;

use crate::base::error::Fault;
use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::image::Image;
use crate::types::codec::format::step::{Step, at_index, in_field};
use crate::types::codec::format::summary::{Form, Schema, Summary};
use crate::types::codec::format::survey::Survey;
use crate::types::codec::format::value::{MpiMessage, Sendable, image_of, impl_message};

/// Each takes a byte of the message, so a `Vec<()>` that costs its owner nothing could cost any
/// amount to send.
const MOST_ZERO_SIZED_ELEMENTS: usize = 1 << 28;

/// The image of `T` if a sequence of it travels as one block.
const fn block_element<T: Sendable>() -> Option<Image<T>> {
    if size_of::<T>() == 0 { None } else { image_of() }
}

fn encode_each<'a, E>(
    encoder: &mut Encoder<'a>,
    elements: impl ExactSizeIterator<Item = E>,
    encode: impl Fn(E, &mut Encoder<'a>) -> Step<()>,
) -> Step<()> {
    encoder.length(elements.len());
    encoder.nested(|encoder| {
        for (index, element) in elements.enumerate() {
            at_index(index, encoder.element(|encoder| encode(element, encoder)))?;
        }
        Ok(())
    })
}

fn decode_each<'b>(
    decoder: &mut Decoder<'b>,
    len: usize,
    mut decode: impl FnMut(usize, &mut Decoder<'b>) -> Step<()>,
) -> Step<()> {
    decoder.nested(|decoder| {
        for index in 0..len {
            at_index(index, decoder.element(|decoder| decode(index, decoder)))?;
        }
        Ok(())
    })
}

/// For images these are the bytes of a block that follows its length.
pub(super) fn encode_sequence<'a, T: Sendable + 'a>(
    elements: impl IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    encoder: &mut Encoder<'a>,
) -> Step<()> {
    let elements = elements.into_iter();
    let len = elements.len();
    if size_of::<T>() == 0 && len > MOST_ZERO_SIZED_ELEMENTS {
        let reason = format!(
            "{len} zero-size elements exceed the limit of {MOST_ZERO_SIZED_ELEMENTS}; send their number instead"
        );
        return Err(Fault::length(reason).into());
    }
    encode_each(encoder, elements, T::encode)
}

// SAFETY: a slice is a length and its elements, and a `str` a length and its bytes.
impl_message! {
    unsafe impl[T: Sendable] [T] {
        fn describe(schema: &mut Schema) -> Summary {
            T::describe(schema).sequence(block_element::<T::WithoutReferences>().map(Image::layout))
        }

        #[inline]
        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            let Some(image) = (const { block_element::<T>() }) else {
                return encode_sequence(self, encoder);
            };
            encoder.block(image, self);
            Ok(())
        }
    } receive[T: MpiMessage] {}

    unsafe impl[] str {
        fn describe(_: &mut Schema) -> Summary {
            Summary::unbounded(Form::Text, &[]).in_block(u8::IMAGE)
        }

        #[inline]
        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            self.as_bytes().encode(encoder)
        }
    } receive[] {}
}

#[inline(always)]
fn fill_vec<T: MpiMessage>(vec: &mut Vec<T>, decoder: &mut Decoder<'_>) -> Step<()> {
    match const { block_element::<T>() } {
        Some(image) => decoder.block_into(image, vec),
        None => fill_one_by_one(vec, decoder),
    }
}

fn fill_one_by_one<T: MpiMessage>(vec: &mut Vec<T>, decoder: &mut Decoder<'_>) -> Step<()> {
    let len = decoder.length()?;
    vec.truncate(len);
    vec.reserve_exact((len - vec.len()).min(decoder.reservable_bytes() / size_of::<T>().max(1)));
    decode_each(decoder, len, |index, decoder| match vec.get_mut(index) {
        Some(element) => element.decode_into(decoder),
        None => T::decode(decoder).map(|element| vec.push(element)),
    })
}

#[inline]
fn fill_string(string: &mut String, decoder: &mut Decoder<'_>) -> Step<()> {
    let mut bytes = mem::take(string).into_bytes();
    fill_vec(&mut bytes, decoder)?;
    *string = String::from_utf8(bytes).map_err(|error| {
        let position = error.utf8_error().valid_up_to();
        Fault::invalid_value(format!("the text is not valid UTF-8 from byte {position}"))
    })?;
    Ok(())
}

/// Fills `owner` by way of the growable collection that it converts to and from for free.
fn fill_as<O, G>(owner: &mut O, decoder: &mut Decoder<'_>) -> Step<()>
where
    O: Default + From<G>,
    G: MpiMessage + From<O>,
{
    let mut growable = G::from(mem::take(owner));
    growable.decode_into(decoder).map(|()| *owner = growable.into())
}

/// For an `owner` that travels as the slice of its `elements`, and has room for `capacity`.
#[inline]
pub(super) fn survey_slice<O, T: MpiMessage>(
    (owner, capacity): (&mut O, usize),
    elements: impl Fn(&mut O) -> &mut [T],
    take: impl FnOnce(&mut O) -> Option<Vec<T>>,
    survey: &mut Survey,
) {
    match block_element::<T>() {
        Some(_) => survey.block([elements(owner).len(), capacity], || take(owner)),
        None => survey.sequence(elements(owner).iter_mut(), T::survey),
    }
}

#[inline]
fn survey_vec<T: MpiMessage>(vec: &mut Vec<T>, survey: &mut Survey) {
    let capacity = vec.capacity();
    survey_slice((vec, capacity), |vec| vec, |vec| Some(mem::take(vec)), survey);
}

fn survey_boxed<T: MpiMessage>(boxed: &mut Box<[T]>, survey: &mut Survey) {
    let len = boxed.len();
    survey_slice((boxed, len), |boxed| boxed, |boxed| Some(mem::take(boxed).into_vec()), survey);
}

fn survey_deque<T: MpiMessage>(deque: &mut VecDeque<T>, survey: &mut Survey) {
    match block_element::<T>() {
        Some(_) => survey.block([deque.len(), deque.capacity()], || {
            // An empty one becomes a `Vec` without being rotated.
            deque.clear();
            Some(Vec::from(mem::take(deque)))
        }),
        None => survey.sequence(deque.iter_mut(), T::survey),
    }
}

fn survey_heap<T: MpiMessage + Ord>(heap: &mut BinaryHeap<T>, survey: &mut Survey) {
    match block_element::<T>() {
        Some(_) => survey.block([heap.len(), heap.capacity()], || Some(mem::take(heap).into_vec())),
        None => survey.unknown(),
    }
}

fn fill_list<T: MpiMessage>(list: &mut LinkedList<T>, decoder: &mut Decoder<'_>) -> Step<()> {
    Vec::decode(decoder).map(|elements| *list = elements.into_iter().collect())
}

fn describe_list<T: Sendable>(schema: &mut Schema) -> Summary {
    <[T]>::describe(schema).copied()
}

fn encode_heap<'a, T: Sendable>(heap: &'a BinaryHeap<T>, encoder: &mut Encoder<'a>) -> Step<()> {
    heap.as_slice().encode(encoder)
}

fn survey_string(text: &mut String, survey: &mut Survey) {
    survey.block([text.len(), text.capacity()], || Some(mem::take(text).into_bytes()));
}

fn survey_text(text: &mut Box<str>, survey: &mut Survey) {
    survey.block([text.len(); 2], || Some(mem::take(text).into_string().into_bytes()));
}

fn unknown<C>(_: &mut C, survey: &mut Survey) {
    survey.unknown();
}

fn encode_deque<'a, T: Sendable>(deque: &'a VecDeque<T>, encoder: &mut Encoder<'a>) -> Step<()> {
    match (deque.as_slices(), block_element::<T>()) {
        ((whole, []), _) => whole.encode(encoder),
        (_, None) => encode_sequence(deque, encoder),
        ((front, back), Some(image)) => {
            encoder.length(deque.len());
            encoder.image(image.of_slice(), front);
            encoder.image(image.of_slice(), back);
            Ok(())
        }
    }
}

fn describe_map<K: Sendable, V: Sendable>(schema: &mut Schema) -> Summary {
    Summary::structure(&[("key", K::describe(schema)), ("value", V::describe(schema))])
        .many(Form::Map)
}

fn describe_set<T: Sendable>(schema: &mut Schema) -> Summary {
    T::describe(schema).many(Form::Set)
}

fn encode_map<'a, K: Sendable + 'a, V: Sendable + 'a>(
    map: impl IntoIterator<Item = (&'a K, &'a V), IntoIter: ExactSizeIterator>,
    encoder: &mut Encoder<'a>,
) -> Step<()> {
    encode_each(encoder, map.into_iter(), |(key, value), encoder| {
        in_field("key", key.encode(encoder))?;
        in_field("value", value.encode(encoder))
    })
}

/// `insert` reads one entry, and says whether its key is new.
fn fill_keyed<'b>(
    decoder: &mut Decoder<'b>,
    mut insert: impl FnMut(&mut Decoder<'b>) -> Step<bool>,
) -> Step<()> {
    let len = decoder.length()?;
    decode_each(decoder, len, |_, decoder| {
        if insert(decoder)? {
            Ok(())
        } else {
            Err(Fault::invalid_value("the key is repeated").into())
        }
    })
}

macro_rules! fill_map {
    () => {
        |map: &mut Self, decoder| {
            map.clear();
            fill_keyed(decoder, |decoder| {
                let key = in_field("key", K::decode(decoder))?;
                Ok(map.insert(key, in_field("value", V::decode(decoder))?).is_none())
            })
        }
    };
}

macro_rules! fill_set {
    () => {
        |set: &mut Self, decoder| {
            set.clear();
            fill_keyed(decoder, |decoder| Ok(set.insert(T::decode(decoder)?)))
        }
    };
}

/// Implements the traits for collections that are decoded by filling an empty one.
macro_rules! collections {
    ($(
        unsafe impl $generics:tt $type:ty where $bounds:tt: $describe:expr, $encode:expr, $fill:expr, $survey:expr;
    )+) => {$(impl_message! {
        // SAFETY: argued where this macro is used.
        unsafe impl $generics $type {
            fn describe(schema: &mut Schema) -> Summary {
                $describe(schema)
            }

            #[inline]
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                $encode(self, encoder)
            }
        } receive $bounds {
            #[inline]
            fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                let mut collection = Self::default();
                collection.decode_into(decoder).map(|()| collection)
            }

            #[inline(always)]
            fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
                let fill = $fill;
                fill(self, decoder)
            }

            fn survey(&mut self, survey: &mut Survey) {
                $survey(self, survey);
            }
        }
    })+};
}

// SAFETY: each is described, written and read as a length and then its elements or entries.
collections! {
    unsafe impl[T: Sendable] Vec<T> where [T: MpiMessage]:
        <[T]>::describe, <[T]>::encode, fill_vec, survey_vec;
    unsafe impl[T: Sendable] Box<[T]> where [T: MpiMessage]:
        <[T]>::describe, <[T]>::encode, fill_as::<Self, Vec<T>>, survey_boxed;
    unsafe impl[T: Sendable] VecDeque<T> where [T: MpiMessage]:
        <[T]>::describe, encode_deque, fill_as::<Self, Vec<T>>, survey_deque;
    unsafe impl[T: Sendable] BinaryHeap<T> where [T: MpiMessage + Ord]:
        <[T]>::describe, encode_heap, fill_as::<Self, Vec<T>>, survey_heap;
    unsafe impl[T: Sendable] LinkedList<T> where [T: MpiMessage]:
        describe_list::<T>, encode_sequence, fill_list, unknown;
    unsafe impl[] String where []: str::describe, str::encode, fill_string, survey_string;
    unsafe impl[] Box<str> where []: str::describe, str::encode, fill_as::<Self, String>, survey_text;
    unsafe impl[K: Sendable, V: Sendable, S] HashMap<K, V, S>
        where [K: MpiMessage + Eq + Hash, V: MpiMessage, S: BuildHasher + Default]:
        describe_map::<K, V>, encode_map, fill_map!(), unknown;
    unsafe impl[K: Sendable, V: Sendable] BTreeMap<K, V> where [K: MpiMessage + Ord, V: MpiMessage]:
        describe_map::<K, V>, encode_map, fill_map!(), unknown;
    unsafe impl[T: Sendable, S] HashSet<T, S> where [T: MpiMessage + Eq + Hash, S: BuildHasher + Default]:
        describe_set::<T>, encode_sequence, fill_set!(), unknown;
    unsafe impl[T: Sendable] BTreeSet<T> where [T: MpiMessage + Ord]:
        describe_set::<T>, encode_sequence, fill_set!(), unknown;
}
