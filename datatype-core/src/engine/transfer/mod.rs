//! How a call's borrowed memory gets to MPI and back: what moves, by which route, and the requests
//! that wait for it. Plans have transports of their own.

#[allow(unsafe_code)]
mod incoming;
mod outgoing;
#[allow(unsafe_code)]
mod parcels;
#[allow(unsafe_code)]
mod pending;
#[allow(unsafe_code)]
mod raw_view;
#[allow(unsafe_code)]
mod request;
mod route;
#[allow(unsafe_code)]
mod scope;
#[allow(unsafe_code)]
mod views;
mod wire_type;

pub(crate) use incoming::{BadShare, Incoming, Landed, nobody_sent, receive_message};
pub(crate) use outgoing::{Outgoing, Payload, send, send_encoded};
#[cfg(feature = "npy")]
pub(crate) use parcels::PENDING_SENDS;
pub(crate) use parcels::{COLLECTIVE_TAG, Delivery, REDUCTION_TAG, Senders, trade};
pub use pending::RequestScope;
pub(crate) use pending::{Holding, Pending, while_sending};
pub(crate) use raw_view::RawView;
pub(crate) use request::PATIENCE;
pub use route::Route;
pub(crate) use route::{Part, eager_bytes, fragments_pay, packing_pays};
pub(crate) use scope::poll_for;
pub use scope::scope;
pub use views::{Views, ViewsMut};
pub(crate) use wire_type::{as_one_item, lowest_address};
