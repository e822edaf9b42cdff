//! The first step of every collective: encode, and learn whether all ranks can go on.

use std::panic::{self, AssertUnwindSafe};

use mpi::Rank;

use crate::codec::{Codec, Encoded, MpiMessage};
use crate::error::{Error, Result};
use crate::layout::short_name_of;
use crate::raw::{Ballot, Group, Terms};

/// What all ranks have agreed to exchange.
pub(super) struct Agreed<'a, M> {
    pub(super) codec: Codec<M>,
    pub(super) outgoing: Vec<Encoded<'a>>,
    /// The size of the largest message of any rank.
    pub(super) largest: usize,
}

/// Collective. `values` is an error if this rank's arguments are bad. `count` is as in
/// [`Group::agree_by`]; a rank that has failed has nothing to send.
pub(super) fn agree<'a, M: MpiMessage + 'a>(
    group: Group<'_>,
    (call, root): (&'static str, Rank),
    values: Result<impl IntoIterator<Item = &'a M>>,
    count: impl FnOnce(&[Encoded<'a>], Ballot) -> Result<Ballot>,
) -> Result<Agreed<'a, M>> {
    let codec = Codec::<M>::new();
    let encode = || {
        let codec = codec.clone()?;
        values?.into_iter().map(|value| codec.encode(value)).collect::<Result<Vec<_>>>()
    };
    // A serde impl may panic. The other ranks must hear of it before this one unwinds.
    let (local, panic) = match panic::catch_unwind(AssertUnwindSafe(encode)) {
        Ok(local) => (local, None),
        Err(panic) => {
            let reason = "encoding it panicked".to_owned();
            (
                Err(Error::Encode { type_name: short_name_of::<M>(), path: String::new(), reason }),
                Some(panic),
            )
        }
    };
    let terms =
        Terms { call, fingerprint: codec.as_ref().map_or(0, Codec::fingerprint), root, len: 0 };
    let agreed = group.agree_by::<M, _>(
        terms,
        local,
        |outgoing| outgoing.iter().map(Encoded::len).max().unwrap_or(0),
        |outgoing, ballot| count(outgoing.map_or(&[], Vec::as_slice), ballot),
    );
    if let Some(panic) = panic {
        panic::resume_unwind(panic);
    }
    let (outgoing, largest) = agreed?;
    Ok(Agreed { codec: codec?, outgoing, largest })
}
