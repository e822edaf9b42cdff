use mpi_datatype::{MpiDatatype, MpiMessage};

#[derive(MpiDatatype)]
#[repr(C)]
struct Malformed {
    #[mpi(stored_as)]
    a: u8,
    #[mpi(stored_as = "")]
    b: u8,
    #[mpi(stored_as = name)]
    c: u8,
    #[mpi(default = 1.5)]
    d: f64,
    #[mpi(default, default)]
    e: u8,
    #[mpi(equivalence, default)]
    f: f64,
}

#[derive(MpiDatatype)]
#[repr(u8)]
enum Clash {
    Moved {
        x: f64,
        #[mpi(stored_as = "x")]
        y: f64,
    },
}

#[derive(MpiDatatype)]
struct Metres(#[mpi(default)] f64);

#[derive(MpiDatatype)]
struct NoDefault(u8);

#[derive(MpiDatatype)]
#[repr(C)]
struct WrongDefaults {
    #[mpi(default)]
    a: NoDefault,
    #[mpi(default = "one")]
    b: f64,
}

fn one() -> u64 {
    1
}

#[derive(MpiMessage)]
struct Message {
    #[mpi(default, stored_as = "b")]
    a: String,
}

fn main() {}
