//! The plain data of `std`, and `#[mpi(with)]` for all else.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, LinkedList};
use std::convert::Infallible;
use std::ffi::{CStr, CString, OsString};
use std::net::{IpAddr, SocketAddr};
use std::num::Saturating;
use std::ops::{Bound, ControlFlow, Range};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use launcher::on_ranks;
use mpi_datatype::prelude::*;
use mpi_datatype::{SendsAs, from_bytes, to_bytes};

use crate::samples::*;

#[test]
fn plain_data_arrives() {
    on_ranks(2, |world| {
        let span = Duration::new(5, 999_999_999);
        assert_arrive(world, &[span, Duration::ZERO, Duration::MAX]);
        assert_arrive(world, &[UNIX_EPOCH + span, UNIX_EPOCH - span, UNIX_EPOCH]);
        let not_text = OsString::from_vec(vec![b'a', 0xff]);
        assert_arrive(world, &[PathBuf::from("/a/b"), not_text.clone().into()]);
        assert_arrive(world, &[(not_text, CString::from(c"text"))]);
        assert_arrive(world, &[(1..9usize, 'a'..='z', 0.5.., ..-1i8, ..=span, ..)]);
        assert_arrive(world, &[Bound::Included(1), Bound::Excluded(1), Bound::Unbounded]);
        assert_arrive(world, &[ControlFlow::Break(1u8), ControlFlow::Continue(span)]);
        assert_arrive(world, &[Ordering::Less, Ordering::Equal, Ordering::Greater]);
        assert_arrive(
            world,
            &[(Reverse("r".to_owned()), Saturating(7u8), Ok::<u8, Infallible>(1))],
        );
        assert_arrive(world, &["127.0.0.1", "::1"].map(|ip| ip.parse::<IpAddr>().unwrap()));
        let addresses = ["127.0.0.1:80", "[::1%3]:8"];
        assert_arrive(world, &addresses.map(|address| address.parse::<SocketAddr>().unwrap()));
    });
}

#[test]
fn owners_arrive_at_any_size() {
    on_ranks(2, |world| {
        let tiles = LENGTHS.map(|len| tile(1, len));
        assert_arrive(world, &tiles.clone().map(Arc::new));
        assert_arrive(world, &tiles.clone().map(|tile| Rc::new(RefCell::new(tile))));
        assert_arrive(world, &tiles.clone().map(|tile| Arc::<[f32]>::from(tile.data)));
        assert_arrive(world, &tiles.clone().map(|tile| LinkedList::from_iter(tile.data)));
        assert_arrive(world, &tiles.each_ref().map(|tile| Cow::Borrowed(&tile.data[..])));
        assert_arrive(world, &tiles.each_ref().map(Cow::Borrowed));
        assert_arrive(world, &LENGTHS.map(|len| Rc::<str>::from("é".repeat(len))));
        assert_arrive(world, &[(Arc::<Path>::from(Path::new("/a")), Box::<CStr>::from(c"b"))]);
        assert_arrive(world, &[vec![Cell::new(1u8)], vec![Cell::new(2); 5000]]);
    });
}

#[test]
fn owners_are_their_contents_and_plain_types_are_not_their_parts() {
    let bytes = to_bytes(&vec![2u32, 9, 4]).unwrap();
    assert_eq!(*from_bytes::<Arc<[u32]>>(&bytes).unwrap(), [2, 9, 4]);
    assert_eq!(from_bytes::<BinaryHeap<u32>>(&bytes).unwrap().into_sorted_vec(), [2, 4, 9]);
    assert_fails(from_bytes::<Vec<Rc<u32>>>(&bytes), "a different type");
    assert_fails(from_bytes::<Range<u8>>(&to_bytes(&(1u8..=2)).unwrap()), "a different type");
    assert_fails(from_bytes::<SystemTime>(&to_bytes(&Duration::ZERO).unwrap()), "a different type");
}

#[test]
fn impossible_values_are_refused() {
    fn patched<T: MpiMessage>(value: T, at: usize, patch: &[u8]) -> mpi_datatype::Result<T> {
        let mut bytes = to_bytes(&value).unwrap();
        bytes[at..at + patch.len()].copy_from_slice(patch);
        from_bytes(&bytes)
    }
    assert_fails(patched(Duration::MAX, 8, &[0xff; 4]), "not a valid `Duration`: 4294967295 nano");
    assert_fails(patched(UNIX_EPOCH, 8, &[0xff; 4]), "not a valid `SystemTime`");
    assert_fails(patched(Ordering::Less, 0, &[2]), "not a valid `Ordering`");
    assert_fails(patched(CString::from(c"ab"), 8, &[0]), "not a valid `CString`");
    assert_fails(patched(None::<Infallible>, 0, &[1]), "the type has no values");

    let mut used = 1..=1;
    used.next();
    assert_fails(to_bytes(&used), "iterated to its end");
    let cell = RefCell::new(1);
    let _borrow = cell.borrow_mut();
    assert_fails(to_bytes(&cell), "mutably borrowed");

    #[derive(MpiMessage)]
    struct Ring(RefCell<Option<Rc<Ring>>>);
    let ring = Rc::new(Ring(RefCell::new(None)));
    ring.0.replace(Some(ring.clone()));
    assert_fails(to_bytes(&ring), "the depth limit");
    ring.0.take();
}

#[test]
fn a_cell_may_change_while_its_message_is_in_flight() {
    use mpi::traits::*;
    on_ranks(1, |world| {
        let (me, cell) = (world.this_process(), RefCell::new(vec![1u8; 1 << 20]));
        mpi::request::scope(|scope| {
            let sending = me.immediate_send_message(scope, &cell).unwrap();
            cell.borrow_mut().fill(2);
            assert!(me.receive_message::<Vec<u8>>().unwrap().0 == vec![1; 1 << 20]);
            sending.wait().unwrap();
        });
    });
}

/// Neither `Pod` nor serde, and with private fields.
mod other_crate {
    #[derive(Debug, PartialEq)]
    pub struct Record {
        name: String,
        samples: Vec<f64>,
    }

    impl Record {
        pub fn new(name: String, samples: Vec<f64>) -> Result<Self, &'static str> {
            if name.is_empty() { Err("it has no name") } else { Ok(Self { name, samples }) }
        }

        pub fn name(&self) -> &str {
            &self.name
        }

        pub fn samples(&self) -> &[f64] {
            &self.samples
        }
    }

    #[derive(Debug, PartialEq)]
    pub struct Stack<T>(pub Vec<T>);
}
use other_crate::{Record, Stack};

mod record {
    use super::Record;

    pub fn to_message(record: &Record) -> (&str, &[f64]) {
        (record.name(), record.samples())
    }

    pub fn from_message((name, samples): (String, Vec<f64>)) -> Result<Record, &'static str> {
        Record::new(name, samples)
    }
}

mod stack {
    use super::Stack;

    pub fn to_message<T: Clone>(stack: &Stack<T>) -> Vec<T> {
        stack.0.clone()
    }

    pub fn from_message<T>(items: Vec<T>) -> Stack<T> {
        Stack(items)
    }
}

#[derive(MpiMessage, Debug, PartialEq)]
#[mpi(bound = "T: MpiMessage + Clone")]
enum Entry<T> {
    Record(#[mpi(with = "record")] Record),
    Stack {
        #[mpi(with = "stack")]
        stack: Stack<T>,
        after: Vec<u8>,
    },
}

#[test]
fn a_foreign_record_travels_through_with() {
    on_ranks(2, |world| {
        for len in LENGTHS {
            let record = Record::new("r".into(), vec![0.5; len]).unwrap();
            let stack = Entry::Stack { stack: Stack(vec![7u32; len]), after: vec![1; len] };
            assert_arrive(world, &[Entry::Record(record), stack]);
        }
    });
}

#[test]
fn a_conversion_may_refuse_and_must_match() {
    #[derive(MpiMessage)]
    struct Raw((String, Vec<f64>));

    #[derive(MpiMessage)]
    struct Converted(#[mpi(with = "record")] Record);

    let nameless = to_bytes(&Raw((String::new(), vec![]))).unwrap();
    assert_fails(
        from_bytes::<Converted>(&nameless),
        "at `0`, not a valid `Record`: it has no name",
    );

    mod mismatched {
        #[derive(mpi_datatype::MpiMessage)]
        pub struct Narrow(u8);

        pub fn to_message(number: &u64) -> Narrow {
            Narrow(*number as u8)
        }

        pub fn from_message(number: u64) -> u64 {
            number
        }
    }
    impl SendsAs<u64> for mismatched::Narrow {}

    #[derive(MpiMessage)]
    struct Wrong(#[mpi(with = "mismatched")] u64);
    assert_fails(to_bytes(&Wrong(1)), "`Narrow` does not send as `u64`");
}
