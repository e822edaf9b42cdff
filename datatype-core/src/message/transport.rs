//! Hands encoded messages to MPI, and takes them back.

use mpi::point_to_point::Status;
use mpi::{Rank, Tag};

use crate::codec::{Codec, Encoded, Landing, MpiMessage, Step, Target};
use crate::error::{ArgumentKind, Error, Result};
use crate::layout::short_name_of;
use crate::memory::{Byte, Scratch};
use crate::raw::{Incoming, Library, Region, Session};

/// Below this size MPICH takes up to three times as long for a datatype as for a copy.
const MPICH_JOINED_BYTES: usize = 32 << 10;

/// The bytes of an encoded message, as MPI is to read them. It must outlive the transfer.
pub(super) struct Outgoing {
    pub(super) region: Region<'static>,
    _joined: Option<Scratch>,
}

impl Outgoing {
    /// Good for as long as `encoded` lives.
    pub(super) fn new(session: Session, encoded: &Encoded<'_>) -> Result<Self> {
        match encoded.whole() {
            Some(whole) => Ok(Self { region: Region::bytes(session, whole)?, _joined: None }),
            None => Self::in_pieces(session, encoded),
        }
    }

    fn in_pieces(session: Session, encoded: &Encoded<'_>) -> Result<Self> {
        if matches!(Library::current(session), Library::Mpich { .. })
            && encoded.len() < MPICH_JOINED_BYTES
        {
            let joined = Scratch::joining(encoded.pieces());
            return Ok(Self {
                region: Region::bytes(session, &joined[..])?,
                _joined: Some(joined),
            });
        }
        let pieces = encoded.pieces().filter(|piece| !piece.is_empty());
        let base = pieces.clone().next().expect("every message has an envelope");
        let region = Region::pieces(session, base.as_ptr().cast(), pieces.map(std::ptr::from_ref))?;
        Ok(Self { region, _joined: None })
    }
}

/// The pieces of a landing, as pointers that MPI may write through.
pub(super) fn writable(landing: &mut Landing) -> [*const [Byte]; 2] {
    landing.pieces().map(|piece| std::ptr::from_mut(piece).cast_const())
}

/// A message that has been received whole, and not yet decoded.
pub(super) struct Arrived<T> {
    codec: Codec<T>,
    landing: Landing,
    pub(super) status: Status,
}

impl<T: MpiMessage> Arrived<T> {
    #[inline]
    pub(super) fn receive(
        session: Session,
        codec: Codec<T>,
        incoming: Incoming,
        target: &mut impl Target<T>,
    ) -> Result<Self> {
        let mut landing = codec.landing(incoming.bytes, target);
        let region = match writable(&mut landing) {
            [whole, rest] if rest.is_empty() => Region::bytes(session, whole),
            pieces => Region::pieces(session, pieces[0].cast(), pieces.into_iter()),
        }?;
        // SAFETY: the landing is ours, and as long as the message.
        let status = unsafe { incoming.receive(&region) }?;
        Ok(Self { codec, landing, status })
    }

    /// `tag` is the one to report; a collective has none.
    #[inline]
    pub(super) fn decode<G: Target<T>>(mut self, target: G, tag: Option<Tag>) -> Result<G::Output> {
        // SAFETY: MPI has filled the landing.
        let decoded = unsafe { self.codec.decode_landed(&mut self.landing, target) };
        blame::<T, _>(self.status.source_rank(), tag, decoded)
    }
}

/// Turns a fault in a message of type `T` into an error that names its sender.
#[inline]
pub(super) fn blame<T, V>(source_rank: Rank, tag: Option<Tag>, decoded: Step<V>) -> Result<V> {
    decoded.map_err(|fault| Error::Receive {
        expected: short_name_of::<T>(),
        source_rank,
        tag,
        fault: *fault,
    })
}

/// The error for a receive that must return a value, but whose source is `MPI_PROC_NULL`.
pub(super) fn nobody_sent<T>() -> Error {
    ArgumentKind::Rank.error(format!(
        "no `{}` can come from `MPI_PROC_NULL`; skip the receive, or use an `_into` form, which \
         leaves its target as it is",
        short_name_of::<T>()
    ))
}
