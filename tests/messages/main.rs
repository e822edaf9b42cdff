//! `#[derive(MpiMessage)]`, its calls and `Flexible`, on real ranks.

mod alike;
mod allocations;
mod borrowed;
mod bytes;
mod calls;
mod checks;
mod collectives;
mod flexible;
mod format;
mod in_place;
mod misuse;
mod samples;
mod stack;
mod std_types;
mod types;
mod validate;
