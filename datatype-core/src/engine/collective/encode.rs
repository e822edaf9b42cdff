//! The agreement of a collective on messages, which encodes them first.

use mpi::Rank;

use super::agreement::{Extremes, Terms};
use super::panics::HeldPanic;
use super::turn::Collective;
use crate::base::error::{Error, Result};
use crate::types::codec::{Codec, Encoded, MpiMessage, SendsAs};
use crate::types::layout::short_name_of;

/// What all ranks have agreed to exchange.
pub(super) struct Agreed<M, E> {
    pub(super) codec: Codec<M>,
    pub(super) outgoing: Vec<E>,
    /// Of the messages of all ranks.
    pub(super) sizes: Extremes,
}

impl Collective<'_> {
    /// `values` is an error if this rank's arguments are bad. `prepare` gives each message the form
    /// in which it is kept, and its size.
    pub(super) fn agree_to_send<'a, M: MpiMessage, B: SendsAs<M> + ?Sized + 'a, E>(
        &self,
        call_and_root: (&'static str, Rank),
        values: Result<impl IntoIterator<Item = &'a B>>,
        prepare: impl Fn(Encoded<'a>) -> (E, usize),
    ) -> Result<Agreed<M, E>> {
        self.encode_and_agree(call_and_root, values, prepare, |terms, local, sizes| {
            self.agree_on_sizes::<M, _>(terms, local, sizes)
        })
    }

    /// As [`agree_to_send`](Self::agree_to_send), where `agree` holds the agreement.
    pub(super) fn encode_and_agree<'a, M: MpiMessage, B: SendsAs<M> + ?Sized + 'a, E>(
        &self,
        (call, root): (&'static str, Rank),
        values: Result<impl IntoIterator<Item = &'a B>>,
        prepare: impl Fn(Encoded<'a>) -> (E, usize),
        agree: impl FnOnce(Terms, Result<Vec<E>>, Extremes) -> Result<(Vec<E>, Extremes)>,
    ) -> Result<Agreed<M, E>> {
        let mut sizes = Extremes::NONE;
        let codec = Codec::<M>::new();
        let encode = || {
            let codec = Codec::<B>::sending_as::<M>()?;
            values?
                .into_iter()
                .map(|value| {
                    let (message, size) = prepare(codec.encode_for_parcel(value)?);
                    sizes = sizes.with(size);
                    Ok(message)
                })
                .collect::<Result<Vec<_>>>()
        };
        // A serde impl may panic. The other ranks must hear of it before this one unwinds.
        let mut panic = HeldPanic::default();
        let local = panic.attempt("encoding it", encode).unwrap_or_else(|error| {
            let reason = error.to_string();
            Err(Error::Encode { type_name: short_name_of::<M>(), path: String::new(), reason })
        });
        let terms =
            Terms { call, fingerprint: codec.as_ref().map_or(0, Codec::fingerprint), root, len: 0 };
        let agreed = agree(terms, local, sizes);
        panic.resume();
        let (outgoing, sizes) = agreed?;
        Ok(Agreed { codec: codec?, outgoing, sizes })
    }
}
