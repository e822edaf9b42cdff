//! `#[derive(MpiDatatype)]` and the registry, on real ranks.

mod accepted;
mod c_peer;
mod enums;
mod golden;
mod hygiene;
mod inspect;
mod one_field;
mod opaque;
mod reading;
mod registry;
mod signature;
