//! The collective that builds a pattern, and its last step, in which the ranks agree to the result.

use std::env;
use std::sync::Arc;

use mpi::Rank;
use mpi::topology::Communicator;

use super::series::Series;
use super::value::{Draft, Pattern};
use crate::base::error::Result;
use crate::cells::geometry::Graph;
use crate::engine::collective::{Collective, Extremes, Host, Terms};
use crate::plan::lifetime::{Open, release_closed};

/// Set to 0, it keeps a rank's plans out of shared memory.
const SHARED_MEMORY_VARIABLE: &str = "MPI_DATATYPE_SHARED_MEMORY";

/// Options for a [`Pattern`] of blocks, from [`Pattern::builder`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a builder does nothing until it is given blocks"]
pub struct PatternBuilder {
    pub(crate) allows_gaps: bool,
    /// Whether any of this rank's plans on the pattern may want shared memory.
    pub(crate) shared_memory: bool,
}

/// A build that is under way. Each of its methods is collective, and fails on all ranks or on none.
pub(crate) struct Build<'a> {
    pub(crate) collective: &'a Collective<'a>,
    pub(super) call: &'static str,
    pub(super) options: PatternBuilder,
    find_host: &'a dyn Fn() -> Result<Arc<Host>>,
}

impl Build<'_> {
    /// `T` is the type to name if MPI cannot be used.
    pub(crate) fn run<T: ?Sized, V>(
        comm: &(impl Communicator + ?Sized),
        call: &'static str,
        options: PatternBuilder,
        rounds: impl FnOnce(&Build<'_>) -> Result<V>,
    ) -> Result<V> {
        Collective::run::<T, _>(comm, |collective| {
            rounds(&Build { collective, call, options, find_host: &|| collective.host(comm) })
        })
    }

    pub(crate) fn terms(&self) -> Terms {
        Terms { call: self.call, fingerprint: 0, root: 0, len: 0 }
    }

    /// `draft` is an error for what only this rank has found.
    pub(super) fn finish(&self, draft: Result<Draft>) -> Result<Pattern> {
        let collective = self.collective;
        let mut neighbours = Vec::new();
        if let Ok(Draft { graph, .. }) = &draft {
            neighbours.extend(graph.sends().iter().chain(graph.receives()).map(|(rank, _)| *rank));
            neighbours.retain(|&rank| rank != collective.rank());
            neighbours.sort_unstable();
            neighbours.dedup();
        }
        self.finish_among(neighbours, draft)
    }

    /// A pattern without cells, from which [others](Pattern::with_list) follow without a collective.
    /// `neighbours` are other ranks, in order, each of which names this one too.
    pub(crate) fn neighbourhood(&self, neighbours: Result<&[Rank]>) -> Result<Pattern> {
        let ranks = neighbours.as_deref().unwrap_or_default().to_vec();
        let empty = Draft::of_list(Graph::new(Vec::new(), Vec::new()), 0, 0);
        self.finish_among(ranks, neighbours.map(|_| empty))
    }

    fn finish_among(&self, neighbours: Vec<Rank>, draft: Result<Draft>) -> Result<Pattern> {
        let collective = self.collective;
        let wants_host = self.options.shared_memory
            && !neighbours.is_empty()
            && env::var_os(SHARED_MEMORY_VARIABLE).is_none_or(|set| set != "0");
        // The agreement's largest size serves to tell whether any rank wants it.
        let wish = Extremes::NONE.with(wants_host.into());
        let (draft, wishes) = collective.agree_on_sizes::<Pattern, _>(self.terms(), draft, wish)?;
        // What the others had dropped before they came here can go now, and its windows with it.
        release_closed(collective.permit());
        let host = (wishes.largest > 0).then(self.find_host).transpose()?;
        let series = Series::new(collective.mailbox()?, neighbours, host.filter(|_| wants_host));
        Ok(Pattern::new(draft, Open::new(collective.permit(), series)))
    }
}
