//! What carries a link's cells, at either end.

use std::sync::Arc;

use mpi::Rank;

use crate::base::error::Result;
use crate::plan::exchange::cells::Chunks;
use crate::plan::exchange::transport::{Messages, Ring};

/// A buffering ring carries every step by itself. Any other channel to a neighbour has messages, and
/// may have a streaming ring beside them.
pub(crate) struct Channel<const RECEIVES: bool> {
    pub(crate) rank: Rank,
    pub(crate) chunks: Arc<Chunks>,
    pub(crate) ring: Option<Ring<RECEIVES>>,
    pub(crate) messages: Option<Messages<RECEIVES>>,
}

impl<const RECEIVES: bool> Channel<RECEIVES> {
    /// It has messages until its ring is known to carry every step.
    pub(crate) fn to_neighbour(rank: Rank, chunks: Arc<Chunks>) -> Result<Self> {
        let messages = Messages::new(rank, Arc::clone(&chunks))?;
        Ok(Self { rank, chunks, ring: None, messages: Some(messages) })
    }

    pub(crate) fn to_itself(rank: Rank, chunks: Arc<Chunks>) -> Self {
        Self { rank, chunks, ring: None, messages: None }
    }

    #[inline]
    pub(crate) fn messages(&mut self) -> &mut Messages<RECEIVES> {
        self.messages.as_mut().expect("a link without a buffering ring has messages")
    }
}
