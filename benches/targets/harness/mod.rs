//! Runs groups of cases, and records what they measure.

mod bench;
mod case;
mod driver;
mod options;
mod peer;
mod report;
mod resident;
mod results;
mod samples;

pub use bench::Bench;
pub use case::{Case, Received};
pub use driver::{Group, is_over_tcp, main};
pub use peer::PeerLibrary;
pub use resident::{peak_growth_in, peak_resident_bytes};
pub use results::{Target, Unit};
pub use samples::Samples;

/// Runs `send` without the fragments that a packed view otherwise goes in.
pub fn in_one_piece(send: impl FnOnce()) {
    mpi_datatype::__private::with_threshold("fragmented_bytes", 0, send);
}
