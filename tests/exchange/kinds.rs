//! Padded, validated, opaque and outsized elements; chosen fields; several arrays; ndarray.

use std::fmt::Debug;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Block, Error, Exchange, Stencil, Transport};
use ndarray::{Array2, ShapeBuilder};

use crate::{Ring, WAYS, Way, on_one_host};

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Padded {
    small: u8,
    large: f64,
    medium: u16,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Material {
    Vacuum,
    Solid(f32, bool),
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C, align(256))]
struct Aligned([u64; 32]);

#[derive(Clone, Debug, PartialEq)]
#[repr(transparent)]
struct Foreign(f64);

// SAFETY: it is an `f64`.
unsafe impl Equivalence for Foreign {
    type Out = <f64 as Equivalence>::Out;

    fn equivalent_datatype() -> Self::Out {
        f64::equivalent_datatype()
    }
}

#[derive(MpiDatatype, Clone, Debug, PartialEq)]
#[repr(C)]
struct Opaque {
    alive: bool,
    #[mpi(equivalence)]
    foreign: Foreign,
}

/// Swaps columns of a periodic grid, and then hands each ghost back to its owner.
fn travels<T: MpiDatatype + Clone + PartialEq + Debug>(
    world: &SimpleCommunicator,
    rows: usize,
    make: fn(usize) -> T,
) {
    let columns = 2 * world.size() as usize;
    let block = Block::split(&[rows, columns], &[1, columns / 2], world.rank()).unwrap();
    let block = block.with_ghosts(&[0, 1]).unwrap();
    let cell = |index| index / 4 * columns + (block.start()[1] + columns - 1 + index % 4) % columns;
    let filled: Vec<T> = (0..block.len()).map(|index| make(1 + cell(index))).collect();
    let keeping = |kept: [usize; 2]| {
        let value = |index: usize| {
            if kept.contains(&(index % 4)) { filled[index].clone() } else { make(0) }
        };
        Vec::from_iter((0..block.len()).map(value))
    };
    for way in WAYS {
        let plan = way.builder::<T>(world).halo(world, &block, &[false, true], Stencil::Star);
        let mut plan = plan.unwrap();
        for defers in [false, true, world.rank() == 0] {
            let mut data = keeping([1, 2]);
            match defers {
                true => plan.start(&data).unwrap().finish(&mut data).unwrap(),
                false => plan.update(&mut data).unwrap(),
            }
            assert!(data == filled, "{plan:?}");
        }
        let mut data = keeping([0, 3]);
        match plan.accumulate(&mut data, T::clone_from) {
            Err(Error::Opaque { .. }) => assert!(std::any::type_name::<T>().contains("Opaque")),
            result => assert!(result.is_ok() && data == filled, "{plan:?}"),
        }
    }
}

#[test]
fn every_kind_of_element_travels() {
    launcher::on_ranks(3, |world| {
        for rows in [3, 2500] {
            travels(world, rows, |n| n as u8);
            travels(world, rows, |n| Padded { small: n as u8, large: n as f64, medium: n as u16 });
            travels(world, rows, |n| (n as u32, n as u16, n as u8, !n as u8));
            travels(world, rows, |n| [Material::Vacuum, Material::Solid(n as f32, n < 9)][n % 2]);
            travels(world, rows, |n| Opaque { alive: n < 9, foreign: Foreign(n as f64) });
        }
        travels(world, 70, |n| Aligned([n as u64; 32]));
        travels(world, 20, |n| [n as u32; 9000]);
        travels(world, 3, |_| ());
    });
}

#[test]
fn only_the_chosen_fields_travel() {
    #[derive(Debug, PartialEq)]
    struct Named {
        name: String,
        id: u64,
        warm: bool,
    }
    launcher::on_ranks(3, |world| {
        let ring = Ring::new(world, 3000);
        for way in WAYS {
            let builder = Exchange::of_fields(&select_fields!(Named { warm, id }).unwrap());
            let plan = way.apply(builder, world).halo(world, &ring.block, &[true], Stencil::Box);
            let named = |id| Named { name: world.rank().to_string(), id, warm: id % 2 == 1 };
            let mut data: Vec<_> = ring.unfilled(1).into_iter().map(named).collect();
            plan.unwrap().update(&mut data).unwrap();
            assert!(data.into_iter().eq(ring.filled(1).into_iter().map(named)));

            let builder = Exchange::of_fields(&select_fields!(Padded { large }).unwrap());
            let plan = way.apply(builder, world).halo(world, &ring.block, &[true], Stencil::Box);
            let small = world.rank() as u8;
            let mut data = vec![Padded { small, large: 1.0, medium: 0 }; ring.block.len()];
            let add = |owner: &mut Padded, ghost: &Padded| {
                assert_eq!(ghost.small, small, "other fields are the owner's");
                owner.large += ghost.large;
            };
            plan.unwrap().accumulate(&mut data, add).unwrap();
            assert!(data[3000..6000].iter().all(|cell| cell.large == 3.0));
        }
    });
}

#[test]
fn several_arrays_travel_together() {
    launcher::on_ranks(3, |world| {
        for (way, width) in WAYS.into_iter().flat_map(|way| [(way, 2), (way, 3000)]) {
            let ring = Ring::new(world, width);
            let builder = way.builder::<u64>(world).arrays(3);
            let mut plan = builder.halo(world, &ring.block, &[true], Stencil::Box).unwrap();
            let filled = [1, 2, 3].map(|salt| ring.filled(salt));
            let unfilled = [1, 2, 3].map(|salt| ring.unfilled(salt));
            let [mut a, mut b, mut c] = [(); 3].map(|()| unfilled.clone());
            plan.update_arrays(&mut a.each_mut()).unwrap();
            plan.copy_arrays(&unfilled.each_ref(), &mut b.each_mut()).unwrap();
            plan.start_arrays(&c.each_ref()).unwrap().finish_arrays(&mut c.each_mut()).unwrap();
            assert!(a == filled && b == filled && c == filled);
            plan.accumulate_arrays(&mut a.each_mut(), |owner, ghost| *owner += ghost).unwrap();
            let thrice = |nth: usize, at: usize| a[nth][at] == 3 * filled[nth][at];
            assert!((0..3).all(|nth| (width..2 * width).all(|at| thrice(nth, at))));
            let error = plan.update(&mut a[0]).unwrap_err();
            assert!(error.to_string().contains("3 arrays"), "{error}");
        }
    });
}

#[test]
fn ndarray_arrays_must_lie_as_their_block_says() {
    launcher::on_ranks(2, |world| {
        for (order, fortran) in [(Order::RowMajor, false), (Order::ColumnMajor, true)] {
            let block = Block::split(&[4, 3], &[2, 1], world.rank()).unwrap();
            let block = block.with_ghosts(&[1, 0]).unwrap().with_order(order);
            let mut plan = Exchange::halo(world, &block, &[true, false], Stencil::Box).unwrap();
            let cell = |(row, column)| 10 * ((block.start()[0] + row + 3) % 4) + column;
            let filled = Array2::from_shape_fn((4, 3).set_f(fortran), cell);
            let mut grid = filled.clone();
            [0, 3].into_iter().for_each(|row| grid.row_mut(row).fill(99));
            plan.update_arrays(&mut [&mut grid.view_mut()]).unwrap();
            assert_eq!(grid, filled);
            for shape in [(4, 3).set_f(!fortran), (3, 4).set_f(fortran)] {
                let error = plan.update_arrays(&mut [&mut Array2::zeros(shape)]).unwrap_err();
                assert_eq!(error.argument_kind(), Some(ArgumentKind::Length), "{error}");
            }
        }
    });
}

#[test]
fn an_ndarray_array_for_two_blocks_must_lie_as_one_of_them_says() {
    launcher::on_ranks(2, |world| {
        let block =
            |rank| Block::split(&[4, 3], &[2, 1], rank).unwrap().with_order(Order::ColumnMajor);
        let (from, to) = (block(world.rank()), block(1 - world.rank()));
        let mut swap = Exchange::<i32>::redistribute(world, &from, &to).unwrap();
        for shape in [(2, 3).set_f(false), (3, 2).set_f(false), (3, 2).set_f(true)] {
            let error = swap.update_arrays(&mut [&mut Array2::zeros(shape)]).unwrap_err();
            assert_eq!(error.argument_kind(), Some(ArgumentKind::Length), "{error}");
        }
        let mut grid = Array2::from_elem((2, 3).f(), world.rank());
        swap.update_arrays(&mut [&mut grid]).unwrap();
        let mut flat = ndarray::Array1::from_elem(6, world.rank());
        swap.update_arrays(&mut [&mut flat]).unwrap();
        assert!(grid.iter().chain(&flat).all(|&cell| cell == 1 - world.rank()));
    });
}

#[test]
fn the_route_follows_the_thresholds_unless_it_is_fixed() {
    // Enough that even one column is more than one fragment.
    const ROWS: usize = 2500;
    on_one_host(2).tuned("strided_block=64").run(|world| {
        // Over libfabric Open MPI packs a message anyway, and MPICH's engine loses in a two-way exchange.
        let always_packs = launcher::transport() == "ofi" || launcher::mpi_family() != "openmpi";
        let long_rows = if always_packs { Transport::Packed } else { Transport::Datatype };
        for (way, width, transport) in [
            (Way::Shared, 1, Transport::SharedMemory),
            (Way::Messages(Route::Packed), 32, Transport::Packed),
            (Way::Messages(Route::Datatype), 1, Transport::Datatype),
            (Way::Messages(Route::Auto), 1, Transport::Packed),
            (Way::Messages(Route::Auto), 32, long_rows),
        ] {
            let block = Block::split(&[ROWS, 80], &[1, 2], world.rank()).unwrap();
            let block = block.with_ghosts(&[0, width]).unwrap();
            let plan = way.builder(world).halo(world, &block, &[false; 2], Stencil::Star);
            let mut plan = plan.unwrap();
            let (other, cells) = (1 - world.rank(), ROWS * width);
            let found = plan.neighbours().map(|n| (n.rank, n.sent, n.received, n.transport));
            assert_eq!(Vec::from_iter(found), [(other, cells, cells, transport)]);
            let mut data = vec![world.rank(); block.len()];
            plan.update(&mut data).unwrap();
            assert_eq!(data.iter().filter(|&&cell| cell == other).count(), cells);
        }
    });
}
