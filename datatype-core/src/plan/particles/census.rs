//! How many particles and ghosts a rank has, and so which items of a vector are which.
//!
//! Taking a ghost for a particle would double it, and the reverse would lose one. So while there are
//! ghosts, a vector of any other length than with or without them is refused.

use super::ghosted::Ghosted;
use crate::base::error::{ArgumentKind, Error, Result};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ghosts {
    /// A vector holds only particles, and any number of them.
    #[default]
    NotAdded,
    Present,
    /// Some vectors have lost them, and may since have gained or lost particles.
    Removed,
}

#[derive(Default)]
pub(super) struct Census {
    owned: usize,
    ghosts: usize,
    state: Ghosts,
    /// The addresses of the vectors from which they have been removed. Those are given room to grow to the
    /// length with ghosts in place, and only this then tells them from the others.
    bared: Vec<usize>,
    /// The vector that the ghosts were added to, while it has them.
    pub(super) ghosted: Ghosted,
}

impl Census {
    pub(super) fn owned(&self) -> usize {
        self.owned
    }

    /// The ghosts that a column may still have, if it has `owned` particles.
    pub(super) fn ghosts_after(&self, owned: usize) -> usize {
        if owned == self.owned { self.ghosts } else { 0 }
    }

    pub(super) fn has_added_ghosts(&self) -> bool {
        self.state != Ghosts::NotAdded
    }

    /// Whether a vector's length alone tells its particles from its ghosts.
    pub(super) fn has_ghosts(&self) -> bool {
        self.state == Ghosts::Present
    }

    pub(super) fn count_particles(&mut self, owned: usize) {
        self.owned = owned;
        self.ghosts = 0;
        self.state = Ghosts::NotAdded;
        self.bared.clear();
        self.ghosted.forget();
    }

    /// `items` are the particles, and then their new ghosts.
    pub(super) fn count_ghosts<T>(&mut self, items: &[T]) {
        self.ghosts = items.len() - self.owned;
        self.ghosted.remember(items, self.owned);
        self.state = Ghosts::Present;
    }

    /// Whether `items` has been left out when the ghosts were removed.
    fn is_left_out<T>(&self, items: &[T]) -> bool {
        self.ghosts > 0
            && items.len() == self.owned + self.ghosts
            && !self.bared.contains(&items.as_ptr().addr())
    }

    /// How many of `items` are particles, for a call that makes new lists.
    pub(super) fn particles_in<T>(&self, call: &str, items: &[T]) -> Result<usize> {
        match self.state {
            Ghosts::Present => self.check_column(call, items.len()).map(|()| self.owned),
            Ghosts::Removed if self.is_left_out(items) => Err(ArgumentKind::Length.error(format!(
                "`{call}` got a vector of {} items, which seems to have the ghosts that were removed \
                 from another; call `remove_ghosts` on every column, and then add particles in place",
                items.len()
            ))),
            _ => Ok(items.len()),
        }
    }

    /// Fails unless there are ghosts, and `len` is that of a vector with or without them.
    pub(super) fn check_column(&self, call: &str, len: usize) -> Result<()> {
        let is_bare = self.state == Ghosts::Present && len == self.owned;
        if is_bare { Ok(()) } else { self.check_with_ghosts(call, len) }
    }

    /// Fails unless there are ghosts, and `len` is that of a vector with them.
    #[inline]
    pub(super) fn check_with_ghosts(&self, call: &str, len: usize) -> Result<()> {
        let fits = self.state == Ghosts::Present && len == self.owned + self.ghosts;
        if fits { Ok(()) } else { Err(self.misfit(call, len)) }
    }

    #[cold]
    fn misfit(&self, call: &str, len: usize) -> Error {
        let Self { owned, ghosts, .. } = self;
        ArgumentKind::Length.error(match self.state {
            Ghosts::Present => format!(
                "`{call}` got {len} items, but the rank has {owned} particles and {ghosts} ghosts; \
                 to add or delete particles, call `remove_ghosts` first"
            ),
            _ => format!(
                "`{call}` needs ghosts, and there are none; call `add_ghosts` after `migrate` or \
                 `remove_ghosts`"
            ),
        })
    }

    pub(super) fn remove_ghosts<T>(&mut self, items: &mut Vec<T>) {
        let has_ghosts = self.is_left_out(items);
        if self.ghosted.is(items) {
            self.ghosted.forget();
        }
        if has_ghosts {
            items.truncate(self.owned);
        }
        if has_ghosts || self.has_added_ghosts() && items.len() == self.owned {
            items.reserve_exact(self.ghosts);
            self.bared.push(items.as_ptr().addr());
            self.state = Ghosts::Removed;
        }
    }
}
