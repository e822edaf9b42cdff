//! Exchange plans: made on a pattern, and then run at every step between neighbours only.
//! docs/architecture.md defines the terms.
//!
//! Each part uses only those below it.
//!
//! | Part | Job |
//! |---|---|
//! | `courier` | a plan whose lengths change at every step, on the same rings and tags |
//! | `fronts`, `expand` | calls that make a pattern and a plan together |
//! | `calls`, `accumulate` | the user's calls that take a step |
//! | `builder` | options, and making a plan on a pattern |
//! | `plan` | the type `Exchange` |
//! | `both_ways` | all links of a plan, from their first meeting to their close |
//! | `setup` | how a link meets its other end |
//! | `links` | drives a step in one direction over all neighbours |
//! | `transport` | carries one link: a ring, or messages |
//! | `waiting` | how a step waits for a neighbour, and counts that time |
//! | `step` | the state of the step that is running |
//! | `cells` | borrows the arrays, and packs and unpacks chunks |
//! | `direction` | names for the two sides, directions and ends |

mod accumulate;
mod both_ways;
mod builder;
mod calls;
mod cells;
mod courier;
mod direction;
mod expand;
mod fronts;
mod links;
mod plan;
mod setup;
mod step;
mod transport;
mod waiting;

pub use accumulate::PendingAccumulation;
pub use builder::ExchangeBuilder;
pub use calls::PendingExchange;
pub use cells::{LocalArray, LocalArrayMut};
pub(crate) use courier::{Consignment, Courier, Load, Piece};
pub use links::{Neighbour, Transport};
pub use plan::Exchange;
