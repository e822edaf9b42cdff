//! `to_bytes` and `from_bytes`. Only the test that compares them with a send starts MPI.

use std::mem::MaybeUninit;

use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Fault, from_bytes, to_bytes};

use crate::samples::*;

#[test]
fn the_bytes_are_those_of_a_message() {
    launcher::on_ranks(1, |world| {
        for len in LENGTHS {
            let value = (tile(1, len), "x".repeat(len), tile(2, len));
            let bytes = to_bytes(&value).unwrap();
            assert!(bytes == bytes_of(world, &value));
            assert!(from_bytes(&bytes) == Ok(value));
        }
    });
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C, u8)]
enum Slot {
    Short(u8) = 1,
    Long([(u8, u32); 2]) = 2,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[mpi(send_padding)]
#[repr(C, align(16))]
struct Gappy {
    first: u8,
    slots: [Slot; 2],
}

/// Values in which every byte of a field is below 3, and every other byte 0xff.
fn dirty(len: usize) -> Vec<Gappy> {
    let clean = Gappy { first: 1, slots: [Slot::Short(1), Slot::Long([(1, 0x0101_0101); 2])] };
    let mut image = to_bytes(&clean).unwrap();
    image.truncate(size_of::<Gappy>());
    image.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = 0xff);
    let mut values = Vec::<Gappy>::with_capacity(len);
    for value in &mut values.spare_capacity_mut()[..len] {
        let value = MaybeUninit::as_mut_ptr(value).cast::<u8>();
        // SAFETY: the image has the size of a value.
        unsafe { value.copy_from_nonoverlapping(image.as_ptr(), image.len()) };
    }
    // SAFETY: the images differ from that of `clean` only in their padding.
    unsafe { values.set_len(len) };
    values
}

#[test]
fn padding_is_written_as_zeros() {
    for len in [1, 100, 2000] {
        // A leading block, a block in the body, and single images.
        let value = (dirty(len), dirty(len), dirty(len));
        let bytes = to_bytes(&(&value.0, &value.1, value.2.iter().collect::<Vec<_>>())).unwrap();
        let body = &bytes[..bytes.len() - 16];
        assert!(!body.contains(&0xff));
        assert_eq!(
            body.iter().filter(|&&byte| byte == 1).count(),
            3 * (13 * len + usize::from(len == 1))
        );
        assert!(from_bytes(&bytes) == Ok(value));
    }
}

#[test]
fn bad_bytes_are_errors() {
    let bytes = to_bytes(&road(3, 0, 5)).unwrap();
    for end in 0..bytes.len() {
        assert!(matches!(from_bytes::<Road>(&bytes[..end]), Err(Error::Decode { .. })));
    }
    let mut flag = to_bytes(&vec![true]).unwrap();
    flag[8] = 2;
    let text = "cannot read `Vec<bool>` from the bytes: at `[0]`, 2 is not a valid `bool`";
    assert_fails(from_bytes::<Vec<bool>>(&flag), text);
}

#[test]
fn another_type_is_named_where_it_can_be_known() {
    let sent = |bytes: &[u8]| match from_bytes::<Tile>(bytes) {
        Err(Error::Decode { fault: Fault::OtherType { sent, .. }, .. }) => sent,
        other => panic!("{other:?}"),
    };
    assert_eq!(sent(&to_bytes(&[0.5f32][..]).unwrap()).unwrap(), "Vec<f32>");
    assert_fails(from_bytes::<Tile>(&to_bytes("text").unwrap()), "which matches `String`;");

    let mut bytes = to_bytes(&road(0, 0, 0)).unwrap();
    assert_eq!(sent(&bytes).unwrap(), "Road");
    *bytes.iter_mut().nth_back(10).unwrap() ^= 1;
    assert_eq!(sent(&bytes), None);
}
