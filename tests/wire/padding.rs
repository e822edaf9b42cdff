//! What a process once kept in a value's padding never reaches another rank.
//!
//! The sender's values lie in stained memory. A receiver copies whole values, or whole payloads of
//! enums, so a stain that has travelled shows in its own.

use std::fmt::Debug;
use std::slice;

use launcher::{Job, on_ranks};
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Exchange, Field, Layout, LayoutKind, MpiOption, Scalar, to_bytes};

/// No field of a sample has this byte.
const STAIN: u8 = 0xab;

/// On both sides of every switch between copying and sending in place.
const LENGTHS: [usize; 5] = [1, 3, 300, 1500, 9000];

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Particle {
    kind: u8,
    position: [u64; 3],
    charge: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[mpi(send_padding)]
#[repr(C)]
struct Raw(u8, u64);

/// It has no gap between fields, but variants of several lengths.
#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
enum Code {
    Empty,
    Short(u8),
    Long([u8; 40]),
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C, u16)]
enum Event {
    Idle = 7,
    Hit(Particle) = 2,
    Maybe(u8, [MpiOption<u32>; 2]) = 40,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
enum Wide {
    A,
    B(u8),
    C(u16),
    D(u32),
    E(u64),
    F(u8, u64),
    G(u64, u8),
    H([u8; 3]),
    I([u16; 5]),
}

/// The compiler reorders a tuple's fields.
type Mixed = (u8, [Event; 2], u16, Code, (u8, u64, u16));

trait Sample: MpiDatatype + Copy + PartialEq + Debug {
    fn nth(index: usize) -> Self;
}

/// Never the stain.
fn small(index: usize) -> u8 {
    (index % 101) as u8
}

impl Sample for Particle {
    fn nth(index: usize) -> Self {
        Self { kind: small(index), position: [small(index / 101).into(); 3], charge: 5 }
    }
}

impl Sample for Raw {
    fn nth(index: usize) -> Self {
        Self(small(index), 1)
    }
}

impl Sample for MpiOption<u64> {
    fn nth(index: usize) -> Self {
        (index % 3 == 1).then(|| small(index).into()).into()
    }
}

impl Sample for Code {
    fn nth(index: usize) -> Self {
        [Self::Empty, Self::Short(small(index)), Self::Long([small(index); 40])][index % 3]
    }
}

impl Sample for Event {
    fn nth(index: usize) -> Self {
        let maybe = Self::Maybe(small(index), [MpiOption::None, MpiOption::Some(9)]);
        [maybe, Self::Idle, Self::Hit(Particle::nth(index))][index % 7 % 3]
    }
}

impl Sample for Wide {
    fn nth(index: usize) -> Self {
        use Wide::*;
        [A, B(1), C(2), D(3), E(4), F(5, 6), G(7, 8), H([9; 3]), I([10; 5])][index % 9]
    }
}

impl Sample for Mixed {
    fn nth(index: usize) -> Self {
        (small(index), [Event::nth(index), Event::nth(index + 1)], 2, Code::nth(index), (3, 4, 5))
    }
}

/// Marks the bytes of the value at `start` that hold data.
fn mark_data(layout: &Layout, start: *const u8, is_data: &mut [bool]) {
    let mark_fields = |fields: &[Field], is_data: &mut [bool]| {
        for field in fields {
            let offset = field.offset();
            mark_data(field.layout(), start.wrapping_add(offset), &mut is_data[offset..]);
        }
    };
    match layout.kind() {
        LayoutKind::Struct { fields, .. } => mark_fields(fields, is_data),
        LayoutKind::Array { element, len, .. } => {
            for offset in (0..len).map(|index| index * element.size()) {
                mark_data(element, start.wrapping_add(offset), &mut is_data[offset..]);
            }
        }
        LayoutKind::Enum { tag, variants, .. } => {
            // SAFETY: an enum starts with its tag, which in these samples has one or two bytes.
            let (bits, size): (u128, usize) = unsafe {
                match tag {
                    Scalar::U8 => (start.read().into(), 1),
                    _ => (start.cast::<u16>().read().into(), 2),
                }
            };
            is_data[..size].fill(true);
            let variant = variants.iter().find(|variant| variant.tag_bits() == bits).unwrap();
            mark_fields(variant.fields(), is_data);
        }
        _ => is_data[..layout.size()].fill(true),
    }
}

/// Samples with a stain in each byte that holds no data.
fn stained<T: Sample>(len: usize) -> Vec<T> {
    let mut values = Vec::from_iter((0..len).map(T::nth));
    values.iter_mut().for_each(stain);
    values
}

fn stain<T: Sample>(value: &mut T) {
    let start = std::ptr::from_mut(value).cast::<u8>();
    let mut is_data = vec![false; size_of::<T>()];
    mark_data(T::LAYOUT, start, &mut is_data);
    for offset in (0..size_of::<T>()).filter(|&offset| !is_data[offset]) {
        // SAFETY: the byte lies in the value, and belongs to no field.
        unsafe { start.add(offset).write(STAIN) };
    }
}

/// Values to receive into, with zeros wherever a view or plan does not write.
fn blank<T: Sample>(len: usize) -> Vec<T> {
    let bytes = to_bytes(&T::nth(0)).unwrap();
    let mut values = vec![T::nth(0); len];
    for value in &mut values {
        // SAFETY: the message starts with the bytes of a `T`.
        unsafe { std::ptr::from_mut(value).cast::<u8>().copy_from(bytes.as_ptr(), size_of::<T>()) };
    }
    values
}

fn has_stain<T>(received: &[T]) -> bool {
    // SAFETY: all of their bytes were written by a receive, or before it.
    unsafe { slice::from_raw_parts(received.as_ptr().cast::<u8>(), size_of_val(received)) }
        .contains(&STAIN)
}

#[track_caller]
fn assert_clean<T: Sample>(received: &[T], sent: &[T], call: &str) {
    let case = format!("{call} of {} `{}`", sent.len(), T::LAYOUT.name());
    assert!(received == sent, "{case} changed the values");
    assert!(!has_stain(received), "{case} sent stale bytes");
}

macro_rules! for_each_sample {
    ($check:ident($world:ident)) => {
        for len in LENGTHS {
            $check($world, &stained::<Particle>(len));
            $check($world, &stained::<MpiOption<u64>>(len));
            $check($world, &stained::<Code>(len));
            $check($world, &stained::<Wide>(len));
            $check($world, &stained::<Mixed>(len));
        }
    };
}

fn other_rank(world: &SimpleCommunicator) -> usize {
    1 - world.rank() as usize
}

#[test]
fn messages_send_zeros() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        assert!(has_stain(sent));
        assert!(!to_bytes(sent).unwrap()[8..size_of_val(sent)].contains(&STAIN));
        let other = world.process_at_rank(other_rank(world) as i32);
        let (got, _) = other.send_receive_message::<Vec<T>>(sent, &other).unwrap();
        assert_clean(&got, sent, "a message");

        // Blocks with and without padding, in both orders.
        let plain = vec![7_u32; 10 * sent.len()];
        type Blocks<T> = (Vec<u32>, Vec<T>, Vec<u32>, Vec<T>);
        let blocks = (&plain, sent, &plain, sent);
        let (got, _) = other.send_receive_message::<Blocks<T>>(&blocks, &other).unwrap();
        assert!(got.0 == plain && got.2 == plain);
        assert_clean(&got.1, sent, "a second block");
        assert_clean(&got.3, sent, "a fourth block");
        let mut got = (Vec::new(), Vec::<u32>::new(), vec![Box::new(T::nth(0))]);
        let blocks = (sent, &plain, vec![boxed_stained::<T>()]);
        other.send_receive_message_into(&blocks, &other, &mut got).unwrap();
        assert!(got.1 == plain);
        assert_clean(&got.0, sent, "a leading block");
        assert_clean(slice::from_ref(&*got.2[0]), &sent[..1], "a single value");

        if world.rank() == 0 {
            mpi_datatype::scope(|scope| other.immediate_send_message(scope, sent)?.wait()).unwrap();
        } else {
            assert_clean(&other.receive_message::<Vec<T>>().unwrap().0, sent, "a request");
        }
    }

    on_ranks(2, |world| for_each_sample!(check(world)));
}

fn boxed_stained<T: Sample>() -> Box<T> {
    let mut boxed = Box::new(T::nth(0));
    stain(&mut *boxed);
    boxed
}

#[test]
fn collectives_of_messages_send_zeros() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        let other = other_rank(world);
        let mut got = if world.rank() == 0 { stained(sent.len()) } else { Vec::new() };
        world.process_at_rank(0).broadcast_message(&mut got).unwrap();
        if world.rank() == 1 {
            assert_clean(&got, sent, "a broadcast");
        }
        // Alike, and then of different sizes.
        for len in [sent.len(), [sent.len(), 1][world.rank() as usize]] {
            let all: Vec<Vec<T>> = world.all_gather_messages(&sent[..len]).unwrap();
            assert_clean(&all[other], &sent[..all[other].len()], "an all-gather");
        }
        let all: Vec<Vec<T>> = world.all_to_all_messages(&[sent, sent]).unwrap();
        assert_clean(&all[other], sent, "an all-to-all");
        let got = world.exchange_messages(&[(other as i32, stained::<T>(sent.len()))]).unwrap();
        assert_clean(&got[0].1, sent, "an exchange");
    }

    on_ranks(2, |world| for_each_sample!(check(world)));
}

#[test]
fn collectives_of_slices_send_zeros() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        let (all, _) = world.all_gather_slices(sent).unwrap();
        all.chunks(sent.len()).for_each(|share| assert_clean(share, sent, "an all-gather"));
        let mut counts = [0; 2];
        counts[other_rank(world)] = sent.len();
        assert_clean(&world.all_to_all_slices(sent, &counts).unwrap().0, sent, "an all-to-all");
    }

    on_ranks(2, |world| for_each_sample!(check(world)));
}

#[test]
fn reductions_send_zeros() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        // The closure's result brings a stain of its own.
        let first = boxed_stained::<T>();
        let got = world.all_reduce_with(sent, |_, _| *first).unwrap();
        assert_clean(&got, &vec![T::nth(0); sent.len()], "a closure's result");
        assert_clean(&world.all_reduce_with(sent, |left, _| *left).unwrap(), sent, "an operand");
        assert_clean(&world.scan_with(sent, |left, _| *left).unwrap(), sent, "a scan");
    }

    on_ranks(2, |world| for_each_sample!(check(world)));
}

#[test]
fn views_send_zeros_or_nothing() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        let other = world.process_at_rank(other_rank(world) as i32);
        let all = Selection::<T>::contiguous(sent.len()).unwrap();
        let tiles = Selection::<T>::contiguous(1).unwrap().tiled(2, 0).unwrap();
        let backwards = Selection::<T>::indexed(&Vec::from_iter((0..sent.len()).rev())).unwrap();
        for route in [Route::Auto, Route::Datatype, Route::Packed] {
            for selection in [&all, &backwards] {
                let mut got = blank::<T>(sent.len());
                let view = selection.view(sent).unwrap().with_route(route);
                let mut target = selection.view_mut(&mut got).unwrap();
                other.send_receive_view(&view, &other, &mut target).unwrap();
                assert_clean(&got, sent, "a view");
            }
            let mut got = blank::<T>(2);
            world.all_to_all_view(&tiles.view(sent).unwrap().with_route(route), &mut got).unwrap();
            assert_clean(&got, &[sent[0]; 2], "`all_to_all_view`");
        }

        let fields = select_fields!(Single<T> { 0 }).unwrap();
        let mut holders = Vec::from_iter(sent.iter().copied().map(Single));
        holders.iter_mut().for_each(|holder| stain(&mut holder.0));
        let mut got = blank::<T>(sent.len());
        other.send_receive_view(&fields.view(&holders).unwrap(), &other, &mut got).unwrap();
        assert_clean(&got, sent, "a view of fields");
    }

    struct Single<T>(T);

    on_ranks(2, |world| for_each_sample!(check(world)));
}

#[test]
fn plans_send_zeros_or_nothing() {
    fn check<T: Sample>(world: &SimpleCommunicator, sent: &[T]) {
        let other = other_rank(world) as i32;
        let block = Shape::contiguous(sent.len()).unwrap();
        let backwards = Shape::indexed(&Vec::from_iter((0..sent.len()).rev())).unwrap();
        for (shared, route) in [(true, Route::Auto), (false, Route::Auto), (false, Route::Datatype)]
        {
            for shape in [&block, &backwards] {
                let links = [(other, shape.clone())];
                let builder = Exchange::<T>::builder().shared_memory(shared).route(route);
                let mut plan = builder.build(world, &links, &links).unwrap();
                let mut got = blank::<T>(sent.len());
                plan.copy(sent, &mut got).unwrap();
                assert_clean(&got, sent, "a plan");
            }
        }
    }

    on_ranks(2, |world| for_each_sample!(check(world)));
}

#[test]
fn a_flexible_value_sends_zeros_or_nothing() {
    on_ranks(2, |world| {
        let other = world.process_at_rank(other_rank(world) as i32);
        let mut sent = Flexible::new(Code::Empty, [Code::Empty; 5]);
        for round in 0..3 {
            let (header, items) = sent.parts_mut();
            for (index, code) in [header].into_iter().chain(items).enumerate() {
                *code = Code::nth(round + index);
                stain(code);
            }
            let expected = Vec::from_iter((round..round + 6).map(Code::nth));
            let mut got = blank::<Code>(6);
            send_receive_into(&sent, &other, &mut got, &other);
            assert_clean(&got, &expected, "a send");

            match world.rank() {
                0 => world.process_at_rank(0).broadcast_into(&mut sent),
                _ => world.process_at_rank(0).broadcast_into(&mut got),
            }
            assert_clean(&got, &expected, "a broadcast");
        }
    });
}

/// Past 16 MiB, these calls clear and send a part at a time.
#[test]
fn long_slices_and_broadcasts_go_in_parts() {
    Job::ranks(3).run(|world| {
        const LEN: usize = 450_000;
        let pattern = stained::<Particle>(101);
        let sent = pattern.repeat(LEN / 101);
        let root = world.process_at_rank(0);
        let mine = if root.is_self() { &sent[..] } else { &sent[..7] };

        let mut got = if root.is_self() { pattern.repeat(LEN / 101) } else { Vec::new() };
        root.broadcast_message(&mut got).unwrap();
        if !root.is_self() {
            assert_clean(&got, &sent, "a broadcast");
        }

        let (all, counts) = world.all_gather_slices(mine).unwrap();
        assert_eq!(counts, [sent.len(), 7, 7]);
        assert_clean(&all, &[&sent[..], &sent[..7], &sent[..7]].concat(), "an all-gather");

        let counts = [1, 0, sent.len() - 1];
        let own = root.scatter_slices(Some((&sent, &counts))).unwrap();
        let start = usize::from(!root.is_self());
        assert_clean(&own, &sent[start..][..counts[world.rank() as usize]], "a scatter");
        if let Some((all, _)) = root.gather_slices(&own).unwrap() {
            assert_clean(&all, &sent, "a gather");
        }
    });
}

#[test]
fn send_padding_sends_memory_as_it_is() {
    on_ranks(2, |world| {
        let other = world.process_at_rank(other_rank(world) as i32);
        let sent = stained::<Raw>(1000);
        assert!(has_stain(&other.send_receive_message::<Vec<Raw>>(&sent, &other).unwrap().0));
        assert!(has_stain(&world.all_gather_slices(&sent).unwrap().0));
        assert!(!to_bytes(&sent).unwrap()[..size_of_val(&sent[..])].contains(&STAIN));
    });
}

#[test]
fn an_enum_beside_a_field_that_only_mpi_knows_is_refused() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Guarded {
        #[mpi(equivalence)]
        foreign: f64,
        code: Code,
    }

    on_ranks(1, |world| {
        let values = [Guarded { foreign: 0.5, code: Code::Empty }];
        let links = [(0, Shape::contiguous(1).unwrap())];
        let sending = world.this_process().send_view(&values);
        let planning = Exchange::<Guarded>::new(world, &links, &links).map(drop);
        for outcome in [sending, planning] {
            let text = outcome.unwrap_err().to_string();
            assert!(text.contains("`foreign`") && text.contains("unused bytes"), "{text}");
        }
    });
}
