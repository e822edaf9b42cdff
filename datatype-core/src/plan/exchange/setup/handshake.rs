//! The two letters by which a plan meets its neighbours' plans. Nothing here waits.
//!
//! The *greeting* is sent when the plan is made. A rank that has all its neighbours' greetings can join
//! its links, and so send. The *intent* is sent at the first step, or when the plan is dropped without
//! one. A plan that is dropped so early may not know its neighbours' tags, and cannot send them the
//! usual notice. So no rank waits on a link before it has heard that the other end takes steps.

use mpi::Rank;

use super::connect::Unconnected;
use super::greeting::{Greeter, Signature, Trouble, apology};
use super::introduction::Introductions;
use crate::base::error::{Error, Result};
use crate::plan::exchange::direction::{Direction, Directions};
use crate::plan::exchange::links::OneWay;
use crate::plan::pattern::{Correspondence, Letter, Mail};
use crate::runtime::ffi::Permit;

#[derive(Clone, Copy)]
pub(crate) enum Intent {
    TakesSteps,
    IsDropped,
}

pub(crate) struct Handshake {
    letters: Correspondence,
    /// `None` once the links are joined, or if the plan could not be made.
    greeter: Option<Greeter>,
    theirs: Introductions,
    awaited_greetings: Vec<Rank>,
    awaited_intents: Vec<Rank>,
    has_declared: bool,
}

impl Handshake {
    /// Greets the neighbours, or tells them why the plan could not be made.
    pub(crate) fn begin(
        permit: Permit,
        letters: Correspondence,
        plan: Result<(Signature, Unconnected), &Error>,
    ) -> Result<Self> {
        let own_rank = letters.mailbox().comm().comm(permit).rank();
        let greeter = plan.map(|(signature, links)| Greeter { own_rank, signature, links });
        let neighbours = Vec::from_iter(letters.neighbours());
        for &rank in &neighbours {
            let greeting = match &greeter {
                Ok(greeter) => greeter.greeting_to(rank),
                Err(error) => apology(error),
            };
            letters.send(permit, rank, Letter::Greeting, &greeting?)?;
        }
        Ok(Self {
            letters,
            greeter: greeter.ok(),
            theirs: Introductions::new(),
            awaited_greetings: neighbours.clone(),
            awaited_intents: neighbours,
            has_declared: false,
        })
    }

    /// Only the first intent counts.
    pub(crate) fn declare(&mut self, permit: Permit, intent: Intent) -> Result<()> {
        if std::mem::replace(&mut self.has_declared, true) {
            return Ok(());
        }
        let send = |rank| self.letters.send(permit, rank, Letter::Intent, &[intent as u8]);
        self.letters.neighbours().try_for_each(send)
    }

    /// Whether the links have been joined.
    pub(crate) fn is_connected(&self) -> bool {
        self.greeter.is_none() && self.awaited_greetings.is_empty()
    }

    /// A neighbour that has yet to be heard.
    pub(crate) fn laggard(&self) -> Option<Rank> {
        self.awaited_greetings.iter().chain(&self.awaited_intents).next().copied()
    }

    /// Whether all letters have been read.
    pub(crate) fn is_over(&self) -> bool {
        self.is_connected() && self.awaited_intents.is_empty()
    }

    /// Reads the greetings that the mailbox has collected, and joins the links once all have come.
    /// Those to a neighbour whose plan does not fit are removed, and `refuse` is told why.
    pub(crate) fn read_greetings(
        &mut self,
        permit: Permit,
        ways: &mut Directions<OneWay>,
        mut refuse: impl FnMut(Trouble),
    ) {
        self.awaited_greetings.retain(|&rank| {
            let verdict = match (self.letters.take(rank, Letter::Greeting), &self.greeter) {
                (Mail::Awaited, _) => return true,
                (_, None) => return false,
                (Mail::Arrived(greeting), Some(greeter)) => greeter.judge(rank, &greeting),
                (Mail::Never, _) => Err(Trouble::absence(
                    rank,
                    "it has dropped the pattern without making this plan; make the same plans on \
                     all ranks"
                        .to_owned(),
                )),
            };
            match verdict {
                Ok(introduction) => _ = self.theirs.insert(rank, introduction),
                Err(trouble) => {
                    forget_links(ways, rank);
                    refuse(trouble);
                }
            }
            false
        });
        if let Some(greeter) = self.greeter.take_if(|_| self.awaited_greetings.is_empty()) {
            greeter.links.connect(permit, ways, &self.theirs);
        }
    }

    /// Once the links are joined, reads the intents that the mailbox has collected. `desert` is told of
    /// each neighbour whose plan fits, but has been dropped without a step.
    pub(crate) fn read_intents(&mut self, mut desert: impl FnMut(Rank)) {
        if !self.is_connected() {
            return;
        }
        self.awaited_intents.retain(|&rank| match self.letters.take(rank, Letter::Intent) {
            Mail::Awaited => true,
            Mail::Never => false,
            Mail::Arrived(intent) => {
                if intent == [Intent::IsDropped as u8] && self.theirs.contains_key(&rank) {
                    desert(rank);
                }
                false
            }
        });
    }
}

/// Removes the links with a rank that will never join them.
fn forget_links(ways: &mut Directions<OneWay>, rank: Rank) {
    for direction in Direction::BOTH {
        let offered = ways[direction].split_off(rank).outgoing.into_iter();
        offered.filter_map(|link| link.channel.ring).for_each(|ring| ring.withdraw());
    }
}
