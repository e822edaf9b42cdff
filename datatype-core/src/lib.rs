//! Typed data over MPI, on top of the [`mpi`] crate.
//!
//! ```
//! use mpi_datatype::mpi::traits::*;
//! use mpi_datatype::prelude::*;
//!
//! #[derive(MpiDatatype)]
//! #[repr(C)]
//! struct Particle { id: u32, pos: [f64; 3] }
//!
//! mpi_datatype::run(|world| {
//!     let mut particle = Particle { id: 1, pos: [0.5; 3] };
//!     world.process_at_rank(0).broadcast_into(&mut particle);
//!     Ok(())
//! });
//! ```
//!
//! The [tutorial](manual::tutorial) goes from here to a stencil with a restart. The [manual] has a
//! page for each job.
//!
//! | To | Use |
//! |---|---|
//! | start MPI, and end the job if a rank fails | [`run`] |
//! | pass a fixed-size type to any call of the `mpi` crate | [`derive@MpiDatatype`], [`as_buffer`] |
//! | send a value that holds a `Vec` or `String` | [`derive@MpiMessage`], [`MessageDestination`], [`MessageSource`] |
//! | gather, scatter or exchange such values | [`MessageRoot`], [`MessageCommunicator`] |
//! | gather, scatter or redistribute slices of uneven length | [`SliceCommunicator`], [`SliceRoot`] |
//! | overlap, wait for any request, or time out | [`scope`], [`RequestDestination`], [`RequestSet`], [`MessageSource`] |
//! | exchange a header and items with C | [`Flexible`] |
//! | send part of an array, or some fields of each element | [`Selection`], [`select_fields!`], [`split_views`] |
//! | send views and padded slices by datatype or packed | [`ViewDestination`], [`ViewSource`] |
//! | exchange halos or ghosts, or redistribute an array, at every step | [`Pattern`], [`Exchange`], [`Block`] |
//! | move particles to their owners, and keep ghosts of them | [`Domain`], [`MigrateCommunicator`] |
//! | reduce with a closure, sum floats exactly, or merge values of any length | [`ReduceCommunicator`], [`ReduceRoot`] |
//! | sort items across the ranks | [`SortCommunicator`] |
//! | check that all programs define a type alike | [`VerifyCommunicator`] |
//! | write a checkpoint that NumPy and ParaView open | the module `npy` |
//! | give each thread a communicator, or borrow a host program's | [`ThreadCommunicator`], [`BorrowedCommunicator`] |
//! | run a `#[test]` on several ranks | the module `testing` |
//! | generate C, Fortran or Python source | [`export`] |
//!
//! The `mpi` crate's own calls trust both ends to use the same type and count, as MPI does. This
//! crate's receives check lengths and values before a value exists.
//!
//! # Features
//!
//! Without any, the crate is the derives, the registry, [`as_buffer`], [`to_bytes`] and [`run`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `comm` (default) | this crate's own calls: messages, views, collectives, requests and plans |
//! | `export` (default) | C, Fortran and Python source |
//! | `bytemuck` (default) | `#[mpi(pod)]` |
//! | `glam`, `half`, `num-complex`, `uuid` | those crates' types as datatypes |
//! | `nalgebra` | fixed-size types as datatypes, and dynamic matrices as messages |
//! | `ndarray` | arrays as messages, and with `comm`, of any strides as views |
//! | `npy` | parallel checkpoints, as `.npz` and `.npy` files; it turns on `comm` |
//! | `smallvec` | `SmallVec` as a message |
//! | `glam033`, `glam032`, `half1`, `nalgebra034`, `nalgebra033`, `ndarray016`, `ndarray015`, `num-complex03`, `num-complex02`, `smallvec06`, `uuid08`, `uuid07` | the same for those older series, except ndarray's views |
//! | `testing` | `on_ranks`, for a dev-dependency |
//! | `serde` | `#[mpi(serde)]` |

#![deny(unsafe_code)]
// The lower layers also hold what only the upper ones use. The full build checks that something does.
#![cfg_attr(not(feature = "comm"), allow(dead_code, unused_imports, unused_macros))]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The layers, from the bottom up. docs/architecture.md says what belongs in each.
mod base;

mod types;

mod runtime;

#[cfg(feature = "export")]
pub mod export;

#[cfg(feature = "comm")]
mod cells;

#[cfg(feature = "comm")]
mod engine;

#[cfg(feature = "comm")]
mod calls;

#[cfg(feature = "comm")]
mod plan;

#[cfg(feature = "npy")]
pub mod npy;

mod run;

#[cfg(feature = "testing")]
pub mod testing;

#[cfg(all(doc, not(doctest)))]
pub mod manual;
pub mod prelude;

#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;

/// How the derives reach this crate under `#[mpi(crate = ..)]`. A wrong path has this name in its error.
#[doc(hidden)]
pub mod __give_the_path_of_mpi_datatype_not_of_mpi {
    pub use crate::{__private, Field, Layout, MpiDatatype, MpiMessage, Sendable};
}

pub use mpi;
pub use mpi_datatype_derive::{MpiDatatype, MpiMessage};

pub use base::error::{ArgumentKind, Error, Fault, Result};
pub use run::{run, run_with_threading};
pub use runtime::buffer::{SliceBuffer, as_buffer, as_buffer_mut};
pub use runtime::ffi::SharedDatatype;
pub use runtime::registry::{RegisteredType, datatype_of, registered_types};
pub use types::codec::{MpiMessage, Sendable, SendsAs, from_bytes, to_bytes};
pub use types::datatype::{MpiDatatype, MpiEquivalence};
pub use types::layout::{Field, Layout, LayoutKind, Scalar, Variant};
pub use types::option::MpiOption;

#[cfg(feature = "comm")]
pub use base::watch::Counters;
#[cfg(feature = "comm")]
pub use calls::flexible::Flexible;
#[cfg(feature = "comm")]
pub use calls::message::{
    MessageCommunicator, MessageDestination, MessageRequest, MessageRoot, MessageSource,
};
#[cfg(feature = "comm")]
pub use calls::optional_process::OptionalProcess;
#[cfg(feature = "comm")]
pub use calls::reduce::{ReduceCommunicator, ReduceRoot, Reducible};
#[cfg(feature = "comm")]
pub use calls::request::{
    AnyRequest, OwningRequest, RequestDestination, RequestSet, RequestSource, SendOptions,
};
#[cfg(feature = "comm")]
pub use calls::slices::{SliceCommunicator, SliceRoot};
#[cfg(feature = "comm")]
pub use calls::sort::SortCommunicator;
#[cfg(feature = "comm")]
pub use calls::thread_communicator::ThreadCommunicator;
#[cfg(feature = "comm")]
pub use calls::verify::VerifyCommunicator;
#[cfg(all(feature = "comm", feature = "ndarray"))]
pub use calls::view::AsMpiView;
#[cfg(feature = "comm")]
pub use calls::view::{
    AnyView, AnyViewMut, DynView, DynViewMut, Selection, View, ViewCommunicator, ViewDestination,
    ViewMut, ViewRequest, ViewSource, split_view_lists, split_views,
};
#[cfg(feature = "comm")]
pub use cells::geometry::{Block, Boundary, Order, Shape, Stencil};
#[cfg(feature = "comm")]
pub use engine::ffi::BorrowedCommunicator;
#[cfg(feature = "comm")]
pub use engine::transfer::{RequestScope, Route, scope};
#[cfg(feature = "comm")]
pub use plan::exchange::{
    Exchange, ExchangeBuilder, LocalArray, LocalArrayMut, Neighbour, PendingAccumulation,
    PendingExchange, Transport,
};
#[cfg(feature = "comm")]
pub use plan::particles::{Coordinate, Domain, MigrateCommunicator, Migration};
#[cfg(feature = "comm")]
pub use plan::pattern::{Pattern, PatternBuilder};
