//! Bad arguments fail on every rank while building, and leave nobody waiting in a step.

use mpi::traits::*;
use mpi_datatype::ArgumentKind::{self, Length, OutOfBounds, Overlap, Rank, RanksDiffer, TooLarge};
use mpi_datatype::{Block, Error, Exchange, Result, Shape, Stencil};

use crate::{Ring, WAYS, WIDTHS};

/// Every rank names the cause, whether it is at fault or has heard of it.
#[track_caller]
pub fn refused<V>(result: Result<V>, kind: ArgumentKind, text: &str) {
    let Err(error) = result else { panic!("it was accepted") };
    assert!(error.to_string().contains(text), "{error}");
    assert!(error.argument_kind() == Some(kind) || matches!(error, Error::PeerFailed { .. }));
}

#[test]
fn building_checks_everything_on_every_rank() {
    launcher::on_ranks(3, |world| {
        let (rank, odd) = (world.rank(), world.rank() == 2);
        let line = |cells| Block::split(&[cells], &[3], rank).unwrap().with_ghosts(&[1]).unwrap();
        let halo = |block: &Block, periodic: &[bool], stencil| {
            Exchange::<f64>::halo(world, block, periodic, stencil)
        };
        let (good, star) = (&line(9), Stencil::Star);
        refused(halo(&line(if odd { 12 } else { 9 }), &[true], star), RanksDiffer, "[12]");
        refused(halo(good, &[odd], star), RanksDiffer, "periodic");
        refused(halo(good, &[true], if odd { Stencil::Box } else { star }), RanksDiffer, "Box");
        refused(halo(good, &[true; 2][usize::from(!odd)..], star), Length, "periodic");
        let flat = Block::new(&[9, 1], &[6, 0], &[3, 1]).unwrap();
        let other_axes =
            if odd { halo(&flat, &[true; 2], star) } else { halo(good, &[true], star) };
        refused(other_axes, RanksDiffer, "[9, 1]");
        let greedy = &if odd { Block::new(&[9], &[5], &[4]).unwrap() } else { line(9) };
        refused(halo(greedy, &[true], star), Overlap, "[5] has two owners, ranks 1 and 2");
        refused(Exchange::<u8>::redistribute(world, greedy, good), Overlap, "two owners");
        refused(Exchange::<u8>::redistribute(world, good, &line(12)), Length, "[9]");
        refused(halo(&good.with_ghosts(&[1 << 40]).unwrap(), &[true], star), TooLarge, "wrap");

        let other_type = match odd {
            true => Exchange::<f32>::halo(world, good, &[true], star).map(drop),
            false => halo(good, &[true], star).map(drop),
        };
        refused(other_type, RanksDiffer, "type");
        let other_call =
            if odd { Exchange::ghosts(world, 1, &[]) } else { halo(good, &[true], star) };
        refused(other_call, RanksDiffer, "");
        let arrays = |count| Exchange::<u8>::builder().arrays(count).ghosts(world, 1, &[]);
        refused(arrays(1 + usize::from(odd)), RanksDiffer, "arrays");
        refused(arrays(0), Length, "array");

        let far = [if odd { 12 } else { 11 }];
        refused(Exchange::<u8>::ghosts(world, 4, &far), OutOfBounds, "global index 12");
        refused(Exchange::<u8>::ghosts(world, usize::MAX / 2, &[]), TooLarge, "own more");

        let run = |start, len| Shape::blocks(&[(start, len)]).unwrap();
        let (next, previous) = ((rank + 1) % 3, (rank + 2) % 3);
        let explicit = |sends: &[_], receives: &[_]| Exchange::<u64>::new(world, sends, receives);
        let sends = &[(next, run(0, 2))];
        let longer = [(previous, run(2, 2 + usize::from(odd)))];
        refused(explicit(sends, &longer), RanksDiffer, "[2] elements, but rank 2 expects [3]");
        refused(explicit(sends, &[(previous, run(2, 2))][usize::from(odd)..]), RanksDiffer, "[]");
        refused(explicit(&sends[usize::from(odd)..], &[(previous, run(2, 2))]), RanksDiffer, "[]");
        refused(explicit(&[(if odd { 3 } else { next }, run(0, 2))], &[]), Rank, "3");
        let twice = [(previous, run(2, 2)), (next, run(3, 2))];
        refused(explicit(&[sends[0].clone(), (previous, run(0, 2))], &twice), Overlap, "element 3");
        let huge = [(next, run(0, 1 << 50)), (previous, run(0, 1 << 50))];
        refused(explicit(&huge[..1], &huge[1..]), TooLarge, "");
        let two_long_runs = Shape::vector(2, 1 << 43, 1 << 44).unwrap();
        let past_memory = [next, previous].map(|rank| (rank, two_long_runs.clone()));
        refused(explicit(&past_memory[..1], &past_memory[1..]), TooLarge, "no memory");

        let ring = Ring::new(world, 2);
        ring.check_update(&mut ring.plan(world, WAYS[0]), 1);
    });
}

#[test]
fn a_wanted_cell_without_an_owner_is_named_on_every_rank() {
    launcher::on_ranks(3, |world| {
        let rank = world.rank();
        let halo = |block: &Block, periodic: &[bool], stencil| {
            Exchange::<u8>::halo(world, &block.with_ghosts(&[1, 1]).unwrap(), periodic, stencil)
        };
        let too_large = Block::split(&[8, 8], &[2, 2], rank).unwrap();
        refused(halo(&too_large, &[false; 2], Stencil::Box), OutOfBounds, "the cell at [4, 4]");
        refused(halo(&too_large, &[true; 2], Stencil::Star), OutOfBounds, "allow_gaps");
        let rows = Block::split(&[8, 8], &[3, 1], rank).unwrap();
        let copy = |from, to| Exchange::<u8>::redistribute(world, from, to);
        refused(copy(&too_large, &rows), OutOfBounds, "which no block owns");
        copy(&rows, &too_large).unwrap();

        // One plan for each of a rank's two patches.
        let patch = Block::split(&[12, 4], &[6, 1], 2 * rank).unwrap();
        refused(halo(&patch, &[false; 2], Stencil::Star), OutOfBounds, ", 0], which no block");

        // Only the wrap makes the last row wanted.
        let short = Block::new(&[9, 2], &[2 * rank as usize, 0], &[2, 2]).unwrap();
        let widths = [usize::from(rank == 0), 0];
        let short = short.with_ghosts(&widths).unwrap();
        Exchange::<u8>::halo(world, &short, &[false; 2], Stencil::Box).unwrap();
        let wrapped = Exchange::<u8>::halo(world, &short, &[true; 2], Stencil::Box);
        refused(wrapped, OutOfBounds, "rank 0 wants the cell at [8, 0]");

        let allowing = Exchange::builder().allow_gaps(rank == 0);
        let mut data = vec![rank + 1; short.len()];
        allowing.halo(world, &short, &[true; 2], Stencil::Box).unwrap().update(&mut data).unwrap();
        assert!(rank > 0 || data == [1, 1, 1, 1, 1, 1, 2, 2], "{data:?}");
    });
}

#[test]
fn a_slice_of_the_wrong_length_leaves_no_neighbour_waiting() {
    type Step = fn(&mut Exchange<u64>, &mut [u64], &mut [u64]) -> Result<()>;
    // Each step, and whether the neighbours go without their data.
    let steps: [(Step, bool); 6] = [
        (|plan, bad, _| plan.update(bad), true),
        (|plan, bad, _| plan.accumulate(bad, |_, _| {}), true),
        (|plan, bad, good| plan.copy(bad, good), true),
        (|plan, bad, good| plan.copy(good, bad), false),
        (|plan, bad, good| plan.start(bad)?.finish(good), true),
        (|plan, bad, good| plan.start(good)?.finish(bad), false),
    ];
    launcher::on_ranks(4, |world| {
        for (way, width) in WAYS.into_iter().flat_map(|way| WIDTHS.map(|width| (way, width))) {
            let ring = Ring::new(world, width);
            let mut plan = ring.plan(world, way);
            let (mut data, mut good) = (ring.filled(1), ring.filled(1));
            for (nth, (step, starves)) in steps.into_iter().enumerate() {
                let len = data.len() - usize::from(world.rank() == 1);
                let result = step(&mut plan, &mut data[..len], &mut good);
                match world.rank() {
                    1 => assert_eq!(result.unwrap_err().argument_kind(), Some(Length)),
                    0 | 2 if starves => {
                        assert!(matches!(result, Err(Error::PeerFailed { rank: 1, .. })), "{nth}");
                    }
                    _ => result.unwrap(),
                }
                world.barrier();
            }
            ring.check_update(&mut plan, 2);
        }
    });
}
