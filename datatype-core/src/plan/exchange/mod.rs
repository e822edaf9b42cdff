//! Exchange plans: built once by all ranks, and then run at every step between neighbours only.
//! docs/architecture.md defines the terms.
//!
//! Each part uses only those below it.
//!
//! | Part | Job |
//! |---|---|
//! | `builder`, `calls` | the user's calls that build a plan, and those that take a step |
//! | `setup` | the collective that builds a plan |
//! | `plan` | the type `Exchange` |
//! | `links` | drives a step over all neighbours; closes a dropped plan |
//! | `transport` | carries one link: a ring, or messages |
//! | `step` | the state of the step that is running |
//! | `cells` | borrows the arrays, and packs and unpacks chunks |
//! | `direction` | names for the two sides, directions and ends |

mod builder;
mod calls;
mod cells;
mod direction;
mod links;
mod plan;
mod setup;
mod step;
mod transport;

pub use builder::ExchangeBuilder;
pub use calls::PendingExchange;
pub use cells::{LocalArray, LocalArrayMut};
pub use links::{Neighbour, Transport};
pub use plan::Exchange;
