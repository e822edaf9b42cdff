//! A list that grows cheaply at both ends, and stays one slice.

use std::iter;
use std::ops::Deref;

#[derive(Clone)]
pub(super) struct List<T> {
    /// Those before `start` only hold room.
    items: Vec<T>,
    start: usize,
}

impl<T: Copy> List<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), start: 0 }
    }

    pub(super) fn push(&mut self, item: T) {
        self.items.push(item);
    }

    /// Copies the shorter list, so that a chain of joins is linear from either end.
    pub(super) fn join(mut self, mut next: Self) -> Self {
        if self.len() >= next.len() {
            self.items.extend_from_slice(&next);
            return self;
        }
        if next.start < self.len() {
            let room = next.len();
            next.items.splice(..0, iter::repeat_n(next[0], room));
            next.start += room;
        }
        next.start -= self.len();
        next.items[next.start..][..self.len()].copy_from_slice(&self);
        next
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items[self.start..]
    }
}
