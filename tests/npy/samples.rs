//! Types and values that samples.py also defines, in NumPy's terms.

use std::marker::PhantomData;
use std::num::NonZero;

use mpi_datatype::{MpiDatatype, MpiOption};
use num_complex::Complex;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Cell {
    pub k: i16,
    pub v: i32,
}

pub fn cell(n: usize) -> Cell {
    Cell { k: (n % 30_000) as i16, v: -3 * n as i32 }
}

pub fn number(n: usize) -> f64 {
    n as f64 + 0.5
}

pub fn point(n: usize) -> [f64; 3] {
    [0, 1, 2].map(|axis| number(3 * n + axis))
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(i16)]
pub enum Phase {
    Solid = -2,
    Liquid = 0,
    Gas = 300,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u16)]
pub enum Event {
    Nothing,
    Moved { by: [f32; 2], far: bool },
    Charged(i64),
    Split(u8, u32) = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Metres(pub f64, pub PhantomData<u8>);

/// One field of each kind.
#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Everything {
    pub flag: bool,
    pub id: NonZero<u64>,
    pub r#type: i8,
    pub letter: char,
    pub wide: i128,
    pub rough: half::f16,
    pub wave: Complex<f32>,
    pub matrix: [[u16; 3]; 2],
    pub cells: [Cell; 2],
    pub pair: (u8, f32),
    pub height: Metres,
    pub nothing: (),
    pub phase: Phase,
    pub events: [Event; 2],
    pub partner: MpiOption<u32>,
    #[mpi(pod)]
    pub raw: [u8; 3],
}

pub fn event(n: usize) -> Event {
    match n % 4 {
        0 => Event::Nothing,
        1 => Event::Moved { by: [n as f32, -1.5], far: true },
        2 => Event::Charged(-(n as i64)),
        _ => Event::Split(7, n as u32),
    }
}

pub fn everything(n: usize) -> Everything {
    Everything {
        flag: n % 2 == 1,
        id: NonZero::new(n as u64 + 1).unwrap(),
        r#type: -((n % 100) as i8),
        letter: ['a', 'ß', '🦀'][n % 3],
        wide: (-(n as i128) << 64) + 5,
        rough: half::f16::from_f32(n as f32 - 1.0),
        wave: Complex::new(n as f32, -0.25),
        matrix: [[0, 1, 2], [3, 4, n as u16]],
        cells: [cell(n), cell(n + 1)],
        pair: (n as u8, 2.5),
        height: Metres(number(n), PhantomData),
        nothing: (),
        phase: [Phase::Solid, Phase::Liquid, Phase::Gas][n % 3],
        events: [event(n), event(n + 1)],
        partner: (n % 2 == 1).then_some(n as u32).into(),
        raw: [1, 2, n as u8],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Latin {
    pub größe: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Names {
    pub größe: f64,
    pub 温度: u8,
}

pub fn names(n: usize) -> Names {
    Names { größe: number(n), 温度: n as u8 }
}
