//! Parts of slices as MPI buffers, and the calls that move them.

#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod array;
mod array_buffer;
mod collective;
mod disjoint;
#[allow(unsafe_code)]
mod dyn_view;
#[allow(unsafe_code)]
mod fields;
mod fit;
mod lend;
mod list;
mod point_to_point;
mod request;
mod select;
mod split;
#[allow(unsafe_code)]
mod typed;

#[cfg(feature = "ndarray")]
pub use array::AsMpiView;
pub use collective::ViewCommunicator;
pub use dyn_view::{DynView, DynViewMut};
pub use fields::FieldList;
pub use lend::{AnyView, AnyViewMut};
pub use point_to_point::{ViewDestination, ViewSource};
pub use request::ViewRequest;
pub use select::Selection;
pub use split::{split_view_lists, split_views};
pub use typed::{View, ViewMut};
