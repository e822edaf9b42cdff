//! Memory that the ranks of one host share.
//!
//! A communicator's [`Host`] has one of the process's few `windows`, in which every rank has a
//! `segment`. A rank carves leases from its own segment without asking anybody, as far as its
//! `budget` allows, and tells a neighbour where they are.

mod budget;
mod cgroup;
mod host;
#[allow(unsafe_code)]
mod segment;
mod windows;

pub(crate) use host::Host;
pub(crate) use segment::{Lease, Place};
pub(super) use windows::free_all_windows;
