//! A `SmallVec` travels as a `Vec`.

use std::mem;

use super::library::{Array, SmallVec};
use crate::types::codec::impls::collections::survey_slice;
use crate::types::codec::{Decoder, Encoder, MpiMessage, Schema, Sendable, Step, Summary, Survey, impl_message};

// SAFETY: it is described, written and read as a `Vec` of its items.
impl_message! {
    unsafe impl[A: Array<Item: Sendable>] SmallVec<A> {
        fn describe(schema: &mut Schema) -> Summary {
            <[A::Item]>::describe(schema)
        }

        #[inline]
        fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
            self.as_slice().encode(encoder)
        }
    } receive[A::Item: MpiMessage] {
        fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
            Vec::decode(decoder).map(Self::from_vec)
        }

        fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
            let mut items = take_spilled(self).unwrap_or_default();
            items.decode_into(decoder).map(|()| *self = Self::from_vec(items))
        }

        fn survey(&mut self, survey: &mut Survey) {
            let capacity = self.capacity();
            survey_slice((self, capacity), |items| items, take_spilled, survey);
        }
    }
}

fn take_spilled<A: Array>(items: &mut SmallVec<A>) -> Option<Vec<A::Item>> {
    items.spilled().then(|| mem::take(items).into_vec())
}
