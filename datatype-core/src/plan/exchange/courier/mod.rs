//! A plan whose lengths change at every step.
//!
//! An `Exchange` fixes its cells when it is made, which is too slow for lists that last a few steps. A
//! courier fixes only its neighbours, and keeps their rings, tags and buffers. In each step a [`Load`]
//! packs any number of bytes for each, and unpacks theirs in the order of their ranks.
//!
//! The two ends of a link take the same steps, and each sends in every one, if only that it has nothing
//! or has failed. So neither is ever more than a step ahead, and no receipts are needed.
//!
//! | Part | Job |
//! |---|---|
//! | `links` | all links of a courier: their meeting, a step, and their close |
//! | `link` | carries frames to and from one neighbour, by rings or messages |
//! | `trip` | the step that is running: it fills and reads frames |
//! | `frame` | the header of each chunk or message |
//! | `load` | what a caller gives to a step |

mod frame;
mod link;
mod links;
mod load;
mod trip;

pub(crate) use links::Courier;
pub(crate) use load::{Consignment, Load, Piece};
