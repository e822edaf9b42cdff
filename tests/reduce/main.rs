//! Reductions with closures, and `verify`.

mod closures;
mod intercept;
mod refusals;
mod results;
mod simulation;
mod verify;
