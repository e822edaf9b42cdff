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
//! | exchange halos or ghosts, or redistribute an array, at every step | [`Exchange`], [`Block`] |
//! | reduce with a closure, or merge values of any length | [`ReduceCommunicator`], [`ReduceRoot`] |
//! | check that all programs define a type alike | [`VerifyCommunicator`] |
//! | write a checkpoint that NumPy opens | the module `npy` |
//! | generate C, Fortran or Python source | [`export`] |
//!
//! The `mpi` crate's own calls trust both ends to use the same type and count, as MPI does. This
//! crate's receives check lengths and values before a value exists.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `bytemuck` (default) | `#[mpi(pod)]` |
//! | `glam`, `half`, `num-complex`, `uuid` | those crates' types as datatypes |
//! | `nalgebra` | fixed-size types as datatypes, and dynamic matrices as messages |
//! | `ndarray` | arrays as messages, and of any strides as views |
//! | `npy` | parallel checkpoints, as `.npy` files |
//! | `smallvec` | `SmallVec` as a message |
//! | `glam033`, `glam032`, `half1`, `nalgebra034`, `nalgebra033`, `ndarray016`, `ndarray015`, `num-complex03`, `num-complex02`, `smallvec06`, `uuid08`, `uuid07` | the same for those older series, except ndarray's views |
//! | `serde` | `#[mpi(serde)]` |

#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[allow(unsafe_code)]
mod buffer;
mod codec;
mod collective;
mod datatype;
mod error;
mod exchange;
pub mod export;
mod ffi;
mod flexible;
mod geometry;
mod layout;
#[cfg(all(doc, not(doctest)))]
pub mod manual;
mod memory;
mod message;
#[cfg(feature = "npy")]
pub mod npy;
#[allow(unsafe_code)]
mod option;
mod optional_process;
mod pack;
pub mod prelude;
mod reduce;
mod registry;
mod request;
mod run;
mod slices;
mod transfer;
mod tuning;
mod type_map;
mod verify;
mod view;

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

pub use buffer::{SliceBuffer, as_buffer, as_buffer_mut};
pub use codec::{MpiMessage, Sendable, SendsAs, from_bytes, to_bytes};
pub use datatype::{MpiDatatype, MpiEquivalence};
pub use error::{ArgumentKind, Error, Fault, Result};
pub use exchange::{
    Exchange, ExchangeBuilder, LocalArray, LocalArrayMut, Neighbour, PendingExchange, Transport,
};
pub use ffi::SharedDatatype;
pub use flexible::Flexible;
pub use geometry::{Block, Order, Shape, Stencil};
pub use layout::{Field, Layout, LayoutKind, Scalar, Variant};
pub use message::{
    MessageCommunicator, MessageDestination, MessageRequest, MessageRoot, MessageSource,
};
pub use option::MpiOption;
pub use optional_process::OptionalProcess;
pub use reduce::{ReduceCommunicator, ReduceRoot, Reducible};
pub use registry::{RegisteredType, datatype_of, registered_types};
pub use request::{
    AnyRequest, OwningRequest, RequestDestination, RequestSet, RequestSource, SendOptions,
};
pub use run::{run, run_with_threading};
pub use slices::{SliceCommunicator, SliceRoot};
pub use transfer::{RequestScope, Route, scope};
pub use verify::VerifyCommunicator;
#[cfg(feature = "ndarray")]
pub use view::AsMpiView;
pub use view::{
    AnyView, AnyViewMut, DynView, DynViewMut, Selection, View, ViewCommunicator, ViewDestination,
    ViewMut, ViewRequest, ViewSource, split_view_lists, split_views,
};
