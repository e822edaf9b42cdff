//! Messages that hold several groups of mutually recursive types.

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

use crate::samples::{assert_fails, to_self};

#[derive(Debug, Default, PartialEq, MpiMessage)]
#[mpi(bound = "T: MpiMessage")]
struct Node<T> {
    edges: Vec<Edge<T>>,
    value: T,
}

#[derive(Debug, Default, PartialEq, MpiMessage)]
struct Edge<T> {
    to: Node<T>,
}

type Graphs<T> = (Node<u64>, Node<f64>, Edge<T>);

fn graphs() -> Graphs<f64> {
    (Node::default(), Node::default(), Edge { to: Node { edges: Vec::new(), value: 1.5 } })
}

// The recipe of docs/formats.md.

fn hash(words: &[u64]) -> u64 {
    const K: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64| hash ^ hash >> 32;
    words.iter().fold(K, |hash, word| mix((hash ^ word).wrapping_mul(K)))
}

fn structure(fields: &[(&str, u64)]) -> u64 {
    let mut words = vec![102, fields.len() as u64];
    for &(name, fingerprint) in fields {
        words.push(name.len() as u64);
        words.extend(name.bytes().map(u64::from));
        words.push(fingerprint);
    }
    hash(&words)
}

fn edge() -> u64 {
    structure(&[("to", hash(&[111, 1]))])
}

fn node<T: MpiDatatype>() -> u64 {
    structure(&[("edges", hash(&[105, edge()])), ("value", hash(&[101, T::LAYOUT.fingerprint()]))])
}

fn short_fingerprint_of_graphs() -> u64 {
    structure(&[("0", node::<u64>()), ("1", node::<f64>()), ("2", edge())])
}

fn fingerprint<T: MpiMessage + Default>() -> u64 {
    let bytes = to_bytes(&T::default()).unwrap();
    u64::from_le_bytes(bytes[bytes.len() - 16..][..8].try_into().unwrap())
}

#[test]
fn a_member_of_another_cycle_is_an_error() {
    let bytes = to_bytes(&graphs()).unwrap();
    assert_eq!(from_bytes::<Graphs<f64>>(&bytes).unwrap(), graphs());
    assert_fails(from_bytes::<Graphs<u64>>(&bytes), "Edge<f64>");

    on_ranks(2, |world| {
        assert_eq!(to_self::<Graphs<f64>>(world, &graphs()).unwrap().0, graphs());
        assert_fails(to_self::<Graphs<u64>>(world, &graphs()), "Edge<f64>");
        let root = world.process_at_rank(0);
        let outcome = match root.is_self() {
            true => root.broadcast_message(&mut graphs()),
            false => root.broadcast_message(&mut Graphs::<u64>::default()),
        };
        assert_fails(outcome, "a different type");
    });
}

#[test]
fn a_type_that_only_looks_like_a_cycle_is_an_error() {
    /// Its edges lead to `Node<u64>`, where those of a `Node<f64>` lead back to itself.
    #[derive(Debug, Default, MpiMessage)]
    struct Entrance {
        edges: Vec<Edge<u64>>,
        value: f64,
    }

    type Cycles = (Node<u64>, Node<f64>);
    type Lookalike = (Node<u64>, Entrance);
    on_ranks(1, |world| {
        assert_fails(to_self::<Lookalike>(world, &Cycles::default()), "Node<f64>");
        assert_fails(to_self::<Cycles>(world, &Lookalike::default()), "Entrance");
    });
}

#[test]
fn only_messages_with_like_cycles_have_the_long_fingerprint() {
    assert_eq!(fingerprint::<Node<u64>>(), node::<u64>());
    assert_eq!(
        fingerprint::<(Node<u64>, Edge<u64>, Node<u64>)>(),
        structure(&[("0", node::<u64>()), ("1", edge()), ("2", node::<u64>())])
    );
    for (found, last_edge) in [(fingerprint::<Graphs<u64>>(), 0), (fingerprint::<Graphs<f64>>(), 2)]
    {
        let cycles = hash(&[u64::MAX, 0, 1, u64::MAX, 2, 3, last_edge]);
        assert_eq!(found, hash(&[114, short_fingerprint_of_graphs(), cycles]));
    }
}

#[test]
fn stored_bytes_with_the_short_fingerprint_open() {
    let stored = [
        &[0; 40][..],
        &1.5_f64.to_ne_bytes(),
        &short_fingerprint_of_graphs().to_le_bytes(),
        &[0, 0, 0, 0, 0, 0, 0xd7, 1],
    ];
    assert_eq!(from_bytes::<Graphs<f64>>(&stored.concat()).unwrap(), graphs());
}
