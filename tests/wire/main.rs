//! What the library hands to MPI: which calls it makes, which numbers, and what lies between them.

mod numbers;
mod padding;
mod rounds;
mod spy;
mod totals;
