//! How whole items travel: as they lie in memory if their type allows, and otherwise encoded.

use std::collections::BTreeMap;

use mpi::Rank;

use super::plain::Plain;
use crate::base::error::{Error, Fault, Result};
use crate::plan::exchange::{Consignment, Piece};
use crate::types::codec::{Codec, MpiMessage, from_bytes, to_bytes};
use crate::types::layout::{Fingerprint, short_name_of};

/// A larger item is encoded, which keeps it off the stack.
const LARGEST_PLAIN_BYTES: usize = 4 << 10;

/// The encoded items for each rank that gets any. Plain items are packed as they are sent, and need none.
pub(super) type Parcels = BTreeMap<Rank, Vec<u8>>;

/// `None` if whole items are encoded.
#[inline(always)]
pub(super) const fn plain<T: MpiMessage>() -> Option<Plain<T>> {
    if size_of::<T>() <= LARGEST_PLAIN_BYTES { Plain::PROOF } else { None }
}

/// Whether receiving an item may run a rule or a conversion of the user's, which may depend on the rank.
#[inline(always)]
pub(super) const fn runs_users_code<T: MpiMessage>() -> bool {
    match T::IMAGE {
        Some(layout) => layout.has_rules(),
        None => true,
    }
}

/// Fails for a type that cannot travel.
#[inline]
pub(super) fn fingerprint<T: MpiMessage>() -> Result<u64> {
    Codec::<T>::new().map(|codec| codec.fingerprint())
}

/// For a step that moves whole items, by the lists that `subject` stands for.
pub(super) fn consignment<T: MpiMessage>(call: &'static str, subject: u64) -> Consignment {
    Consignment {
        call,
        subject: Fingerprint::new().word(subject).word(fingerprint::<T>().unwrap_or(0)).finish(),
        item_bytes: plain::<T>().map_or(usize::MAX, |_| size_of::<T>()),
    }
}

/// The `items` as a message, and the copies that its receiver will get.
pub(super) fn encode_and_copy<'a, T: MpiMessage + 'a>(
    items: impl Iterator<Item = &'a T>,
) -> Result<(Vec<u8>, Vec<T>)> {
    let bytes = to_bytes(&Vec::from_iter(items))?;
    let copies = from_bytes(&bytes)?;
    Ok((bytes, copies))
}

/// Appends the items of `piece`, and tells how many they are.
#[inline]
pub(super) fn append<T: MpiMessage>(piece: &Piece<'_>, items: &mut Vec<T>) -> Result<usize> {
    let before = items.len();
    let blame = |fault: Fault| fault.blame(short_name_of::<T>(), piece.source, None);
    if let Some(plain) = plain::<T>() {
        let coming = (piece.total - piece.offset) / size_of::<T>();
        plain.append(piece.bytes, coming, items).map_err(blame)?;
    } else if piece.total > 0 {
        items.append(&mut from_bytes(piece.bytes).map_err(|error| match error {
            Error::Decode { fault, .. } => blame(fault),
            other => other,
        })?);
    }
    Ok(items.len() - before)
}
