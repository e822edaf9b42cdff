//! Reductions and scans that take a closure, and the exact sum.

mod calls;
mod exact;
mod operand;
#[allow(unsafe_code)]
mod run;

pub use calls::{ReduceCommunicator, ReduceRoot};
pub use operand::Reducible;
pub(crate) use run::Reduction;
