use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

use super::library::{Array0, Array2, Array3, ArrayD, Axis, Slice, arr0, arr2};
use crate::assert_pinned;
use crate::samples::{assert_arrive, assert_fails};

fn grid(shape: (usize, usize)) -> Array2<f64> {
    Array2::from_shape_fn(shape, |(i, j)| (i * 1000 + j) as f64)
}

#[test]
fn arrays_and_views_of_any_strides_arrive() {
    launcher::on_ranks(2, |world| {
        let mut grids = [(2, 3), (0, 4), (300, 200), (3, 2)].map(grid);
        assert_arrive(world, &grids);
        assert_arrive(world, &grids.clone().map(Array2::reversed_axes));
        assert_arrive(world, &grids.clone().map(Array2::into_dyn));
        grids.iter_mut().for_each(|grid| grid.slice_axis_inplace(Axis(1), Slice::new(0, None, -2)));
        assert_arrive(world, &grids);
        assert_arrive(world, &[arr0("a".to_owned()), arr0("b".to_owned())]);

        let whole = grid((4, 6));
        let columns = world.all_gather_messages(&whole.column(world.rank() as usize)).unwrap();
        assert_eq!(columns, [whole.column(0), whole.column(1)]);
    });
}

#[test]
fn a_large_array_lands_in_its_target_and_another_element_type_is_an_error() {
    #[derive(MpiMessage)]
    struct State<T> {
        step: u32,
        field: Array2<T>,
    }

    launcher::on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let state = State { step: 1, field: grid((200, 300)).reversed_axes() };
        let mut target = State { step: 0, field: grid((300, 201)) };
        let memory = target.field.as_ptr();
        other.send_receive_message_into(&state, &other, &mut target).unwrap();
        assert!(target.field == state.field && target.field.as_ptr() == memory);
        assert_fails(other.send_receive_message::<State<f32>>(&state, &other), "`State<f64>`");
    });
}

#[test]
fn an_array_is_pinned_and_checked() {
    let (array, two) = (arr2(&[[1u8, 2], [3, 4]]), "0200000000000000");
    assert_pinned(&array, &[two, two, two, "00", "0400000000000000", "01020304"], "3b9bc88ca9f05b8f");
    assert_pinned(&array.t(), &[two, two, two, "01", "0400000000000000", "01020304"], "3b9bc88ca9f05b8f");

    let mut bytes = to_bytes(&array).unwrap();
    assert_eq!(from_bytes::<ArrayD<u8>>(&bytes).unwrap(), array.into_dyn());
    assert_fails(from_bytes::<Array3<u8>>(&bytes), "at `shape`, 2 axes do not fit");
    for (at, byte) in [(15, 0x80), (8, 1)] {
        let old = std::mem::replace(&mut bytes[at], byte);
        assert_fails(from_bytes::<Array2<u8>>(&bytes), "4 elements do not fill the shape");
        bytes[at] = old;
    }

    assert_fails(to_bytes(&ArrayD::<u8>::zeros(vec![1; 65])), "65 axes exceed the limit");
    let one: Array0<u64> = arr0(1);
    assert_fails(to_bytes(&one.broadcast(1 << 59).unwrap()), "no memory can be had");
}
