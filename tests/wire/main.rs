//! What the library hands to MPI: which calls it makes, and what lies between the fields it sends.

mod padding;
mod spy;
mod totals;
