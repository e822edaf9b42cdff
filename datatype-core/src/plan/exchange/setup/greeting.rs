//! What a new plan tells each neighbour, and whether the two ends fit.
//!
//! Both ends compare the same two greetings, so they reach the same verdict. Links are joined only if
//! they fit, which is why no message or chunk can be longer than its receiver expects.

use mpi::Rank;

use super::connect::Unconnected;
use super::introduction::{Introduction, IntroductionMessage};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::plan::exchange::cells::ElementOf;
use crate::plan::exchange::direction::Sides;
use crate::runtime::ffi::Permit;
use crate::types::codec::{from_bytes, to_bytes};
use crate::types::layout::Fingerprint;

/// What the two ends of every link must have alike.
#[derive(Default)]
pub(crate) struct Signature {
    pub(crate) fingerprint: u64,
    /// As an error is to show it.
    pub(crate) description: String,
}

impl Signature {
    pub(crate) fn new<T>(
        permit: Permit,
        element: &ElementOf<T>,
        arrays: usize,
        is_reversed: bool,
    ) -> Result<Self> {
        let packer = element.packer(permit)?;
        let members = packer.element().members().iter().map(|member| member.layout().fingerprint());
        let words = members.chain([arrays as u64, packer.wire_size() as u64, is_reversed.into()]);
        let direction = if is_reversed { ", reversed" } else { "" };
        Ok(Self {
            fingerprint: words.fold(Fingerprint::new(), Fingerprint::word).finish(),
            description: format!("{arrays} x {}{direction}", element.description()),
        })
    }
}

/// Why a neighbour takes no part in a plan. Every step reports it.
pub(crate) struct Trouble {
    pub(crate) error: Error,
    /// The ranks disagree about what the plan is, so nothing that arrives is written.
    pub(crate) is_mismatch: bool,
}

impl Trouble {
    pub(super) fn absence(rank: Rank, reason: String) -> Self {
        Self { error: Error::PeerFailed { rank, reason }, is_mismatch: false }
    }

    fn mismatch(sides: String) -> Self {
        let error = ArgumentKind::RanksDiffer.error(format!(
            "the two ends of a plan differ: {sides}; neighbours must make their plans on a pattern \
             in the same order, with the same definition of the type and the same number of arrays"
        ));
        Self { error, is_mismatch: true }
    }
}

/// The signature's fingerprint and description, the elements sent and received, and the introduction.
/// Or else why the plan could not be made.
type Message = Result<(u64, String, usize, usize, IntroductionMessage), String>;

/// This rank's end of a plan.
pub(super) struct Greeter {
    pub(super) own_rank: Rank,
    pub(super) signature: Signature,
    pub(super) links: Unconnected,
}

/// What is sent in place of a greeting.
pub(super) fn apology(error: &Error) -> Result<Vec<u8>> {
    to_bytes(&Message::Err(error.to_string()))
}

impl Greeter {
    pub(super) fn greeting_to(&self, rank: Rank) -> Result<Vec<u8>> {
        let Signature { fingerprint, description } = &self.signature;
        let Sides { owned: sent, ghosts: received } = self.links.lengths_with(rank);
        let introduction = self.links.introduction_to(rank).to_message();
        to_bytes(&Message::Ok((*fingerprint, description.clone(), sent, received, introduction)))
    }

    /// The introduction in the `greeting` from `rank`, if its plan fits this one.
    pub(super) fn judge(&self, rank: Rank, greeting: &[u8]) -> Result<Introduction, Trouble> {
        let message =
            from_bytes::<Message>(greeting).unwrap_or_else(|error| Err(error.to_string()));
        let (fingerprint, description, their_sent, their_received, introduction) = message
            .map_err(|reason| {
                Trouble::absence(rank, format!("it could not make its plan: {reason}"))
            })?;
        let own_rank = self.own_rank;
        if fingerprint != self.signature.fingerprint {
            return Err(Trouble::mismatch(format!(
                "rank {own_rank} has `{}`, and rank {rank} has `{description}`",
                self.signature.description
            )));
        }
        let Sides { owned: sent, ghosts: received } = self.links.lengths_with(rank);
        if (sent, received) != (their_received, their_sent) {
            return Err(Trouble::mismatch(format!(
                "rank {own_rank} sends {sent} elements and expects {received}, but rank {rank} \
                 expects {their_received} and sends {their_sent}"
            )));
        }
        Ok(Introduction::from_message(introduction))
    }
}
