use mpi_datatype::MpiMessage;

struct Plain;

type Cursor<T> = *mut T;

#[derive(MpiMessage)]
struct Addresses<'a, T> {
    pointer: *mut f64,
    borrowed: Vec<&'a T>,
    alias: Cursor<T>,
    shared: std::rc::Rc<u8>,
    fine: Vec<(String, T)>,
}

#[derive(MpiMessage)]
enum WrongRoute {
    Unknown(Plain),
    Skipped(#[mpi(skip)] Plain),
    Serde(#[mpi(serde)] Plain),
    Opaque(#[mpi(equivalence)] f64),
}

#[derive(MpiMessage)]
#[mpi(send_padding)]
#[repr(C, packed)]
struct Packed(u8, f64);

#[derive(MpiMessage)]
union Either {
    int: u32,
}

fn main() {}
