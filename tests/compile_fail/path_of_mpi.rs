// The path that the `mpi` crate's derive wants.
mod library {
    pub use mpi_datatype::mpi;
}

#[derive(mpi_datatype::MpiDatatype)]
#[mpi(crate = "library::mpi")]
#[repr(C)]
struct Particle {
    id: u32,
    pos: [f64; 3],
}

#[derive(mpi_datatype::MpiMessage)]
#[mpi(crate = "::mpi")]
struct Tile(Vec<f32>);

fn main() {}
