//! `#[mpi(serde)]` fields arrive unchanged, or not at all.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;

use launcher::on_ranks;
use mpi_datatype::prelude::*;
use mpi_datatype::{Result, from_bytes, to_bytes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::samples::{assert_arrive, assert_fails};

#[derive(Debug, PartialEq, MpiMessage)]
struct Holder<T>(#[mpi(serde)] T);

trait Serde: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Serde for T {}

fn received_as<R: Serde>(sent: impl Serde) -> Result<R> {
    from_bytes::<Holder<R>>(&to_bytes(&Holder(sent))?).map(|holder| holder.0)
}

#[track_caller]
fn assert_unchanged<T: Serde + Clone + PartialEq + Debug>(value: T) {
    assert_eq!(received_as::<T>(value.clone()).unwrap(), value);
}

/// The field's CBOR.
fn cbor_of(value: impl Serde) -> Vec<u8> {
    let bytes = to_bytes(&Holder(value)).unwrap();
    bytes[8..bytes.len() - 16].to_vec()
}

fn from_cbor<T: Serde>(cbor: &[u8]) -> Result<T> {
    let other = to_bytes(&Holder(0))?;
    let bytes = [&(cbor.len() as u64).to_le_bytes(), cbor, &other[other.len() - 16..]].concat();
    from_bytes::<Holder<T>>(&bytes).map(|holder| holder.0)
}

/// serde reads what is flattened into a buffer of its own first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat<T> {
    #[serde(flatten)]
    inner: Named<T>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Named<T> {
    value: T,
}

fn flat<T>(value: T) -> Flat<T> {
    Flat { inner: Named { value } }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Link(Option<Box<Link>>);

fn chain(links: usize) -> Link {
    (0..links).fold(Link(None), |rest, _| Link(Some(Box::new(rest))))
}

#[test]
fn nested_options_reach_another_rank() {
    on_ranks(2, |world| assert_arrive(world, &[None, Some(None), Some(Some(7_u8))].map(Holder)));
}

#[test]
fn every_null_keeps_its_somes() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Unit;

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Shape<T> {
        Bare,
        Newtype(T),
        Tuple(T, T),
        Struct { value: T },
    }

    let depths = [None, Some(None), Some(Some(None)), Some(Some(Some(u128::MAX)))];
    assert_unchanged(depths);
    assert_unchanged((Some(()), (), Some(Unit), Unit, Some(PhantomData::<u8>), None::<()>));
    assert_unchanged(BTreeMap::from([(None, Some(())), (Some(None::<u8>), None)]));
    assert_unchanged([chain(0), chain(1), chain(100)]);
    assert_unchanged(Some(serde_json::Value::Null));
    assert_unchanged(flat([None, Some(None), Some(Some(())), None]));
    let null = Some(None::<u8>);
    let shapes = [Shape::Bare, Shape::Newtype(null), Shape::Tuple(None, null)];
    assert_unchanged((shapes, Some(Shape::Struct { value: null })));
    assert_fails(received_as::<Link>(chain(257)), "the limit is 256");
}

#[test]
fn a_field_that_is_ignored_does_not_shift_the_notes() {
    #[derive(Serialize, Deserialize)]
    struct Wider {
        extra: (Option<()>, (), f32),
        value: [Option<()>; 2],
    }

    let sent = Wider { extra: (Some(()), (), f32::NAN), value: [None, Some(())] };
    assert_eq!(received_as::<Named<[Option<()>; 2]>>(sent).unwrap().value, [None, Some(())]);
}

#[test]
fn floats_keep_their_bits() {
    let singles = [0x7fa0_0001, 0xff80_0001, 0x7fc0_0000, 0xffc1_2345, 0x8000_0000, 1, 0x7f80_0000];
    let floats = singles.map(f32::from_bits);
    assert_eq!(received_as::<[f32; 7]>(floats).unwrap().map(f32::to_bits), singles);
    let got = received_as::<Flat<[f32; 7]>>(flat(floats)).unwrap();
    assert_eq!(got.inner.value.map(f32::to_bits), singles);

    let doubles = [0x7ff0_0000_0000_0001, 0xfff4_0000_0000_0000, 0x7ff8_0000_0000_0000, 1 << 63, 1];
    let floats = doubles.map(f64::from_bits);
    assert_eq!(received_as::<[f64; 5]>(floats).unwrap().map(f64::to_bits), doubles);
}

#[test]
fn a_number_that_would_change_is_an_error() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Single(f32),
        Double(f64),
    }

    assert_fails(received_as::<f32>(1e300), "1e300 would become inf");
    for number in [-1e300, 1e-300, 0.1, 16_777_217.0, f64::from_bits(0x7ff8_0000_0000_0001)] {
        assert_fails(received_as::<Vec<Option<f32>>>([Some(number)]), "would become");
        assert_fails(received_as::<Flat<f32>>(flat(number)), "would become");
        assert_fails(received_as::<Either>(Either::Double(number)), "would become");
    }
    assert_fails(received_as::<Flat<f32>>(flat(16_777_217)), "would become");
    assert_fails(received_as::<Flat<f64>>(flat(u64::MAX)), "would become");
    assert_fails(received_as::<f64>(u64::MAX), "serde failed");
    assert_fails(received_as::<u8>(256), "serde failed");
    assert_fails(received_as::<u32>(-1), "serde failed");
    assert_fails(received_as::<i64>(1.5), "serde failed");
}

#[test]
fn a_number_that_fits_arrives() {
    assert_eq!(received_as::<[f32; 2]>([1.5, f64::INFINITY]).unwrap(), [1.5, f32::INFINITY]);
    assert_eq!(received_as::<f64>(0.1_f32).unwrap(), f64::from(0.1_f32));
    assert_unchanged(flat((0.1_f64, 0.1_f32, u64::MAX, u64::MAX as f64)));
    assert_unchanged(serde_json::json!({ "pi": [3.1, 1e300], "none": null }));
}

#[test]
fn notes_are_pinned_and_only_there_when_needed() {
    assert_eq!(cbor_of((None::<u8>, (), Some(1), f32::NAN)), *b"\x84\xf6\xf6\x01\xf9\x7e\x00");
    assert_eq!(cbor_of([None, Some(None::<u8>)]), *b"\x82\xf6\xf6\x81\x82\x01\x01");
    assert_eq!(
        cbor_of((Some(Some(())), f32::from_bits(0x7f80_0001))),
        *b"\x82\xf6\xfa\x7f\xc0\x00\x01\x82\x82\x00\x02\x82\x01\x1a\x7f\x80\x00\x01"
    );
    assert_eq!(from_cbor::<Option<Option<u8>>>(b"\xf6").unwrap(), None);
}

#[test]
fn false_notes_are_errors() {
    assert_fails(from_cbor::<Option<()>>(b"\xf6\x81\x82\x01\x01"), "belongs to no null");
    assert_fails(from_cbor::<Option<()>>(b"\xf6\x81\x82\x00\x00"), "stands in 0");
    assert_fails(from_cbor::<f32>(b"\xf9\x7e\x00\x81\x82\x00\x01"), "no signalling NaN");
    assert_fails(from_cbor::<Option<()>>(b"\xf6\x81\x82\x00\x01\x00"), "left over");
    assert_fails(from_cbor::<u8>(b"\x01\x02"), "serde failed");
}

/// The usual way to tell an absent field from a null one: its reader adds the outer `Some`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
struct Patch<T> {
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    change: Option<T>,
    plain: Option<Option<u32>>,
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> std::result::Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[test]
fn a_reader_that_adds_its_own_some_gets_the_same_value_or_an_error() {
    let options = [None, Some(None), Some(Some(7))];
    let patches = options.map(|change| options.map(|plain| Patch::<Option<u32>> { change, plain }));
    assert_unchanged(vec![patches; 100]);
    let deeper = Patch::<Option<Option<u32>>> { change: Some(None), plain: None };
    assert_fails(received_as::<Patch<Option<Option<u32>>>>(deeper), "number of `Some`s");
    assert_fails(received_as::<Option<u32>>(Some(None::<u32>)), "number of `Some`s");
}
