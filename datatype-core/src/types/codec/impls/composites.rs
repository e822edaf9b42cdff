//! Messages made of a fixed number of others: tuples, arrays, `Box`, `Option` and `Result`.

use crate::base::error::Fault;
use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::step::{Step, at_index, failed_in, in_field, part};
use crate::types::codec::format::summary::{Schema, Summary};
use crate::types::codec::format::survey::Survey;
use crate::types::codec::format::value::{
    MpiMessage, Sendable, image_of, impl_message, replace, with_tuples,
};
use crate::types::layout::Layout;

/// Writes the image of a tuple from its parts, of which some are behind references.
fn assemble<'a, const N: usize>(
    layout: &Layout,
    encoder: &mut Encoder<'a>,
    encode_part: impl Fn(usize, &mut Encoder<'a>) -> Step<()>,
) -> Step<()> {
    let fields = layout.fields();
    let mut order: [usize; N] = std::array::from_fn(|index| index);
    order.sort_unstable_by_key(|&index| fields[index].offset());
    let mut end = 0;
    for index in order.into_iter().filter(|&index| fields[index].layout().size() > 0) {
        encoder.pad(fields[index].offset() - end);
        encode_part(index, encoder)?;
        end = fields[index].end();
    }
    encoder.pad(layout.size() - end);
    Ok(())
}

/// Implements the traits for a type that has an image when all its parts do, and otherwise
/// travels part by part.
macro_rules! image_or_parts {
    (
        unsafe impl[$($part:ident),+ $(; const $len:ident)?] $type:ty, without references $plain:ty;
        describe($schema:ident) $describe:block
        encode($this:ident, $encoder:ident) $encode:block
        decode($decoder:ident) $decode:block
        decode_into $decode_into:block
        survey($survey:ident) $visit:block
    ) => {impl_message! {
        // SAFETY: a type with an image is written and read as that. The rest is argued where this
        // macro is used.
        unsafe impl[$($part: Sendable),+ $(, const $len: usize)?] $type => $plain, composite {
            fn describe($schema: &mut Schema) -> Summary {
                Self::WithoutReferences::IMAGE.map_or_else(|| $describe, Summary::image)
            }

            #[inline]
            fn encode<'a>(&'a self, $encoder: &mut Encoder<'a>) -> Step<()> {
                let $this = self;
                if let Some(image) = const { image_of::<Self>() } { $encoder.image(image, $this) } else $encode
                Ok(())
            }
        } receive[$($part: MpiMessage),+] {
            #[inline]
            fn decode($decoder: &mut Decoder<'_>) -> Step<Self> {
                match const { image_of::<Self>() } {
                    Some(image) => $decoder.image(image),
                    // A closure, so that an unoptimised build makes no room here for the parts.
                    None => (|$decoder: &mut Decoder<'_>| $decode)($decoder),
                }
            }

            #[inline]
            fn decode_into(&mut self, $decoder: &mut Decoder<'_>) -> Step<()> {
                let $this = self;
                if let Some(image) = const { image_of::<Self>() } { $decoder.image_into(image, $this)? } else $decode_into
                Ok(())
            }

            fn survey(&mut self, $survey: &mut Survey) {
                let $this = self;
                if Self::IMAGE.is_some() { $survey.small(size_of::<Self>()) } else $visit
            }
        }
    }};
}

// SAFETY: the elements are written and read in order, or assembled into the owned form's image.
image_or_parts! {
    unsafe impl[T; const N] [T; N], without references [T::WithoutReferences; N];
    describe(schema) { T::describe(schema).array(N) }
    encode(this, encoder) {
        for (index, element) in this.iter().enumerate() {
            at_index(index, element.encode(encoder))?;
        }
    }
    decode(decoder) {
        let mut elements = Vec::with_capacity(N);
        for index in 0..N {
            at_index(index, T::decode(decoder).map(|element| elements.push(element)))?;
        }
        Ok(elements.try_into().unwrap_or_else(|_| unreachable!("N elements were pushed")))
    }
    decode_into {
        for (index, element) in this.iter_mut().enumerate() {
            at_index(index, element.decode_into(decoder))?;
        }
    }
    survey(survey) { survey.nested(N, |survey| this.iter_mut().for_each(|element| element.survey(survey))) }
}

macro_rules! tuples {
    ($(($($index:tt $part:ident),+))+) => {$(
        // SAFETY: the parts are written and read in order, or assembled into the owned form's
        // image.
        image_or_parts! {
            unsafe impl[$($part),+] ($($part,)+), without references ($($part::WithoutReferences,)+);
            describe(schema) { Summary::structure(&[$((stringify!($index), $part::describe(schema))),+]) }
            encode(this, encoder) {
                if let Some(layout) = Self::WithoutReferences::IMAGE {
                    return assemble::<{ [$($index),+].len() }>(layout, encoder, |index, encoder| match index {
                        $($index => this.$index.encode(encoder),)+
                        _ => unreachable!("the layout has a field for each part"),
                    });
                }
                $(in_field(stringify!($index), this.$index.encode(encoder))?;)+
            }
            decode(decoder) { Ok(($(part!(stringify!($index), $part::decode(decoder)),)+)) }
            decode_into { $(in_field(stringify!($index), this.$index.decode_into(decoder))?;)+ }
            survey(survey) { $(this.$index.survey(survey);)+ }
        }
    )+};
}

with_tuples!(tuples);

// SAFETY: a box is its contents. The others write a variant and its contents, and read the
// contents of the variant that they find.
impl_message! {
    unsafe impl[T: Sendable] Box<T> {
        fn describe(schema: &mut Schema) -> Summary {
            T::describe(schema)
        }

        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            encoder.nested(|encoder| T::encode(self, encoder))
        }
    } receive[T: MpiMessage] {
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            // A function each, so that an unoptimised build makes no room on the stack for an image.
            decoder.nested(|decoder| match const { image_of::<T>() } {
                Some(image) => decoder.boxed_image(image),
                None => decode_boxed(decoder),
            })
        }

        fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
            decoder.nested(|decoder| T::decode_into(self, decoder))
        }

        fn survey(&mut self, survey: &mut Survey) {
            survey.nested(1, |survey| T::survey(self, survey));
        }
    }

    unsafe impl[T: Sendable] Option<T> {
        fn describe(schema: &mut Schema) -> Summary {
            T::describe(schema).optional()
        }

        #[inline]
        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            encoder.copy(&[self.is_some().into()]);
            self.as_ref().map_or(Ok(()), |value| value.encode(encoder))
        }
    } receive[T: MpiMessage] {
        #[inline]
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            if is_some(decoder)? { T::decode(decoder).map(Some) } else { Ok(None) }
        }

        #[inline]
        fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
            match (is_some(decoder)?, &mut *self) {
                (true, Some(value)) => value.decode_into(decoder)?,
                (true, None) => T::decode(decoder).map(|value| *self = Some(value))?,
                (false, _) => *self = None,
            }
            Ok(())
        }

        fn survey(&mut self, survey: &mut Survey) {
            survey.small(1);
            self.iter_mut().for_each(|value| value.survey(survey));
        }
    }

    unsafe impl[T: Sendable, E: Sendable] Result<T, E> {
        fn describe(schema: &mut Schema) -> Summary {
            let variant = |payload| Summary::structure(&[("0", payload)]);
            Summary::enumeration(&[
                ("Ok", variant(T::describe(schema))),
                ("Err", variant(E::describe(schema))),
            ])
        }

        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            encoder.variant(self.is_err().into());
            match self {
                Ok(value) => in_field("Ok.0", value.encode(encoder)),
                Err(error) => in_field("Err.0", error.encode(encoder)),
            }
        }
    } receive[T: MpiMessage, E: MpiMessage] {
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            match decoder.variant()? {
                0 => T::decode(decoder).map_or_else(|fault| failed_in("Ok.0", fault), |value| Ok(Ok(value))),
                1 => E::decode(decoder).map_or_else(|fault| failed_in("Err.0", fault), |error| Ok(Err(error))),
                other => Decoder::unknown_variant("Result", other),
            }
        }

        fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
            match self {
                Ok(value) if decoder.variant_is(0) => in_field("Ok.0", value.decode_into(decoder)),
                Err(error) if decoder.variant_is(1) => in_field("Err.0", error.decode_into(decoder)),
                _ => replace(self, decoder),
            }
        }

        fn survey(&mut self, survey: &mut Survey) {
            survey.variant();
            match self {
                Ok(value) => value.survey(survey),
                Err(error) => error.survey(survey),
            }
        }
    }
}

fn decode_boxed<T: MpiMessage>(decoder: &mut Decoder<'_>) -> Step<Box<T>> {
    T::decode(decoder).map(Box::new)
}

#[inline]
fn is_some(decoder: &mut Decoder<'_>) -> Step<bool> {
    match *decoder.array()? {
        [tag @ (0 | 1)] => Ok(tag == 1),
        [tag] => Err(Fault::invalid_value(format!("{tag} is not a valid `Option` tag")).into()),
    }
}
