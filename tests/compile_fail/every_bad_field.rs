use mpi_datatype::mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(MpiDatatype)]
#[repr(C)]
struct Everything<'a> {
    reference: &'a [f64],
    function: fn(f64) -> f64,
    boxed: Box<f64>,
    vector: Vec<f64>,
    text: String,
    shared: std::rc::Rc<f64>,
    object: Box<dyn Fn()>,
    optional: Option<u32>,
    foreign: std::time::Duration,
    fine: f64,
}

// Neither nesting the type nor sending it adds an error.
#[derive(MpiDatatype)]
#[repr(C)]
struct Outer<'a>(Everything<'a>);

fn send(to: &impl Destination, value: &Outer<'_>) {
    to.send(value);
    to.send_message(value).unwrap();
}

fn main() {}
