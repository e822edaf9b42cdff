//! Cells that are owned in any way, and named by ids or by their owners.

use mpi::traits::*;
use mpi_datatype::ArgumentKind::{Length, OutOfBounds, Overlap, Rank, TooLarge};
use mpi_datatype::{Exchange, Pattern, npy};

use crate::divide;
use crate::refusals::refused;

#[test]
fn cells_that_are_dealt_out_in_turn_fetch_the_next() {
    launcher::on_ranks(3, |world| {
        let owned = Vec::from_iter((world.rank() as u64..20).step_by(3));
        let next = Vec::from_iter(owned.iter().map(|id| (id + 1) % 20));
        let pattern = Pattern::by_ids(world, &owned, &next).unwrap();
        let mut data = owned.clone();
        data.resize(pattern.len(), 99);
        Exchange::on(&pattern).unwrap().update(&mut data).unwrap();
        assert_eq!(data[owned.len()..], next);
    });
}

#[test]
fn ragged_cells_are_repartitioned_and_written_in_the_order_of_their_ids() {
    let id = |cell: u64| (cell + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let unknowns = |&id: &u64| (0..=id >> 62).map(move |nth| id ^ nth);
    launcher::on_ranks(4, |world| {
        let mut in_order = Vec::from_iter((0..400).map(id));
        in_order.sort_unstable();
        let path = |size| launcher::scratch_dir().join(format!("on-{size}.npy"));
        for size in [1, 3, 4] {
            let comm = divide(world, size);
            if world.rank() >= size {
                continue;
            }
            let (rank, ranks) = (comm.rank() as usize, size as usize);
            let mut ids = Vec::from_iter((rank as u64..400).step_by(ranks).map(id));
            let mut counts = Vec::from_iter(ids.iter().map(|id| unknowns(id).count()));
            let mut values = Vec::from_iter(ids.iter().flat_map(unknowns));
            let scattered = (0..400).map(id).filter(|id| (id >> 20) as usize % ranks == rank);
            let consecutive = &in_order[400 * rank / ranks..400 * (rank + 1) / ranks];
            for new_ids in [scattered.collect(), consecutive.to_vec()] {
                let cells = Pattern::by_ids(&comm, &ids, &new_ids).unwrap().apart();
                let (elements, offsets) = cells.expand(&counts).unwrap();
                let mut moved = vec![0; elements.target_len()];
                Exchange::on(&elements).unwrap().copy(&values, &mut moved).unwrap();
                counts = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
                values = moved;
                ids = new_ids;
            }
            npy::write_list(&comm, path(size), &values).unwrap();
        }
        let [one, three, four] = [1, 3, 4].map(|size| std::fs::read(path(size)).unwrap());
        assert!(one == three && one == four);
        let expected = in_order.iter().flat_map(unknowns).flat_map(u64::to_le_bytes);
        assert!(one.ends_with(&Vec::from_iter(expected)));
    });
}

/// As a library would offer it, whose caller picks the type and the width.
fn fetch<T: mpi_datatype::MpiDatatype>(
    pattern: &Pattern,
    width: usize,
    owned: &[T],
    ghosts: &mut [T],
) {
    let (wide, _) = pattern.expand(&vec![width; pattern.source_len()]).unwrap();
    Exchange::on(&wide).unwrap().copy(owned, ghosts).unwrap();
}

#[test]
fn one_pattern_serves_any_type_and_width_between_separate_arrays() {
    launcher::on_ranks(3, |world| {
        let (rank, next) = (world.rank(), (world.rank() + 1) % 3);
        let pattern =
            Pattern::from_owners(world, 2, &[(next, 1), (rank, 0), (next, 0)]).unwrap().apart();
        let mut numbers = [0; 3];
        fetch(&pattern, 1, &[10 * rank, 10 * rank + 1], &mut numbers);
        assert_eq!(numbers, [10 * next + 1, 10 * rank, 10 * next]);

        let mut pairs = [(9, 9); 6];
        fetch(&pattern, 2, &[0_u8, 1, 2, 3].map(|nth| (rank, nth)), &mut pairs);
        assert_eq!(pairs, [(next, 2), (next, 3), (rank, 0), (rank, 1), (next, 0), (next, 1)]);

        refused(Exchange::on(&pattern).unwrap().update(&mut numbers), Length, "apart");
    });
}

#[test]
fn a_bad_id_or_index_is_named_on_every_rank() {
    launcher::on_ranks(3, |world| {
        let (rank, odd) = (world.rank() as u64, world.rank() == 2);
        let unowned = Pattern::by_ids(world, &[rank], &[if odd { 77 } else { 0 }]);
        refused(unowned, OutOfBounds, "rank 2 wants the id 77, which no rank owns");
        refused(
            Pattern::by_ids(world, &[rank % 2], &[]),
            Overlap,
            "id 0 has two owners, ranks 0 and 2",
        );
        let twice = Pattern::by_ids(world, &[rank, if odd { 2 } else { rank + 10 }], &[]);
        refused(twice, Overlap, "rank 2 lists it twice");
        // Each rank that names a bad id hears of that one.
        let error = Pattern::by_ids(world, &[rank], &[100 + rank]).unwrap_err();
        assert!(error.to_string().contains(&format!("the id {}", 100 + rank)), "{error}");

        for index in [4, usize::MAX] {
            let list = [(0, if odd { index } else { 3 })];
            refused(
                Pattern::from_owners(world, 4, &list),
                OutOfBounds,
                &format!("rank 2 wants index {index} of rank 0"),
            );
            refused(Pattern::from_sends(world, 4, &list), OutOfBounds, &format!("index {index}"));
        }
        for other in [3, -7] {
            let list = [(if odd { other } else { 0 }, 0)];
            refused(Pattern::from_owners(world, 4, &list), Rank, &format!("is rank {other}"));
            refused(Pattern::from_sends(world, 4, &list), Rank, &format!("is rank {other}"));
        }
        refused(Pattern::from_owners(world, usize::MAX, &[]), TooLarge, "overflow");

        let all = Pattern::from_owners(world, 1, &[(0, 0), (1, 0), (2, 0)]).unwrap();
        refused(all.expand(&[1, 1][usize::from(!odd)..]), Length, "1 own cells, but got 2");
        refused(all.expand(&[usize::MAX / 4]), TooLarge, "add up");
        assert_eq!(all.expand(&[rank as usize]).unwrap().0.len(), rank as usize + 3);
    });
}
