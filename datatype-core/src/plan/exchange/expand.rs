//! From a pattern of cells to one of their elements, which takes one step to move the counts.

use super::builder::ExchangeBuilder;
use super::cells::ElementOf;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::plan::pattern::Pattern;

impl Pattern {
    /// The pattern in which each cell has its own number of elements, side by side: ragged cells, or
    /// components that are counted at run time.
    ///
    /// `counts` has one for each of the rank's own cells; in a pattern of blocks, for each cell of the
    /// slice, where those of ghosts that have an owner are ignored. The elements of cell `i` are
    /// `offsets[i]..offsets[i + 1]`, and that covers the ghosts too. For a pattern between two slices,
    /// the counts are the source's and the offsets the target's.
    ///
    /// It waits only for the neighbours, and counts as [a plan](crate::Exchange::on) on this pattern.
    ///
    /// ```
    /// # use mpi_datatype::{Exchange, Pattern};
    /// # mpi_datatype::run(|world| {
    /// let cells = Pattern::from_owners(world, 2, &[(0, 1)])?;
    /// let (unknowns, offsets) = cells.expand(&[1, 3])?;
    /// assert_eq!(offsets, [0, 1, 4, 7]);
    /// Exchange::<f64>::on(&unknowns)?.update(&mut vec![0.0; unknowns.len()])?;
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// If `counts` has another length, here and on the neighbours.
    #[track_caller]
    pub fn expand(&self, counts: &[usize]) -> Result<(Self, Vec<usize>)> {
        let _watch = Watch::begin("Pattern::expand");
        let element = self.check_counts(counts).and_then(|()| ElementOf::<usize>::whole());
        let mut plan = ExchangeBuilder::new(element).on(self)?;
        if self.has_one_slice() {
            let mut all = counts.to_vec();
            all.resize(self.len(), 0);
            plan.update(&mut all)?;
            self.expanded(&all, &all)
        } else {
            let mut received = vec![0; self.target_len()];
            plan.copy(counts, &mut received)?;
            self.expanded(counts, &received)
        }
    }
}
