//! Fingerprints, which must never change, and the printed table.
#![allow(dead_code)]

use std::num::NonZero;

use mpi_datatype::prelude::*;

#[derive(MpiDatatype)]
#[repr(u8)]
enum Species {
    Electron,
    Ion = 5,
}

#[derive(MpiDatatype)]
#[repr(C)]
struct Particle {
    kind: Species,
    pos: [f64; 3],
    charge: f32,
}

#[derive(MpiDatatype)]
#[mpi(send_padding)]
#[repr(C)]
struct Rare {
    id: NonZero<i16>,
    #[mpi(pod)]
    raw: u32,
    #[mpi(pod)]
    none: (),
    partner: MpiOption<char>,
}

/// The recipe in docs/formats.md, written out again.
fn hash(words: &[&[u64]]) -> u64 {
    words.concat().iter().fold(0x9e37_79b9_7f4a_7c15, |state, word| {
        let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 32)
    })
}

fn name(text: &str) -> Vec<u64> {
    [text.len() as u64].into_iter().chain(text.bytes().map(u64::from)).collect()
}

#[test]
fn fingerprints_follow_the_documented_recipe() {
    let species =
        hash(&[&[0, 1, 0, 6, 6, 2], &name("Electron"), &[0, 0, 0], &name("Ion"), &[5, 0, 0]]);
    let pos = hash(&[&[0, 24, 0, 4, 3, hash(&[&[0, 8, 0, 1, 12]])]]);
    let charge = hash(&[&[0, 4, 0, 1, 11]]);
    let particle = hash(&[
        &[0, 40, 0, 5, 3],
        &name("kind"),
        &[0, species],
        &name("pos"),
        &[8, pos],
        &name("charge"),
        &[32, charge],
    ]);
    assert_eq!(Particle::LAYOUT.fingerprint(), particle);
}

#[test]
fn fingerprints_are_pinned() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Scalars(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64, bool, char);

    let found = [Particle::LAYOUT, Rare::LAYOUT, Scalars::LAYOUT]
        .map(|layout| format!("{:016x}", layout.fingerprint()));
    assert_eq!(found, ["bae4960814b2667c", "669d884f0e489cfc", "60a421f9cef2ce45"]);
}

#[test]
fn the_fingerprint_sees_everything_but_the_types_name() {
    macro_rules! of {
        ($(#[$attribute:meta])* $kind:ident $name:ident $body:tt) => {{
            #[derive(MpiDatatype)]
            $(#[$attribute])*
            $kind $name $body
            $name::LAYOUT.fingerprint()
        }};
    }
    let base = of!(
        #[repr(C)]
        struct A {
            a: u8,
            b: [u32; 2],
        }
    );
    assert_eq!(
        base,
        of!(
            #[repr(C)]
            struct Renamed {
                r#a: u8,
                b: [u32; 2],
            }
        )
    );
    let mut all = vec![
        base,
        of!(
            #[repr(C)]
            struct A {
                c: u8,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C)]
            struct A {
                a: i8,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C)]
            struct A {
                a: bool,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C)]
            struct A {
                a: NonZero<u8>,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C)]
            struct A {
                a: u8,
                b: [char; 2],
            }
        ),
        of!(
            #[repr(C)]
            struct A {
                a: u8,
                b: [u32; 3],
            }
        ),
        of!(
            #[repr(C, packed)]
            struct A {
                a: u8,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C, align(16))]
            struct A {
                a: u8,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(C)]
            #[mpi(send_padding)]
            struct A {
                a: u8,
                b: [u32; 2],
            }
        ),
        of!(
            #[repr(u8)]
            enum A {
                X,
                Y,
            }
        ),
        of!(
            #[repr(u8)]
            enum A {
                X,
                Z,
            }
        ),
        of!(
            #[repr(u8)]
            enum A {
                X,
                Y = 2,
            }
        ),
        of!(
            #[repr(i8)]
            enum A {
                X,
                Y,
            }
        ),
    ];
    let count = all.len();
    all.sort_unstable();
    all.dedup();
    assert_eq!(all.len(), count);
}

#[test]
fn the_table_shows_padding_and_what_would_help() {
    let expected = "\
Particle: 40 bytes in memory, 29 on the wire, alignment 8
  offset    size  field      type
       0       1  kind       Species
       1       7  (padding)
       8      24  pos        [f64; 3]
      32       4  charge     f32
      36       4  (padding)
Reordering the fields as pos, charge, kind would save 8 bytes: 32 in memory.
#[mpi(send_padding)] would send 11 bytes more per value, but an array as one block, which MPI moves faster than pieces.";
    assert_eq!(Particle::LAYOUT.to_string(), expected);

    let expected = "\
MpiOption<u32>: 8 bytes in memory, 5 on the wire, alignment 4
  offset    size  field      type
       0       1  (tag)      None = 0, Some = 1
       1       3  (padding)
       4       4  Some.0     u32
#[mpi(send_padding)] would send 3 bytes more per value, but an array as one block, which MPI moves faster than pieces.";
    assert_eq!(MpiOption::<u32>::LAYOUT.to_string(), expected);
}
