//! Values that hold references send as their owned forms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Sendable, SendsAs, from_bytes, to_bytes};

use crate::samples::assert_fails;

#[track_caller]
fn assert_sends_as<M>(borrowed: &(impl Sendable + ?Sized), owned: M)
where
    M: MpiMessage + PartialEq + Debug,
{
    assert_eq!(from_bytes::<M>(&to_bytes(borrowed).unwrap()).unwrap(), owned);
}

#[derive(MpiMessage, Debug, PartialEq)]
struct Report<T> {
    step: u32,
    data: Vec<T>,
    title: String,
    unit: String,
}

#[derive(MpiMessage)]
struct ReportRef<'a, 'b, T> {
    step: &'a u32,
    data: &'a [T],
    title: &'b str,
    unit: &'static str,
}

fn report(len: usize) -> Report<f64> {
    Report { step: 3, data: vec![0.5; len], title: "heat".into(), unit: "K".into() }
}

fn borrow<T>(report: &Report<T>) -> ReportRef<'_, '_, T> {
    ReportRef { step: &report.step, data: &report.data, title: &report.title, unit: "K" }
}

#[test]
fn references_inside_std_types_send_as_their_referents() {
    let (mut numbers, text) = (vec![1u16, 2, 3], String::from("text"));
    assert_sends_as(&(7u32, &numbers, "text"), (7u32, numbers.clone(), text.clone()));
    assert_sends_as(&&&numbers[1..], vec![2u16, 3]);
    assert_sends_as(&Some(&mut numbers), Some(vec![1u16, 2, 3]));
    assert_sends_as(&["a", "b"][..], vec!["a".to_owned(), "b".to_owned()]);
    assert_sends_as(&BTreeMap::from([("text", &1u8)]), BTreeMap::from([(text, 1u8)]));
    assert_sends_as(Path::new("/a"), PathBuf::from("/a"));
}

#[test]
fn references_to_datatypes_send_as_the_image_that_the_owned_form_is() {
    assert_sends_as(&(1u8, &2.5f64, &3u16, &()), (1u8, 2.5f64, 3u16, ()));
    assert_sends_as(&(&true, (&'x', [&4u64, &5])), (true, ('x', [4u64, 5])));
    assert_sends_as(&vec![&(); 3], vec![(); 3]);
    assert_sends_as(&vec![Box::new(&1u8)], vec![Box::new(1u8)]);
    let wide = [0.5f64; 10_000];
    assert_sends_as(&(1u8, &wide), (1u8, wide));
    for len in [0, 3, 10_000] {
        let pairs: Vec<(u8, u32)> = (0..len).map(|at| (at as u8, at)).collect();
        assert_sends_as(&pairs.iter().collect::<Vec<_>>(), pairs.clone());
        assert_sends_as(&pairs.iter().map(|(a, b)| (a, b)).collect::<Vec<_>>(), pairs.clone());
    }
}

#[test]
fn a_derived_type_that_borrows_has_the_bytes_of_its_owned_form() {
    #[derive(MpiMessage)]
    enum Outer<'a> {
        Nothing,
        Some(ReportRef<'a, 'a, f64>),
    }

    #[derive(MpiMessage)]
    enum Owned {
        Nothing,
        Some(Report<f64>),
    }

    for len in [0, 5, 100_000] {
        let report = report(len);
        assert!(to_bytes(&borrow(&report)) == to_bytes(&report));
        assert!(to_bytes(&Outer::Some(borrow(&report))) == to_bytes(&Owned::Some(report)));
    }
    assert_eq!(to_bytes(&Outer::Nothing), to_bytes(&Owned::Nothing));
}

#[test]
fn a_chain_of_references_has_the_depth_limit_of_boxes() {
    #[derive(MpiMessage)]
    struct Link<'a>(u8, Option<&'a Link<'a>>);

    #[derive(MpiMessage, Debug, PartialEq)]
    struct Owned(u8, Option<Box<Owned>>);

    assert_sends_as(&Link(1, Some(&Link(2, None))), Owned(1, Some(Box::new(Owned(2, None)))));
    static RING: Link<'static> = Link(0, Some(&RING));
    assert_fails(to_bytes(&RING), "the depth limit");
}

#[test]
fn a_lifetime_alone_does_not_stop_a_receive() {
    #[derive(MpiMessage, Debug, PartialEq, Clone)]
    struct Node<'a, 'b> {
        name: Cow<'a, str>,
        other: Cow<'b, str>,
        children: Vec<Node<'a, 'b>>,
        marker: PhantomData<&'a *mut u8>,
    }

    let node =
        |children| Node { name: "a".into(), other: "b".into(), children, marker: PhantomData };
    let tree = node(vec![node(vec![])]);
    assert_sends_as(&tree, tree.clone());
}

/// It cannot travel.
#[derive(Debug, PartialEq)]
struct Local;

#[derive(MpiDatatype, Debug, PartialEq)]
#[repr(C)]
struct Marker<T>(u8, PhantomData<T>);

fn marker<T>(number: u8) -> Marker<T> {
    Marker(number, PhantomData)
}

#[test]
fn a_reference_that_a_field_only_names_asks_nothing_of_its_referent() {
    #[derive(MpiMessage, Debug, PartialEq)]
    struct Message<'a, 'b, T>(Marker<&'a T>, Marker<&'b T>, Vec<Marker<&'a [T]>>, Vec<Self>);

    #[derive(MpiDatatype, Debug, PartialEq)]
    #[repr(C)]
    struct Datatype<'a, T>(Marker<&'a T>);

    let message = || Message::<Local>(marker(1), marker(2), vec![marker(3)], vec![]);
    assert_sends_as(&message(), message());
    assert_sends_as(&Datatype::<Local>(marker(4)), Datatype::<Local>(marker(4)));
}

#[test]
fn generic_fields_that_differ_only_in_a_lifetime_send_their_referents() {
    #[derive(MpiMessage)]
    struct Borrowed<'a, 'b, T>(Option<&'a T>, Option<&'b T>, Vec<&'a Self>);

    #[derive(MpiMessage, Debug, PartialEq)]
    struct Owned(Option<u8>, Option<u8>, Vec<Owned>);

    assert_sends_as(&Borrowed(Some(&1u8), None, vec![]), Owned(Some(1), None, vec![]));
}

#[test]
fn an_empty_bound_lets_a_cycle_with_a_lifetime_be_received() {
    #[derive(MpiMessage, Debug, PartialEq)]
    #[mpi(bound = "")]
    struct Folder<'a>(Vec<Entry<'a>>, PhantomData<&'a ()>);

    #[derive(MpiMessage, Debug, PartialEq)]
    struct Entry<'a>(Cow<'a, str>, Option<Folder<'a>>);

    #[derive(MpiMessage, Debug, PartialEq)]
    struct Label<'a, T>(Marker<&'a T>);

    #[derive(MpiMessage, Debug, PartialEq)]
    #[mpi(bound = "")]
    struct Tree<'a, T>(Vec<(Self, Label<'a, T>)>);

    let entry = || Entry("a".into(), Some(Folder(vec![Entry("b".into(), None)], PhantomData)));
    assert_sends_as(&entry(), entry());
    let tree = || Tree::<Local>(vec![(Tree(vec![]), Label(marker(1)))]);
    assert_sends_as(&tree(), tree());
}

impl<T: MpiMessage> SendsAs<Report<T>> for ReportRef<'_, '_, T> {}

#[test]
fn calls_take_borrowed_values_and_return_owned_ones() {
    on_ranks(2, |world| {
        let (me, other) = (world.rank() as usize, world.process_at_rank(1 - world.rank()));
        for len in [4, 100_000] {
            let numbers: Vec<usize> = (0..len).collect();
            let all = world.all_gather_messages(&numbers[me..]).unwrap();
            assert!(all == [&numbers[..], &numbers[1..]]);
            let parts = [&numbers[..2], &numbers[2..]];
            assert!(world.all_to_all_messages(&parts).unwrap() == [parts[me]; 2]);

            let owned = (7u32, numbers.clone(), "text".to_owned());
            let borrowed = (7u32, &numbers, "text");
            assert!(owned == other.send_receive_message(&borrowed, &other).unwrap().0);
            assert!(world.all_gather_messages(&borrowed).unwrap()[1] == owned);
            assert_eq!(world.all_gather_messages(&(1u8, &len)).unwrap(), [(1, len); 2]);

            let report = report(len);
            let all = world.process_at_rank(0).gather_messages(&borrow(&report)).unwrap();
            assert!(
                all.map(|all| all[0] == report && all[1] == report) == (me == 0).then_some(true)
            );

            let moved = world.exchange_messages(&[(0, Cow::from(&numbers[1..]))]).unwrap().len();
            assert_eq!(moved, [2, 0][me]);
        }
        assert_eq!(world.all_gather_messages(["a", "b"][me]).unwrap(), ["a", "b"]);
    });
}

#[test]
fn a_false_owned_form_fails_on_every_rank() {
    #[derive(MpiMessage)]
    struct Other<'a>(&'a str);

    impl SendsAs<Report<f64>> for Other<'_> {}

    on_ranks(2, |world| {
        let all = match world.rank() {
            0 => world.all_gather_messages(&Other("text")),
            _ => world.all_gather_messages(&report(1)),
        };
        assert_fails(all, "does not send as `Report<f64>`");
    });
}

#[test]
fn an_owned_form_from_another_cycle_fails() {
    #[derive(MpiMessage, Debug, Default)]
    #[mpi(bound = "T: MpiMessage")]
    struct Node<T> {
        edges: Vec<Edge<T>>,
        value: T,
    }

    #[derive(MpiMessage, Debug, Default)]
    struct Edge<T> {
        to: Node<T>,
    }

    #[derive(MpiMessage, Debug, Default)]
    struct Graphs<T>(Node<u64>, Node<f64>, Edge<T>);

    #[derive(MpiMessage)]
    struct GraphsRef<'a>(&'a Node<u64>, &'a Node<f64>, &'a Edge<f64>);

    impl SendsAs<Graphs<f64>> for GraphsRef<'_> {}
    impl SendsAs<Graphs<u64>> for GraphsRef<'_> {}

    on_ranks(2, |world| {
        let mut owned = Graphs::<f64>::default();
        owned.2.to.value = 1.5;
        let borrowed = GraphsRef(&owned.0, &owned.1, &owned.2);
        let all: Vec<Graphs<f64>> = world.all_gather_messages(&borrowed).unwrap();
        assert_eq!(all[1].2.to.value, 1.5);
        assert_fails(
            world.all_gather_messages::<Graphs<u64>>(&borrowed),
            "does not send as `Graphs<u64>`",
        );
    });
}

#[test]
fn owned_arguments_infer_their_types_from_either_side() {
    fn generic<M: MpiMessage>(world: &impl Communicator, value: &M) -> M {
        let all = world.all_gather_messages(value).unwrap();
        world.all_to_all_messages(&all).unwrap().remove(0)
    }

    fn send_any<M: MpiMessage + ?Sized>(world: &impl Communicator, value: &M) -> String {
        world.this_process().send_receive_message(value, &world.this_process()).unwrap().0
    }

    on_ranks(1, |world| {
        let root = world.process_at_rank(0);
        assert_eq!((generic(world, &1u8), send_any(world, "text")), (1, "text".to_owned()));
        let wide: Vec<u64> = world.all_gather_messages(&(1 << 40)).unwrap();
        let pairs: Vec<(u8, Vec<f32>)> = world.all_gather_messages(&(1, Vec::new())).unwrap();
        let none: Option<Vec<Option<char>>> = root.gather_messages(&None).unwrap();
        assert_eq!((wide, pairs, none), (vec![1 << 40], vec![(1, vec![])], Some(vec![None])));
        assert_eq!(world.all_gather_messages::<Vec<u8>>(&vec![1]).unwrap()[0].len(), 1);
        assert_eq!(world.all_to_all_messages::<u8>(&[200]).unwrap(), [200]);
        assert_eq!(world.all_gather_messages(&vec![0.5]).unwrap()[0].len(), 1);
        assert!(world.exchange_messages::<u8>(&[]).unwrap().is_empty());
        let missing: mpi_datatype::Result<Vec<u8>> = root.scatter_messages(None);
        assert_fails(missing, "was given `None` on its root");
    });
}

#[test]
fn an_argument_that_inference_cannot_reach_needs_one_word_more() {
    on_ranks(1, |world| {
        let mut boxed = Box::new("text".to_owned());
        assert_eq!(world.all_gather_messages::<String>(&*boxed).unwrap(), ["text"]);
        let exclusive = &mut *boxed;
        assert_eq!(world.all_gather_messages::<String>(&exclusive).unwrap(), ["text"]);
        assert_eq!(world.all_gather_messages(&(1..4).sum::<u32>()).unwrap(), [6]);
        assert_fails(world.all_to_all_messages::<u8>(&[0u8; 0]), "was given 0 parts");
    });
}
