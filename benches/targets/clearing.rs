//! What it costs to send zeros for padding, against the same types with `send_padding`.

use std::cell::RefCell;
use std::mem;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

const COUNTS: [usize; 5] = [2, 64, 1024, 16_384, 524_288];

trait Sample: MpiDatatype + Copy + PartialEq {
    fn nth(index: usize) -> Self;
}

macro_rules! samples {
    ($particle:ident, $partner:ident $(, #[$attribute:meta])?) => {
        /// 80 bytes, of which 17 are padding.
        #[derive(Clone, Copy, PartialEq, MpiDatatype)]
        $(#[$attribute])?
        #[repr(C)]
        struct $particle {
            kind: u8,
            position: [f64; 3],
            charge: f32,
            velocity: [f64; 3],
            cell: u16,
            id: u64,
        }

        impl Sample for $particle {
            fn nth(index: usize) -> Self {
                let x = index as f64;
                Self { kind: 1, position: [x; 3], charge: 1.5, velocity: [-x; 3], cell: 2, id: index as u64 }
            }
        }

        /// As an `MpiOption<u64>`.
        #[derive(Clone, Copy, PartialEq, MpiDatatype)]
        $(#[$attribute])?
        #[repr(C, u8)]
        enum $partner {
            None,
            Some(u64),
        }

        impl Sample for $partner {
            fn nth(index: usize) -> Self {
                if index.count_ones() % 2 == 0 { Self::Some(index as u64) } else { Self::None }
            }
        }
    };
}

samples!(Particle, Partner);
samples!(RawParticle, RawPartner, #[mpi(send_padding)]);

/// Every call leaves in `incoming` what both ranks have in `outgoing`.
struct Buffers<T> {
    outgoing: Vec<T>,
    incoming: Vec<T>,
}

impl<T: Sample> Buffers<T> {
    fn new(count: usize) -> RefCell<Self> {
        // Two equal halves, so that an all-to-all gives the same again.
        let outgoing = Vec::from_iter((0..count / 2).map(T::nth)).repeat(2);
        RefCell::new(Self { incoming: outgoing.clone(), outgoing })
    }

    /// Data that nobody has written since the last round would still be in the receiver's cache.
    fn turn(&mut self) {
        mem::swap(&mut self.incoming, &mut self.outgoing);
    }
}

impl<T: Sample> Received for Buffers<T> {
    fn spoil(&mut self) {
        self.incoming.fill(T::nth(usize::MAX));
    }

    fn is_right(&self) -> bool {
        let half = self.outgoing.len() / 2;
        let expected = || (0..half).chain(0..half).map(T::nth);
        [&self.incoming, &self.outgoing].iter().all(|got| got.iter().copied().eq(expected()))
    }
}

#[derive(Clone, Copy)]
enum Call {
    Message,
    Broadcast,
    Slices,
    Reduction,
    View,
}

pub fn run(bench: &mut Bench) {
    for count in COUNTS {
        compare::<Particle, RawParticle>(bench, "message", Call::Message, count);
        compare::<Particle, RawParticle>(bench, "broadcast", Call::Broadcast, count);
        compare::<Particle, RawParticle>(bench, "slices", Call::Slices, count);
        compare::<Particle, RawParticle>(bench, "reduction", Call::Reduction, count);
        compare::<Partner, RawPartner>(bench, "view", Call::View, count);
    }
}

fn compare<Cleared: Sample, Raw: Sample>(bench: &mut Bench, label: &str, call: Call, count: usize) {
    let name = format!("{label} of {count}");
    if !bench.selects(&name) {
        return;
    }
    let cleared = Buffers::<Cleared>::new(count * bench.scale());
    let raw = Buffers::<Raw>::new(count * bench.scale());
    let mut case = Case::new(&name);
    add_route(&mut case, "zeros", call, &cleared);
    add_route(&mut case, "send_padding", call, &raw);
    let times = case.run(bench);
    let ratio = &times["zeros"] / &times["send_padding"];
    bench.ratio(&name, "zeros / send_padding", &ratio, Target::None);
}

fn add_route<'a, T: Sample + 'a>(
    case: &mut Case<'a>,
    route: &'static str,
    call: Call,
    buffers: &'a RefCell<Buffers<T>>,
) {
    let world = SimpleCommunicator::world();
    match call {
        Call::Message => case.ping_pong(
            route,
            buffers,
            |all, other| other.send_message(&all.outgoing).unwrap(),
            |all, other| {
                other.receive_message_into(&mut all.incoming).unwrap();
                all.turn();
            },
        ),
        Call::Broadcast => case.ping_pong(
            route,
            buffers,
            move |all, _| world.this_process().broadcast_message(&mut all.outgoing).unwrap(),
            |all, other| {
                other.broadcast_message(&mut all.incoming).unwrap();
                all.turn();
            },
        ),
        Call::Slices => case.route(route, buffers, move |all| {
            let counts = [all.outgoing.len() / 2; 2];
            world.all_to_all_slices_into(&all.outgoing, &counts, &mut all.incoming).unwrap();
            all.turn();
        }),
        Call::Reduction => case.route(route, buffers, move |all| {
            all.incoming = world.all_reduce_with(&all.outgoing, |left, _| *left).unwrap();
            all.turn();
        }),
        Call::View => case.ping_pong(
            route,
            buffers,
            |all, other| other.send_view(&all.outgoing).unwrap(),
            |all, other| {
                other.receive_view(&mut all.incoming).unwrap();
                all.turn();
            },
        ),
    }
}
