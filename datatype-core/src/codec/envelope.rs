//! The 16 bytes that end every message.
//!
//! They come last so that a message can start with its large block, and be received straight
//! into the `Vec` that will own the block.

use super::decoder::{Decoder, Lead};
use super::step::Step;
use crate::error::Fault;
use crate::scratch::Byte;

pub(super) const LEN: usize = 16;
const MAGIC: u8 = 0xd7;
const VERSION: u8 = 1;

/// The envelope of a message whose first `lead` bytes are its leading block.
#[inline]
pub(super) fn seal(fingerprint: u64, lead: usize) -> [u8; LEN] {
    let mut envelope = [0; LEN];
    envelope[..8].copy_from_slice(&fingerprint.to_le_bytes());
    envelope[8..].copy_from_slice(&(lead as u64).to_le_bytes());
    envelope[14..].copy_from_slice(&[MAGIC, VERSION]);
    envelope
}

/// Checks the envelope of a message of `len` bytes that ends in `tail`, and returns the length
/// of its leading block.
///
/// # Safety
/// `tail` meets the terms of [`Decoder::new`].
#[inline]
pub(super) unsafe fn check(tail: &[Byte], len: usize, expected: u64) -> Step<usize> {
    let foreign = || Fault::Foreign { bytes: len };
    let envelope = tail.last_chunk::<LEN>().ok_or_else(foreign)?;
    // SAFETY: an envelope holds no padding, so the caller vouches for its bytes.
    let envelope = u128::from_le_bytes(unsafe { envelope.as_ptr().cast::<[u8; LEN]>().read() });
    let (found, lead) = (envelope as u64, (envelope >> 64) as u64 & (u64::MAX >> 16));
    match ((envelope >> 112) as u8, (envelope >> 120) as u8) {
        (MAGIC, VERSION) if found != expected => Err(Fault::OtherType { expected, found }.into()),
        (MAGIC, VERSION) if lead <= (len - LEN) as u64 => Ok(lead as usize),
        (MAGIC, VERSION) => {
            Err(Fault::length(format!("a leading block of {lead} bytes exceeds its {len} bytes"))
                .into())
        }
        (MAGIC, found) => Err(Fault::Version { found }.into()),
        _ => Err(foreign().into()),
    }
}

/// A decoder for a message that lies in one piece.
///
/// # Safety
/// `message` meets the terms of [`Decoder::new`].
#[inline]
pub(super) unsafe fn open(message: &[Byte], expected: u64) -> Step<Decoder<'_>> {
    // SAFETY: the caller's promise.
    unsafe {
        let lead = check(message, message.len(), expected)?;
        let (lead, body) = message[..message.len() - LEN].split_at(lead);
        Ok(Decoder::new(Lead::Staged(lead), body))
    }
}
