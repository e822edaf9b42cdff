//! The datatypes of whole messages that a selection remembers, since a time loop sends the same
//! views again and again.

use std::sync::Arc;

use crate::base::error::Result;
use crate::runtime::ffi::Committed;

/// How many one selection keeps.
const KEPT_JOINS: usize = 32;

/// How views in wire format are described to MPI. Only a fence changes the signature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WireType {
    Plain,
    /// With a gap after them, so that MPICH sends fragments, which end between numbers.
    Fragmented,
    /// With a gap of a word before the last element, so that Open MPI sends fragments.
    Split,
    /// With one more byte at this offset, past a gap, so that no MPI takes them for contiguous.
    Fenced(usize),
}

/// Where the elements lie that a datatype describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrangement {
    InMemory,
    OnWire(WireType),
}

/// What a datatype depends on of one view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct JoinedView {
    pub(crate) selection_id: u64,
    /// In bytes.
    pub(crate) offset: usize,
    /// In elements.
    pub(crate) len: usize,
}

struct Join {
    arrangement: Arrangement,
    views: Vec<JoinedView>,
    datatype: Arc<Committed>,
}

/// The most recently used is last.
#[derive(Default)]
pub(crate) struct Joins(Vec<Join>);

impl Joins {
    /// The datatype for `views`. If it is new, `commit` makes it, and the least recently used may go.
    #[inline]
    pub(crate) fn get_or_commit(
        &mut self,
        arrangement: Arrangement,
        views: impl Iterator<Item = JoinedView> + Clone,
        commit: impl FnOnce() -> Result<Arc<Committed>>,
    ) -> Result<Arc<Committed>> {
        let Self(joins) = self;
        let is_wanted = |join: &Join| {
            join.arrangement == arrangement && views.clone().eq(join.views.iter().copied())
        };
        let join = match joins.iter().rposition(is_wanted) {
            Some(index) => joins.remove(index),
            None => Join { arrangement, views: views.collect(), datatype: commit()? },
        };
        if joins.len() == KEPT_JOINS {
            joins.remove(0);
        }
        let datatype = Arc::clone(&join.datatype);
        joins.push(join);
        Ok(datatype)
    }
}
