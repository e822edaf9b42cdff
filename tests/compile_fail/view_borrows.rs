use mpi::topology::Process;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Result, ViewMut};

fn changed_while_pending(process: Process, face: &Selection<f64>, grid: &mut [f64]) -> Result<()> {
    let mut view = face.view_mut(grid)?;
    mpi::request::scope(|scope| {
        let request = process.immediate_receive_view(scope, &mut view)?;
        grid[0] = 1.0;
        request.wait().map(drop)
    })
}

fn joined_with_itself(face: &Selection<f64>, grid: &mut [f64]) -> Result<()> {
    face.view_mut(grid)?.join(face.view_mut(grid)?).count();
    Ok(())
}

fn datatype_outlives_selection(face: Selection<f64>) -> Result<()> {
    let datatype = face.view(&[])?.as_datatype();
    drop(face);
    datatype.as_raw();
    Ok(())
}

fn element_type_shrinks<'a>(view: ViewMut<'a, &'static u8>) -> ViewMut<'a, &'a u8> {
    view
}

fn main() {}
