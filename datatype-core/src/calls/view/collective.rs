//! All-to-all of tiled views, which is how an array is transposed across ranks.

use mpi::topology::Communicator;

use super::lend::{AnyView, AnyViewMut};
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::collective::Collective;

/// Collectives on views. Every `Communicator` has these.
pub trait ViewCommunicator: Communicator {
    /// Sends the `r`th share of `view` to rank `r`, and receives the `r`th share of `target` from
    /// it, by the [`Route`](crate::Route) that suits them. Every rank of the communicator must call this.
    ///
    /// Both sides are [tiled](crate::Selection::tiled) views, slices or `ndarray` arrays, and are
    /// divided evenly among the ranks by tile, by element or along the first axis.
    ///
    /// ```
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// # mpi_datatype::run(|world| {
    /// // Each rank holds `rows` rows of an n x n matrix, and gets those rows of its transpose.
    /// let (n, ranks) = (1024, world.size() as usize);
    /// let rows = n / ranks;
    /// let (matrix, mut transposed) = (vec![0.0; rows * n], vec![0.0; rows * n]);
    /// let by_column = Selection::<f64>::vector(rows, 1, n)?.tiled(n, 1)?;
    /// let by_row = Selection::<f64>::vector(rows, rows, n)?.tiled(ranks, rows)?;
    /// world.all_to_all_view(&by_column.view(&matrix)?, &mut by_row.view_mut(&mut transposed)?)?;
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// On every rank, with nothing moved, if on any rank the tiles do not divide evenly, the shares
    /// differ in size or in the kinds of their numbers, or either side has an `#[mpi(equivalence)]` field. On the rank that gets it,
    /// with `target` unchanged, for an invalid value.
    #[track_caller]
    fn all_to_all_view<V: AnyView + ?Sized, W: AnyViewMut + ?Sized>(
        &self,
        view: &V,
        target: &mut W,
    ) -> Result<()> {
        let _watch = Watch::begin("all_to_all_view");
        Collective::run::<V, _>(self, |collective| {
            collective.all_to_all_views(
                view.lend_tiled().and_then(|from| Ok((from, target.lend_tiled_mut()?))),
            )
        })
    }
}

impl<C: Communicator + ?Sized> ViewCommunicator for C {}
