//! Encodes and decodes whole messages.

use std::marker::PhantomData;

use super::format::decoder::Decoder;
use super::format::encoder::{Encoded, Encoder};
use super::format::envelope;
use super::format::parcel::Parcel;
use super::format::step::Step;
use super::format::summary::{Schema, Summary};
use super::format::value::{MpiMessage, Sendable};
use super::landing::room::{self as landing, Landing, Received};
use super::names::{name_sender, remember};
use crate::base::error::{Error, Fault, Result};
use crate::base::type_map::TypeMap;
use crate::types::layout::short_name_of;

static SUMMARIES: TypeMap<Summary> = TypeMap::new();

/// The entry to encoding and decoding, for a type that has been found fit for them.
pub(crate) struct Codec<T: ?Sized> {
    summary: &'static Summary,
    message: PhantomData<fn(&T)>,
}

impl<T: ?Sized> Clone for Codec<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Codec<T> {}

impl<T: Sendable + ?Sized> Codec<T> {
    #[inline]
    pub(crate) fn new() -> Result<Self> {
        match SUMMARIES.get::<T>() {
            Some(summary @ Summary { opaque: None, .. }) => {
                Ok(Self { summary, message: PhantomData })
            }
            _ => Self::describe(),
        }
    }

    #[cold]
    fn describe() -> Result<Self> {
        let summary = SUMMARIES.insert::<T>(Schema::walk(T::describe));
        remember::<T>(summary.fingerprint);
        match &summary.opaque {
            None => Ok(Self { summary, message: PhantomData }),
            Some(field) => Err(Error::Opaque {
                type_name: short_name_of::<T>(),
                field: field.clone(),
                action: "sent as a message",
            }),
        }
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.summary.fingerprint
    }

    /// Whether both types have the same parts. It is stricter than the fingerprint, since a rank's
    /// own share is decoded straight from its memory, padding and all.
    #[inline]
    pub(super) fn is_like<U: ?Sized>(&self, other: &Codec<U>) -> bool {
        self.summary.fingerprint == other.summary.fingerprint
            && self.summary.cycles == other.summary.cycles
    }

    #[inline]
    pub(crate) fn encode<'a>(&self, value: &'a T) -> Result<Encoded<'a>> {
        let mut encoded = self.encode_by(Encoder::new(), value)?;
        encoded.clear_padding();
        Ok(encoded)
    }

    /// As [`encode`](Self::encode), for a collective, which clears large blocks as it sends them.
    #[inline]
    pub(crate) fn encode_for_parcel<'a>(&self, value: &'a T) -> Result<Encoded<'a>> {
        self.encode_by(Encoder::for_parcel(), value)
    }

    #[inline]
    fn encode_by<'a>(&self, mut encoder: Encoder<'a>, value: &'a T) -> Result<Encoded<'a>> {
        match value.encode(&mut encoder) {
            Ok(()) => Ok(encoder.finish(self.summary.fingerprint)),
            Err(fault) => Err(Self::refusal(*fault)),
        }
    }

    /// As [`encode`](Self::encode), but lends the message where it was written, which is quicker.
    #[inline(always)]
    pub(crate) fn with_encoded(
        &self,
        value: &T,
        then: impl FnOnce(&mut Encoded<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut encoder = Encoder::new();
        value.encode(&mut encoder).map_err(|fault| Self::refusal(*fault))?;
        then(encoder.seal(self.summary.fingerprint).clear_padding())
    }

    #[cold]
    pub(super) fn refusal(fault: Fault) -> Error {
        match fault {
            Fault::Length { path, reason } | Fault::InvalidValue { path, reason } => {
                Error::Encode { type_name: short_name_of::<T>(), path, reason }
            }
            other => unreachable!("only an envelope can have the fault: {other}"),
        }
    }
}

impl<T: MpiMessage> Codec<T> {
    /// Memory for a message of `len` bytes. It may be taken from `target`.
    #[inline]
    pub(crate) fn landing(&self, len: usize, target: &mut impl Target<T>) -> Landing {
        Landing::new(self.summary, len, target.existing())
    }

    #[inline]
    pub(crate) fn decode_received<G: Target<T>>(
        &self,
        mut message: Received,
        target: G,
    ) -> Step<()> {
        target
            .fill_from_all(message.open(self.summary.fingerprint, &mut None).map_err(name_sender)?)
    }

    /// Decodes a message that a rank sends to itself, from where its blocks lie.
    ///
    /// # Safety
    /// It was encoded by a codec that `sending_as::<T>` made.
    pub(crate) unsafe fn decode_own<G: Target<T>>(
        &self,
        parcel: &Parcel<'_>,
        target: G,
    ) -> Step<()> {
        let mut places = parcel.places();
        let mut joined = None;
        // SAFETY: `sending_as` has found the two types alike.
        let decoder = unsafe {
            landing::open(
                parcel.small_parts(),
                &mut places,
                parcel.own_blocks(),
                &mut joined,
                self.summary.fingerprint,
            )
        }?;
        target.fill_from_all(decoder)
    }

    /// As [`decode`](Self::decode), for bytes that may have been stored with the short fingerprint.
    /// Messages between ranks do not get that allowance, since other types can share it.
    pub(super) fn decode_stored<G: Target<T>>(&self, message: &[u8], target: G) -> Step<()> {
        let by_short = |short| envelope::open(message, short).ok();
        match self.summary.short_fingerprint.and_then(by_short) {
            Some(decoder) => target.fill_from_all(decoder),
            None => self.decode(message, target),
        }
    }

    #[inline(always)]
    pub(crate) fn decode<G: Target<T>>(&self, message: &[u8], target: G) -> Step<()> {
        target
            .fill_from_all(envelope::open(message, self.summary.fingerprint).map_err(name_sender)?)
    }
}

/// Where a decoded message goes: into a new value, or into an existing one.
pub(crate) trait Target<T>: Sized {
    /// The value whose memory may be reused.
    fn existing(&mut self) -> Option<&mut T>;
    fn fill(self, decoder: &mut Decoder<'_>) -> Step<()>;

    /// The outcome without a message, if there can be one.
    fn unchanged(mut self) -> Option<()> {
        self.existing().map(|_| ())
    }

    #[inline(always)]
    fn fill_from_all(self, mut decoder: Decoder<'_>) -> Step<()> {
        self.fill(&mut decoder)?;
        decoder.finish()
    }
}

/// The target that makes a new value. Returning it instead would cost an unoptimised build a few
/// copies in every frame on the way.
pub(crate) struct Fresh<'v, T>(pub(crate) &'v mut Option<T>);

impl<T> Fresh<'_, T> {
    /// The value that `fill` has put into its target, and what else it has returned.
    #[inline]
    pub(crate) fn make<R>(fill: impl FnOnce(Fresh<'_, T>) -> Result<R>) -> Result<(T, R)> {
        let mut value = None;
        fill(Fresh(&mut value)).map(|rest| (value.take().expect("the target was filled"), rest))
    }
}

impl<T: MpiMessage> Target<T> for Fresh<'_, T> {
    fn existing(&mut self) -> Option<&mut T> {
        None
    }

    #[inline]
    fn fill(self, decoder: &mut Decoder<'_>) -> Step<()> {
        T::decode(decoder).map(|value| *self.0 = Some(value))
    }
}

impl<T: MpiMessage> Target<T> for &mut T {
    fn existing(&mut self) -> Option<&mut T> {
        Some(self)
    }

    #[inline]
    fn fill(self, decoder: &mut Decoder<'_>) -> Step<()> {
        self.decode_into(decoder)
    }
}

/// The targets of several messages, which are filled in order.
pub(crate) trait Targets<T> {
    fn slot(&mut self, index: usize) -> impl Target<T>;
}

impl<T: MpiMessage> Targets<T> for [T; 1] {
    fn slot(&mut self, index: usize) -> impl Target<T> {
        &mut self[index]
    }
}

impl<T: MpiMessage> Targets<T> for Vec<T> {
    fn slot(&mut self, index: usize) -> impl Target<T> {
        Slot { vector: self, index }
    }
}

/// One element of a vector: the one at `index`, or else the next.
struct Slot<'v, T> {
    vector: &'v mut Vec<T>,
    index: usize,
}

impl<T: MpiMessage> Target<T> for Slot<'_, T> {
    fn existing(&mut self) -> Option<&mut T> {
        self.vector.get_mut(self.index)
    }

    fn fill(self, decoder: &mut Decoder<'_>) -> Step<()> {
        match self.vector.get_mut(self.index) {
            Some(element) => element.decode_into(decoder),
            None => T::decode(decoder).map(|element| self.vector.push(element)),
        }
    }
}
