//! Reductions and scans that take a closure.

mod calls;
mod operand;
mod run;

pub use calls::{ReduceCommunicator, ReduceRoot};
pub use operand::Reducible;
