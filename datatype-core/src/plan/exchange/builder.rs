//! A plan's options, and making a plan on a pattern.

use std::fmt;
use std::sync::Arc;

use super::both_ways::Links;
use super::cells::{ElementOf, PlanSide};
use super::direction::Directions;
use super::links::Tags;
use super::plan::Exchange;
use super::setup::{Handshake, Intent, Settings, Signature, Unconnected};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::memory::Allocation;
use crate::calls::view::Selection;
use crate::engine::transfer::Route;
use crate::plan::lifetime::{Open, release_closed};
use crate::plan::pattern::Pattern;
use crate::runtime::ffi::Permit;
use crate::types::datatype::MpiDatatype;

const MOST_ARRAYS: usize = 1 << 16;

/// Options for an [`Exchange`], from [`Exchange::builder`] or [`Exchange::of_fields`].
///
/// ```
/// use mpi_datatype::{Exchange, Route};
///
/// mpi_datatype::run(|world| {
///     let builder = Exchange::<f64>::builder().shared_memory(false).route(Route::Packed);
///     let plan = builder.ghosts(world, 100, &[7, 3])?;
///     plan.neighbours().for_each(|neighbour| println!("{neighbour:?}"));
///     Ok(())
/// });
/// ```
#[must_use = "a builder does nothing until it is given a pattern"]
pub struct ExchangeBuilder<T> {
    element: Result<ElementOf<T>>,
    pub(super) settings: Settings,
    pub(super) allows_gaps: bool,
}

impl<T: MpiDatatype> Exchange<T> {
    /// A plan that moves elements of `T` as `pattern` says. It is not collective, and waits for nobody.
    ///
    /// Neighbours must make their plans on a pattern in the same order, in which the patterns that are
    /// made from it count as the same one. Their first step waits until all have made the plan.
    ///
    /// # Errors
    /// If an element would be received twice, or there is no memory; the neighbours' steps then fail.
    /// If a neighbour's plan has another type, every step fails at both ends, and writes nothing.
    pub fn on(pattern: &Pattern) -> Result<Self> {
        Self::builder().on(pattern)
    }

    /// For a plan with other options than the defaults.
    pub fn builder() -> ExchangeBuilder<T> {
        ExchangeBuilder::new(ElementOf::whole())
    }
}

impl<T> Exchange<T> {
    /// For a plan that moves only the fields that [`select_fields!`](crate::select_fields) has
    /// chosen. The others are left alone, and `T` need not be an `MpiDatatype`.
    pub fn of_fields(fields: &Selection<T>) -> ExchangeBuilder<T> {
        ExchangeBuilder::new(ElementOf::fields(fields))
    }
}

impl<T> ExchangeBuilder<T> {
    /// With an error for its `element`, a builder only tells the neighbours of that.
    pub(super) fn new(element: Result<ElementOf<T>>) -> Self {
        let settings = Settings { arrays: 1, route: Route::Auto, shared_memory: true };
        Self { element, settings, allows_gaps: false }
    }

    /// Each step takes this many arrays, by [`Exchange::update_arrays`] and its relatives, and packs
    /// them together for each neighbour. All ranks must give the same number, at most 65,536.
    pub fn arrays(mut self, count: usize) -> Self {
        self.settings.arrays = count;
        self
    }

    /// Whether this rank may use shared memory with its neighbours on the same host, as it does by
    /// default. `MPI_DATATYPE_SHARED_MEMORY=0` in the environment forbids it for all plans.
    pub fn shared_memory(mut self, allowed: bool) -> Self {
        self.settings.shared_memory = allowed;
        self
    }

    /// How this rank hands its messages to MPI. With `Route::Auto`, the default, the plan chooses for
    /// each neighbour as [`send_view`](crate::ViewDestination::send_view) would.
    pub fn route(mut self, route: Route) -> Self {
        self.settings.route = route;
        self
    }

    /// Whether this rank may want cells of the array that no block owns, as around an obstacle or a
    /// refined patch. Steps leave them alone. By default, [`halo`](Self::halo) and
    /// [`redistribute`](Self::redistribute) refuse such a cell. For [`on`](Self::on), the pattern has
    /// already decided.
    pub fn allow_gaps(mut self, allowed: bool) -> Self {
        self.allows_gaps = allowed;
        self
    }

    /// See [`Exchange::on`].
    pub fn on(self, pattern: &Pattern) -> Result<Exchange<T>> {
        let permit = Permit::new::<T>()?;
        release_closed(permit);
        let (letters, host) = pattern.next_plan(permit);
        let mailbox = Arc::clone(letters.mailbox());
        let prepare = || -> Result<_> {
            let signature = self.signature(permit, pattern.is_reversed())?;
            let element = self.element?;
            let (sides, shapes) = PlanSide::pair(permit, &element, self.settings.arrays, pattern)?;
            let spare = Allocation::aligned(size_of::<T>(), align_of::<T>())?;
            let mut tags = Tags::reserve(permit)?;
            let own_rank = mailbox.comm().comm(permit).rank();
            let (unconnected, ways) =
                Unconnected::new(own_rank, self.settings, shapes, &mut tags, host)?;
            let plan = |links| Exchange { links, sides, element, spare };
            Ok((plan, ways, tags, (signature, unconnected)))
        };
        match prepare() {
            Ok((plan, ways, tags, greeter)) => {
                let handshake = Handshake::begin(permit, letters, Ok(greeter))?;
                Ok(plan(Open::new(permit, Links::new(ways, Some(tags), mailbox, handshake))))
            }
            Err(error) => {
                let mut handshake = Handshake::begin(permit, letters, Err(&error))?;
                // The drop would do this too, but may have to put it off.
                handshake.declare(permit, Intent::IsDropped)?;
                drop(Open::new(
                    permit,
                    Links::new(Directions::default(), None, mailbox, handshake),
                ));
                Err(error)
            }
        }
    }

    /// Fails if the options or the element are bad.
    pub(super) fn signature(&self, permit: Permit, is_reversed: bool) -> Result<Signature> {
        let element = self.element.as_ref().map_err(Error::clone)?;
        let arrays = self.settings.arrays;
        if !(1..=MOST_ARRAYS).contains(&arrays) {
            return Err(ArgumentKind::Length
                .error(format!("a plan takes from 1 to {MOST_ARRAYS} arrays, not {arrays}")));
        }
        Signature::new(permit, element, arrays, is_reversed)
    }
}

impl<T> fmt::Debug for ExchangeBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExchangeBuilder")
            .field("settings", &self.settings)
            .field("allows_gaps", &self.allows_gaps)
            .finish()
    }
}
