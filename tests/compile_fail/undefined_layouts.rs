use mpi_datatype::MpiDatatype;

#[derive(MpiDatatype)]
struct NoRepr {
    x: f64,
    name: String,
}

#[derive(MpiDatatype)]
#[repr(packed)]
struct OnlyPacked(u8, f64);

#[derive(MpiDatatype)]
enum NoTag {
    A,
    B(f64),
}

#[derive(MpiDatatype)]
#[repr(C)]
union Either {
    int: u32,
    float: f32,
}

#[derive(MpiDatatype)]
#[repr(C)]
struct Unsized {
    len: u32,
    items: [f64],
}

#[derive(MpiDatatype)]
#[repr(C)]
struct UsesThem(NoRepr, NoTag, Either);

fn main() {}
