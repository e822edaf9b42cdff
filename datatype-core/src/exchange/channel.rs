//! What carries a link's cells, at either end.

use std::sync::Arc;

use mpi::Rank;

use super::chunks::Chunks;
use super::line::Line;
use super::ring::Ring;
use crate::error::Result;

/// A buffering ring carries every step by itself. Any other channel to a neighbour has a line, and
/// may have a streaming ring beside it.
pub(super) struct Channel<const RECEIVES: bool> {
    pub(super) rank: Rank,
    pub(super) chunks: Arc<Chunks>,
    pub(super) ring: Option<Ring<RECEIVES>>,
    pub(super) line: Option<Line<RECEIVES>>,
}

impl<const RECEIVES: bool> Channel<RECEIVES> {
    /// It has a line until it is known to need none.
    pub(super) fn to_neighbour(rank: Rank, chunks: Arc<Chunks>) -> Result<Self> {
        let line = Line::new(rank, Arc::clone(&chunks))?;
        Ok(Self { rank, chunks, ring: None, line: Some(line) })
    }

    pub(super) fn to_itself(rank: Rank, chunks: Arc<Chunks>) -> Self {
        Self { rank, chunks, ring: None, line: None }
    }

    #[inline]
    pub(super) fn line(&mut self) -> &mut Line<RECEIVES> {
        self.line.as_mut().expect("a link without a buffering ring has a line")
    }
}
