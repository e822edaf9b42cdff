//! Reductions and scans that take a closure.

mod calls;
mod operand;
#[allow(unsafe_code)]
mod run;

pub use calls::{ReduceCommunicator, ReduceRoot};
pub use operand::Reducible;
