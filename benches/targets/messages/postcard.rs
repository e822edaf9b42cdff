//! The postcard peer.

use std::cell::RefCell;
use std::rc::Rc;

use mpi::traits::*;
use postcard::de_flavors::Slice;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::echo::{Echo, Payload};
use crate::harness::Case;

pub type Deserializer<'a> = postcard::Deserializer<'a, Slice<'a>>;

/// Adds the routes "postcard" and "postcard in place". The second keeps the value's vectors, by
/// way of `refill`. Both keep one buffer that never has to grow, unlike "postcard, new buffers".
pub fn add_routes<'a, T: Payload + Serialize + DeserializeOwned>(
    case: &mut Case<'a>,
    echo: &'a RefCell<Echo<T>>,
    payload_bytes: usize,
    refill: fn(&mut T, &mut Deserializer<'_>) -> postcard::Result<()>,
) {
    Echo::add_route(
        case,
        "postcard, new buffers",
        echo,
        |value, other| other.send(&postcard::to_stdvec(value).unwrap()),
        |value, other| *value = postcard::from_bytes(&other.receive_vec().0).unwrap(),
    );
    let buffer = Rc::new(RefCell::new(vec![0u8; 2 * payload_bytes]));
    let replace: fn(&mut T, &mut Deserializer<'_>) -> _ =
        |value, bytes| T::deserialize(bytes).map(|new| *value = new);
    for (name, decode) in [("postcard", replace), ("postcard in place", refill)] {
        let (outgoing, incoming) = (buffer.clone(), buffer.clone());
        Echo::add_route(
            case,
            name,
            echo,
            move |value, other| {
                other.send(postcard::to_slice(value, &mut outgoing.borrow_mut()).unwrap());
            },
            move |value, other| {
                let (message, status) = other.matched_probe();
                let len = status.count(u8::equivalent_datatype()) as usize;
                let bytes = &mut incoming.borrow_mut()[..len];
                message.matched_receive_into(bytes);
                decode(value, &mut Deserializer::from_bytes(bytes)).unwrap();
            },
        );
    }
}
