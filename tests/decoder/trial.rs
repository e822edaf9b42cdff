//! Sends values and raw bytes from this rank to itself, and judges what the decoder makes of them.

use mpi::request;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Result};

use crate::heap;
use crate::sample::{Maker, Sample};

/// The envelope ends a message: a fingerprint, six bytes for the size of the leading block, and
/// two that mark the format.
pub const ENVELOPE: usize = 16;

/// What a receive may allocate: so much for any message, and so much more for each byte.
const FREE_ALLOWANCE: usize = 1 << 20;
const ALLOWANCE_PER_BYTE: usize = 64;

/// One message type, behind function pointers.
pub struct Subject {
    pub name: fn() -> &'static str,
    /// The message of a random value.
    pub encode: fn(&mut Maker) -> Vec<u8>,
    /// Asserts that a random value arrives, as a new value and in an existing one.
    pub round_trip: fn(&mut Maker),
    /// Asserts that any bytes give a valid value or an error, alike in both ways of receiving.
    pub receive: fn(&[u8], &mut Maker) -> Result<()>,
}

impl Subject {
    pub const fn of<T: MpiMessage + Sample>() -> Self {
        Self {
            name: std::any::type_name::<T>,
            encode: |maker| encode(&maker.make::<T>()),
            round_trip: round_trip::<T>,
            receive: receive::<T>,
        }
    }
}

fn while_sending<R>(value: &impl MpiMessage, receive: impl FnOnce(&SimpleCommunicator) -> R) -> R {
    let comm = SimpleCommunicator::self_comm();
    request::scope(|scope| {
        let sending = comm.this_process().immediate_send_message(scope, value).unwrap();
        let received = receive(&comm);
        sending.wait().unwrap();
        received
    })
}

fn encode(value: &impl MpiMessage) -> Vec<u8> {
    define_padding(while_sending(value, |comm| comm.this_process().receive_vec().0))
}

/// A message holds its values' padding, which a damaged message may present as data. After this
/// lookup, valgrind takes those bytes as initialised.
#[inline(never)]
fn define_padding(mut bytes: Vec<u8>) -> Vec<u8> {
    let identity: [u8; 256] = std::hint::black_box(std::array::from_fn(|byte| byte as u8));
    for byte in &mut bytes {
        *byte = identity[usize::from(*byte)];
    }
    bytes
}

fn round_trip<T: MpiMessage + Sample>(maker: &mut Maker) {
    let value: T = maker.make();
    let expected = value.traced();
    let fresh = while_sending(&value, |comm| comm.this_process().receive_message::<T>());
    let mut fresh = fresh.unwrap().0;
    assert!(fresh.traced() == expected, "a new value differs");

    // An unrelated target, and then one with just enough room.
    for target in [&mut maker.make(), &mut fresh] {
        while_sending(&value, |comm| comm.this_process().receive_message_into(target)).unwrap();
        assert!(target.traced() == expected, "an existing value differs");
    }
}

fn deliver<R>(message: &[u8], receive: impl FnOnce(&SimpleCommunicator) -> R) -> R {
    let comm = SimpleCommunicator::self_comm();
    let (received, growth) = request::scope(|scope| {
        let sending = comm.this_process().immediate_send(scope, message);
        let received = heap::growth_in(|| receive(&comm));
        assert!(comm.any_process().immediate_probe().is_none(), "the message was not consumed");
        sending.wait();
        received
    });
    let (len, peak) = (message.len(), growth.at_peak);
    assert!(peak <= FREE_ALLOWANCE + ALLOWANCE_PER_BYTE * len, "{len} bytes allocated {peak}");
    received
}

fn receive<T: MpiMessage + Sample>(message: &[u8], maker: &mut Maker) -> Result<()> {
    let fresh = deliver(message, |comm| comm.this_process().receive_message::<T>());
    let mut target: T = maker.make();
    let into = deliver(message, |comm| comm.this_process().receive_message_into(&mut target));
    // The target is valid even after a failure.
    let in_target = target.traced();
    match (fresh, into) {
        (Ok((value, _)), Ok(_)) => {
            assert!(value.traced() == in_target, "the two ways of receiving differ");
            let again = while_sending(&value, |comm| comm.this_process().receive_message::<T>());
            assert!(again.unwrap().0.traced() == in_target, "an accepted value cannot be sent on");
            Ok(())
        }
        (Err(error @ Error::Receive { .. }), Err(other)) => {
            assert_eq!(error, other);
            Err(error)
        }
        (fresh, into) => panic!("{:?} as a new value, but {:?}", fresh.map(drop), into.map(drop)),
    }
}
