//! Measures the library against its speed and memory targets. docs/performance.md has the method.
//!
//! The program starts itself on two ranks once for each group, so that no group inherits the
//! buffers or the allocator state of another.

mod harness;
mod structs;

use harness::Group;

const GROUPS: &[Group] = &[
    // One line for each module, in the order of the table.
    Group::on_two_ranks("structs", structs::run),
];

fn main() -> std::process::ExitCode {
    harness::main(GROUPS)
}
