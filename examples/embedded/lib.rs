//! A library that a program in C, Fortran or Python calls, on a communicator of its own. It smooths
//! values that lie on a ring, each rank holding a stretch of it. host.py is such a program.

use std::error::Error;
use std::panic;

use mpi_datatype::BorrowedCommunicator;
use mpi_datatype::mpi::topology::SimpleCommunicator;
use mpi_datatype::mpi::traits::*;
use mpi_datatype::prelude::*;

/// Gives each value the mean of itself and its two neighbours, `steps` times.
fn smooth(comm: &SimpleCommunicator, values: &mut [f64], steps: u32) -> Result<(), Box<dyn Error>> {
    let lens: Vec<usize> = comm.all_gather_messages(&values.len())?;
    let start = lens[..comm.rank() as usize].iter().sum();
    let block = Block::new(&[lens.iter().sum()], &[start], &[values.len()])?.with_ghosts(&[1])?;
    let mut halo = Exchange::<f64>::halo(comm, &block, &[true], Stencil::Star)?;

    let mut with_ghosts = vec![0.0; block.len()];
    for _ in 0..steps {
        with_ghosts[1..=values.len()].copy_from_slice(values);
        halo.update(&mut with_ghosts)?;
        for (value, three) in values.iter_mut().zip(with_ghosts.windows(3)) {
            *value = three.iter().sum::<f64>() / 3.0;
        }
    }
    Ok(())
}

/// Collective. Gives 0, or else prints what is wrong and gives 1.
///
/// # Safety
/// `comm` is the Fortran handle of a live communicator. `values` points to `len` numbers, at least
/// one, which nothing else uses meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn smooth_ring(comm: i32, values: *mut f64, len: usize, steps: u32) -> i32 {
    let work = || -> Result<(), Box<dyn Error>> {
        // SAFETY: the caller's promise.
        let comm = unsafe { BorrowedCommunicator::from_fortran(comm) }?;
        // SAFETY: as above.
        let values = unsafe { std::slice::from_raw_parts_mut(values, len) };
        smooth(&comm, values, steps)
    };
    // A panic must not unwind into the host. It has printed its own message.
    match panic::catch_unwind(work) {
        Ok(Ok(())) => return 0,
        Ok(Err(error)) => eprintln!("smooth_ring: {error}"),
        Err(_) => {}
    }
    1
}
