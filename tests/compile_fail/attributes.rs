use mpi_datatype::MpiDatatype;

struct Plain(u8);

#[derive(MpiDatatype)]
#[mpi(send_paddding, rust_layout = true, crate = mpi_datatype)]
struct Misspelt {
    #[mpi(equivalent)]
    a: u8,
    #[mpi(skip)]
    b: Vec<u8>,
    #[mpi(serde)]
    c: String,
    #[mpi(pod, equivalence)]
    d: u8,
    #[mpi]
    e: u8,
    #[mpi(with = "module")]
    f: u8,
}

#[derive(MpiDatatype)]
#[repr(C)]
struct WrongRoute {
    #[mpi(pod)]
    flag: bool,
    #[mpi(equivalence)]
    plain: Plain,
}

#[derive(MpiDatatype)]
#[mpi(send_padding, send_padding)]
#[repr(C)]
struct OpaqueBytes(#[mpi(equivalence)] f64);

#[derive(MpiDatatype)]
#[mpi(rust_layout)]
#[repr(u8)]
enum OpaquePayload {
    #[mpi(skip)]
    A(#[mpi(equivalence)] f64),
}

fn main() {}
