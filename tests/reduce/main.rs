//! Reductions with closures, exact sums, sorting, and `verify`.

mod closures;
mod earliest;
mod exact;
mod intercept;
mod progress;
mod refusals;
mod results;
mod simulation;
mod sort;
mod verify;
