//! The struct that crashes hand-written MPI code, and its two repairs.
//!
//! A pointer field described to MPI as an array reads past the struct. Here it does not compile:
//!
//! ```text
//! #[derive(MpiDatatype)]
//! #[repr(C)]
//! struct Atom { number: i32, fx: *mut f64 }
//!
//! error[E0277]: `*mut f64` cannot travel in an MPI datatype: it holds an address
//! ```
//!
//! To see the whole error: `cargo rustc --example pointer_field -- --cfg pointer_field`.

use mpi::traits::*;
use mpi_datatype::mpi;
use mpi_datatype::prelude::*;

#[cfg(pointer_field)]
#[derive(MpiDatatype)]
#[repr(C)]
struct Atom {
    number: i32,
    fx: *mut f64,
}

/// When the length is fixed, the data belongs in the struct.
#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct FixedAtom {
    number: i32,
    fx: [f64; 11],
}

/// When it varies, the struct is a message.
#[derive(Debug, PartialEq, MpiMessage)]
struct VariableAtom {
    number: i32,
    fx: Vec<f64>,
}

fn main() {
    mpi_datatype::run(|world| {
        assert_eq!(world.size(), 2, "run this on two ranks");

        let fixed = FixedAtom { number: 6, fx: std::array::from_fn(|index| index as f64 / 2.0) };
        let variable = VariableAtom { number: 8, fx: vec![0.25, 0.5, 0.75] };

        if world.rank() == 0 {
            world.process_at_rank(1).send(&fixed);
            world.process_at_rank(1).send_message(&variable)?;
        } else {
            let (first, _) = world.process_at_rank(0).receive::<FixedAtom>();
            let (second, _) = world.process_at_rank(0).receive_message::<VariableAtom>()?;
            println!("{first:?}\n{second:?}");
            assert_eq!((first, second), (fixed, variable));
        }
        Ok(())
    });
}
