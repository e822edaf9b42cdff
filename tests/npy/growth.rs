//! A program gains and renames fields, and still reads its old files.

use std::fs;

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::{MpiDatatype, npy, to_bytes};

use crate::archives::file;
use crate::assert_invalid;
use crate::conversions::structs;
use crate::grid::{check_list, write_list};
use crate::samples::number;

structs! {
    Old { id: u32, x: f64 }
    Strict { id: u32, charge: f64, x: f64 }
    Charged { id: u32, #[mpi(default)] charge: f64, x: f64 }
    Grown {
        #[mpi(default = "fresh")] state: State,
        #[mpi(stored_as = "x")] position: f64,
        #[mpi(default, stored_as = "id")] number: u32
    }
    Marked { #[mpi(stored_as = "Nr.")] id: u32, #[mpi(default)] x: f64 }
    Strangers { #[mpi(default)] a: u8, #[mpi(default)] b: u8 }
    Panicking { id: u32, #[mpi(default = "fails_on_rank_1")] charge: f64 }
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
enum State {
    Resting,
    Heated {
        by: f64,
        #[mpi(default)]
        times: u16,
    },
}

fn fresh() -> State {
    State::Heated { by: 2.5, times: 1 }
}

fn fails_on_rank_1() -> f64 {
    assert!(mpi::topology::SimpleCommunicator::world().rank() != 1, "no charge");
    0.0
}

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Generic<T> {
    id: u32,
    #[mpi(default)]
    extra: [T; 2],
}

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct WasNewtype(f64, #[mpi(default)] u8);

fn old(n: usize) -> Old {
    Old { id: n as u32, x: number(n) }
}

#[test]
fn a_file_that_fits_a_grown_tuple_struct_in_two_ways_is_refused() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Inner(f64, #[mpi(default)] f64);

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Outer(Inner, #[mpi(default)] f64);

    on_ranks(1, |world| {
        let path = file("tuples.npy");
        npy::write_list(world, &path, &[Inner(1.0, 2.0)]).unwrap();
        assert_invalid(npy::read_list::<Outer>(world, &path), "or of its first field");
        let whole = [Outer(Inner(1.0, 2.0), 3.0)];
        npy::write_list(world, &path, &whole).unwrap();
        assert_eq!(npy::read_list::<Outer>(world, &path).unwrap(), whole);
    });
}

#[test]
fn an_absent_field_takes_its_default_or_the_error_names_the_way() {
    on_ranks(2, |world| {
        let path = file("old.npy");
        write_list(world, &path, 3000, old);
        check_list(world, &path, 3000, |n| Charged { id: n as u32, charge: 0.0, x: number(n) });
        check_list(world, &path, 3000, |n| Grown {
            state: fresh(),
            position: number(n),
            number: n as u32,
        });
        check_list(world, &path, 3000, |n| Generic { id: n as u32, extra: [false; 2] });
        let way =
            "no field `charge`, only `id`, `x`; if files may lack it, mark it `#[mpi(default)]`";
        assert_invalid(npy::read_list::<Strict>(world, &path), way);
        assert_invalid(npy::read_list::<Strangers>(world, &path), "at least one of the fields");

        let charged = |n| Charged { id: n as u32, charge: -1.0, x: number(n) };
        write_list(world, &path, 5, charged);
        check_list(world, &path, 5, charged);

        write_list(world, &path, 5, number);
        check_list(world, &path, 5, |n| WasNewtype(number(n), 0));

        write_list(world, &path, 5, old);
        // Otherwise the launcher ends the rank at its first panic.
        std::panic::set_hook(Box::new(|_| {}));
        let outcome = npy::read_list::<Panicking>(world, &path);
        drop(std::panic::take_hook());
        assert_invalid(outcome, "on rank 1, the default of `charge` panicked: no charge");
    });
}

#[test]
fn a_member_s_variants_may_move_and_gain_fields() {
    macro_rules! enums {
        ($($name:ident $variants:tt)*) => {$(
            #[derive(Debug, PartialEq, MpiDatatype)]
            #[repr(u8)]
            enum $name $variants
        )*};
    }
    enums! {
        First { Idle, Move { dx: f64 }, Heat { q: u32 } }
        Inserted { Idle, Spin(f32), Move { dx: f64 }, Heat { q: u32 } }
        Swapped { Heat { q: u32 }, Move { dx: f64 }, Idle }
        Appended { Idle, Move { dx: f64 }, Heat { q: u32 }, Stop }
        Gained { Idle(#[mpi(default)] u8), Move { dx: f64, #[mpi(default)] dy: f64 }, Heat { q: u64 } }
    }
    on_ranks(2, |world| {
        let mut out = npy::Writer::create(world, file("state.npz")).unwrap();
        out.value("plan", &[First::Idle, First::Move { dx: 1.5 }, First::Heat { q: 300 }]).unwrap();
        out.commit().unwrap();
        let mut saved = npy::Reader::open(world, file("state.npz")).unwrap();
        macro_rules! same {
            ($($name:ident)*) => {$(
                let expected = [$name::Idle, $name::Move { dx: 1.5 }, $name::Heat { q: 300 }];
                assert_eq!(saved.value("plan"), Ok(expected));
            )*};
        }
        same!(Inserted Swapped Appended);
        let gained = [Gained::Idle(0), Gained::Move { dx: 1.5, dy: 0.0 }, Gained::Heat { q: 300 }];
        assert_eq!(saved.value("plan"), Ok(gained));
    });
}

#[test]
fn the_attributes_change_files_but_no_fingerprint_or_message() {
    assert_eq!(Marked::LAYOUT.fingerprint(), Old::LAYOUT.fingerprint());
    assert_eq!(to_bytes(&Marked { id: 3, x: 3.5 }), to_bytes(&Old { id: 3, x: 3.5 }));
    on_ranks(1, |world| {
        let marked = |n| Marked { id: n as u32, x: number(n) };
        write_list(world, &file("marked.npy"), 4, marked);
        check_list(world, &file("marked.npy"), 4, marked);
        let header = npy::read_header(world, file("marked.npy")).unwrap();
        assert_eq!(header.dtype().to_string(), "[('Nr.', '<u4'), ('x', '<f8')]");

        write_list(world, &file("strict.npy"), 4, |n| Strict { id: 1, charge: 2.0, x: number(n) });
        write_list(world, &file("charged.npy"), 4, |n| Charged {
            id: 1,
            charge: 2.0,
            x: number(n),
        });
        assert_eq!(fs::read(file("strict.npy")).unwrap(), fs::read(file("charged.npy")).unwrap());
    });
}
