//! The bytes of format version 1. Other programs depend on these: they must never change.

use std::collections::{BTreeMap, BTreeSet};

use launcher::on_ranks;
use mpi::traits::*;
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
