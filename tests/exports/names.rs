//! Names that are legal in Rust and trouble elsewhere.
#![allow(non_camel_case_types, non_snake_case, dead_code)]
#![allow(clippy::upper_case_acronyms, reason = "awkward names are the subject")]

use std::fs;

use launcher::{Job, scratch_dir, script};
use mpi::traits::*;
use mpi_datatype::export::{self, Module};
use mpi_datatype::prelude::*;
use mpi_datatype::{Field, Layout};

use crate::peer;

macro_rules! holding_a_number {
    ($($name:ident)*) => {$(
        #[derive(MpiDatatype, Default)]
        #[repr(C)]
        pub struct $name {
            pub n: i32,
        }
    )*};
}

holding_a_number!(Point POINT Point_datatype Real Size class lambda numpy MPI_Comm FILE types Größe);
holding_a_number!(AVeryLongNameThatGoesOnAndOnPastTheSixtyThreeCharactersThatFortranAllows);

mod other {
    use mpi_datatype::MpiDatatype;
    holding_a_number!(Point);
}

#[derive(MpiDatatype, Default)]
#[repr(C)]
struct Marked<const MARK: char, const N: i8>(i32);

#[derive(MpiDatatype, Default)]
#[repr(i32)]
enum Mode {
    #[default]
    tag,
    default(i32),
    datatype,
    DATATYPE,
}

/// Peers set the first eleven fields to 1, 2, … by their exported names.
#[derive(MpiDatatype, Default)]
#[repr(C)]
struct Awkward {
    int: i32,
    int_: i32,
    r#struct: i32,
    errno: i32,
    t: i32,
    T: i32,
    größe: i32,
    _hidden: i32,
    MPI_COMM_WORLD: i32,
    first: Point,
    second: other::Point,
    Point: Point,
    linux: i32,
    NULL: i32,
    INT32_MAX: i32,
    __LINE__: i32,
    int32_t: i32,
    new: i32,
    a_very_long_name_that_goes_on_and_on_past_the_sixty_three_characters_one_of_two_names: i32,
    a_very_long_name_that_goes_on_and_on_past_the_sixty_three_characters_two_of_two_names: i32,
    long: AVeryLongNameThatGoesOnAndOnPastTheSixtyThreeCharactersThatFortranAllows,
    types: (POINT, Point_datatype, Real, Size, class, lambda),
    more_types: (numpy, MPI_Comm, FILE, types, Größe),
    marked: (Marked<'*', -1>, Marked<'\\', -1>, Marked<'\n', 1>),
    mode: Mode,
}

/// A hand-written impl may put any text in a name.
#[repr(C)]
struct Hostile([i32; 4]);

const HOSTILE_NAME: &str = "x; */ \"\n#error '\\";

// SAFETY: the four fields are the four integers.
unsafe impl MpiDatatype for Hostile {
    const LAYOUT: &'static Layout = &Layout::structure::<Self>(&[
        Field::new(HOSTILE_NAME, 0, i32::LAYOUT),
        Field::new("", 4, i32::LAYOUT),
        Field::new("twice", 8, i32::LAYOUT),
        Field::new("twice", 12, i32::LAYOUT),
    ]);
}

mpi_datatype::impl_message_and_equivalence!(Hostile);

fn module() -> Module {
    Module::new("exported").with::<Awkward>().with_name::<Hostile>(HOSTILE_NAME)
}

fn receive_from(file: &str) {
    Job::ranks(1).beside(1, peer(file, &module())).run(|world| {
        let (a, _) = world.process_at_rank(1).receive::<Awkward>();
        let escaped = [a.int, a.int_, a.r#struct, a.errno, a.t, a.T, a.größe, a._hidden];
        assert_eq!(escaped, [1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!([a.MPI_COMM_WORLD, a.first.n, a.second.n], [9, 10, 11]);
    });
}

#[test]
fn in_c() {
    receive_from("names.c");
}

#[test]
fn in_fortran() {
    receive_from("names.f90");
}

#[test]
fn in_python() {
    receive_from("names.py");
}

#[test]
fn the_header_is_also_gnu_c_and_cpp() {
    let source = scratch_dir().join("source");
    let includes = "#include <errno.h>\n#include <math.h>\n#include <stdio.h>\n";
    fs::write(&source, format!("{includes}{}", module().c().unwrap())).unwrap();
    for compiler in [["mpicc", "-xc", "-std=gnu2x"], ["mpicxx", "-xc++", "-std=gnu++11"]] {
        let mut command = script("with-mpi");
        command.args(compiler).args(["-fsyntax-only", "-Wall", "-Werror"]).arg(&source);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn names_of_the_c_library_are_avoided() {
    #[derive(MpiDatatype)]
    #[repr(u8)]
    enum M {
        SQRT2,
        Up,
    }
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct timespec {
        FP_NAN: M,
        uint: u32,
    }
    let module = Module::new("exported").with::<timespec>().with_name::<Point>("uint");
    let header = module.c().unwrap();
    assert!(header.contains(" M_Up = 1,") && header.contains(" uint32_t uint;"), "{header}");

    let source = scratch_dir().join("source.c");
    let libc = "#include <math.h>\n#include <stdlib.h>\n#include <time.h>\n";
    for text in [format!("{libc}{header}"), format!("{header}{libc}")] {
        fs::write(&source, text).unwrap();
        let mut command = script("with-mpi");
        command.args(["mpicc", "-std=gnu11", "-fsyntax-only", "-Wall", "-Werror"]).arg(&source);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_chosen_name_applies_wherever_the_type_occurs() {
    let header = module().with_name::<other::Point>("Point").c().unwrap();
    assert!(header.contains("    Point_2 first;\n    Point second;\n"), "{header}");
}

#[test]
fn types_without_a_name_get_one() {
    assert!(
        export::c::<[[f32; 2]; 3]>().unwrap().contains("typedef float array_array_f32_2_3[3][2];")
    );
    assert!(export::python::<f64>().unwrap().contains("f64 = numpy.dtype(\"float64\")"));
    assert!(export::fortran::<(u8, f64)>().unwrap().contains("module tuple_u8_f64_types\n"));
}
