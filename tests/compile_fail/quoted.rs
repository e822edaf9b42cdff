// Errors that the manual quotes.
use mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(MpiDatatype)]
#[repr(C)]
struct Settings { steps: u32, spots: *const [usize; 2] }

fn send_rows(process: &impl Destination, rows: Vec<[f64; 3]>) {
    process.send(&rows[..]);
}

fn main() {}
