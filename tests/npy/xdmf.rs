//! XDMF files, which VTK's own readers open.

use std::io::ErrorKind::{InvalidData, InvalidInput, NotFound};

use half::f16;
use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::npy::{self, Xdmf};
use mpi_datatype::{Block, MpiDatatype, Order};
use num_complex::Complex;

use crate::archives::{file, share};
use crate::conversions::structs;
use crate::grid::filled;
use crate::samples::{number, point};
use crate::{assert_file_error, python, vtk_python};

structs! {
    Fluid { heat: f64, flow: [f32; 3], kind: i16, wet: bool, level: u8, wave: Complex<f64>, id: u64 }
    Atom { kind: u8, x: [f64; 3], id: u32, stress: [[f32; 3]; 3], history: [f64; 40] }
    Place { x: f32, y: f32 }
    Marker { #[mpi(stored_as = "a<&\">")] odd: i32, at: Place, half: [f16; 2], pair: [Place; 2] }
    Uneven { kind: u8, heat: f64 }
}

fn fluid(n: usize) -> Fluid {
    Fluid {
        heat: number(n),
        flow: point(n).map(|x| x as f32),
        kind: -(n as i16),
        wet: n.is_multiple_of(3),
        level: 200 + n as u8 % 50,
        wave: Complex::new(number(n), -1.0),
        id: (n as u64) << 40,
    }
}

fn atom(n: usize) -> Atom {
    let stress = [0, 1, 2].map(|row| point(3 * n + row).map(|x| x as f32));
    Atom { kind: n as u8, x: point(n), id: n as u32, stress, history: [number(n); 40] }
}

fn marker(n: usize) -> Marker {
    let place = |n: usize| Place { x: n as f32, y: -(n as f32) };
    Marker { odd: n as i32, at: place(n), half: [f16::ONE; 2], pair: [place(n + 1), place(n + 2)] }
}

/// load_xdmf.py compares what VTK finds with what NumPy does.
#[test]
fn vtk_finds_every_value_at_its_place_and_the_rest_is_refused() {
    python("save_xdmf.py");
    on_ranks(2, |world| {
        let cube = Block::split(&[3, 4, 5], &[1, 2, 1], world.rank()).unwrap();
        let plate = Block::split(&[4, 6], &[2, 1], world.rank()).unwrap();
        let fortran = plate.with_order(Order::ColumnMajor);
        let write = |name: &str, xdmf: Xdmf| {
            let mut out = npy::Writer::create(world, file(name)).unwrap();
            out.array("heat", &cube, &filled(&cube, number)).unwrap();
            out.array("wind", &cube, &filled(&cube, point)).unwrap();
            out.array("fluid", &plate, &filled(&plate, fluid)).unwrap();
            out.array("fortran", &fortran, &filled(&fortran, number)).unwrap();
            out.array("uneven", &plate, &filled(&plate, |_| Uneven { kind: 1, heat: 0.5 }))
                .unwrap();
            out.list("points", &filled(&share(world, 19), point)).unwrap();
            out.list("charges", &filled(&share(world, 19), |n| n as i8 - 9)).unwrap();
            out.list("../<&\">\u{1}", &filled(&share(world, 5), marker)).unwrap();
            out.list(&"long".repeat(4000), &filled(&share(world, 19), number)).unwrap();
            out.list("", &filled(&share(world, 19), number)).unwrap();
            out.list::<Atom>("none", &[]).unwrap();
            out.list("atoms", &filled(&share(world, 19), atom)).unwrap();
            out.commit().unwrap();
            xdmf.write_beside(world, file(name)).unwrap();
        };
        let on_cube = |xdmf: Xdmf, name| xdmf.grid(name, &[1.0, 2.0, 3.0], &[0.5, 0.25, 1e-3]);
        let on_plate = |name| Xdmf::new().grid(name, &[1.0, 2.0], &[0.5, 0.25]);
        write("cube <&\">.npz", on_cube(on_cube(Xdmf::new().time(2.5), "heat"), "wind"));
        write("fluid.npz", on_plate("fluid"));
        write("fortran.npz", on_plate("fortran"));
        let line = Xdmf::new().time(1e-9).grid("charges", &[1.0], &[2.0]).points("none", "x");
        let columns = line.column("points", "").column("points", &"long".repeat(4000));
        write("mixed.npz", columns.points("points", ""));
        write("atoms.npz", Xdmf::new().points("atoms", "x").column("atoms", "charges"));
        let markers = Xdmf::new().points("../<&\">\u{1}", "at");
        write("markers.npz", markers.clone().without("../<&\">\u{1}", "half"));
        write("none.npz", Xdmf::new().time(1.0).points("none", "x"));
        on_plate("big_endian").write_beside(world, file("numpy.npz")).unwrap();

        let refuses = |xdmf: Xdmf, name: &str, kind, text: &str| {
            assert_file_error(xdmf.write_beside(world, file(name)), kind, text);
        };
        for (xdmf, text) in [
            (markers, "field `half` is '<f2', for which XDMF has no type; leave it out"),
            (on_plate("uneven"), "member `uneven`: its elements take 9 bytes in the file"),
            (on_plate("charges"), "its shape is (19,), which has not 2 axes"),
            (Xdmf::new().grid("heat", &[0.0; 4], &[1.0; 4]), "one to three axes"),
            (
                Xdmf::new().grid("heat", &[0.0; 3], &[1.0; 2]),
                "origin has 3 numbers and its spacing 2",
            ),
            (Xdmf::new().grid("heat", &[0.0; 3], &[0.0; 3]), "no spacing zero"),
            (on_plate("fluid").time(f64::NAN), "the time is NaN"),
            (Xdmf::new().points("atoms", "id"), "the fields are `kind`, `x`, `id`"),
            (
                Xdmf::new().points("atoms", "x").column("atoms", "heat"),
                "19 points, but the column `heat` has 3",
            ),
            (on_plate("fluid").column("atoms", "charges"), "which `points` has not named"),
            (Xdmf::new(), "no member is to be shown"),
        ] {
            refuses(xdmf, "fluid.npz", InvalidInput, text);
        }
        refuses(on_plate("cold"), "fluid.npz", InvalidData, "it is absent; the file has `heat`");
        refuses(on_plate("fluid"), "missing.npz", NotFound, "missing.npz");
        refuses(on_plate("fluid"), "fluid.xdmf", InvalidInput, "it is the checkpoint itself");
        refuses(on_plate("planes"), "numpy.npz", InvalidInput, "save it in C order");
        refuses(Xdmf::new().points("wide", ""), "odd.npz", InvalidInput, "bytes for each point");
        refuses(Xdmf::new().points("crowded", ""), "odd.npz", InvalidInput, "over 1000 fields");
        refuses(on_plate("a"), "compressed.npz", InvalidInput, "it is compressed");
        refuses(on_plate("a"), "a|b.npz", InvalidInput, "XDMF cannot name this file");
    });
    vtk_python("load_xdmf.py");
}
