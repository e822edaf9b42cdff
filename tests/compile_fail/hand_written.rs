use mpi_datatype::Layout;
use mpi_datatype::prelude::*;

#[derive(MpiMessage)]
#[repr(transparent)]
struct Flag(bool);

unsafe impl MpiDatatype for Flag {
    const LAYOUT: &'static Layout = &Layout::same_as::<Self>(bool::LAYOUT);
}

const FLAGS: &Layout = <[Flag; 2]>::LAYOUT;

fn main() {}
