use mpi_datatype::{MpiEquivalence, MpiMessage, from_bytes};

#[derive(MpiMessage)]
struct Slice<'a> {
    data: &'a [f64],
}

mod as_number {
    pub fn to_message(span: &std::time::Instant) -> f32 {
        span.elapsed().as_secs_f32()
    }

    pub fn from_message(seconds: f32) -> f32 {
        seconds
    }
}

#[derive(MpiMessage)]
struct Converted {
    #[mpi(with = "as_number")]
    start: std::time::Instant,
    foreign: std::time::Instant,
}

#[derive(MpiMessage)]
#[mpi(validate)]
struct Unquoted(#[mpi(with = as_number)] u8);

fn generic<T: MpiEquivalence>() {}

fn main() {
    let _ = from_bytes::<Slice<'_>>(&[]);
    let _ = from_bytes::<(u8, &str)>(&[]);
    generic::<[f64; 3]>();
}
