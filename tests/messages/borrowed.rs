//! Values that hold references send as their owned forms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use mpi_datatype::prelude::*;
use mpi_datatype::{Sendable, from_bytes, to_bytes};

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
    crate::samples::assert_fails(to_bytes(&RING), "the depth limit");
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
