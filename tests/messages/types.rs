//! Every kind of message arrives equal.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::samples::*;

#[test]
fn several_vectors_make_one_message() {
    on_ranks(2, |world| {
        let roads = [road(3, 0, 5), road(0, 0, 0), road(100_000, 1, 0), road(9000, 9000, 90_000)];
        assert_arrive(world, &roads);
        for road in &roads {
            if world.rank() == 0 {
                world.process_at_rank(1).send_message_with_tag(road, 1).unwrap();
                world.process_at_rank(1).send_with_tag(&0u8, 2);
            } else {
                let tags = [0, 1].map(|_| world.any_process().receive_vec::<u8>().1.tag());
                assert_eq!(tags, [1, 2]);
            }
        }
    });
}

#[test]
fn one_block_of_any_length_and_owner() {
    #[derive(Clone, Debug, PartialEq, MpiDatatype)]
    #[repr(C, align(128))]
    struct Aligned(u8);

    on_ranks(2, |world| {
        let tiles = LENGTHS.map(|len| tile(1, len));
        assert_arrive(world, &tiles);
        assert_arrive(world, &(8180..8200).map(|len| tile(2, len)).collect::<Vec<_>>());
        assert_arrive(world, &tiles.clone().map(|tile| Some(Box::new(tile))));
        assert_arrive(world, &tiles.clone().map(|tile| tile.data.into_boxed_slice()));
        assert_arrive(world, &LENGTHS.map(|len| "é".repeat(len)));
        assert_arrive(world, &LENGTHS.map(|len| (1u8, "x".repeat(len).into_boxed_str())));
        assert_arrive(world, &[1, 1000].map(|len| vec![Aligned(3); len]));
        assert_arrive(
            world,
            &tiles.map(|tile| {
                let mut wrapped = VecDeque::from(tile.data);
                wrapped.rotate_left(wrapped.len() / 3);
                wrapped.push_front(-1.0);
                wrapped
            }),
        );
    });
}

#[test]
fn enums_change_variant_and_element_type() {
    #[derive(Debug, PartialEq, MpiMessage)]
    enum Job<T> {
        Stop,
        Narrow(Vec<u16>),
        Wide { limits: [u64; 9], data: Vec<T> },
        Text(String),
    }

    on_ranks(2, |world| {
        for len in LENGTHS {
            let wide = || Job::Wide { limits: [4; 9], data: vec![0.5; len] };
            let narrow = |len| Job::Narrow((0..len).map(|at| at as u16).collect());
            let jobs = [
                narrow(len),
                narrow(len + 40),
                wide(),
                wide(),
                Job::Stop,
                Job::Text("t".repeat(len)),
            ];
            assert_arrive(world, &jobs);
        }
    });
}

#[test]
fn nesting_of_any_shape() {
    #[derive(Clone, Debug, PartialEq, MpiMessage)]
    struct Unit;

    #[derive(Debug, PartialEq, MpiMessage)]
    struct Everything {
        names: Vec<(String, u32)>,
        grid: [[Vec<Tile>; 2]; 2],
        #[allow(clippy::type_complexity)]
        boxed: Box<(Option<String>, Box<[Box<Car>]>)>,
        hashed: HashMap<String, Vec<Option<u8>>>,
        sorted: BTreeMap<(u8, char), BTreeSet<i128>>,
        set: HashSet<String>,
        queue: VecDeque<String>,
        outcome: Result<Tile, String>,
        empties: (Vec<()>, Vec<Unit>, Vec<[u64; 0]>, BTreeSet<()>),
    }

    let everything = |n: usize| Everything {
        names: vec![("ada".into(), 36); n],
        grid: [[vec![tile(1, n); 2], vec![]], [vec![tile(2, 20_000); n], vec![tile(3, 0)]]],
        boxed: Box::new((
            (n > 0).then(|| "some".into()),
            road(n as u64, 0, 0).cars.into_iter().map(Box::new).collect(),
        )),
        hashed: (0..n).map(|key| (key.to_string(), vec![None, Some(key as u8)])).collect(),
        sorted: (0..n).map(|key| ((key as u8, 'k'), [-1, 1 << 90].into())).collect(),
        set: (0..n).map(|key| key.to_string()).collect(),
        queue: vec!["q".to_owned(); n].into(),
        outcome: if n > 2 { Ok(tile(4, n)) } else { Err("few".into()) },
        empties: (vec![(); 1000 * n], vec![Unit; n], vec![[]; n], (0..n).map(drop).collect()),
    };
    on_ranks(2, |world| assert_arrive(world, &[3, 0, 20, 1].map(everything)));
}

#[test]
fn large_fixed_values_stay_off_the_stack() {
    on_ranks(2, |world| {
        let large = |fill| Box::<[f64; 2_000_000]>::try_from(vec![fill; 2_000_000]).unwrap();
        assert_arrive(world, &[large(1.0), large(2.0)]);
    });
}

#[test]
fn slices_arrive_as_their_owners() {
    on_ranks(1, |world| {
        assert_eq!(to_self::<Vec<u8>>(world, &[1u8, 2, 3][1..]).unwrap().0, [2, 3]);
        assert_eq!(to_self::<String>(world, "text").unwrap().0, "text");
    });
}

#[test]
fn field_attributes() {
    #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Foreign([u16; 3]);

    #[derive(Debug, Default, PartialEq, MpiMessage)]
    struct Mixed<S, C> {
        #[mpi(serde)]
        path: S,
        #[mpi(skip)]
        cache: C,
        #[mpi(pod)]
        raw: Foreign,
        id: u8,
    }

    on_ranks(1, |world| {
        let mixed = |cache| Mixed {
            path: PathBuf::from("/a/b"),
            cache: std::rc::Rc::new(cache),
            raw: Foreign([1, 2, 3]),
            id: 4,
        };
        assert_eq!(to_self(world, &mixed(5)).map(|(value, _)| value), Ok(mixed(0)));
        let (me, mut target) =
            (world.this_process(), Mixed { cache: std::rc::Rc::new(9), ..Mixed::default() });
        me.send_receive_message_into(&mixed(5), &me, &mut target).unwrap();
        assert_eq!(target, mixed(0));
    });
}

#[test]
fn a_serde_field_may_borrow_long_text() {
    #[derive(Debug, PartialEq, serde::Serialize)]
    struct Parsed(String);

    impl<'de> serde::Deserialize<'de> for Parsed {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_str(Parsed(String::new()))
        }
    }

    impl serde::de::Visitor<'_> for Parsed {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("text")
        }

        fn visit_str<E>(self, text: &str) -> Result<Self, E> {
            Ok(Self(text.into()))
        }
    }

    #[derive(Debug, PartialEq, MpiMessage)]
    struct Holder(#[mpi(serde)] Parsed);

    on_ranks(1, |world| {
        let value = Holder(Parsed("x".repeat(10_000)));
        assert_eq!(to_self::<Holder>(world, &value).unwrap().0, value);
    });
}

#[derive(Debug, PartialEq, MpiMessage)]
enum Json<T> {
    Null,
    Number(T),
    Text(String),
    List(Vec<Json<T>>),
    Object(BTreeMap<String, Self>),
}

#[derive(Debug, PartialEq, MpiMessage)]
struct Link<P> {
    payload: P,
    next: Option<Box<Link<P>>>,
}

fn chain<P: Copy>(payload: P, links: usize) -> Link<P> {
    (0..links)
        .fold(Link { payload, next: None }, |rest, _| Link { payload, next: Some(Box::new(rest)) })
}

#[test]
fn recursive_types_work() {
    #[derive(Debug, PartialEq, MpiMessage)]
    #[mpi(bound = "T: MpiMessage")]
    struct Folder<T>(Vec<Entry<T>>);

    #[derive(Debug, PartialEq, MpiMessage)]
    struct Entry<T>(T, Option<Folder<T>>);

    on_ranks(2, |world| {
        let leaves = Json::List(vec![Json::Null, Json::Number(1.5), Json::Text("t".into())]);
        let deep = (0..500).fold(Json::Null, |inner, _| Json::List(vec![inner]));
        assert_arrive(world, &[Json::Object([("k".to_owned(), leaves)].into()), deep]);
        assert_arrive(world, &[chain(1u8, 1024), chain(2, 3)]);
        assert_arrive(world, &[Folder(vec![Entry('a', Some(Folder(vec![Entry('b', None)])))])]);
    });
}

#[test]
fn limits_are_clear_refusals() {
    on_ranks(1, |world| {
        let me = world.this_process();
        assert_fails(me.send_message(&chain(0u8, 1025)), "the depth limit of 1024 levels");
        assert_fails(
            to_self::<Link<[u64; 1000]>>(world, &chain([0u64; 1000], 1000)),
            "KiB of stack",
        );
        assert_fails(me.send_message(&vec![(); usize::MAX]), "zero-size elements exceed the limit");

        let bytes = bytes_of(world, &chain(0u8, 0));
        let endless = [&[0, 1].repeat(1_000_000), &bytes[..]].concat();
        assert_fails(
            offering(world, &endless, || me.receive_message::<Link<u8>>()),
            "the depth limit",
        );
    });
}
