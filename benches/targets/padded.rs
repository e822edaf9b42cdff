//! Slices of padded structs with the standard signature, by `send_view` and by its peers.

use std::cell::RefCell;

use bytemuck::{bytes_of, bytes_of_mut};
use mpi::datatype::{MutView, View};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Samples, Target, in_one_piece};

const COUNTS: [usize; 5] = [1024, 4096, 16_384, 65_536, 262_144];
const WIRE_SIZE: usize = 63;

macro_rules! particle {
    ($name:ident: $derive:ident) => {
        /// 80 bytes, of which 17 are padding.
        #[derive(Clone, Copy, PartialEq, $derive)]
        #[repr(C)]
        struct $name {
            kind: u8,
            position: [f64; 3],
            charge: f32,
            velocity: [f64; 3],
            cell: u16,
            id: u64,
        }
    };
}

particle!(Particle: MpiDatatype);
particle!(PeerParticle: Equivalence);

fn particle(seed: usize) -> Particle {
    let x = seed as f64;
    Particle {
        kind: seed as u8,
        position: [x; 3],
        charge: 1.5,
        velocity: [-x; 3],
        cell: seed as u16,
        id: seed as u64,
    }
}

struct Buffers {
    outgoing: Vec<Particle>,
    incoming: Vec<Particle>,
    wire: Vec<u8>,
}

impl Buffers {
    /// Data that nobody has written since the last round would still be in the receiver's cache.
    fn turn(&mut self) {
        std::mem::swap(&mut self.incoming, &mut self.outgoing);
    }
}

impl Received for Buffers {
    fn spoil(&mut self) {
        self.incoming.fill(particle(usize::MAX));
    }

    fn is_right(&self) -> bool {
        let expected = || (0..self.outgoing.len()).map(particle);
        [&self.incoming, &self.outgoing].iter().all(|got| got.iter().copied().eq(expected()))
    }
}

pub fn run(bench: &mut Bench) {
    let gains: Vec<_> = COUNTS.iter().filter_map(|&count| compare(bench, count)).collect();
    bench.geometric_mean("mpi derive / send_view", &gains, Target::AtLeast(3.0));
}

fn compare(bench: &mut Bench, count: usize) -> Option<Samples> {
    let name = format!("{count} structs");
    if !bench.selects(&name) {
        return None;
    }
    let count = count * bench.scale();
    let outgoing: Vec<_> = (0..count).map(particle).collect();
    let wire = vec![0; count * WIRE_SIZE];
    let buffers = RefCell::new(Buffers { incoming: outgoing.clone(), outgoing, wire });
    let (world, derived, byte) = (
        SimpleCommunicator::world(),
        PeerParticle::equivalent_datatype(),
        u8::equivalent_datatype(),
    );
    let (items, bytes) = (count as i32, (count * size_of::<Particle>()) as i32);

    let mut case = Case::new(&name);
    for (route, count, datatype) in [("plain bytes", bytes, &byte), ("mpi derive", items, &derived)]
    {
        case.ping_pong(
            route,
            &buffers,
            move |all, other| {
                // SAFETY: that many of the datatype span the particles.
                let view = unsafe { View::with_count_and_datatype(&all.outgoing, count, datatype) };
                other.send(&view);
            },
            move |all, other| {
                // SAFETY: as above, and any bytes are a particle.
                other.receive_into(&mut unsafe {
                    MutView::with_count_and_datatype(&mut all.incoming, count, datatype)
                });
                all.turn();
            },
        );
    }
    case.ping_pong(
        "MPI_Pack",
        &buffers,
        |all, other| {
            world.pack_into(&all.outgoing, &mut all.wire, 0);
            other.send(&all.wire);
        },
        |all, other| {
            other.receive_into(&mut all.wire);
            // SAFETY: the bytes were packed from as many particles.
            unsafe { world.unpack_into(&all.wire, &mut all.incoming, 0) };
            all.turn();
        },
    );
    case.ping_pong(
        "hand loop",
        &buffers,
        |all, other| {
            pack(&all.outgoing, &mut all.wire);
            other.send(&all.wire);
        },
        |all, other| {
            other.receive_into(&mut all.wire);
            unpack(&all.wire, &mut all.incoming);
            all.turn();
        },
    );
    case.ping_pong(
        "send_view",
        &buffers,
        |all, other| other.send_view(&all.outgoing).unwrap(),
        |all, other| {
            other.receive_view(&mut all.incoming).unwrap();
            all.turn();
        },
    );
    case.ping_pong(
        "in one piece",
        &buffers,
        |all, other| in_one_piece(|| other.send_view(&all.outgoing).unwrap()),
        |all, other| {
            other.receive_view(&mut all.incoming).unwrap();
            all.turn();
        },
    );
    let times = case.run(bench);
    let mut ratio = |route: &str, peer: &str, target| {
        let ratio = &times[route] / &times[peer];
        bench.ratio(&name, &format!("{route} / {peer}"), &ratio, target);
        ratio
    };
    ratio("send_view", "hand loop", Target::AtMost(1.15));
    ratio("send_view", "plain bytes", Target::None);
    ratio("send_view", "in one piece", Target::None);
    ratio("MPI_Pack", "send_view", Target::None);
    Some(ratio("mpi derive", "send_view", Target::None))
}

/// Each field is one move of a fixed size, and no bounds are checked.
fn pack(particles: &[Particle], wire: &mut [u8]) {
    for (particle, packed) in particles.iter().zip(wire.as_chunks_mut::<WIRE_SIZE>().0) {
        packed[0] = particle.kind;
        packed[1..25].copy_from_slice(bytes_of(&particle.position));
        packed[25..29].copy_from_slice(bytes_of(&particle.charge));
        packed[29..53].copy_from_slice(bytes_of(&particle.velocity));
        packed[53..55].copy_from_slice(bytes_of(&particle.cell));
        packed[55..].copy_from_slice(bytes_of(&particle.id));
    }
}

fn unpack(wire: &[u8], particles: &mut [Particle]) {
    for (particle, packed) in particles.iter_mut().zip(wire.as_chunks::<WIRE_SIZE>().0) {
        particle.kind = packed[0];
        bytes_of_mut(&mut particle.position).copy_from_slice(&packed[1..25]);
        bytes_of_mut(&mut particle.charge).copy_from_slice(&packed[25..29]);
        bytes_of_mut(&mut particle.velocity).copy_from_slice(&packed[29..53]);
        bytes_of_mut(&mut particle.cell).copy_from_slice(&packed[53..55]);
        bytes_of_mut(&mut particle.id).copy_from_slice(&packed[55..]);
    }
}
