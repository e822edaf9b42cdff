//! What carries a link's cells, at either end.

use std::sync::Arc;

use mpi::Rank;

use super::chunks::Chunks;
use super::line::Line;
use super::ring::Ring;
use crate::error::Result;

/// It has a roomy ring, a line, or both a line and a ring that is not roomy. From a rank to itself
/// it has neither.
pub(super) struct Channel<const RECEIVES: bool> {
    pub(super) rank: Rank,
    pub(super) chunks: Arc<Chunks>,
    pub(super) ring: Option<Ring<RECEIVES>>,
    pub(super) line: Option<Line<RECEIVES>>,
}

impl<const RECEIVES: bool> Channel<RECEIVES> {
    /// It has a line until it is known to need none.
    pub(super) fn new(rank: Rank, chunks: Arc<Chunks>, is_own: bool) -> Result<Self> {
        let line = (!is_own).then(|| Line::new(rank, Arc::clone(&chunks))).transpose()?;
        Ok(Self { rank, chunks, ring: None, line })
    }

    #[inline]
    pub(super) fn line(&mut self) -> &mut Line<RECEIVES> {
        self.line.as_mut().expect("a link without a roomy ring has a line")
    }
}
