//! Selections and views on real ranks.

mod arrays;
mod auto_traits;
mod checks;
mod fields;
mod joined;
mod lifetime;
mod model;
mod requests;
mod signature;
mod split;
mod spy;
mod tiles;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{AnyView, AnyViewMut};

const ROUTES: [Route; 3] = [Route::Auto, Route::Datatype, Route::Packed];

#[derive(MpiDatatype, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Padded {
    kind: u8,
    mass: f64,
    cell: u16,
}

fn padded(seed: usize) -> Padded {
    Padded { kind: seed as u8, mass: seed as f64 / 2.0, cell: (seed * 7) as u16 }
}

/// Sends `view` to this very rank.
fn to_self(
    world: &SimpleCommunicator,
    view: &(impl AnyView + ?Sized),
    target: &mut (impl AnyViewMut + ?Sized),
) -> mpi_datatype::Result<()> {
    world.this_process().send_receive_view(view, &world.this_process(), target).map(drop)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: mpi_datatype::Result<T>, phrases: &[&str]) {
    let text = result.unwrap_err().to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}
