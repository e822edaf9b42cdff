//! A value that each rank sends on as it received it, so that it is never stale in a cache.

use std::cell::RefCell;

use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Case, Received};

pub struct Echo<T> {
    pub value: T,
    expected: T,
    /// Rank 0 needs the value until it has sent it.
    spoil_after_sending: bool,
}

/// A value that can be made wrong while it keeps its memory.
pub trait Payload: Clone + PartialEq {
    fn spoil(&mut self);
}

impl<T: Payload> Received for Echo<T> {
    fn spoil(&mut self) {
        if SimpleCommunicator::world().rank() == 0 {
            self.spoil_after_sending = true;
        } else {
            self.value.spoil();
        }
    }

    fn is_right(&self) -> bool {
        !self.spoil_after_sending && self.value == self.expected
    }
}

impl<T: Payload> Echo<T> {
    pub fn new(value: T) -> RefCell<Self> {
        RefCell::new(Self { expected: value.clone(), value, spoil_after_sending: false })
    }

    pub fn add_route<'a>(
        case: &mut Case<'a>,
        name: &'static str,
        echo: &'a RefCell<Self>,
        mut send: impl FnMut(&mut T, &Process<'_>) + 'a,
        mut receive: impl FnMut(&mut T, &Process<'_>) + 'a,
    ) {
        let send = move |echo: &mut Self, other: &Process<'_>| {
            send(&mut echo.value, other);
            if std::mem::take(&mut echo.spoil_after_sending) {
                echo.value.spoil();
            }
        };
        case.ping_pong(name, echo, send, move |echo, other| receive(&mut echo.value, other));
    }

    /// Adds the routes "receive_message_into" and "receive_message".
    pub fn add_message_routes<'a>(case: &mut Case<'a>, echo: &'a RefCell<Self>)
    where
        T: MpiMessage,
    {
        Self::add_message_routes_as(case, echo, ["receive_message_into", "receive_message"]);
    }

    pub fn add_message_routes_as<'a>(
        case: &mut Case<'a>,
        echo: &'a RefCell<Self>,
        [into, fresh]: [&'static str; 2],
    ) where
        T: MpiMessage,
    {
        let send = |value: &mut T, other: &Process<'_>| other.send_message(value).unwrap();
        Self::add_route(case, into, echo, send, |value, other| {
            other.receive_message_into(value).unwrap();
        });
        Self::add_route(case, fresh, echo, send, |value, other| {
            *value = other.receive_message().unwrap().0;
        });
    }
}
