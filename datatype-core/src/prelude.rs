//! Everything that a program usually needs. No name clashes with `mpi::traits`.

pub use mpi_datatype_derive::{MpiDatatype, MpiMessage};

pub use crate::buffer::{as_buffer, as_buffer_mut};
pub use crate::codec::MpiMessage;
pub use crate::datatype::MpiDatatype;
pub use crate::flexible::Flexible;
pub use crate::geometry::{Order, Shape};
pub use crate::message::{MessageCommunicator, MessageDestination, MessageRoot, MessageSource};
pub use crate::option::MpiOption;
pub use crate::reduce::{ReduceCommunicator, ReduceRoot};
pub use crate::request::{RequestDestination, RequestSource};
pub use crate::select_fields;
pub use crate::slices::{SliceCommunicator, SliceRoot};
pub use crate::transfer::Route;
pub use crate::verify::VerifyCommunicator;
#[cfg(feature = "ndarray")]
pub use crate::view::AsMpiView;
pub use crate::view::{Selection, ViewCommunicator, ViewDestination, ViewSource, split_views};
