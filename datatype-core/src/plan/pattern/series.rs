//! The plans that are made on one pattern, which neighbours pair up by their numbers.
//!
//! Each plan sends each neighbour exactly one of every [`Letter`]. When the pattern is dropped, a
//! farewell tells the neighbours how many plans there were. So a rank never waits for a plan that
//! will not be made, and knows when it has read all letters.

use std::sync::{Arc, OnceLock};

use mpi::Rank;

use crate::base::error::Result;
use crate::engine::collective::{Host, Mailbox};
use crate::plan::lifetime::Close;
use crate::runtime::ffi::Permit;

/// What a plan tells a neighbour.
#[derive(Clone, Copy)]
pub(crate) enum Letter {
    /// Sent when it is made.
    Greeting,
    /// Sent at its first step, or when it is dropped without one.
    Intent,
}

/// What has come of one letter from one neighbour.
pub(crate) enum Mail {
    Awaited,
    Arrived(Vec<u8>),
    /// The neighbour has dropped its pattern without making this plan.
    Never,
}

struct Neighbour {
    rank: Rank,
    /// Known from its farewell.
    plans_made: OnceLock<u64>,
}

/// What a pattern shares with its plans, which may outlive it.
struct Neighbourhood {
    mailbox: Arc<Mailbox>,
    topic: u64,
    /// In the order of their ranks. Each has this rank for a neighbour too.
    neighbours: Vec<Neighbour>,
}

impl Neighbourhood {
    fn subject(&self, plan: u64, letter: Letter) -> [u64; 3] {
        [self.topic, plan, letter as u64]
    }

    fn farewell(&self) -> [u64; 3] {
        [self.topic, u64::MAX, 0]
    }

    /// `None` until its farewell has been collected.
    fn plans_made_by(&self, neighbour: &Neighbour) -> Option<u64> {
        if let Some(body) = self.mailbox.take(neighbour.rank, self.farewell()) {
            let count = body.try_into().expect("a farewell is one number");
            _ = neighbour.plans_made.set(u64::from_ne_bytes(count));
        }
        neighbour.plans_made.get().copied()
    }
}

/// One plan's letters to and from its neighbours.
pub(crate) struct Correspondence {
    neighbourhood: Arc<Neighbourhood>,
    plan: u64,
}

impl Correspondence {
    pub(crate) fn mailbox(&self) -> &Arc<Mailbox> {
        &self.neighbourhood.mailbox
    }

    pub(crate) fn neighbours(&self) -> impl Iterator<Item = Rank> {
        self.neighbourhood.neighbours.iter().map(|neighbour| neighbour.rank)
    }

    pub(crate) fn send(&self, permit: Permit, to: Rank, letter: Letter, body: &[u8]) -> Result<()> {
        self.mailbox().send(permit, to, self.neighbourhood.subject(self.plan, letter), body)
    }

    /// Looks among the letters that the mailbox has collected. A letter arrives only once.
    pub(crate) fn take(&self, from: Rank, letter: Letter) -> Mail {
        let neighbourhood = &*self.neighbourhood;
        if let Some(body) = self.mailbox().take(from, neighbourhood.subject(self.plan, letter)) {
            return Mail::Arrived(body);
        }
        let place =
            neighbourhood.neighbours.binary_search_by_key(&from, |neighbour| neighbour.rank);
        let neighbour = &neighbourhood.neighbours[place.expect("only neighbours write")];
        match neighbourhood.plans_made_by(neighbour) {
            Some(made) if made <= self.plan => Mail::Never,
            _ => Mail::Awaited,
        }
    }
}

/// Shared by a pattern and all that are made from it.
pub(super) struct Series {
    /// `None` once it is released.
    neighbourhood: Option<Arc<Neighbourhood>>,
    /// `None` if this rank's plans are to use no shared memory.
    host: Option<Arc<Host>>,
    plans_made: u64,
    /// `None` until this rank has said farewell.
    owed: Option<Owed>,
}

/// What a dropped pattern has yet to hear.
struct Owed {
    /// The neighbours' places in their list.
    farewells: Vec<usize>,
    /// From plans that this rank never made.
    letters: Vec<(Rank, [u64; 3])>,
}

impl Series {
    /// All ranks of a collective call this. `ranks` are the neighbours, in order.
    pub(super) fn new(mailbox: Arc<Mailbox>, ranks: Vec<Rank>, host: Option<Arc<Host>>) -> Self {
        let neighbour = |rank| Neighbour { rank, plans_made: OnceLock::new() };
        let neighbours = ranks.into_iter().map(neighbour).collect();
        let neighbourhood = Neighbourhood { topic: mailbox.new_topic(), mailbox, neighbours };
        Self { neighbourhood: Some(Arc::new(neighbourhood)), host, plans_made: 0, owed: None }
    }

    pub(super) fn host(&self) -> Option<Arc<Host>> {
        self.host.clone()
    }

    /// The permit shows that finalize has not closed the series.
    pub(super) fn next_plan(&mut self, _: Permit) -> (Correspondence, Option<Arc<Host>>) {
        let neighbourhood = self.neighbourhood.clone().expect("it closes with its pattern or MPI");
        self.plans_made += 1;
        (Correspondence { neighbourhood, plan: self.plans_made - 1 }, self.host.clone())
    }
}

impl Close for Series {
    fn close_without_mpi(&mut self) {
        self.host = None;
    }

    fn close(&mut self, permit: Permit) -> bool {
        self.close_without_mpi();
        let Some(neighbourhood) = self.neighbourhood.as_deref() else { return true };
        let Neighbourhood { mailbox, neighbours, .. } = neighbourhood;
        let Some(Owed { farewells, letters }) = &mut self.owed else {
            let count = self.plans_made.to_ne_bytes();
            for neighbour in neighbours {
                _ = mailbox.send(permit, neighbour.rank, neighbourhood.farewell(), &count);
            }
            let farewells = Vec::from_iter(0..neighbours.len());
            self.owed = Some(Owed { farewells, letters: Vec::new() });
            return false;
        };
        if mailbox.collect(permit).is_err() {
            return true;
        }
        farewells.retain(|&place| {
            let neighbour = &neighbours[place];
            let Some(theirs) = neighbourhood.plans_made_by(neighbour) else { return true };
            for plan in self.plans_made..theirs {
                let address = |letter| (neighbour.rank, neighbourhood.subject(plan, letter));
                letters.extend([Letter::Greeting, Letter::Intent].map(address));
            }
            false
        });
        letters.retain(|&(rank, subject)| mailbox.take(rank, subject).is_none());
        mailbox.has_sent_all(permit) && farewells.is_empty() && letters.is_empty()
    }

    fn release(&mut self) {
        self.neighbourhood = None;
    }
}
