//! The call, and the error that it gives every rank.

use mpi::Rank;
use mpi::topology::Communicator;

use super::difference::{Both, Difference, Outline, first_difference};
use crate::base::error::{Error, Result};
use crate::base::watch::Watch;
use crate::engine::collective::{Collective, Extremes, Terms};
use crate::engine::ffi::Flow;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::Layout;

/// An error lists no more runs of ranks than this in its text.
const MOST_LISTED_RUNS: usize = 8;

/// Checks that separately built programs agree on a type.
pub trait VerifyCommunicator: Communicator {
    /// Collective. Checks that every rank has the same [`Layout`] for `T`, apart from type names.
    ///
    /// The `mpi` crate's calls trust both ends to agree, so call this once at start-up in a job
    /// made of different binaries. Agreement costs one small reduction.
    ///
    /// ```
    /// use mpi_datatype::prelude::*;
    ///
    /// #[derive(MpiDatatype)]
    /// #[repr(C)]
    /// struct Particle { pos: [f64; 3], charge: f32 }
    ///
    /// mpi_datatype::run(|world| {
    ///     world.verify::<Particle>()?;
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Errors
    /// The same [`Error::LayoutMismatch`] on every rank, which names the ranks and the first field
    /// that differs. Also for a type with an `#[mpi(equivalence)]` field, and on an
    /// intercommunicator.
    #[track_caller]
    fn verify<T: MpiDatatype>(&self) -> Result<()> {
        let _watch = Watch::begin("verify");
        let terms = Terms { call: "verify", fingerprint: T::LAYOUT.fingerprint(), root: 0, len: 0 };
        let local = T::LAYOUT.refuse_opaque("verified");
        Collective::run::<T, _>(self, |collective| {
            collective
                .agree_or_explain(terms, local, Extremes::NONE, &|| explain(collective, T::LAYOUT))
                .map(drop)
        })
    }
}

impl<C: Communicator + ?Sized> VerifyCommunicator for C {}

/// Collective. Compares rank 0 with the lowest rank that differs from it.
#[cold]
fn explain(collective: &Collective<'_>, layout: &'static Layout) -> Result<Error> {
    let mut fingerprints = Vec::new();
    collective.exchange(
        "verify",
        Flow::AllGather,
        Ok([&layout.fingerprint()]),
        &mut fingerprints,
    )?;
    let ranks_where = |wanted: &dyn Fn(u64) -> bool| -> Vec<Rank> {
        (0..)
            .zip(&fingerprints)
            .filter(|(_, found)| wanted(**found))
            .map(|(rank, _)| rank)
            .collect()
    };
    let ranks = ranks_where(&|found| found != fingerprints[0]);
    let compared = Both { first: 0, other: ranks[0] };

    let mut type_name = layout.name();
    collective.broadcast_message(0, &mut type_name)?;
    let Difference { path, descriptions } = first_difference(layout, |own: Vec<Outline>| {
        let mut level = Both { first: own.clone(), other: own };
        collective.broadcast_message(compared.first, &mut level.first)?;
        collective.broadcast_message(compared.other, &mut level.other)?;
        Ok(level)
    })?;

    let layouts = compared.map(|rank| fingerprints[rank as usize]);
    let holders = layouts.map(|layout| subject(&ranks_where(&|found| found == layout)));
    let mut reason = format!(
        "{} {}, but {} {}",
        holders.first, descriptions.first, holders.other, descriptions.other
    );
    let rest = ranks_where(&|found| found != layouts.first && found != layouts.other);
    if !rest.is_empty() {
        reason += &format!(", and {} yet another layout", subject(&rest));
    }
    Ok(Error::LayoutMismatch { type_name, path, ranks, reason })
}

/// "rank 2 has", or "ranks 0-3, 8 have".
fn subject(ranks: &[Rank]) -> String {
    if let [rank] = ranks {
        return format!("rank {rank} has");
    }
    let mut runs = ranks.chunk_by(|rank, next| rank + 1 == *next);
    let describe = |run: &[Rank]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let listed = runs.by_ref().take(MOST_LISTED_RUNS).map(describe).collect::<Vec<_>>().join(", ");
    match runs.map(<[Rank]>::len).sum::<usize>() {
        0 => format!("ranks {listed} have"),
        more => format!("ranks {listed} and {more} more have"),
    }
}

#[cfg(test)]
mod tests {
    use super::subject;

    #[test]
    fn ranks_are_listed_in_a_bounded_number_of_runs() {
        assert_eq!(subject(&[0, 1, 2, 3, 8]), "ranks 0-3, 8 have");
        let even: Vec<_> = (0..2000).step_by(2).collect();
        assert_eq!(subject(&even), "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 992 more have");
    }
}
