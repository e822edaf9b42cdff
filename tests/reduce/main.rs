//! Reductions with closures, and `verify`.

mod closures;
mod earliest;
mod intercept;
mod progress;
mod refusals;
mod results;
mod simulation;
mod verify;
