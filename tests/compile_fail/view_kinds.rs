use std::cell::Cell;

use mpi::topology::Process;
use mpi_datatype::View;
use mpi_datatype::prelude::*;

struct Counter {
    hits: Cell<u32>,
}

fn receive_into_a_reading_view(process: Process, mut view: View<f64>) {
    let _ = process.receive_view(&mut view);
}

fn share_what_is_not_sync(view: View<'static, Counter>) {
    std::thread::spawn(move || view.len());
}

fn main() {}
