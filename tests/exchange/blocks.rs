//! Several blocks a rank, walls, spare storage, faces and grids.

use mpi::traits::*;
use mpi_datatype::ArgumentKind::{Indivisible, Length, OutOfBounds, Overlap, RanksDiffer};
use mpi_datatype::Boundary::{Open, Periodic, Wall};
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Exchange, Pattern, Stencil, npy};

use crate::divide;
use crate::refusals::refused;

const BLANK: isize = -1;

/// The slice of 2-D blocks that lie end to end, from each cell's block and position.
fn slice_of(blocks: &[Block], cell: impl Fn(&Block, [isize; 2]) -> isize) -> Vec<isize> {
    let mut data = Vec::new();
    for block in blocks {
        let along = |axis: usize| {
            let first = block.start()[axis] as isize - block.local_start()[axis] as isize;
            first..first + block.local_shape()[axis] as isize
        };
        let offset = data.len();
        data.resize(offset + block.len(), BLANK);
        for at in along(0).flat_map(|row| along(1).map(move |column| [row, column])) {
            data[offset + block.index_of(&at).unwrap()] = cell(block, at);
        }
    }
    data
}

fn wrapped(block: &Block, at: [isize; 2]) -> isize {
    let along = |axis: usize| at[axis].rem_euclid(block.global()[axis] as isize);
    1000 * along(0) + along(1)
}

fn only_owned(block: &Block, at: [isize; 2]) -> isize {
    if block.owns(&at) { wrapped(block, at) } else { BLANK }
}

#[test]
fn patches_that_are_dealt_out_in_turn_are_filled_saved_and_restored() {
    launcher::on_ranks(3, |world| {
        let rank = world.rank() as usize;
        let path = launcher::scratch_dir().join("patches.npy");
        // The larger is several stripes of the file, and rows that are read where they lie.
        for global in [[13, 5], [100, 3000]] {
            let patch = |grid: [usize; 2], nth| {
                Block::split(&global, &grid, nth).unwrap().with_ghosts(&[1, 1]).unwrap()
            };
            let rows = [rank, rank + 3].map(|nth| patch([6, 1], nth));
            let pattern = Pattern::halo(world, &rows, &[Periodic; 2], Stencil::Box).unwrap();
            let mut data = slice_of(&rows, only_owned);
            Exchange::on(&pattern).unwrap().update(&mut data).unwrap();
            assert!(data == slice_of(&rows, wrapped));

            npy::write(world, &path, &rows, &data).unwrap();
            npy::read(world, &path, &rows, &mut [0_isize; 1]).unwrap_err();
            // Rank 1 has none of these.
            let tiles = (0..4).filter(|nth| nth % 2 * 2 == rank).map(|nth| patch([2, 2], nth));
            let tiles = Vec::from_iter(tiles.map(|tile| tile.with_order(Order::ColumnMajor)));
            for blocks in [&rows[..], &tiles, &rows] {
                let mut restored = slice_of(blocks, |_, _| BLANK);
                npy::read(world, &path, blocks, &mut restored).unwrap();
                assert!(restored == slice_of(blocks, only_owned));
                npy::write(world, &path, blocks, &restored).unwrap();
            }
        }
        let none: &[Block] = &[];
        refused(npy::write(world, &path, none, &[0_u8; 0]), Length, "no rank has a block");
        let twice = vec![Block::split(&[3], &[3], rank).unwrap(); 2];
        refused(npy::write(world, &path, &twice, &[0_u8; 2]), Overlap, "blocks 0 and 1 of rank 0");
    });
}

#[test]
fn nothing_is_lost_behind_a_wall() {
    launcher::on_ranks(4, |world| {
        for size in [2, 3, 4] {
            let comm = divide(world, size);
            let block = Block::split(&[4, 8], &[1, comm.size() as usize], comm.rank()).unwrap();
            let block = block.with_ghosts(&[1, 1]).unwrap();
            let pattern =
                Pattern::halo(&comm, block.as_ref(), &[Wall, Periodic], Stencil::Box).unwrap();
            let width = block.local_shape()[1];
            let mut data = vec![0; block.len()];
            for centre in block.interior().indices() {
                for row in [centre - width, centre, centre + width] {
                    data[row - 1..=row + 1].iter_mut().for_each(|cell| *cell += 1);
                }
            }
            Exchange::on(&pattern)
                .unwrap()
                .accumulate(&mut data, |owner, ghost| *owner += ghost)
                .unwrap();
            for column in 1..width - 1 {
                data[width + column] += data[column];
                data[4 * width + column] += data[5 * width + column];
            }
            let own: i32 = block.interior().indices().map(|index| data[index]).sum();
            assert_eq!(comm.all_reduce_with(&own, |a, b| a + b), Ok(288));
        }
    });
}

#[test]
fn spare_storage_is_left_alone() {
    launcher::on_ranks(2, |world| {
        let block =
            Block::split(&[8, 8], &[2, 1], world.rank()).unwrap().with_ghosts(&[1, 1]).unwrap();
        let stored = [block.with_storage(&[10, 14], &[3, 3]).unwrap()];
        let mut data = slice_of(&stored, only_owned);
        Exchange::halo(world, &stored[0], &[true; 2], Stencil::Box)
            .unwrap()
            .update(&mut data)
            .unwrap();
        let one_layer =
            |_: &Block, at: [isize; 2]| block.index_of(&at).map_or(BLANK, |_| wrapped(&block, at));
        assert_eq!(data, slice_of(&stored, one_layer));

        let rows = Block::split(&[5, 6], &[2, 1], world.rank()).unwrap();
        let rows = [rows.with_storage(&[rows.shape()[0], 8], &[0, 0]).unwrap()];
        let columns = Block::split(&[5, 6], &[1, 2], world.rank()).unwrap();
        let columns =
            [columns.with_order(Order::ColumnMajor).with_storage(&[8, 3], &[0, 0]).unwrap()];
        let mut turned = vec![BLANK; 24];
        let mut plan = Exchange::redistribute(world, &rows[0], &columns[0]).unwrap();
        plan.copy(&slice_of(&rows, wrapped), &mut turned).unwrap();
        assert_eq!(turned, slice_of(&columns, only_owned));

        let path = launcher::scratch_dir().join("stored.npy");
        npy::write(world, &path, &columns, &turned).unwrap();
        let mut read = vec![BLANK; rows[0].len()];
        npy::read(world, &path, &rows, &mut read).unwrap();
        assert_eq!(read, slice_of(&rows, only_owned));

        refused(block.with_storage(&[10, 14], &[0, 3]), OutOfBounds, "axis 0");
        refused(block.with_storage(&[10, 14], &[3, usize::MAX]), OutOfBounds, "axis 1");
        refused(stored[0].with_ghosts(&[1, 4]), OutOfBounds, "does not fit its storage");
    });
}

#[test]
fn faces_and_nodes_go_with_their_cells() {
    launcher::on_ranks(4, |world| {
        let rank = world.rank() as usize;
        let faces = Block::split(&[16], &[4], rank).unwrap().faces(0, Open).unwrap();
        assert_eq!(
            [faces.global(), faces.start(), faces.shape()],
            [[17], [4 * rank], [4 + rank / 3]]
        );
        let corner = Block::split(&[2, 3], &[3, 1], 1).unwrap().nodes(&[Wall, Periodic]).unwrap();
        assert_eq!([corner.global(), corner.shape()], [[3, 3], [2, 3]]);
        assert_eq!(Block::split(&[2], &[3], 2).unwrap().faces(0, Wall).unwrap().shape(), [0]);
        refused(faces.faces(1, Open), OutOfBounds, "no axis 1");

        let cells = Block::split(&[8], &[4], rank).unwrap().with_ghosts(&[2]).unwrap();
        let nodes = [cells.nodes(&[Periodic]).unwrap()];
        let pattern = Pattern::halo(world, &nodes, &[Periodic], Stencil::Box).unwrap();
        let mut data = [99, 99, 2 * rank, 2 * rank + 1, 99, 99];
        Exchange::on(&pattern).unwrap().update(&mut data).unwrap();
        assert_eq!(data, [6, 7, 0, 1, 2, 3].map(|node| (node + 2 * rank) % 8));
    });
}

#[test]
fn a_grid_keeps_chosen_axes_whole_and_tells_who_owns_a_cell() {
    let global = [64, 64, 53];
    assert_eq!(Block::suggest_grid(&global, 8).unwrap(), [2, 2, 2]);
    assert_eq!(Block::complete_grid(&global, &[0, 0, 1], 8).unwrap(), [4, 2, 1]);
    assert_eq!(Block::complete_grid(&global, &[1, 0, 2], 8).unwrap(), [1, 4, 2]);
    refused(Block::complete_grid(&global, &[0, 3, 1], 8), Indivisible, "[0, 3, 1]");
    refused(Block::complete_grid(&global, &[2, 2, 1], 8), Indivisible, "8 ranks");

    for at in (0..7).flat_map(|row| (0..2).map(move |column| [row, column])) {
        let owner = Block::owner_of(&[7, 2], &[3, 3], &at).unwrap();
        let owns = |&rank: &i32| Block::split(&[7, 2], &[3, 3], rank).unwrap().owns(&at);
        assert_eq!(Vec::from_iter((0..9).filter(owns)), [owner]);
    }
    refused(Block::owner_of(&[7, 2], &[3, 3], &[-1, 0]), OutOfBounds, "wrap it");
    assert!(Block::owner_of(&[7], &[0], &[0]).is_err());
}

#[test]
fn blocks_travel_as_messages() {
    launcher::on_ranks(2, |world| {
        let plain = Block::split(&[8, 8], &[2, 1], 1).unwrap().with_ghosts(&[1, 0]).unwrap();
        let stored = plain.with_order(Order::ColumnMajor).with_storage(&[9, 9], &[2, 1]).unwrap();
        let all = world.all_gather_messages([&plain, &stored][world.rank() as usize]);
        assert_eq!(all, Ok(vec![plain.clone(), stored]));

        let mut bytes = mpi_datatype::to_bytes(&plain).unwrap();
        let length = bytes.windows(16).position(|two| two == [8_u64.to_ne_bytes(); 2].concat());
        bytes[length.unwrap()..][..8].copy_from_slice(&5_u64.to_ne_bytes());
        let error = mpi_datatype::from_bytes::<Block>(&bytes).unwrap_err();
        assert!(error.to_string().contains("leaves the array"), "{error}");
    });
}

#[test]
fn bad_blocks_are_refused_on_every_rank() {
    launcher::on_ranks(3, |world| {
        let rank = world.rank() as usize;
        let halo = |blocks: &[Block], boundary| {
            Pattern::halo(world, blocks, &[boundary, Open], Stencil::Box)
        };
        let column = |cells, nth| Block::split(&[2, cells], &[1, 2], nth).unwrap();
        let mine = |blocks: [Block; 2]| Vec::from_iter(blocks.into_iter().skip(rank).take(1));
        refused(halo(&mine([column(4, 0), column(6, 1)]), Open), RanksDiffer, "[2, 6]");
        refused(halo(&[], if rank == 2 { Wall } else { Open }), RanksDiffer, "rank 2 has [Wall");
        refused(halo(&[column(4, 0), column(6, 1)][..rank], Open), Length, "of one array");
        refused(halo(&vec![column(4, 0); rank / 2 * 2], Open), Overlap, "blocks 0 and 1 of rank 2");
        refused(halo(&vec![column(4, 0); 30_000], Open), Overlap, "two owners");
        let uneven = mine([column(4, 0).with_ghosts(&[1, 1]).unwrap(), column(4, 1)]);
        refused(halo(&uneven, Wall), OutOfBounds, "[-1, 2], which no block owns; behind a wall");
        assert!(halo(&[], Wall).unwrap().is_empty());
        assert!(Pattern::redistribute(world, &[], &[]).unwrap().is_empty());
    });
}
