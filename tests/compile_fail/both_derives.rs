use mpi_datatype::prelude::*;

#[derive(MpiDatatype, MpiMessage)]
struct Charge(f64);

fn main() {}
