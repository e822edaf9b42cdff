//! Blocks, cuts and patterns against plain index arithmetic.

use fastrand::Rng;

use super::tests::random_shape;
use super::{
    Block, Boundary, Cutter, Decomposition, GhostList, Graph, Order, Shape, Stencil, Wanted,
    owners_of_ranges,
};
use crate::base::error::ArgumentKind;

fn indices(shape: &Shape) -> Vec<usize> {
    let mut all = Vec::new();
    shape.each_run(|run| all.extend(run.start..run.end()));
    all
}

#[test]
fn any_stretch_of_a_shape_is_cut_exactly() {
    for seed in 0..10_000 {
        let rng = &mut Rng::with_seed(seed);
        let (shape, model) = random_shape(rng, 1);
        assert_eq!(indices(&shape), model, "seed {seed}");
        let start = rng.usize(0..=model.len());
        let end = rng.usize(start..=model.len());
        let (mut found, mut parts) = (Vec::new(), 0);
        Cutter::new(&shape).cut(start..end, &mut |shift, part| {
            found.extend(indices(&part).iter().map(|index| index.wrapping_add_signed(shift)));
            parts += 1;
        });
        assert_eq!(found, model[start..end], "seed {seed}");
        assert!(parts <= 2 * shape.axes().len() + 1, "seed {seed}");
    }
}

#[test]
fn the_first_ranks_take_the_remainder() {
    let cut = |rank| {
        let block = Block::split(&[7, 2], &[3, 3], rank).unwrap();
        [block.start(), block.shape()].concat()
    };
    assert_eq!(
        [0, 1, 2, 3, 8].map(cut),
        [[0, 0, 3, 1], [0, 1, 3, 1], [0, 2, 3, 0], [3, 0, 2, 1], [5, 2, 2, 0]]
    );
}

#[test]
fn cells_are_found_in_either_order() {
    let rows = Block::new(&[9, 9], &[0, 4], &[2, 3]).unwrap().with_ghosts(&[1, 2]).unwrap();
    let columns = rows.with_order(Order::ColumnMajor);
    assert_eq!((rows.len(), rows.local_shape()), (28, vec![4, 7]));
    assert_eq!([rows.index_of(&[-1, 3]), columns.index_of(&[-1, 3])], [Some(1), Some(4)]);
    assert_eq!([rows.index_of(&[3, 3]), rows.index_of(&[0]), rows.index_of(&[0, 1])], [None; 3]);
    assert_eq!(indices(&rows.interior()), [9, 10, 11, 16, 17, 18]);
    assert_eq!(indices(&columns.interior()), [9, 10, 13, 14, 17, 18]);
}

#[test]
fn impossible_blocks_are_refused() {
    use ArgumentKind::{Length, OutOfBounds, Rank, TooLarge};
    let (most, small) = (usize::MAX, Block::new(&[4, 4], &[0, 0], &[4, 4]).unwrap());
    for (block, kind, text) in [
        (Block::new(&[4, 4], &[0], &[1, 1]), Length, "one start for each of its 2 axes"),
        (Block::new(&[4, 4], &[0, 3], &[1, 2]), OutOfBounds, "on axis 1"),
        (Block::new(&[4], &[most], &[most]), OutOfBounds, "on axis 0"),
        (Block::new(&[most], &[0], &[1]), TooLarge, "past the limit"),
        (Block::split(&[4, 4], &[2, 2], 4), Rank, "rank 4 is not in"),
        (Block::split(&[4, 4], &[2, 2], -1), Rank, "rank -1 is not in"),
        (Block::split(&[4, 4], &[2, 0], 0), Rank, "rank 0 is not in"),
        (small.with_ghosts(&[1]), Length, "ghost width"),
        (small.with_ghosts(&[1 << 40, 1 << 40]), TooLarge, "overflows"),
    ] {
        let error = block.unwrap_err();
        assert!(error.argument_kind() == Some(kind) && error.to_string().contains(text), "{error}");
    }
}

#[test]
fn suggested_grids_follow_the_array() {
    let grid = |global: &[usize], ranks: usize| Block::suggest_grid(global, ranks).unwrap();
    assert_eq!(grid(&[64, 64, 64], 24), [4, 3, 2]);
    assert_eq!(grid(&[10, 1000], 8), [1, 8]);
    assert_eq!(grid(&[2, 3], 6), [2, 3]);
    assert_eq!(grid(&[0, 5], 7), [1, 7]);
    assert_eq!(grid(&[1000; 3], 100_000), [50, 50, 40]);
    assert!(Block::suggest_grid(&[5], 0).is_err() && Block::suggest_grid(&[], 2).is_err());
}

#[test]
fn a_rank_among_100_000_has_only_its_neighbours() {
    let (global, grid) = ([500, 500, 400], [50, 50, 40]);
    let block = |rank| Block::split(&global, &grid, rank).unwrap().with_ghosts(&[2; 3]).unwrap();
    let words = Vec::from_iter((0..100_000).map(|rank| Block::words(&[block(rank)])));
    for (rank, boundary, stencil, neighbours, cells) in [
        (0, Boundary::Periodic, Stencil::Box, 26, 14 * 14 * 14 - 1000),
        (0, Boundary::Open, Stencil::Box, 7, 12 * 12 * 12 - 1000),
        (0, Boundary::Wall, Stencil::Box, 7, 14 * 14 * 14 - 12 * 12 * 12),
        (51_234, Boundary::Open, Stencil::Star, 6, 6 * 200),
    ] {
        let own = [block(rank)];
        let all = Decomposition::new(&global, &words, rank, &own);
        let wanted = Wanted::Ghosts { boundaries: &[boundary; 3], stencil };
        let graph = all.graph_to(&all, wanted, false).unwrap();
        for shares in [graph.sends(), graph.receives()] {
            assert_eq!(shares.len(), neighbours);
            assert_eq!(shares.iter().map(|(_, shape)| shape.len()).sum::<usize>(), cells);
        }
    }
}

#[test]
fn a_million_ghosts_find_their_owners_among_a_million_ranks() {
    let (rng, rank) = (&mut Rng::with_seed(1), 77);
    let owned = vec![1000; 1_000_000];
    let near: Vec<usize> = (0..30).map(|_| rng.usize(0..owned.len())).collect();
    let wanted: Vec<usize> =
        (0..1_000_000).map(|_| near[rng.usize(0..30)] * 1000 + rng.usize(0..1000)).collect();
    let owners = owners_of_ranges(&owned, &wanted).unwrap();
    let list = GhostList::new(owned.len(), owned[rank], &owners).unwrap();
    assert_eq!(list.requests.len(), 30);
    let mut found = vec![usize::MAX; wanted.len()];
    let mut requests = list.requests.clone();
    requests.sort_unstable();
    let graph = list.into_graph(Vec::new());
    for ((owner, theirs), (_, mine)) in requests.iter().zip(graph.receives()) {
        for (theirs, mine) in theirs.iter().zip(indices(mine)) {
            found[mine - 1000] = *owner as usize * 1000 + theirs;
        }
    }
    assert!(found == wanted);
}

#[test]
fn long_strided_shapes_are_checked_for_overlap_exactly() {
    let rows = 3000;
    let columns = |first, stride| Shape::strided(first, &[(rows, 2000), (3, stride)]).unwrap();
    let point = |index| Shape::blocks(&[(index, 1)]).unwrap();
    let may_meet = |sent: Shape, also_received: Shape| {
        let long = Shape::strided(0, &[(rows * 10, 200)]).unwrap();
        let receives = vec![(0, long), (1, columns(9, -2)), (2, also_received)];
        Graph::new(vec![(0, sent)], receives).may_meet()
    };
    assert_eq!(may_meet(columns(4, 2), columns(1, 1)), Ok(false));
    for row in [0, 1, 749, 750, 1499, 1500, 2999] {
        for column in [5, 7, 9, 200] {
            let index = 2000 * row + column;
            assert_eq!(may_meet(point(index), point(1)), Ok(true));
            assert_eq!(may_meet(point(index + 1), point(1)), Ok(false));
            let error = may_meet(point(1), point(index)).unwrap_err().to_string();
            assert!(error.contains(&format!("element {index} would")), "{error}");
        }
    }
}
