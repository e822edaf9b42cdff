//! A header and one vector, against plain bytes, postcard and Boost.MPI.

use std::cell::RefCell;

use mpi::topology::Process;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use serde::{Deserialize, Serialize};

use super::boost::{self, Boost};
use super::echo::{Echo, Payload};
use super::postcard;
use crate::harness::{Bench, Case, Target};

pub const SIZES: [(&str, usize); 9] = [
    ("32 B", 32),
    ("256 B", 256),
    ("2 KiB", 2 << 10),
    ("16 KiB", 16 << 10),
    ("64 KiB", 64 << 10),
    ("256 KiB", 256 << 10),
    ("1 MiB", 1 << 20),
    ("8 MiB", 8 << 20),
    ("64 MiB", 64 << 20),
];

#[derive(Clone, Copy, Default, PartialEq, MpiDatatype, Serialize, Deserialize)]
#[repr(C)]
pub struct Header {
    x: i32,
    y: i32,
}

#[derive(Clone, Default, PartialEq, MpiMessage, Serialize, Deserialize)]
pub struct Tile {
    pub header: Header,
    pub data: Vec<f32>,
}

impl Tile {
    pub fn of_size(bytes: usize) -> Self {
        let len = (bytes - size_of::<Header>()) / size_of::<f32>();
        Self { header: Header { x: 3, y: 4 }, data: (0..len).map(|index| index as f32).collect() }
    }
}

impl Payload for Tile {
    fn spoil(&mut self) {
        self.header = Header::default();
        self.data.fill(-1.0);
    }
}

pub fn run(bench: &mut Bench) {
    let boost = Boost::load();
    for (name, bytes) in SIZES {
        if bench.selects(name) {
            compare(bench, name, bytes * bench.scale(), boost);
        }
    }
}

fn compare(bench: &mut Bench, name: &str, bytes: usize, boost: Option<Boost>) {
    let echo = Echo::new(Tile::of_size(bytes));
    let boost = boost.map(|boost| boost::Peer::new(boost, Tile::of_size(bytes)));
    let mut case = Case::new(name);
    add_plain_routes(&mut case, &echo, ["plain bytes", "plain bytes, new Vec"]);
    // Tells the cost of a message's length and envelope from that of the code.
    let is_short = bytes < 4 << 10;
    if is_short {
        Echo::add_route(&mut case, "24 more bytes", &echo, send_plain::<6>, receive_plain::<6>);
    }
    Echo::add_message_routes(&mut case, &echo);
    postcard::add_routes(&mut case, &echo, bytes, |tile, bytes| {
        Deserialize::deserialize_in_place(&mut *bytes, &mut tile.header)?;
        Deserialize::deserialize_in_place(bytes, &mut tile.data)
    });
    boost.iter().for_each(|peer| boost::Peer::add_routes(&mut case, peer));
    let times = case.run(bench);

    let mut report = |route: &str, peer: &str, target| {
        bench.ratio(name, &format!("{route} / {peer}"), &(&times[route] / &times[peer]), target);
    };
    // Open MPI has the kernel copy only a message in one piece. There the peer to match is Boost.MPI.
    let target =
        if boost.is_some() && bytes >= 8 << 20 { Target::None } else { Target::AtMost(1.2) };
    report("receive_message_into", "plain bytes", target);
    report("receive_message", "plain bytes, new Vec", target);
    report("postcard, new buffers", "receive_message_into", Target::None);
    if is_short {
        report("24 more bytes", "plain bytes", Target::None);
    }
    let ours = &times["receive_message_into"];
    let postcard = times["postcard"].better(&times["postcard in place"]);
    bench.ratio(name, "postcard / receive_message_into", &(postcard / ours), Target::None);
    if boost.is_some() {
        for peer in ["Boost.MPI", "Boost.MPI reusing"] {
            let measure = format!("{peer} / receive_message_into");
            bench.ratio(name, &measure, &(&times[peer] / ours), Target::AtLeast(1.0));
        }
    }
}

pub fn add_plain_routes<'a>(
    case: &mut Case<'a>,
    echo: &'a RefCell<Echo<Tile>>,
    [kept, new]: [&'static str; 2],
) {
    Echo::add_route(case, kept, echo, send_plain::<0>, receive_plain::<0>);
    Echo::add_route(case, new, echo, send_plain::<0>, receive_plain_anew);
}

/// The limit: the header rides behind the floats, so nothing is copied and nothing is checked.
fn send_plain<const FILLER: usize>(Tile { header, data }: &mut Tile, other: &Process<'_>) {
    data.extend([header.x, header.y].map(|word| f32::from_bits(word as u32)));
    data.extend([0.0; FILLER]);
    other.send(&data[..]);
    data.truncate(data.len() - FILLER - 2);
}

fn receive_plain<const FILLER: usize>(tile: &mut Tile, other: &Process<'_>) {
    let (message, status) = other.matched_probe();
    tile.data.resize(status.count(f32::equivalent_datatype()) as usize, 0.0);
    message.matched_receive_into(&mut tile.data[..]);
    tile.data.truncate(tile.data.len() - FILLER);
    pop_header(tile);
}

fn receive_plain_anew(tile: &mut Tile, other: &Process<'_>) {
    tile.data = other.receive_vec().0;
    pop_header(tile);
}

fn pop_header(Tile { header, data }: &mut Tile) {
    let mut pop = || data.pop().unwrap().to_bits() as i32;
    *header = Header { y: pop(), x: pop() };
}
