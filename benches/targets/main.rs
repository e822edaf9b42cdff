//! Measures the library against its speed and memory targets. docs/performance.md has the method.
//!
//! The program starts itself on two ranks once for each group, so that no group inherits the
//! buffers or the allocator state of another.

mod build_time;
mod checkpoints;
mod clearing;
mod exact_sum;
mod harness;
mod lookup;
mod messages;
mod padded;
mod particles;
mod patterns;
mod plans;
mod routes;
mod slices;
mod small;
mod sort;
mod structs;

use harness::Group;

const GROUPS: &[Group] = &[
    // One line for each module, in the order of the table.
    Group::on_two_ranks("structs", structs::run),
    Group::on_two_ranks("lookup", lookup::run),
    Group::on_two_ranks("padded", padded::run),
    Group::on_two_ranks("clearing", clearing::run),
    Group::on_two_ranks("patterns", patterns::run),
    Group::on_two_ranks("routes", routes::run),
    Group::on_two_ranks("plans", plans::run),
    Group::on_two_ranks("particles", particles::run),
    Group::on_two_ranks("tile", messages::tile::run),
    Group::on_two_ranks("vectors", messages::vectors::run),
    Group::on_two_ranks("all-to-all", messages::all_to_all::run),
    Group::on_two_ranks("slices", slices::run),
    Group::on_two_ranks("small", small::run),
    Group::on_two_ranks("exact-sum", exact_sum::run),
    Group::on_two_ranks("sort", sort::run),
    Group::on_two_ranks("collectives", messages::collectives::run),
    Group::on_two_ranks("growth", messages::growth::run),
    Group::on_two_ranks("memory", messages::memory::run),
    Group::on_two_ranks("peaks", messages::peaks::run),
    Group::on_two_ranks("checkpoints", checkpoints::run),
    Group::on_two_ranks("members", checkpoints::members::run),
    Group::without_ranks("build", build_time::run),
];

fn main() -> std::process::ExitCode {
    harness::main(GROUPS)
}
