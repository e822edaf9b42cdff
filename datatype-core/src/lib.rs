//! Typed data over MPI.

mod buffer;
mod codec;
mod datatype;
mod error;
pub mod export;
mod layout;
mod message;
mod option;
pub mod prelude;
mod raw;
mod reduce;
mod registry;
mod scratch;
mod selection;
mod type_map;
mod verify;

#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;

pub use mpi;
pub use mpi_datatype_derive::{MpiDatatype, MpiMessage};

pub use buffer::{SliceBuffer, as_buffer, as_buffer_mut};
pub use codec::MpiMessage;
pub use datatype::MpiDatatype;
pub use error::{Error, Fault, Result};
pub use layout::{Field, Layout};
pub use message::{
    Flexible, MessageCommunicator, MessageDestination, MessageRequest, MessageRoot, MessageSource,
};
pub use option::MpiOption;
pub use raw::SharedDatatype;
pub use reduce::{ReduceCommunicator, ReduceRoot, Reducible};
pub use registry::{RegisteredType, datatype_of, registered_types};
#[cfg(feature = "ndarray")]
pub use selection::AsMpiView;
pub use selection::{
    AnyView, AnyViewMut, DynView, DynViewMut, Order, Route, Selection, Shape, View,
    ViewCommunicator, ViewDestination, ViewMut, ViewRequest, ViewSource, split_views,
};
pub use verify::VerifyCommunicator;
