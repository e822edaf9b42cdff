//! The two sides of a plan, and the two directions between them.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    /// From owners to ghosts, as in an update.
    Forward,
    /// From ghosts to owners, as in an accumulation.
    Backward,
}

impl Direction {
    pub(super) const BOTH: [Self; 2] = [Self::Forward, Self::Backward];
}

/// The two ends of a link, as the `RECEIVES` parameter of the types that serve for both.
pub(super) const SENDER: bool = false;
pub(super) const RECEIVER: bool = true;

/// Something for each direction.
#[derive(Clone, Copy, Default)]
pub(super) struct Directions<T> {
    pub(super) forward: T,
    pub(super) backward: T,
}

impl<T> Index<Direction> for Directions<T> {
    type Output = T;

    #[inline]
    fn index(&self, direction: Direction) -> &T {
        match direction {
            Direction::Forward => &self.forward,
            Direction::Backward => &self.backward,
        }
    }
}

impl<T> IndexMut<Direction> for Directions<T> {
    #[inline]
    fn index_mut(&mut self, direction: Direction) -> &mut T {
        match direction {
            Direction::Forward => &mut self.forward,
            Direction::Backward => &mut self.backward,
        }
    }
}

/// Something for the cells that an update sends, and for those that it receives.
#[derive(Clone)]
pub(super) struct Sides<T> {
    pub(super) owned: T,
    pub(super) ghosts: T,
}

impl<T> Sides<T> {
    pub(super) fn sent(&self, direction: Direction) -> &T {
        match direction {
            Direction::Forward => &self.owned,
            Direction::Backward => &self.ghosts,
        }
    }

    pub(super) fn received(&self, direction: Direction) -> &T {
        match direction {
            Direction::Forward => &self.ghosts,
            Direction::Backward => &self.owned,
        }
    }
}
