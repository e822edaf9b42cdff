//! The bytes of format version 1. Other programs depend on these: they must never change.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList};
use std::ffi::OsStr;
use std::iter::once;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::num::Saturating;
use std::ops::{Bound, ControlFlow};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::Sendable;
use mpi_datatype::prelude::*;

use crate::samples::*;

#[derive(Debug, PartialEq, MpiMessage)]
enum Forms {
    Leaf,
    Node {
        text: String,
        options: [Option<u8>; 2],
        units: Vec<()>,
        map: BTreeMap<u8, (u16, Box<Forms>)>,
        set: BTreeSet<i8>,
        #[mpi(serde)]
        foreign: Vec<u32>,
        #[mpi(skip)]
        skipped: u64,
    },
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn small_messages_are_pinned() {
    on_ranks(1, |world| {
        let expected =
            ["01000000ffffffff", "0200000000000000", "0000803f00000040", TILE, "000000000000d701"];
        assert_eq!(hex(&bytes_of(world, &tile(1, 2))), expected.concat());

        let forms = Forms::Node {
            text: "hi".into(),
            options: [None, Some(7)],
            units: vec![(); 2],
            map: [(3, (4, Box::new(Forms::Leaf)))].into(),
            set: [-1].into(),
            foreign: vec![1, 2],
            skipped: 0,
        };
        let expected = [
            "01000000",
            "02000000000000006869",
            "000107",
            "02000000000000000000",
            "010000000000000003040000000000",
            "0100000000000000ff",
            "0300000000000000820102",
            "590c2496facd56f6",
            "000000000000d701",
        ];
        assert_eq!(hex(&bytes_of(world, &forms)), expected.concat());
    });
}

#[test]
fn boxed_elements_have_a_fingerprint_of_their_own() {
    let hash = |words: [u64; 2]| {
        const K: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |hash: u64| hash ^ hash >> 32;
        words.iter().fold(K, |hash, word| mix((hash ^ word).wrapping_mul(K)))
    };
    on_ranks(1, |world| {
        let element = hash([101, u8::LAYOUT.fingerprint()]);
        assert_eq!(bytes_of(world, &vec![7u8])[9..17], hash([105, element]).to_le_bytes());
        assert_eq!(
            bytes_of(world, &vec![Box::new(7u8)])[9..17],
            hash([112, element]).to_le_bytes()
        );
    });
}

const TILE: &str = "f319ec7dc01041e5";

#[test]
fn a_large_block_leads_the_message() {
    on_ranks(1, |world| {
        let value = tile(1, 1 << 20);
        let bytes = bytes_of(world, &value);
        let (block, rest) = bytes.split_at(4 << 20);
        assert!(block == bytemuck::cast_slice::<f32, u8>(&value.data));
        assert_eq!(
            hex(rest),
            ["01000000ffffffff", "0000100000000080", TILE, "000040000000d701"].concat()
        );
    });
}

#[test]
fn a_receiver_accepts_either_form_at_any_size() {
    on_ranks(1, |world| {
        for len in [1, 1 << 20] {
            let value = tile(1, len);
            let bytes = bytes_of(world, &value);
            let (fingerprint, end) = (&bytes[bytes.len() - 16..][..8], &[0xd7, 1][..]);
            let (header, block) =
                (&[1, 0, 0, 0, 255, 255, 255, 255][..], bytemuck::cast_slice(&value.data));
            let count = len as u64;
            let inline = [header, &count.to_le_bytes(), block, fingerprint, &[0; 6], end];
            let leading = [
                block,
                header,
                &(count | 1 << 63).to_le_bytes(),
                fingerprint,
                &(4 * count).to_le_bytes()[..6],
                end,
            ];
            for form in [inline.concat(), leading.concat()] {
                assert!(
                    offering(world, &form, || world.this_process().receive_message::<Tile>())
                        .unwrap()
                        .0
                        == value
                );
            }
        }
    });
}

/// The recipe of docs/formats.md, for a type that travels as named parts.
fn named_fingerprint(name: &str, parts: &[(&str, u64)]) -> u64 {
    const K: u64 = 0x9e37_79b9_7f4a_7c15;
    let hash = |words: Vec<u64>| {
        let mix = |hash: u64| hash ^ hash >> 32;
        words.iter().fold(K, |hash, word| mix((hash ^ word).wrapping_mul(K)))
    };
    let spell =
        |name: &str| Vec::from_iter(once(name.len() as u64).chain(name.bytes().map(u64::from)));
    let mut structure = vec![102, parts.len() as u64];
    for (name, part) in parts {
        structure.extend(spell(name).into_iter().chain([*part]));
    }
    hash([vec![113], spell(name), vec![hash(structure)]].concat())
}

/// The body of a value's message in hexadecimal, and its fingerprint.
fn encoded(value: impl Sendable) -> (String, u64) {
    let bytes = mpi_datatype::to_bytes(&value).unwrap();
    let (body, envelope) = bytes.split_at(bytes.len() - 16);
    (hex(body), u64::from_le_bytes(envelope[..8].try_into().unwrap()))
}

#[test]
fn the_named_types_of_std_are_pinned() {
    macro_rules! pin {
        ($($value:expr => $name:literal { $($part:ident: $as:expr),* };)+) => {$(
            let parts: &[(&str, (String, u64))] = &[$((stringify!($part), encoded($as))),*];
            let body = parts.iter().map(|(_, (body, _))| body.as_str()).collect();
            let parts = Vec::from_iter(parts.iter().map(|(name, (_, part))| (*name, *part)));
            assert_eq!(encoded($value), (body, named_fingerprint($name, &parts)), $name);
        )+};
    }
    let (v4, v6) = (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST);
    let (socket4, socket6) = (SocketAddrV4::new(v4, 1), SocketAddrV6::new(v6, 1, 2, 3));
    pin! {
        Duration::new(1, 2) => "Duration" { secs: 1u64, nanos: 2u32 };
        UNIX_EPOCH - Duration::new(1, 2) => "SystemTime" { secs: -2i64, nanos: 999_999_998u32 };
        1u8..2 => "Range" { start: 1u8, end: 2u8 };
        1u8..=2 => "RangeInclusive" { start: 1u8, end: 2u8 };
        1u8.. => "RangeFrom" { start: 1u8 };
        ..2u8 => "RangeTo" { end: 2u8 };
        ..=2u8 => "RangeToInclusive" { end: 2u8 };
        .. => "RangeFull" {};
        Bound::Excluded(1u8) => "Bound" { value: Some(Err::<u8, u8>(1)) };
        ControlFlow::<u8, u16>::Break(1) => "ControlFlow" { value: Err::<u16, u8>(1) };
        Reverse(1u8) => "Reverse" { value: 1u8 };
        Ordering::Less => "Ordering" { sign: -1i8 };
        Path::new("ab") => "PathBuf" { bytes: &b"ab"[..] };
        OsStr::new("ab") => "OsString" { bytes: &b"ab"[..] };
        c"ab" => "CString" { bytes: &b"ab"[..] };
        v4 => "Ipv4Addr" { octets: [127u8, 0, 0, 1] };
        v6 => "Ipv6Addr" { octets: 1u128.to_be_bytes() };
        IpAddr::V6(v6) => "IpAddr" { value: Err::<Ipv4Addr, _>(v6) };
        socket4 => "SocketAddrV4" { ip: v4, port: 1u16 };
        socket6 => "SocketAddrV6" { ip: v6, port: 1u16, flowinfo: 2u32, scope_id: 3u32 };
        SocketAddr::V4(socket4) => "SocketAddr" { value: Ok::<_, SocketAddrV6>(socket4) };
    }
    assert_eq!(encoded(Duration::new(1, 2)).0, "010000000000000002000000");
}

#[test]
fn other_owners_are_pinned_as_boxes_and_sequences() {
    let boxed = encoded(vec![Box::new(7u8)]);
    assert_eq!(encoded(vec![Rc::new(7u8)]), boxed);
    assert_eq!(encoded(vec![Arc::new(7u8)]), boxed);
    assert_eq!(encoded(vec![Cow::Borrowed(&7u8)]), boxed);
    assert_eq!(encoded(vec![Cell::new(7u8)]), boxed);
    assert_eq!(encoded(vec![RefCell::new(7u8)]), boxed);

    let bare = encoded(vec![7u8]);
    assert_eq!(encoded(vec![&7u8]), bare);
    assert_eq!(encoded(vec![Saturating(7u8)]), bare);
    assert_eq!(encoded(LinkedList::from([7u8])), bare);
    assert_eq!(encoded(BinaryHeap::from([7u8])), bare);
}
