//! Everything that a program usually needs. No name clashes with `mpi::traits`.

pub use mpi_datatype_derive::{MpiDatatype, MpiMessage};

pub use crate::buffer::{as_buffer, as_buffer_mut};
pub use crate::codec::MpiMessage;
pub use crate::datatype::MpiDatatype;
pub use crate::geometry::{Order, Shape};
pub use crate::message::{
    Flexible, MessageCommunicator, MessageDestination, MessageRoot, MessageSource,
};
pub use crate::option::MpiOption;
pub use crate::reduce::{ReduceCommunicator, ReduceRoot};
pub use crate::select_fields;
#[cfg(feature = "ndarray")]
pub use crate::selection::AsMpiView;
pub use crate::selection::{
    Route, Selection, ViewCommunicator, ViewDestination, ViewSource, split_views,
};
pub use crate::verify::VerifyCommunicator;
