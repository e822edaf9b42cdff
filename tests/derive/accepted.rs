//! Every kind of struct that the derive accepts arrives intact.

use std::marker::PhantomData;
use std::num::{NonZero, Wrapping};

use launcher::on_ranks;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::inspect::{assert_travels, size_and_extent};

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Padded {
    k: u8,
    x: f64,
    n: i16,
}

fn padded(seed: u8) -> Padded {
    Padded { k: seed, x: f64::from(seed) / 4.0, n: -i16::from(seed) }
}

#[test]
fn every_scalar() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Scalars(
        (i8, i16, i32, i64, i128, isize),
        (u8, u16, u32, u64, u128, usize),
        (f32, f64, bool, char, ()),
        (NonZero<u8>, NonZero<i128>, Wrapping<u16>),
    );
    let scalars = |n: u8| {
        Scalars(
            (-1, -2, -3, -4, i128::MIN + i128::from(n), -6),
            (n, 2, 3, 4, u128::MAX - u128::from(n), 6),
            (0.5, -0.25, n == 1, '\u{10ffff}', ()),
            (NonZero::new(n).unwrap(), NonZero::new(1 << 100).unwrap(), Wrapping(9)),
        )
    };
    on_ranks(2, |world| assert_travels(world, &[scalars(1), scalars(2), scalars(3)]));
}

#[test]
fn nesting_arrays_and_zero_size_fields() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Unit;

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Nest {
        r#type: u8,
        grid: [[Padded; 2]; 3],
        unit: Unit,
        pairs: [(u8, f32); 2],
        marker: PhantomData<*mut str>,
    }

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct AlignedByEmptyArray(u8, [u64; 0]);

    let nest = |n| Nest {
        r#type: n,
        grid: [[padded(n), padded(n + 1)], [padded(3); 2], [padded(4), padded(n)]],
        unit: Unit,
        pairs: [(n, 1.5), (7, 2.5)],
        marker: PhantomData,
    };
    on_ranks(2, |world| {
        assert_travels(world, &[nest(1), nest(2), nest(3)]);
        assert_travels(world, &[1, 2, 3].map(|n| AlignedByEmptyArray(n, [])));
        assert_travels(world, &[Unit, Unit]);
        assert_travels::<Nest>(world, &[]);
    });
}

#[test]
fn every_repr() {
    macro_rules! check {
        ($world:ident, $count:expr, $size:expr, $(#[$attribute:meta])+) => {{
            #[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
            $(#[$attribute])+
            struct Item {
                k: u8,
                x: f64,
                n: u16,
            }
            assert_eq!(size_of::<Item>(), $size);
            let items: Vec<Item> = (0..$count).map(|n| Item { k: n as u8, x: f64::from(n), n }).collect();
            assert_travels($world, &items);
        }};
    }
    on_ranks(2, |world| {
        check!(world, 3, 32, #[repr(C, align(32))]);
        check!(world, 50, 64, #[repr(C)] #[repr(align(64))]);
        check!(world, 1000, 11, #[repr(C, packed)]);
        check!(world, 1000, 12, #[repr(C, packed(2))]);
        check!(world, 1000, 16, #[mpi(rust_layout)]);
        check!(world, 1000, 11, #[mpi(rust_layout)] #[repr(Rust, packed)]);
        check!(world, 1000, 24, #[mpi(send_padding)] #[repr(C)]);
    });
}

#[test]
fn generics_of_every_kind() {
    trait Model {
        type Value;
    }

    #[derive(Debug, PartialEq)]
    struct CannotTravel(String);

    impl Model for CannotTravel {
        type Value = Padded;
    }

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Packet<C: Model> {
        v: C::Value,
    }

    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Batch<'a, C, T = u8, const N: usize = 2>
    where
        C: Model,
    {
        packets: [Packet<C>; N],
        tagged: (T, <C as Model>::Value),
        #[allow(clippy::type_complexity)]
        marker: PhantomData<(&'a C, fn(C))>,
    }

    fn is_also_a_message<T: MpiDatatype>(world: &impl Communicator, value: &T) -> usize {
        world.all_gather_messages(value).unwrap().len()
    }

    on_ranks(2, |world| {
        assert_travels(world, &[1, 2].map(|n| Packet::<CannotTravel> { v: padded(n) }));
        assert_eq!(size_and_extent::<Batch<CannotTravel>>().0, 3 * 11 + 1);
        assert_eq!(size_and_extent::<Batch<CannotTravel, u32, 5>>().0, 6 * 11 + 4);
        assert_eq!(is_also_a_message(world, &padded(1)), 2);
    });
}

#[test]
fn types_are_judged_by_what_they_are_not_how_they_are_spelled() {
    type Position = [f64; 3];

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Box<T> {
        low: T,
        high: T,
    }

    macro_rules! holder {
        ($name:ident, $t:ty) => {
            #[derive(Debug, PartialEq, MpiDatatype)]
            #[repr(C)]
            struct $name {
                value: $t,
                domain: Box<Position>,
            }
        };
    }
    holder!(Cell, [(u8, Position); 1]);

    let cell = || Cell { value: [(1, [2.0; 3])], domain: Box { low: [0.0; 3], high: [1.0; 3] } };
    on_ranks(2, |world| assert_travels(world, &[cell(), cell()]));
}

#[test]
fn built_in_reductions_work_on_plain_numbers() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(transparent)]
    struct Mass(f64);

    on_ranks(3, |world| {
        let mine = f64::from(world.rank() + 1);
        let mut total = Mass(0.0);
        world.all_reduce_into(&Mass(mine), &mut total, SystemOperation::sum());
        assert_eq!(total, Mass(6.0));

        let mut rows = vec![[0.0; 3]; 2];
        let forces = [[mine, 2.0 * mine, 0.0], [1.0, -mine, 0.5]];
        world.all_reduce_into(as_buffer(&forces), as_buffer_mut(&mut rows), SystemOperation::sum());
        assert_eq!(rows, [[6.0, 12.0, 0.0], [3.0, -6.0, 1.5]]);
    });
}

#[test]
fn derived_types_work_in_the_mpi_crates_calls() {
    on_ranks(3, |world| {
        let rank = world.rank() as u8;
        let mut all = [padded(0); 3];
        world.all_gather_into(&padded(rank + 1), &mut all[..]);
        assert_eq!(all, [1, 2, 3].map(padded));

        let mut wide = [u128::from(rank) << 100; 2];
        world.process_at_rank(2).broadcast_into(as_buffer_mut(&mut wide));
        assert_eq!(wide, [2 << 100; 2]);

        let (next, previous) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
        let arriving = world.process_at_rank(previous).immediate_receive::<Padded>();
        world.process_at_rank(next).send(&padded(rank));
        assert_eq!(arriving.get().0, padded(previous as u8));
    });
}

#[test]
fn a_hand_written_impl_travels() {
    use mpi_datatype::{Field, Layout};

    #[derive(Debug, PartialEq)]
    struct Tagged<T>(u8, T);

    // SAFETY: these are all its fields, and any values of them will do.
    unsafe impl<T: MpiDatatype> MpiDatatype for Tagged<T> {
        const LAYOUT: &'static Layout = &Layout::structure::<Self>(&[
            Field::new("tag", std::mem::offset_of!(Self, 0), u8::LAYOUT),
            Field::new("value", std::mem::offset_of!(Self, 1), T::LAYOUT),
        ]);
    }
    mpi_datatype::impl_message_and_equivalence!(impl[T: MpiDatatype] Tagged<T>);

    on_ranks(2, |world| assert_travels(world, &[Tagged(1, 2.0), Tagged(3, 4.0)]));
}

/// An empty slice of bytes has the address that Open MPI reads as `MPI_IN_PLACE`.
#[test]
fn a_buffer_without_bytes_is_not_taken_for_in_place() {
    on_ranks(2, |world| {
        let root = world.process_at_rank(0);
        root.broadcast_into(as_buffer_mut(&mut Vec::<[u8; 3]>::new()));
        root.broadcast_into(as_buffer_mut(&mut [(); 5]));
        let (none, mut sum) = (Vec::<[i8; 2]>::new(), Vec::<[i8; 2]>::new());
        world.all_reduce_into(as_buffer(&none), as_buffer_mut(&mut sum), SystemOperation::sum());

        let mine = vec![[7u8; 2]; 1 - world.rank() as usize];
        if world.rank() == 0 {
            let mut all = [0u8; 2];
            let mut parts = PartitionMut::new(&mut all[..], [2, 0], [0, 2]);
            root.gather_varcount_into_root(as_buffer(&mine), &mut parts);
            assert_eq!(all, [7, 7]);
        } else {
            root.gather_varcount_into(as_buffer(&mine));
        }
    });
}
