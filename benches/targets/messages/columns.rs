//! A header and `N` vectors, the value of the large cases.

use std::array;

use mpi::Rank;
use mpi_datatype::prelude::*;

use super::echo::Payload;

#[derive(Clone, PartialEq, MpiMessage)]
pub struct Columns<const N: usize> {
    pub step: u64,
    pub columns: [Vec<f64>; N],
}

impl<const N: usize> Columns<N> {
    /// What `rank` sends. Its lengths are its own, and add up to about `bytes`.
    pub fn of(rank: Rank, bytes: usize) -> Self {
        let column = |nth: usize| {
            let len = bytes / size_of::<f64>() / N + nth + rank as usize;
            (0..len).map(|index| (index + nth) as f64 + f64::from(rank)).collect()
        };
        Self { step: 7, columns: array::from_fn(column) }
    }

    pub fn empty() -> Self {
        Self { step: 0, columns: array::from_fn(|_| Vec::new()) }
    }
}

impl<const N: usize> Payload for Columns<N> {
    fn spoil(&mut self) {
        self.step = 0;
        self.columns.iter_mut().for_each(|column| column.fill(-1.0));
    }
}
