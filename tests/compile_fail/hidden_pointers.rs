use mpi_datatype::MpiDatatype;

type Handle = *const u8;
type Cursor<T> = *mut T;

#[derive(MpiDatatype)]
#[repr(C)]
struct Wrapper<T>(T);

#[derive(MpiDatatype)]
#[repr(C)]
struct Hidden {
    alias: Handle,
    array: [[&'static str; 2]; 3],
    tuple: (u8, *mut f64),
    argument: Wrapper<*mut f64>,
}

// These fail here, not at the first use of some instance.
#[derive(MpiDatatype)]
#[repr(C)]
struct Generic<'a, T> {
    reference: &'a T,
    alias: Cursor<T>,
    vector: Vec<T>,
    tuple: (T, Box<T>),
    argument: Wrapper<*const T>,
}

fn main() {
    let _ = mpi_datatype::datatype_of::<Wrapper<&'static u8>>();
}
