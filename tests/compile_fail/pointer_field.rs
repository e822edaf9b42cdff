use mpi_datatype::MpiDatatype;

#[derive(MpiDatatype)]
#[repr(C)]
struct Atom {
    number: i32,
    fx: *mut f64,
}

fn main() {}
