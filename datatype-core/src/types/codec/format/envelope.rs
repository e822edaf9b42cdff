//! The 16 bytes that end every message.
//!
//! They come last so that a message can start with its large block, and be received straight
//! into the `Vec` that will own the block.

use super::decoder::Decoder;
use super::step::Step;
use crate::base::error::Fault;

pub(in crate::types::codec) const LEN: usize = 16;
const MAGIC: u8 = 0xd7;
const VERSION: u8 = 1;

/// The envelope of a message whose first `lead` bytes are its leading block.
#[inline]
pub(in crate::types::codec) fn seal(fingerprint: u64, lead: usize) -> [u8; LEN] {
    let last = lead as u64 | u64::from_le_bytes([0, 0, 0, 0, 0, 0, MAGIC, VERSION]);
    (u128::from(last) << 64 | u128::from(fingerprint)).to_le_bytes()
}

/// Checks the envelope of a message of `len` bytes that ends in `tail`, and returns the length
/// of its leading block.
#[inline]
pub(in crate::types::codec) fn check(tail: &[u8], len: usize, expected: u64) -> Step<usize> {
    let Some(envelope) = tail.last_chunk::<LEN>() else {
        return Err(Fault::Foreign { bytes: len }.into());
    };
    let envelope = u128::from_le_bytes(*envelope);
    let (found, lead) = (envelope as u64, (envelope >> 64) as u64 & (u64::MAX >> 16));
    let mark = ((envelope >> 112) as u8, (envelope >> 120) as u8);
    if mark == (MAGIC, VERSION) && found == expected && lead <= (len - LEN) as u64 {
        Ok(lead as usize)
    } else {
        Err(explain(mark, [expected, found], lead, len))
    }
}

#[cold]
fn explain(mark: (u8, u8), [expected, found]: [u64; 2], lead: u64, len: usize) -> Box<Fault> {
    Box::new(match mark {
        (MAGIC, VERSION) if found != expected => Fault::OtherType { expected, found, sent: None },
        (MAGIC, VERSION) => {
            Fault::length(format!("a leading block of {lead} bytes exceeds its {len} bytes"))
        }
        (MAGIC, found) => Fault::Version { found },
        _ => Fault::Foreign { bytes: len },
    })
}

/// A decoder for a message that lies in one piece.
#[inline(always)]
pub(in crate::types::codec) fn open(message: &[u8], expected: u64) -> Step<Decoder<'_>> {
    let lead = check(message, message.len(), expected)?;
    let (lead, body) = message[..message.len() - LEN].split_at(lead);
    Ok(Decoder::new(lead, body))
}
