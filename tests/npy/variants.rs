//! Variants are matched by name, and a file without names is not misread where that can be seen.

use std::fs;
use std::path::{Path, PathBuf};

use launcher::{is_rank, on_ranks, scratch_dir};
use mpi::traits::*;
use mpi_datatype::{ArgumentKind, MpiDatatype, MpiOption, npy};

use crate::grid::{check_list, write_list};
use crate::samples::everything;
use crate::{assert_invalid, python};

macro_rules! enums {
    ($($repr:ident $name:ident $variants:tt)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
        #[repr($repr)]
        #[allow(dead_code)]
        enum $name $variants
    )*};
}

enums! {
    u8 Old { Idle, Move { dx: f64 }, Heat { q: u32 } }
    u8 Swapped { Idle, Heat { q: u32 }, Move { dx: f64 } }
    i32 Inserted { Idle, Spin(f32), Move { dx: f64 }, Heat { q: u32 } }
    u8 InsertedUnit { Idle, Wait, Move { dx: f64 }, Heat { q: u32 } }
    u8 Appended { Idle, Move { dx: f64 }, Heat { q: u32 }, Spin(f32) }
    u8 Replaced { Idle, Move { dx: f64 }, Cool }
    u8 Bare { Heat, Idle, Move }

    i8 Phase { Solid = -1, Liquid, Gas }
    i8 Shifted { Plasma = -1, Gas, Solid, Liquid }
    i8 Grown { Gas, Mixed(f32), Liquid, Solid }
    i8 Filled { Solid = -1, Liquid(f32), Gas }
}

macro_rules! action {
    ($name:ident) => {
        |n: usize| [$name::Idle, $name::Move { dx: 1.5 }, $name::Heat { q: 300 }][n % 3]
    };
}

macro_rules! phase {
    ($name:ident) => {
        |n: usize| [$name::Solid, $name::Liquid, $name::Gas][n % 3]
    };
}

fn file(name: &str) -> PathBuf {
    scratch_dir().join(format!("{name}.npy"))
}

#[test]
fn variants_may_be_swapped_inserted_and_appended() {
    on_ranks(2, |world| {
        let path = file("state");
        write_list(world, &path, 7, action!(Old));
        check_list(world, &path, 7, action!(Swapped));
        check_list(world, &path, 7, action!(Inserted));
        check_list(world, &path, 7, action!(InsertedUnit));
        check_list(world, &path, 7, action!(Appended));
        check_list(world, &path, 7, |n| [Bare::Idle, Bare::Move, Bare::Heat][n % 3]);
        let lacking = "at `[2]`, it has the variant `Heat`, which `Replaced` lacks";
        assert_invalid(npy::read_list::<Replaced>(world, &path), lacking);
        // A variant may go once no value has it.
        write_list(world, &path, 2, action!(Old));
        check_list(world, &path, 2, |n| [Replaced::Idle, Replaced::Move { dx: 1.5 }][n]);

        write_list(world, &path, 7, phase!(Phase));
        check_list(world, &path, 7, phase!(Shifted));
        check_list(world, &path, 7, phase!(Grown));
        let no_fields = "at `[1]`, it has no fields for the variant `Liquid`";
        assert_invalid(npy::read_list::<Filled>(world, &path), no_fields);

        macro_rules! nested {
            ($action:ident, $phase:ident) => {
                |n| (MpiOption::Some([n, n + 1].map(action!($action))), phase!($phase)(n))
            };
        }
        write_list(world, &path, 7, nested!(Old, Phase));
        check_list(world, &path, 7, nested!(Swapped, Shifted));
    });
}

#[test]
fn without_names_bytes_under_another_variant_are_refused() {
    python("save_variants.py");
    on_ranks(2, |world| {
        for path in ["unnamed", "unnamed_aligned"].map(file) {
            check_list(world, &path, 3, action!(Old));
            check_list(world, &path, 3, action!(Appended));
            let swapped = "at `[1]`, the tag 1 chooses `Swapped::Heat`, but there are bytes under \
                           `Move`; the file does not name its variants, so give them the discriminants";
            assert_invalid(npy::read_list::<Swapped>(world, &path), swapped);
            assert_invalid(npy::read_list::<InsertedUnit>(world, &path), "bytes under `Move`");
            assert_invalid(npy::read_list::<Replaced>(world, &path), "bytes under `Heat`");
            assert_invalid(npy::read_list::<Bare>(world, &path), "bytes under `Move`");
            assert_invalid(
                npy::read_list::<Inserted>(world, &path),
                "no fields for the variant `Spin`",
            );
        }
        // Python has added the names by the recipe in the manual.
        check_list(world, &file("named"), 3, action!(Swapped));
        check_list(world, &file("named_phases"), 3, phase!(Shifted));
    });
}

#[test]
fn the_golden_file_with_names_is_read() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/npy/golden/version2/everything.npy");
    on_ranks(2, |world| check_list(world, &path, 7, everything));
}

#[test]
fn ranks_that_write_different_enums_get_an_error() {
    on_ranks(2, |world| {
        enums! {
            u8 Renumbered { Idle = 3, Move { dx: f64 } = 1, Heat { q: u32 } = 2 }
        }
        let path = file("state");
        let outcomes = match world.rank() {
            0 => [
                npy::write_list(world, &path, &[Phase::Gas]),
                npy::write_list(world, &path, &[Old::Idle]),
            ],
            _ => [
                npy::write_list(world, &path, &[Shifted::Gas]),
                npy::write_list(world, &path, &[Renumbered::Idle]),
            ],
        };
        for outcome in outcomes {
            assert_eq!(outcome.unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));
        }
        assert!(!path.exists());
    });
}

#[test]
fn a_damaged_trailer_is_refused() {
    let with_text =
        |text: &[u8]| [b"\x93MPIDT\x02\0", &(text.len() as u32).to_le_bytes()[..], text].concat();
    let with_enums =
        |list: &str| with_text(format!("{{'enums': [{list}], 'matrices': []}}").as_bytes());
    let good = with_enums("([], {-1: 'Solid', 0: 'Liquid', 1: 'Gas'})");
    let mut trailers = vec![
        (b"\x93MPIDT\x03\0\0\0\0\0".to_vec(), "version 3.0"),
        (b"\x93MPIDT\x02\0\xff\xff\xff\xff".to_vec(), "cut short"),
        (with_text(&vec![b' '; 5 << 20]), "longer than"),
        (with_text(b"\xff"), "not UTF-8"),
        (with_text(b"__import__('os')"), "not a well-formed"),
        (with_text(b"{'enums': []}"), "does not list"),
        (with_enums("([], {0: 'Solid', 0: 'Gas'})"), "does not list"),
        (with_enums("([], {'Solid': 0})"), "does not list"),
        (with_enums("(['a', 'b'], {0: 'Solid'})"), "names a field `a.b`"),
        (with_enums("([], {0: 'Solid'})"), "at `[0]`, -1 is not a valid `Phase`"),
    ];
    trailers.extend([1, 6, 11, 12, good.len() - 1].map(|len| (good[..len].to_vec(), "cut short")));
    python("save_variants.py");
    if !is_rank() {
        let array = fs::read(file("unnamed_phases")).unwrap();
        for (nth, (trailer, _)) in trailers.iter().enumerate() {
            fs::write(file(&nth.to_string()), [&array[..], trailer].concat()).unwrap();
        }
    }
    on_ranks(2, |world| {
        for (nth, (_, text)) in trailers.iter().enumerate() {
            assert_invalid(npy::read_list::<Phase>(world, file(&nth.to_string())), text);
        }
    });
}
