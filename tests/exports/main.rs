//! Exported C, Fortran and Python source, compiled and used in mixed jobs.

mod exchange;
mod names;
mod refusals;

use launcher::{Peer, Program};
use mpi_datatype::export::Module;

/// Builds `tests/peers/<file>` with `module` in its language.
fn peer(file: &str, module: &Module) -> Program {
    let (name, source) = match file.rsplit('.').next() {
        Some("c") => ("exported.h", module.c()),
        Some("f90") => ("exported.f90", module.fortran()),
        _ => ("exported.py", module.python()),
    };
    Peer::new(file).with_file(name, source.unwrap()).build()
}
