//! The collectives on large messages, against exchanging counts and then data by hand.
//!
//! The peer keeps all ranks' parts of a column in one vector, so it never packs or unpacks. Both
//! routes keep their vectors from step to step.

use std::array;
use std::cell::RefCell;

use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, request};
use mpi_datatype::prelude::*;

use super::columns::Columns;
use crate::harness::{Bench, Case, Received, Target};

pub const CALLS: [&str; 6] =
    ["broadcast", "gather", "scatter", "all-gather", "all-to-all", "exchange"];

pub fn run(bench: &mut Bench) {
    for (size, bytes) in [("64 KiB", 64 << 10), ("1 MiB", 1 << 20), ("16 MiB", 16 << 20)] {
        for call in CALLS {
            report::<3>(bench, &format!("{call}, 3 vectors, {size}"), call, bytes);
        }
    }
    report::<1>(bench, "exchange, 1 vector, 64 KiB", "exchange", 64 << 10);
    for call in CALLS {
        report::<1>(bench, &format!("{call}, 1 vector, 64 MiB"), call, 64 << 20);
    }
}

fn report<const N: usize>(bench: &mut Bench, name: &str, call: &'static str, bytes: usize) {
    if bench.selects(name) {
        let work = Work::<N>::new(call, bytes * bench.scale());
        let mut case = Case::new(name);
        work.add_routes(&mut case, ["messages", "counts, then data"]);
        let times = case.run(bench);
        let ratio = &times["messages"] / &times["counts, then data"];
        let target = Target::AtMost(if call == "exchange" { 1.1 } else { 1.2 });
        bench.ratio(name, "messages / counts, then data", &ratio, target);
    }
}

/// The data of one call, for us and for the peer.
pub struct Work<const N: usize> {
    call: &'static str,
    world: SimpleCommunicator,
    ours: (Sent<N>, RefCell<Outcome<Vec<Columns<N>>>>),
    by_hand: (Flat<N>, RefCell<Outcome<Flat<N>>>),
}

impl<const N: usize> Work<N> {
    pub fn new(call: &'static str, bytes: usize) -> Self {
        let world = SimpleCommunicator::world();
        let values = |ranks: Vec<i32>| {
            Vec::from_iter(ranks.into_iter().map(|rank| Columns::of(rank, bytes)))
        };
        let (sent, expected) = roles(&world, call);
        let (sent, expected) = (values(sent), values(expected));
        let by_hand = (Flat::of(&sent), Outcome::new(Flat::of(&expected)));
        Self { call, ours: (Sent::new(&world, call, sent), Outcome::new(expected)), by_hand, world }
    }

    pub fn add_routes<'a>(&'a self, case: &mut Case<'a>, [our_name, peer_name]: [&'static str; 2]) {
        let Self { call, world, ours: (sent, ours), by_hand: (flat, by_hand) } = self;
        case.route(our_name, ours, move |outcome| {
            sent.step(world, call, outcome.got.get_or_insert_default())
        });
        case.route(peer_name, by_hand, move |outcome| {
            flat.step(world, call, outcome.got.get_or_insert_with(|| Flat::of(&[])))
        });
    }
}

/// The ranks whose values this rank sends, and those whose values it ends with. Rank 0 is the root.
pub fn roles(world: &SimpleCommunicator, call: &str) -> (Vec<i32>, Vec<i32>) {
    let me = world.rank();
    let on_root = |ranks: &[i32]| if me == 0 { ranks.to_vec() } else { Vec::new() };
    match call {
        "broadcast" => (on_root(&[0]), vec![0]),
        "gather" => (vec![me], on_root(&[0, 1])),
        "scatter" => (on_root(&[0, 1]), vec![me]),
        "all-gather" => (vec![me], vec![0, 1]),
        "all-to-all" => (vec![me; 2], vec![0, 1]),
        _ => (vec![me], vec![1 - me]),
    }
}

struct Outcome<T> {
    got: Option<T>,
    expected: T,
}

impl<T> Outcome<T> {
    fn new(expected: T) -> RefCell<Self> {
        RefCell::new(Self { got: None, expected })
    }
}

impl<T: PartialEq> Received for Outcome<T> {
    fn spoil(&mut self) {
        self.got = None;
    }

    fn is_right(&self) -> bool {
        self.got.as_ref() == Some(&self.expected)
    }
}

/// A rank's values, as our calls take them.
pub struct Sent<const N: usize> {
    values: Vec<Columns<N>>,
    addressed: Vec<(i32, Columns<N>)>,
}

impl<const N: usize> Sent<N> {
    pub fn new(world: &SimpleCommunicator, call: &str, mut values: Vec<Columns<N>>) -> Self {
        let addressed =
            values.pop_if(|_| call == "exchange").map(|value| (1 - world.rank(), value));
        Self { values, addressed: Vec::from_iter(addressed) }
    }

    pub fn step(&self, world: &SimpleCommunicator, call: &str, got: &mut Vec<Columns<N>>) {
        let (root, values) = (world.process_at_rank(0), &self.values[..]);
        match call {
            "broadcast" => {
                got.resize_with(1, || values.first().cloned().unwrap_or_else(Columns::empty));
                root.broadcast_message(&mut got[0]).unwrap();
            }
            "gather" => root.gather_messages_into(&values[0], got).unwrap(),
            "scatter" => {
                got.resize_with(1, Columns::empty);
                root.scatter_messages_into(Some(values), &mut got[0]).unwrap();
            }
            "all-gather" => world.all_gather_messages_into(&values[0], got).unwrap(),
            "all-to-all" => world.all_to_all_messages_into(values, got).unwrap(),
            _ => {
                let mut arrived = Vec::from_iter(got.pop().map(|value| (1 - world.rank(), value)));
                world.exchange_messages_into(&self.addressed, &mut arrived).unwrap();
                got.extend(arrived.into_iter().map(|(_, value)| value));
            }
        }
    }
}

/// Several values, with each column's parts side by side.
#[derive(Clone, PartialEq)]
struct Flat<const N: usize> {
    /// For each value, its lengths and then its step.
    heads: Vec<Count>,
    columns: [Vec<f64>; N],
}

impl<const N: usize> Flat<N> {
    fn of(values: &[Columns<N>]) -> Self {
        let head = |value: &Columns<N>| {
            value
                .columns
                .each_ref()
                .map(|column| column.len() as Count)
                .into_iter()
                .chain([value.step as Count])
        };
        let column =
            |nth: usize| values.iter().flat_map(|value| &value.columns[nth]).copied().collect();
        Self { heads: values.iter().flat_map(head).collect(), columns: array::from_fn(column) }
    }

    /// The counts and starts of a column's parts.
    fn parts(&self, nth: usize) -> ([Count; 2], [Count; 2]) {
        let count = |value: usize| self.heads.get(value * (N + 1) + nth).copied().unwrap_or(0);
        ([count(0), count(1)], [0, count(0)])
    }

    fn make_room(&mut self) {
        for nth in 0..N {
            let len = self.parts(nth).0.iter().sum::<Count>();
            self.columns[nth].resize(len as usize, 0.0);
        }
    }

    fn step(&self, world: &SimpleCommunicator, call: &str, got: &mut Self) {
        let (root, other, is_root) =
            (world.process_at_rank(0), world.process_at_rank(1 - world.rank()), world.rank() == 0);
        if call == "broadcast" && is_root && got.heads.is_empty() {
            *got = self.clone();
        }
        let values = match call {
            "gather" => 2 * usize::from(is_root),
            "all-gather" | "all-to-all" => 2,
            _ => 1,
        };
        got.heads.resize(values * (N + 1), 0);
        let (from, to) = (&self.heads[..], &mut got.heads[..]);
        match call {
            "broadcast" => root.broadcast_into(to),
            "gather" if is_root => root.gather_into_root(from, to),
            "gather" => root.gather_into(from),
            "scatter" if is_root => root.scatter_into_root(from, to),
            "scatter" => root.scatter_into(to),
            "all-gather" => world.all_gather_into(from, to),
            "all-to-all" => world.all_to_all_into(from, to),
            _ => _ = mpi::point_to_point::send_receive_into(from, &other, to, &other),
        }
        got.make_room();
        for nth in 0..N {
            let ((sent, sent_from), (counts, starts)) = (self.parts(nth), got.parts(nth));
            let (from, to) = (&self.columns[nth][..], &mut got.columns[nth][..]);
            let shares = || Partition::new(from, &sent[..], &sent_from[..]);
            let (counts, starts) = (&counts[..], &starts[..]);
            match call {
                "broadcast" => root.broadcast_into(to),
                "gather" if is_root => {
                    root.gather_varcount_into_root(from, &mut PartitionMut::new(to, counts, starts))
                }
                "gather" => root.gather_varcount_into(from),
                "scatter" if is_root => root.scatter_varcount_into_root(&shares(), to),
                "scatter" => root.scatter_varcount_into(to),
                "all-gather" => {
                    world.all_gather_varcount_into(from, &mut PartitionMut::new(to, counts, starts))
                }
                "all-to-all" => world.all_to_all_varcount_into(
                    &shares(),
                    &mut PartitionMut::new(to, counts, starts),
                ),
                _ => request::scope(|scope| {
                    let sending = other.immediate_send(scope, from);
                    other.receive_into(to);
                    sending.wait();
                }),
            }
        }
    }
}
