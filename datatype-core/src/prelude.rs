//! Everything that a program usually needs. No name clashes with `mpi::traits`.

pub use mpi_datatype_derive::{MpiDatatype, MpiMessage};

#[cfg(feature = "comm")]
pub use crate::calls::flexible::Flexible;
#[cfg(feature = "comm")]
pub use crate::calls::message::{
    MessageCommunicator, MessageDestination, MessageRoot, MessageSource,
};
#[cfg(feature = "comm")]
pub use crate::calls::reduce::{ReduceCommunicator, ReduceRoot};
#[cfg(feature = "comm")]
pub use crate::calls::request::{RequestDestination, RequestSource};
#[cfg(feature = "comm")]
pub use crate::calls::slices::{SliceCommunicator, SliceRoot};
#[cfg(feature = "comm")]
pub use crate::calls::sort::SortCommunicator;
#[cfg(feature = "comm")]
pub use crate::calls::thread_communicator::ThreadCommunicator;
#[cfg(feature = "comm")]
pub use crate::calls::verify::VerifyCommunicator;
#[cfg(all(feature = "comm", feature = "ndarray"))]
pub use crate::calls::view::AsMpiView;
#[cfg(feature = "comm")]
pub use crate::calls::view::{
    Selection, ViewCommunicator, ViewDestination, ViewSource, split_views,
};
#[cfg(feature = "comm")]
pub use crate::cells::geometry::{Block, Order, Shape, Stencil};
#[cfg(feature = "comm")]
pub use crate::engine::transfer::Route;
#[cfg(feature = "npy")]
pub use crate::npy;
#[cfg(feature = "comm")]
pub use crate::plan::exchange::Exchange;
#[cfg(feature = "comm")]
pub use crate::plan::particles::MigrateCommunicator;
pub use crate::runtime::buffer::{as_buffer, as_buffer_mut};
#[cfg(feature = "comm")]
pub use crate::select_fields;
pub use crate::types::codec::MpiMessage;
pub use crate::types::datatype::MpiDatatype;
pub use crate::types::option::MpiOption;
