//! Parts of slices as MPI buffers, and the fastest way to move them.

mod all_to_all;
#[cfg(feature = "ndarray")]
mod array;
mod cargo;
mod describe;
mod dyn_view;
mod fields;
mod gapless;
mod part;
mod plan;
mod point_to_point;
mod request;
mod route;
mod select;
mod split;
mod transfer;
mod unit;
mod view;

pub use all_to_all::ViewCommunicator;
#[cfg(feature = "ndarray")]
pub use array::AsMpiView;
pub use cargo::{AnyView, AnyViewMut};
pub use dyn_view::{DynView, DynViewMut};
pub use fields::FieldList;
pub use point_to_point::{ViewDestination, ViewSource};
pub use request::ViewRequest;
pub use route::Route;
pub use select::Selection;
pub use split::split_views;
pub use view::{View, ViewMut};
