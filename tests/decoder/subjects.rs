//! The message types on trial.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::CString;
use std::net::IpAddr;
use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mpi_datatype::prelude::*;
use serde::{Deserialize, Serialize};

use crate::sample::{Maker, Sample, bits};
use crate::trial::Subject;

macro_rules! structs {
    ($($(#[$attribute:meta])* $name:ident { $($(#[$route:meta])* $field:ident: $type:ty),* })+) => {$(
        $(#[$attribute])*
        pub struct $name { $($(#[$route])* $field: $type),* }

        impl Sample for $name {
            fn make(_maker: &mut Maker) -> Self {
                Self { $($field: _maker.make()),* }
            }

            fn trace(&self, _trace: &mut Vec<u8>) {
                $(self.$field.trace(_trace);)*
            }
        }
    )+};
}

macro_rules! enums {
    ($($(#[$attribute:meta])* $name:ident {
        $($variant:ident { $($field:ident: $type:ty),* } = $tag:literal),+
    })+) => {$(
        $(#[$attribute])*
        pub enum $name { $($variant { $($field: $type),* } = $tag),+ }

        impl Sample for $name {
            fn make(maker: &mut Maker) -> Self {
                let variants: &[fn(&mut Maker) -> Self] =
                    &[$(|_maker| Self::$variant { $($field: _maker.make()),* }),+];
                variants[maker.rng.usize(..variants.len())](maker)
            }

            fn trace(&self, trace: &mut Vec<u8>) {
                // SAFETY: each of these enums has a `u8` tag.
                let tag: u8 = unsafe { bits(self) };
                assert!([$($tag),+].contains(&tag), "a `{}` has the tag {tag}", stringify!($name));
                trace.push(tag);
                match self {
                    $(Self::$variant { $($field),* } => { $($field.trace(trace);)* })+
                }
            }
        }
    )+};
}

enums! {
    #[derive(MpiDatatype)] #[repr(u8)]
    Colour { Red {} = 0, Green {} = 1, Blue {} = 2 }

    #[derive(MpiDatatype)] #[repr(C, u8)]
    Link { Here {} = 1, Ghost { rank: NonZero<u16>, seen: bool } = 4, Far { at: f64, by: char } = 6 }

    // One block, whose element and whose neighbours differ from variant to variant.
    #[derive(MpiMessage)] #[repr(u8)]
    Either {
        Nothing {} = 0,
        Bytes { data: Vec<u8> } = 1,
        Text { text: String, done: bool } = 2,
        Numbers { before: [u64; 5], data: Vec<f64> } = 3,
        Cells { cells: Vec<Cell>, after: Link } = 4,
        Triples { data: Vec<[u8; 3]> } = 5
    }
}

structs! {
    #[derive(MpiDatatype)] #[repr(C)]
    Cell { alive: bool, letter: char, colours: [Colour; 2], link: Link }

    #[derive(MpiDatatype)] #[repr(C, align(64))]
    Aligned { flag: bool, wide: i128 }

    #[derive(MpiMessage)]
    Tile { header: Cell, data: Vec<f32>, last: Option<bool> }

    #[derive(MpiMessage)]
    Traffic { t: u32, cars: Vec<Cell>, caps: Vec<(u64, f32)>, note: String }

    // Blocks around an enum, and around a part whose size a receiver cannot foresee.
    #[derive(MpiMessage)]
    Mesh { flags: Vec<bool>, kind: Either, names: BTreeMap<u8, u8>, links: Box<[Link]>, text: String }

    #[derive(MpiMessage)]
    Forest { #[mpi(serde)] trees: Vec<SerdeTree> }

    #[derive(Serialize, Deserialize)] #[serde(transparent)]
    SerdeTree { children: Vec<SerdeTree> }

    #[derive(MpiMessage)]
    Tree { label: Colour, children: Vec<Tree> }

    #[derive(MpiMessage)]
    List { text: String, next: Option<Box<List>> }

    #[derive(MpiMessage)]
    Unit {}

    #[derive(MpiMessage)]
    Plain { span: Range<Duration>, time: SystemTime, order: Ordering, host: IpAddr, name: CString }

    #[derive(MpiMessage)]
    Converted { #[mpi(with = "as_text")] text: Box<str>, flags: Vec<bool> }

    #[derive(MpiMessage)]
    Unsent { #[mpi(skip)] cache: Cache }

    #[derive(MpiMessage)]
    Routes {
        #[mpi(pod)] pod: [u16; 3],
        #[mpi(serde)] foreign: BTreeMap<String, (Option<u32>, Vec<()>)>,
        #[mpi(serde)] varied: Result<(i128, char), (f64, Box<str>)>,
        #[mpi(skip)] cache: Cache,
        flags: Vec<bool>
    }
}

/// On the heap, so that a leak or a second drop shows.
#[derive(Default)]
pub struct Cache(Box<u8>);

impl Sample for Cache {
    fn make(_: &mut Maker) -> Self {
        Self::default()
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        self.0.trace(trace);
    }
}

mod as_text {
    pub fn to_message(text: &str) -> &str {
        text
    }

    pub fn from_message(text: String) -> Box<str> {
        text.into()
    }
}

/// A flipped bit breaks its rule, and so does an emptied target.
#[derive(MpiMessage)]
#[mpi(validate = "Self::check")]
pub struct Counted(u64, Vec<Even>);

#[derive(MpiDatatype)]
#[mpi(validate = "Self::check")]
#[repr(C)]
pub struct Even(bool, u32);

impl Counted {
    fn check(&self) -> Result<(), &str> {
        if self.0 == self.1.len() as u64 { Ok(()) } else { Err("miscounted") }
    }
}

impl Even {
    fn check(&self) -> Result<(), &str> {
        self.0.traced();
        if self.1.is_multiple_of(2) { Ok(()) } else { Err("odd") }
    }
}

impl Sample for Counted {
    fn make(maker: &mut Maker) -> Self {
        let evens = maker.make::<Vec<(bool, u32)>>().into_iter().map(|(a, b)| Even(a, b & !1));
        Self(evens.len() as u64, evens.collect())
    }

    fn trace(&self, trace: &mut Vec<u8>) {
        self.check().unwrap();
        for even in &self.1 {
            even.check().unwrap();
            (even.0, even.1).trace(trace);
        }
    }
}

pub const SUBJECTS: &[Subject] = &[
    Subject::of::<Cell>(),
    Subject::of::<Box<[Cell; 1100]>>(),
    Subject::of::<Vec<bool>>(),
    Subject::of::<Vec<Cell>>(),
    Subject::of::<Box<[Aligned]>>(),
    Subject::of::<VecDeque<NonZero<u16>>>(),
    Subject::of::<String>(),
    Subject::of::<(Box<str>, Colour)>(),
    Subject::of::<Tile>(),
    Subject::of::<Either>(),
    Subject::of::<Option<Box<[Vec<char>; 1]>>>(),
    Subject::of::<Result<Vec<u32>, String>>(),
    Subject::of::<Traffic>(),
    Subject::of::<Mesh>(),
    Subject::of::<Vec<Either>>(),
    Subject::of::<[Vec<Vec<Link>>; 2]>(),
    Subject::of::<VecDeque<(String, u32)>>(),
    Subject::of::<BTreeMap<u8, HashSet<char>>>(),
    Subject::of::<HashMap<String, Option<Vec<Colour>>>>(),
    Subject::of::<Tree>(),
    Subject::of::<List>(),
    Subject::of::<Routes>(),
    Subject::of::<Forest>(),
    Subject::of::<()>(),
    Subject::of::<Vec<()>>(),
    Subject::of::<Vec<Vec<Unit>>>(),
    Subject::of::<(Vec<[bool; 0]>, Vec<[String; 0]>)>(),
    Subject::of::<(BTreeSet<()>, Vec<Unsent>)>(),
    Subject::of::<Plain>(),
    Subject::of::<(PathBuf, Cow<'static, str>)>(),
    Subject::of::<(Arc<[char]>, Rc<RefCell<LinkedList<Colour>>>)>(),
    Subject::of::<Converted>(),
    Subject::of::<Counted>(),
    Subject::of::<smallvec::SmallVec<[char; 2]>>(),
    Subject::of::<nalgebra::DMatrix<char>>(),
    Subject::of::<ndarray::Array2<char>>(),
];
