//! Which elements one rank sends to, and receives from, each other rank.

use super::overlap::Footprint;
use super::shape::Shape;
use crate::base::error::{ArgumentKind, Error, Result};

/// Shapes with the rank at their other end. Those of one rank travel in the order listed.
pub(crate) type Shares = Vec<(usize, Shape)>;

/// One rank's part in an exchange.
#[derive(Debug, Default)]
pub(crate) struct Pattern {
    pub(crate) sends: Shares,
    pub(crate) receives: Shares,
    /// What [`may_meet`](Self::may_meet) says, if the way that the pattern was found tells.
    pub(super) verdict: Option<bool>,
}

impl Pattern {
    pub(crate) fn listed(sends: Shares, receives: Shares) -> Self {
        Self { sends, receives, verdict: None }
    }

    /// The `receives` are those of a [`GhostList`], so none is listed twice.
    pub(crate) fn of_ghosts(sends: Shares, receives: Shares) -> Self {
        let end = sends.iter().map(|(_, shape)| shape.end()).max().unwrap_or(0);
        let verdict = Some(receives.iter().any(|(_, shape)| shape.low() < end));
        Self { sends, receives, verdict }
    }

    /// Whether an element may be both sent and received, if one slice serves for both.
    ///
    /// # Errors
    /// If an element is received twice.
    pub(crate) fn may_meet(&self) -> Result<bool> {
        if let Some(known) = self.verdict {
            return Ok(known);
        }
        let received = Vec::from_iter(self.receives.iter().map(|(_, shape)| shape));
        let bytes = Footprint::bytes_for(&received);
        Vec::<u8>::new().try_reserve_exact(bytes).map_err(|_| {
            ArgumentKind::TooLarge.error(format!(
                "there is no memory for the {bytes} bytes that it takes to check the received \
                 blocks for overlap"
            ))
        })?;
        let written = Footprint::of(&received).map_err(|index| self.received_twice(index))?;
        Ok(self.sends.iter().any(|(_, shape)| written.shared_with(shape).is_some()))
    }

    #[cold]
    fn received_twice(&self, index: usize) -> Error {
        let holders = self.receives.iter().filter(|(_, shape)| shape.holds(index));
        let mut sources = holders.map(|(rank, _)| rank);
        let first = sources.next().expect("the element is received");
        let second = sources.next().unwrap_or(first);
        ArgumentKind::Overlap.error(format!(
            "element {index} would be received twice, from rank {first} and from rank {second}; \
             give each element one source"
        ))
    }
}

/// A rank's ghosts, sorted out by their owners.
pub(crate) struct GhostList {
    /// What to ask of each owner, as indices into its slice.
    pub(crate) requests: Vec<(usize, Vec<usize>)>,
    pub(crate) receives: Shares,
}

impl GhostList {
    /// Rank `r` owns the next `owned[r]` global indices. The ghosts follow `rank`'s own elements.
    pub(crate) fn new(owned: &[usize], rank: usize, indices: &[usize]) -> Result<Self> {
        let mut total = 0_usize;
        let ends = owned.iter().map(|&len| {
            total = total.checked_add(len)?;
            Some(total)
        });
        let ends: Vec<usize> = ends.collect::<Option<_>>().ok_or_else(|| {
            ArgumentKind::TooLarge.error("the ranks own more elements than a `usize` can count")
        })?;
        // For each rank, its place among the owners that have been met.
        let mut places = vec![usize::MAX; owned.len()];
        let mut owners: Vec<(usize, Vec<usize>, Vec<usize>)> = Vec::new();
        for (nth, &index) in indices.iter().enumerate() {
            let owner = ends.partition_point(|&end| end <= index);
            let Some(place) = places.get_mut(owner) else {
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "ghost {nth} has the global index {index}, but the ranks own only {total} \
                     elements, counted from 0"
                )));
            };
            if *place == usize::MAX {
                *place = owners.len();
                owners.push((owner, Vec::new(), Vec::new()));
            }
            let (_, theirs, mine) = &mut owners[*place];
            theirs.push(index - (ends[owner] - owned[owner]));
            mine.push(owned[rank].saturating_add(nth));
        }
        let mut list = Self { requests: Vec::new(), receives: Vec::new() };
        for (owner, theirs, mine) in owners {
            list.requests.push((owner, theirs));
            list.receives.push((owner, Shape::indexed(&mine)?));
        }
        Ok(list)
    }
}
