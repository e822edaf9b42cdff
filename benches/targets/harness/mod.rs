//! Runs groups of cases, and records what they measure.

mod bench;
mod case;
mod driver;
mod options;
mod report;
mod resident;
mod results;
mod samples;

pub use bench::Bench;
pub use case::{Case, Received};
pub use driver::{Group, main};
pub use resident::{peak_growth_in, peak_resident_bytes};
pub use results::{Target, Unit};
pub use samples::Samples;
