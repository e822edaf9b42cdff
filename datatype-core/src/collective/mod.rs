//! What all collectives share: a turn on the communicator, the agreement to go ahead, and the
//! rounds that move the data. A front begins a [`Collective`] and calls one of those rounds.

mod agreement;
mod broadcast;
mod dense;
mod encode;
mod merge;
mod private;
mod shares;
mod slices;
mod sparse;
mod turn;

pub(crate) use agreement::{Extremes, Terms};
pub(crate) use turn::Collective;
