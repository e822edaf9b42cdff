//! Solves the heat equation on a plate that is divided among the ranks, with non-blocking halos.
//!
//! Rank 0 checks the result against a solution without MPI, bit for bit.

use std::ops::Range;

use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::Result;
use mpi_datatype::prelude::*;

const PLATE: [usize; 2] = [47, 61];
const STEPS: usize = 200;

/// A rectangle of the plate. Its grid is row-major, with a ring of ghost cells around it.
struct Patch([Range<usize>; 2]);

impl Patch {
    fn at(place: [usize; 2], patches: [usize; 2]) -> Self {
        let cut = |axis: usize, nth: usize| PLATE[axis] * nth / patches[axis];
        Self([0, 1].map(|axis| cut(axis, place[axis])..cut(axis, place[axis] + 1)))
    }

    fn cells(&self) -> [usize; 2] {
        self.0.each_ref().map(Range::len)
    }

    /// A hot disc on a cold plate. Ghosts beyond the plate's edge stay cold.
    fn initial_grid(&self) -> Vec<f64> {
        let ([rows, columns], [height, width]) = (&self.0, self.cells());
        let mut grid = vec![0.0; (height + 2) * (width + 2)];
        for (i, row) in rows.clone().enumerate() {
            for (j, column) in columns.clone().enumerate() {
                if row.abs_diff(20).pow(2) + column.abs_diff(27).pow(2) < 150 {
                    grid[(i + 1) * (width + 2) + j + 1] = 100.0;
                }
            }
        }
        grid
    }

    fn diffuse(&self, grid: &[f64], next: &mut [f64]) {
        let [height, width] = self.cells();
        let below = width + 2;
        for at in (1..=height).flat_map(|row| row * below + 1..=row * below + width) {
            let around = grid[at - 1] + grid[at + 1] + grid[at - below] + grid[at + below];
            next[at] = grid[at] + 0.2 * (around - 4.0 * grid[at]);
        }
    }

    fn select(&self, subsizes: [usize; 2], starts: [usize; 2]) -> Result<Selection<f64>> {
        Selection::subarray(
            &self.cells().map(|cells| cells + 2),
            &subsizes,
            &starts,
            Order::RowMajor,
        )
    }

    /// The top, bottom, left and right lines at `depth`, where 0 is the ghosts.
    fn sides(&self, depth: usize) -> Result<[Selection<f64>; 4]> {
        let [height, width] = self.cells();
        Ok([
            self.select([1, width], [depth, 1])?,
            self.select([1, width], [height + 1 - depth, 1])?,
            self.select([height, 1], [1, depth])?,
            self.select([height, 1], [1, width + 1 - depth])?,
        ])
    }
}

/// Fills the ghosts on each side that has a neighbour. All transfers are pending at once.
fn exchange_halos(
    grid: &mut [f64],
    edges: &[Selection<f64>; 4],
    ghosts: &[Selection<f64>; 4],
    neighbours: &[Option<Process<'_>>; 4],
) -> Result<()> {
    let (edges, mut ghosts) = split_views(grid, edges.each_ref(), ghosts.each_ref())?;
    mpi::request::scope(|scope| {
        let mut requests = Vec::new();
        for ((neighbour, edge), ghost) in neighbours.iter().zip(&edges).zip(&mut ghosts) {
            if let Some(neighbour) = neighbour {
                requests.push(neighbour.immediate_receive_view(scope, ghost)?);
                requests.push(neighbour.immediate_send_view(scope, edge)?);
            }
        }
        requests.into_iter().try_for_each(|request| request.wait().map(drop))
    })
}

fn solve(patch: &Patch, mut fill_ghosts: impl FnMut(&mut [f64]) -> Result<()>) -> Result<Vec<f64>> {
    let (mut grid, mut next) = (patch.initial_grid(), patch.initial_grid());
    for _ in 0..STEPS {
        fill_ghosts(&mut grid)?;
        patch.diffuse(&grid, &mut next);
        std::mem::swap(&mut grid, &mut next);
    }
    Ok(grid)
}

fn run(world: &SimpleCommunicator) -> Result<()> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let down = (1..=ranks.isqrt()).rfind(|down| ranks % down == 0).unwrap_or(1);
    let across = ranks / down;
    let patch_of = |rank: usize| Patch::at([rank / across, rank % across], [down, across]);
    let neighbours = [
        (rank >= across).then(|| rank - across),
        (rank + across < ranks).then(|| rank + across),
        (rank % across > 0).then(|| rank - 1),
        (rank % across + 1 < across).then(|| rank + 1),
    ]
    .map(|rank| rank.map(|rank| world.process_at_rank(rank as i32)));

    let patch = patch_of(rank);
    let (edges, ghosts) = (patch.sides(1)?, patch.sides(0)?);
    let grid = solve(&patch, |grid| exchange_halos(grid, &edges, &ghosts, &neighbours))?;

    // Every rank sends its interior straight into its place in rank 0's plate.
    let (interior, root) = (patch.select(patch.cells(), [1, 1])?, world.process_at_rank(0));
    if rank != 0 {
        return root.send_view(&interior.view(&grid)?);
    }
    let whole = Patch::at([0, 0], [1, 1]);
    let mut plate = whole.initial_grid();
    for from in 0..ranks {
        let theirs = patch_of(from);
        let place = whole.select(theirs.cells(), theirs.0.map(|range| range.start + 1))?;
        let mut place = place.view_mut(&mut plate)?;
        match from {
            0 => root.send_receive_view(&interior.view(&grid)?, &root, &mut place)?,
            _ => world.process_at_rank(from as i32).receive_view(&mut place)?,
        };
    }
    assert!(plate == solve(&whole, |_| Ok(()))?, "the grid depends on the number of ranks");
    let heat: f64 = plate.iter().sum();
    println!(
        "{down}x{across} ranks, {STEPS} steps: total heat {heat}, the same grid as without MPI"
    );
    Ok(())
}

fn main() -> Result<()> {
    let universe = mpi::initialize().expect("MPI is initialised only here");
    run(&universe.world())
}
