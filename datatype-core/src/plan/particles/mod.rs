//! Particles: moving items to their owners, and ghosts of those that are near another block. They
//! travel by a courier of `plan/exchange`.
//!
//! Each part uses only those below it.
//!
//! | Part | Job |
//! |---|---|
//! | `handover`, `ghost_calls` | the calls on a `Domain` that communicate |
//! | `domain` | the type `Domain`, and building one |
//! | `migration` | `comm.migrate`, and the route that moves further columns |
//! | `ghost_loads`, `moves` | what a courier packs and unpacks for those calls |
//! | `ghosts`, `census` | which particles have ghosts where, and how long a vector must be |
//! | `ghosted` | the vectors that have ghosts of any domain |
//! | `sieve` | finds the particles that lie in each of many boxes |
//! | `tiling`, `space` | the blocks of all ranks, and the box that they divide; no MPI calls |
//! | `packing`, `plain` | items as bytes |

mod census;
mod domain;
mod ghost_calls;
mod ghost_loads;
mod ghosted;
mod ghosts;
mod handover;
mod migration;
mod moves;
mod packing;
#[allow(unsafe_code)]
mod plain;
mod sieve;
mod space;
mod tiling;

pub use domain::Domain;
pub use migration::{MigrateCommunicator, Migration};
pub use space::Coordinate;
