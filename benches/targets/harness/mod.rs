//! Runs groups of cases, and records what they measure.

#![allow(dead_code, unused_imports, reason = "not every group has been written")]

mod bench;
mod case;
mod driver;
mod options;
mod results;
mod samples;

pub use bench::Bench;
pub use case::{Case, Received};
pub use driver::{Group, main};
pub use results::{Target, Unit};
pub use samples::Samples;
