//! `#[derive(MpiMessage)]`, its calls and `Flexible`, on real ranks.

mod alike;
mod allocations;
mod borrowed;
mod bytes;
mod calls;
mod checks;
mod collectives;
mod cycles;
mod field_rules;
mod flexible;
mod format;
mod in_place;
mod misuse;
mod samples;
mod serde_fields;
mod stack;
mod std_types;
mod types;
mod validate;
