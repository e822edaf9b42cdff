//! Rust sends arrays; a peer changes every field by name and sends them back.

use std::fmt::Debug;
use std::marker::PhantomData;

use launcher::{Job, Peer};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::export::{self, Module};
use mpi_datatype::prelude::*;
use num_complex::Complex;

use crate::peer;

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Species {
    Electron = 128,
    Proton = 200,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C, u8)]
enum Cell {
    Here,
    Ghost(u16, u64),
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(i64)]
enum Event {
    Idle = i64::MIN,
    Hit { energy: f64, tag: i16 } = 1 << 40,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
struct Mass(f64);

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Counted<T> {
    value: T,
    count: i8,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
#[mpi(send_padding)]
struct Padded {
    flag: i8,
    inner: [Counted<f64>; 2],
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[mpi(rust_layout)]
struct Reordered {
    small: i8,
    large: f64,
    medium: i16,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
struct Wide {
    x: f64,
    k: i8,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C, packed)]
struct Packed {
    k: i8,
    x: f64,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Particle {
    species: Species,
    pos: nalgebra::Vector3<f64>,
    grid: [[i16; 3]; 2],
    mass: Mass,
    alive: bool,
    letter: char,
    wave: Complex<f64>,
    cell: Cell,
    event: Event,
    counted: [Counted<f32>; 2],
    padded: Padded,
    reordered: Reordered,
    wide: Wide,
    pair: (i8, i32),
    marker: PhantomData<u8>,
    r#type: i32,
}

/// Each function gives item `i` as it is sent (`step` 0) and as it must come back (`step` 1).
fn particle(i: i8, step: i8) -> Particle {
    let (n, back) = (i + step, step == 1);
    let x = f64::from(n);
    Particle {
        species: if back { Species::Proton } else { Species::Electron },
        pos: [x, x + 0.25, x + 0.5].into(),
        grid: [[1, 2, 3], [4 + i16::from(step), 5, 6]],
        mass: Mass(x + 7.0),
        alive: back,
        letter: if back { 'β' } else { 'α' },
        wave: Complex::new(x, -2.5),
        cell: if i == 1 { Cell::Here } else { Cell::Ghost(n as u16, (1 << 40) + n as u64) },
        event: if back { Event::Hit { energy: 0.5, tag: -3 } } else { Event::Idle },
        counted: [Counted { value: 1.5, count: n }, Counted { value: n.into(), count: 9 }],
        padded: padded(i, step),
        reordered: Reordered { small: n + 1, large: x + 2.0, medium: i16::from(n) + 3 },
        wide: wide(i, step),
        pair: (n, i32::from(n) - 70_000),
        marker: PhantomData,
        r#type: i32::from(n) + 11,
    }
}

fn padded(i: i8, step: i8) -> Padded {
    let changed = Counted { value: f64::from(i + step), count: i };
    Padded { flag: i + step, inner: [Counted { value: 0.5, count: 4 }, changed] }
}

fn wide(i: i8, step: i8) -> Wide {
    Wide { x: f64::from(i + step) + 0.5, k: i + step }
}

fn packed(i: i8, step: i8) -> Packed {
    Packed { k: i + step, x: f64::from(i + step) + 0.5 }
}

fn exchange<T>(world: &SimpleCommunicator, item: fn(i8, i8) -> T)
where
    T: MpiDatatype + Equivalence + Debug + PartialEq,
{
    let peer = world.process_at_rank(1);
    let (size_and_extent, _) = peer.receive_vec::<i64>();
    assert_eq!(size_and_extent, [T::LAYOUT.wire_size() as i64, size_of::<T>() as i64]);
    peer.send(&[0, 1, 2].map(|i| item(i, 0))[..]);
    assert_eq!(launcher::receive_vec::<T>(&peer), [0, 1, 2].map(|i| item(i, 1)));
}

fn exchange_with(file: &str, with_packed: bool) {
    let module = Module::new("exported").with::<Particle>().with::<Padded>().with::<Wide>();
    let module = if with_packed { module.with::<Packed>() } else { module };
    Job::ranks(1).beside(1, peer(file, &module)).run(|world| {
        exchange(world, particle);
        exchange(world, padded);
        exchange(world, wide);
        if with_packed {
            exchange(world, packed);
        }
    });
}

#[test]
fn with_c() {
    exchange_with("exchange.c", true);
}

#[test]
fn with_fortran() {
    exchange_with("exchange.f90", false);
}

#[test]
fn with_python() {
    exchange_with("exchange.py", true);
}

/// MPICH 4 refuses these if the dtype has numbers where Rust sends bytes.
#[test]
fn long_arrays_of_send_padding_types_reach_python() {
    #[derive(MpiDatatype, Clone, Copy)]
    #[repr(C)]
    #[mpi(send_padding)]
    struct Whole([Packed; 3]);

    let module = Module::new("exported").with::<Whole>().with::<Counted<Whole>>();
    Job::ranks(1).beside(1, peer("long_arrays.py", &module)).run(|world| {
        let whole = |i: i32| Whole([Packed { k: 1, x: i.into() }; 3]);
        let wholes: Vec<_> = (0..10_000).map(whole).collect();
        let counted: Vec<_> = wholes.iter().map(|&value| Counted { value, count: 2 }).collect();
        world.process_at_rank(1).send(&wholes[..]);
        world.process_at_rank(1).send(&counted[..]);
    });
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(i128)]
enum Huge {
    Low = i128::MIN + 5,
    Id(u128) = 1,
}

#[test]
fn one_type_headers_combine_and_carry_128_bit_integers() {
    let peer = Peer::new("several_headers.c")
        .with_file("particle.h", export::c::<Particle>().unwrap())
        .with_file("padded.h", export::c::<Padded>().unwrap())
        .with_file("huge.h", export::c::<Huge>().unwrap());
    Job::ranks(1).beside(1, peer.build()).run(|world| {
        let received = launcher::receive_vec::<Huge>(&world.process_at_rank(1));
        assert_eq!(received, [Huge::Low, Huge::Id((3 << 100) + 4)]);
    });
}

#[test]
fn a_header_for_another_layout_does_not_compile() {
    let header = export::c::<Counted<f32>>().unwrap().replace("float value", "double value");
    let peer = Peer::from_source("main.c", format!("{header} int main(void) {{ return 0; }}"));
    assert!(launcher::panic_message(|| peer.build()).contains("differs from Rust"));
}

#[test]
fn a_fortran_module_for_another_layout_is_caught() {
    let module = export::fortran::<Counted<f32>>().unwrap();
    let program = "use Counted_f32_types\nuse mpi_f08\ntype(MPI_Datatype) :: datatype
        call MPI_Init()\ndatatype = Counted_f32_datatype()\nend";
    let build = |module| Peer::from_source("main.f90", program).with_file("m.f90", module).build();

    let larger = module.replace("real(c_float)", "real(c_double)");
    if !launcher::is_rank() {
        assert!(launcher::panic_message(|| build(larger)).contains("Kind -1"));
    }
    let (value, count) = ("real(c_float) :: value", "integer(c_int8_t) :: count");
    let swapped = module.replace(count, "").replace(value, &format!("{count}\n{value}"));
    Job::ranks(0).beside(1, build(swapped)).expect_abort("differs_from_Rust:value").run_programs();
}
