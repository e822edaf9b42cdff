//! `Domain::migrate`: finding each particle's owner, and handing it over.

use std::collections::BTreeMap;
use std::sync::Arc;

use mpi::Rank;

use super::domain::Domain;
use super::migration::Migration;
use super::moves::{Carrier, Moves, Partner};
use super::packing;
use super::space::{Coordinate, Point, Region, widened};
use super::tiling::Tiling;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::{Watch, timed};
use crate::engine::collective::{Collective, Extremes, HeldPanic, Terms};
use crate::types::codec::MpiMessage;
use crate::types::layout::{Fingerprint, short_name_of};

const CALL: &str = "Domain::migrate";

impl<const D: usize> Domain<D> {
    /// Drops the last ghosts, wraps each position into the box, and hands each particle to its owner,
    /// however far away that is. Collective.
    ///
    /// `position` gives an item's position. The order of the items changes as in
    /// [`comm.migrate`](crate::MigrateCommunicator::migrate), and the route that is returned makes the same
    /// moves in other columns. While no particle goes past its rank's neighbours, this makes one
    /// collective call of MPI, and a second for a type that a receiver could refuse.
    ///
    /// # Errors
    /// If a position is not finite or lies outside a closed axis, if a vector that has had ghosts added
    /// has since changed its length, if a particle cannot be sent, or if the ranks differ in call, domain
    /// or type. Every rank gets an error, and keeps exactly what it had.
    #[track_caller]
    pub fn migrate<T: MpiMessage, S: Coordinate>(
        &mut self,
        items: &mut Vec<T>,
        mut position: impl FnMut(&mut T) -> &mut [S; D],
    ) -> Result<Migration> {
        let _watch = Watch::begin(CALL);
        let Self {
            tiling, census, ghosts, courier, venue, number, migrations, moves, wrapped, ..
        } = self;
        if Arc::get_mut(moves).is_none() {
            *moves = Arc::default();
        }
        let moves = Arc::get_mut(moves).expect("nothing else has it");
        wrapped.clear();

        let len = items.len();
        let mut panic = HeldPanic::default();
        let hand_over = |collective: &Collective<'_>| {
            let mut goes_far = false;
            let parcels = panic.catch(|| {
                if !census.has_ghosts() {
                    census.ghosted.refuse_others(CALL, items, &mut position)?;
                }
                moves.len = census.particles_in(CALL, items)?;
                moves.ghosts = census.ghosts_after(moves.len);
                let sorter = Sorter::new::<S>(tiling, moves, wrapped);
                goes_far = sorter.sort_out(&mut items[..], &mut position)?;
                moves.prepare(items)
            });
            let (parcels, any_goes_far) =
                timed(|| agree::<T, _>(collective, *number, parcels, goes_far))?;
            *migrations += 1;
            // Ranks that have once made different calls are in step again.
            ghosts.generation = *migrations << 32;
            moves.subject = Fingerprint::new().word(*number).word(*migrations).finish();
            let carrier = match any_goes_far {
                true => moves.find_senders(collective, CALL)?,
                false => Carrier::Neighbours(Arc::clone(courier)),
            };
            panic
                .catch(|| moves.carry_first(collective, &carrier, CALL, items, parcels))
                .map(|()| carrier)
        };
        let outcome = courier.counting(|| Collective::run_at::<T, _>(venue, hand_over));
        if outcome.is_err() {
            items.truncate(len);
            for (index, point) in wrapped.iter() {
                *position(&mut items[*index]) = point.map(S::nearest);
            }
        }
        panic.resume();
        let carrier = outcome?;

        moves.settle(items, len);
        census.count_particles(items.len());
        self.pattern.take();
        Ok(Migration { moves: Arc::clone(&self.moves), carrier })
    }
}

/// Collective. Also tells whether a particle of any rank `goes_far`, past its neighbours.
fn agree<T: MpiMessage, V>(
    collective: &Collective<'_>,
    domain: u64,
    local: Result<V>,
    goes_far: bool,
) -> Result<(V, bool)> {
    let of_type = packing::fingerprint::<T>().unwrap_or(0);
    let fingerprint = Fingerprint::new().word(of_type).word(domain).finish();
    let explain = || {
        let description = format!("{} in domain {domain}", short_name_of::<T>());
        let sides = collective.two_sides(fingerprint as i64, &description)?;
        Ok(ArgumentKind::RanksDiffer.error(format!(
            "`{CALL}` was called off: some ranks passed a different type or domain: {sides}; use the \
             same domain and the same definition of the type on all"
        )))
    };
    let terms = Terms { call: CALL, fingerprint, root: 0, len: 0 };
    // The agreement's largest size serves as the flag.
    let flag = Extremes::NONE.with(goes_far.into());
    let (value, flags) = collective.agree_or_explain(terms, local, flag, &explain)?;
    Ok((value, flags.largest > 0))
}

/// Lists the particles that leave, by their new owners.
struct Sorter<'a, const D: usize> {
    tiling: &'a Tiling<D>,
    admitted: Region<D>,
    moves: &'a mut Moves,
    wrapped: &'a mut Vec<(usize, Point<D>)>,
    /// For the owners that are not neighbours.
    far: BTreeMap<Rank, Vec<usize>>,
}

impl<'a, const D: usize> Sorter<'a, D> {
    /// Makes the neighbours the partners, with empty lists.
    fn new<S: Coordinate>(
        tiling: &'a Tiling<D>,
        moves: &'a mut Moves,
        wrapped: &'a mut Vec<(usize, Point<D>)>,
    ) -> Self {
        moves.leaving.clear();
        moves
            .partners
            .resize_with(tiling.neighbours.len(), || Partner { rank: 0, sent: Vec::new() });
        for (partner, neighbour) in moves.partners.iter_mut().zip(&tiling.neighbours) {
            partner.rank = neighbour.rank;
            partner.sent.clear();
        }
        Self {
            tiling,
            admitted: tiling.space.admitted::<S>(),
            moves,
            wrapped,
            far: BTreeMap::new(),
        }
    }

    /// Tells whether any particle goes far. Those ranks then follow the neighbours among the partners.
    #[inline]
    fn sort_out<T, S: Coordinate>(
        mut self,
        items: &mut [T],
        mut position: impl FnMut(&mut T) -> &mut [S; D],
    ) -> Result<bool> {
        let home = self.tiling.own.within(&self.admitted);
        for (index, item) in items[..self.moves.len].iter_mut().enumerate() {
            let position = position(item);
            if !home.contains(&widened(position)) {
                self.place(index, position)?;
            }
        }
        let goes_far = !self.far.is_empty();
        self.moves.partners.extend(self.far.into_iter().map(|(rank, sent)| Partner { rank, sent }));
        Ok(goes_far)
    }

    /// For a particle that is not in this rank's block.
    #[inline(never)]
    fn place<S: Coordinate>(&mut self, index: usize, position: &mut [S; D]) -> Result<()> {
        let Tiling { space, own, neighbours, .. } = self.tiling;
        let mut point = widened(position);
        if !self.admitted.contains(&point) {
            let image = space.wrapped(&self.admitted, *position);
            *position = image.map_err(|axis| self.stray(index, &point, axis))?;
            self.wrapped.push((index, point));
            point = widened(position);
            if own.contains(&point) {
                return Ok(());
            }
        }
        self.moves.leaving.push(index);
        match neighbours.iter().position(|neighbour| neighbour.region.contains(&point)) {
            Some(link) => self.moves.partners[link].sent.push(index),
            None => self.far.entry(self.tiling.owner_of(&point)).or_default().push(index),
        }
        Ok(())
    }

    #[cold]
    fn stray(&self, index: usize, point: &Point<D>, axis: usize) -> Error {
        let Tiling { space, own_rank, .. } = self.tiling;
        let particle = format!("particle {index} of rank {own_rank} is at {point:?}");
        let span = space.lower[axis]..space.upper[axis];
        if !point[axis].is_finite() {
            ArgumentKind::Value.error(format!("{particle}, which is not finite; mend or delete it"))
        } else if space.periodic[axis] {
            ArgumentKind::Type.error(format!(
                "{particle}, and no `f32` lies in {span:?} on axis {axis}; use `f64`"
            ))
        } else {
            ArgumentKind::OutOfBounds.error(format!(
                "{particle}, outside the box, which spans {span:?} on the closed axis {axis}; \
                 reflect or delete it first, or make the axis periodic"
            ))
        }
    }
}
