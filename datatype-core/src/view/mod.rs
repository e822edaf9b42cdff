//! Parts of slices as MPI buffers, and the calls that move them.

#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod array;
#[allow(unsafe_code)]
mod array_buffer;
mod collective;
mod disjoint;
#[allow(unsafe_code)]
mod dyn_view;
#[allow(unsafe_code)]
mod fields;
#[allow(unsafe_code)]
mod iter;
mod lend;
mod list;
mod point_to_point;
mod request;
#[allow(unsafe_code)]
mod select;
#[allow(unsafe_code)]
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
