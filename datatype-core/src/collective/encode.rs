//! The agreement of a collective on messages, which encodes them first.

use std::panic::{self, AssertUnwindSafe};

use mpi::Rank;

use super::agreement::Terms;
use super::turn::Collective;
use crate::codec::{Codec, Encoded, MpiMessage, SendsAs};
use crate::error::{Error, Result};
use crate::layout::short_name_of;

/// What all ranks have agreed to exchange.
pub(super) struct Agreed<'a, M> {
    pub(super) codec: Codec<M>,
    pub(super) outgoing: Vec<Encoded<'a>>,
    /// The size of the largest message of any rank.
    pub(super) largest: usize,
}

impl Collective<'_> {
    /// `values` is an error if this rank's arguments are bad.
    pub(super) fn agree_to_send<'a, M: MpiMessage, B: SendsAs<M> + ?Sized + 'a>(
        &self,
        (call, root): (&'static str, Rank),
        values: Result<impl IntoIterator<Item = &'a B>>,
    ) -> Result<Agreed<'a, M>> {
        let codec = Codec::<M>::new();
        let encode = || {
            let codec = Codec::<B>::sending_as::<M>()?;
            values?.into_iter().map(|value| codec.encode(value)).collect::<Result<Vec<_>>>()
        };
        // A serde impl may panic. The other ranks must hear of it before this one unwinds.
        let mut panic = None;
        let local = panic::catch_unwind(AssertUnwindSafe(encode)).unwrap_or_else(|payload| {
            panic = Some(payload);
            let reason = "encoding it panicked".to_owned();
            Err(Error::Encode { type_name: short_name_of::<M>(), path: String::new(), reason })
        });
        let terms =
            Terms { call, fingerprint: codec.as_ref().map_or(0, Codec::fingerprint), root, len: 0 };
        let largest = local.iter().flatten().map(Encoded::len).max().unwrap_or(0);
        let agreed = self.agree_on_largest::<M, _>(terms, local, largest);
        if let Some(panic) = panic {
            panic::resume_unwind(panic);
        }
        let (outgoing, largest) = agreed?;
        Ok(Agreed { codec: codec?, outgoing, largest })
    }
}
