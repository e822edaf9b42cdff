//! The calls that make ghosts, and move values to and from them. Each takes its step even if it refuses
//! its arguments, so that the neighbours can go on.

use std::marker::PhantomData;

use super::domain::Domain;
use super::ghost_loads::{Contributions, Copies, NewLists, Positions};
use super::ghosts::Ghosts;
use super::packing;
use super::plain::Plain;
use super::space::{Coordinate, Point, shifted, widened};
use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::Watch;
use crate::engine::collective::HeldPanic;
use crate::plan::exchange::{Consignment, Courier, Load};
use crate::types::codec::MpiMessage;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::Fingerprint;

impl<const D: usize> Domain<D> {
    /// Appends a whole copy of every particle and periodic image that lies within reach of this rank's
    /// block, with its position shifted by those periods. Any earlier ghosts are dropped.
    ///
    /// The reach may be wider than a block, or than the box. The rank's own images come first, and then
    /// the other ghosts by their owners' ranks. It makes no collective call.
    ///
    /// # Errors
    /// Also if a particle is not in its rank's block, as it is after [`migrate`](Self::migrate). A rank
    /// that gets an error keeps its particles, and has no new ghosts.
    #[track_caller]
    pub fn add_ghosts<T: MpiMessage, S: Coordinate>(
        &mut self,
        items: &mut Vec<T>,
        mut position: impl FnMut(&mut T) -> &mut [S; D],
    ) -> Result<()> {
        const CALL: &str = "add_ghosts";
        let _watch = Watch::begin("Domain::add_ghosts");
        self.ghosts.generation += 1;
        let consignment = packing::consignment::<T>(CALL, self.ghosts.generation);
        let owned = match self.census.particles_in(CALL, items) {
            Ok(owned) => owned,
            Err(misfit) => return self.courier.step::<T>(consignment, &|_| true, Err(misfit)),
        };
        items.truncate(owned);
        self.census.count_particles(owned);
        self.pattern.take();

        let mut panic = HeldPanic::default();
        let listed = panic.catch(|| {
            self.census.ghosted.refuse_others(CALL, items, &mut position)?;
            self.make_lists(items, &mut position)
        });
        let shift = |item: &mut T, by: &Point<D>| {
            let position = position(item);
            *position = shifted(position, by);
            widened(position)
        };
        let Ghosts { exports, imports, repeater, .. } = &mut self.ghosts;
        let new_lists = Some(NewLists { imports, repeater });
        let copies =
            listed.and_then(|()| panic.catch(|| Copies::new(exports, new_lists, items, shift)));
        let outcome = panic.catch(|| step::<T>(&self.courier, consignment, copies));
        match outcome {
            Ok(()) => self.census.count_ghosts(items),
            Err(_) => items.truncate(owned),
        }
        panic.resume();
        outcome.inspect(|()| self.census.ghosted.note_last(items, position))
    }

    /// Local. Finds out which of the `particles` have ghosts where.
    fn make_lists<T, S: Coordinate>(
        &mut self,
        particles: &mut [T],
        mut position: impl FnMut(&mut T) -> &mut [S; D],
    ) -> Result<()> {
        if u32::try_from(particles.len()).is_err() {
            return Err(ArgumentKind::TooLarge.error(format!(
                "a rank has {} particles, and can make ghosts for at most {}; use more ranks",
                particles.len(),
                u32::MAX
            )));
        }
        let home = self.tiling.own.within(&self.tiling.space.admitted::<S>());
        let interior = self.tiling.interior().within(&home);
        let rim = self.ghosts.sieve.sift(particles, interior, |item| widened(position(item)));
        // Its owner, and ranks that are not neighbours, would lack its ghosts.
        if let Some(stray) = rim.iter().find(|particle| !home.contains(&particle.point)) {
            let (index, point) = (stray.index, stray.point);
            return Err(ArgumentKind::OutOfBounds.error(format!(
                "particle {index} of rank {} is at {point:?}, outside its block {:?}; call `migrate` \
                 before `add_ghosts`",
                self.tiling.own_rank,
                self.bounds()
            )));
        }
        self.ghosts.take_lists();
        Ok(())
    }

    /// Gives another column the ghosts that [`add_ghosts`](Self::add_ghosts) gave the positions, as copies
    /// of their owners' items. Any ghosts that it has are replaced.
    ///
    /// # Errors
    /// Also if `column` has neither the length with the ghosts, nor that without. After a neighbour's
    /// failure, it has no ghosts.
    #[track_caller]
    pub fn copy_ghosts<T: MpiMessage>(&mut self, column: &mut Vec<T>) -> Result<()> {
        const CALL: &str = "copy_ghosts";
        let _watch = Watch::begin("Domain::copy_ghosts");
        let consignment = packing::consignment::<T>(CALL, self.ghosts.generation);
        if let Err(misfit) = self.census.check_column(CALL, column.len()) {
            return self.courier.step::<T>(consignment, &|_| true, Err(misfit));
        }
        column.truncate(self.owned());
        let mut panic = HeldPanic::default();
        let copies = panic.catch(|| Copies::new(&self.ghosts.exports, None, column, |_, by| *by));
        let outcome = panic.catch(|| step::<T>(&self.courier, consignment, copies));
        if outcome.is_err() {
            column.truncate(self.owned());
        }
        panic.resume();
        outcome
    }

    /// Gives each ghost the position that its particle has now, shifted as before. Nothing else of the
    /// ghost changes, and nothing is allocated.
    #[track_caller]
    pub fn update_ghosts<T, S: Coordinate>(
        &mut self,
        items: &mut [T],
        mut position: impl FnMut(&mut T) -> &mut [S; D],
    ) -> Result<()> {
        const CALL: &str = "update_ghosts";
        let _watch = Watch::begin("Domain::update_ghosts");
        let positions = self.census.check_with_ghosts(CALL, items.len()).map(|()| Positions {
            ghosts: &self.ghosts,
            owned: self.owned(),
            items: &mut *items,
            position: &mut position,
            coordinate: PhantomData,
        });
        step::<T>(&self.courier, self.consignment_of::<[S; D]>(CALL), positions)?;
        self.census.ghosted.note_last(items, position);
        Ok(())
    }

    /// Calls `combine(owner, ghost)` on each particle's own rank, with that `field` of the particle and
    /// of every ghost of it. The ghosts are left as they are, and nothing is allocated.
    ///
    /// The calls come in a fixed order, whatever the transport and the timing. So a sum has the same bits
    /// on every run with the same blocks.
    ///
    /// # Errors
    /// Also if the field's type has an `#[mpi(equivalence)]` field. After a neighbour's failure, only some
    /// of the ghosts have been combined.
    #[track_caller]
    pub fn accumulate<T, V: MpiDatatype>(
        &mut self,
        items: &mut [T],
        field: impl FnMut(&mut T) -> &mut V,
        combine: impl FnMut(&mut V, &V),
    ) -> Result<()> {
        const CALL: &str = "accumulate";
        const { assert!(size_of::<V>() > 0, "a field without a size has nothing to accumulate") };
        let _watch = Watch::begin("Domain::accumulate");
        let checked = self.census.check_with_ghosts(CALL, items.len());
        let checked = checked.and_then(|()| V::LAYOUT.refuse_opaque("accumulated"));
        let contributions = checked.map(|()| Contributions {
            ghosts: &self.ghosts,
            owned: self.owned(),
            items,
            plain: Plain::PROOF.expect("a datatype has an image"),
            field,
            combine,
        });
        step::<T>(&self.courier, self.consignment_of::<V>(CALL), contributions)
    }

    /// For a step that moves a `V` for each ghost.
    fn consignment_of<V: MpiDatatype>(&self, call: &'static str) -> Consignment {
        let subject = Fingerprint::new().word(self.ghosts.generation).word(V::LAYOUT.fingerprint());
        Consignment { call, subject: subject.finish(), item_bytes: size_of::<V>() }
    }
}

/// With all neighbours.
fn step<T>(courier: &Courier, consignment: Consignment, load: Result<impl Load>) -> Result<()> {
    match load {
        Ok(mut load) => courier.step::<T>(consignment, &|_| true, Ok(&mut load)),
        Err(error) => courier.step::<T>(consignment, &|_| true, Err(error)),
    }
}
