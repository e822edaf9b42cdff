//! Sends one pattern back and forth by every route.

use std::cell::RefCell;

use mpi::datatype::{MutView, UserDatatype, View};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{DynView, DynViewMut};

use super::Outcome;
use crate::harness::{Bench, Case, Received, Target, in_one_piece};

pub trait Number: MpiDatatype + Equivalence + bytemuck::Pod + PartialEq + From<f32> {}

impl<T: MpiDatatype + Equivalence + bytemuck::Pod + PartialEq + From<f32>> Number for T {}

/// The same elements of each of some arrays, described three times.
pub struct Pattern<T, Pack, Unpack> {
    pub arrays: usize,
    pub array_len: usize,
    pub selection: Selection<T>,
    /// The index that `datatype` counts from.
    pub first: usize,
    pub datatype: UserDatatype,
    /// From one array to its part of the message.
    pub pack: Pack,
    /// From one part of the message to its array.
    pub unpack: Unpack,
}

/// A set of arrays, and the `mpi` crate's description of the pattern in all of them.
struct Fields<T> {
    arrays: Vec<Vec<T>>,
    first: usize,
    datatype: UserDatatype,
}

impl<T: Number> Fields<T> {
    fn new(arrays: Vec<Vec<T>>, first: usize, one: &UserDatatype) -> Self {
        let distance = |array: &Vec<T>| {
            array.as_ptr().expose_provenance().wrapping_sub(arrays[0].as_ptr().addr())
        };
        let offsets: Vec<_> = arrays.iter().map(|array| distance(array) as mpi::Address).collect();
        let datatype = match arrays.len() {
            1 => one.dup(),
            len => UserDatatype::structured(&vec![1; len], &offsets, &vec![one.as_ref(); len]),
        };
        Self { arrays, first, datatype }
    }

    fn view(&self) -> impl Buffer {
        // SAFETY: the datatype stays within the arrays.
        unsafe { View::with_count_and_datatype(&self.arrays[0][self.first..], 1, &self.datatype) }
    }

    fn view_mut(&mut self) -> impl BufferMut {
        // SAFETY: as above.
        unsafe {
            MutView::with_count_and_datatype(&mut self.arrays[0][self.first..], 1, &self.datatype)
        }
    }
}

struct Buffers<T> {
    outgoing: Fields<T>,
    incoming: Fields<T>,
    wire: Vec<T>,
    expected: Vec<Vec<T>>,
}

/// What every element outside the pattern holds.
const BLANK: f32 = -1.0;

impl<T: Number> Buffers<T> {
    /// Data that nobody has written since the last round would still be in the receiver's cache.
    fn turn(&mut self) {
        std::mem::swap(&mut self.incoming, &mut self.outgoing);
    }
}

impl<T: Number> Received for Buffers<T> {
    fn spoil(&mut self) {
        self.incoming.arrays.iter_mut().for_each(|array| array.fill(BLANK.into()));
    }

    fn is_right(&self) -> bool {
        self.incoming.arrays == self.expected && self.outgoing.arrays == self.expected
    }
}

/// As many elements as the pattern has, side by side.
struct Plain<T> {
    outgoing: Vec<T>,
    incoming: Vec<T>,
}

impl<T: Number> Received for Plain<T> {
    fn spoil(&mut self) {
        self.incoming.fill(BLANK.into());
    }

    fn is_right(&self) -> bool {
        self.incoming == self.outgoing && self.incoming[0] != BLANK.into()
    }
}

pub fn compare<T: Number>(
    bench: &mut Bench,
    name: &str,
    pattern: Pattern<T, impl Fn(&[T], &mut [T]), impl Fn(&[T], &mut [T])>,
) -> Option<Outcome> {
    if !bench.selects(name) {
        return None;
    }
    let Pattern { arrays, array_len, selection, first, datatype, pack, unpack } = pattern;
    let mut expected = vec![vec![T::from(BLANK); array_len]; arrays];
    let part = selection.view(&expected[0]).unwrap().len();
    let wire: Vec<T> = (0..arrays * part).map(|nth| (nth as f32).into()).collect();
    wire.chunks(part).zip(&mut expected).for_each(|(part, array)| unpack(part, array));
    let plain = RefCell::new(Plain { outgoing: wire.clone(), incoming: wire.clone() });
    let [outgoing, incoming] = [(); 2].map(|()| Fields::new(expected.clone(), first, &datatype));
    let buffers = RefCell::new(Buffers { outgoing, incoming, wire, expected });
    let world = SimpleCommunicator::world();

    let mut case = Case::new(name);
    case.ping_pong(
        "plain bytes",
        &plain,
        |plain, other| other.send(&plain.outgoing),
        |plain, other| {
            other.receive_into(&mut plain.incoming);
            std::mem::swap(&mut plain.incoming, &mut plain.outgoing);
        },
    );
    case.ping_pong(
        "datatype",
        &buffers,
        |all, other| other.send(&all.outgoing.view()),
        |all, other| {
            other.receive_into(&mut all.incoming.view_mut());
            all.turn();
        },
    );
    case.ping_pong(
        "MPI_Pack",
        &buffers,
        |all, other| {
            world.pack_into(&all.outgoing.view(), bytemuck::cast_slice_mut(&mut all.wire), 0);
            other.send(&all.wire);
        },
        |all, other| {
            other.receive_into(&mut all.wire);
            // SAFETY: the bytes were packed with the same datatype.
            unsafe {
                world.unpack_into(bytemuck::cast_slice(&all.wire), &mut all.incoming.view_mut(), 0)
            };
            all.turn();
        },
    );
    case.ping_pong(
        "hand loop",
        &buffers,
        |all, other| {
            let parts = all.wire.chunks_exact_mut(part);
            all.outgoing.arrays.iter().zip(parts).for_each(|(array, part)| pack(array, part));
            other.send(&all.wire);
        },
        |all, other| {
            other.receive_into(&mut all.wire);
            let parts = all.wire.chunks_exact(part);
            all.incoming.arrays.iter_mut().zip(parts).for_each(|(array, part)| unpack(part, array));
            all.turn();
        },
    );
    let selection = &selection;
    for (name, route, may_fragment) in [
        ("views", Route::Auto, true),
        ("views in one piece", Route::Auto, false),
        ("views, Route::Datatype", Route::Datatype, true),
        ("views, Route::Packed", Route::Packed, true),
    ] {
        case.ping_pong(
            name,
            &buffers,
            move |all, other| {
                let mut views = all
                    .outgoing
                    .arrays
                    .iter()
                    .map(|array| selection.view(array).unwrap().with_route(route));
                let send = move || match arrays {
                    1 => other.send_view(&views.next().unwrap()).unwrap(),
                    _ => other.send_view(&DynView::from_iter(views)).unwrap(),
                };
                if may_fragment { send() } else { in_one_piece(send) }
            },
            move |all, other| {
                let mut views = (all.incoming.arrays.iter_mut())
                    .map(|array| selection.view_mut(array).unwrap().with_route(route));
                match arrays {
                    1 => other.receive_view(&mut views.next().unwrap()),
                    _ => other.receive_view(&mut DynViewMut::from_iter(views)),
                }
                .unwrap();
                all.turn();
            },
        );
    }
    let times = case.run(bench);
    let fragments = &times["views"] / &times["views in one piece"];
    bench.ratio(name, "views / in one piece", &fragments, Target::None);
    let [ours, datatype, hand_loop] =
        ["views", "datatype", "hand loop"].map(|route| times[route].clone());
    Some(Outcome { ours, datatype, hand_loop }.report(
        bench,
        name,
        &times["plain bytes"],
        &times["MPI_Pack"],
    ))
}
