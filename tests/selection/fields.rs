//! `select_fields!`, in code that forbids `unsafe`.

#![forbid(unsafe_code)]

use std::ops::Deref;

use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{Padded, ROUTES, assert_refused, padded, to_self};

#[derive(Clone, Debug, PartialEq)]
struct Body {
    name: String,
    id: u32,
    history: Vec<f64>,
    pos: [f64; 3],
    alive: bool,
}

fn body(seed: u32) -> Body {
    let x = f64::from(seed);
    Body {
        name: format!("body {seed}"),
        id: seed,
        history: vec![x],
        pos: [x, -x, 0.5],
        alive: true,
    }
}

#[test]
fn only_the_chosen_fields_change_in_a_slice_of_any_length() {
    launcher::on_ranks(2, |world| {
        let moving = select_fields!(Body { pos, id }).unwrap();
        let (root, other) = (world.process_at_rank(0), world.process_at_rank(1 - world.rank()));
        for len in [0, 1, 5, 3000] {
            let of_rank =
                |rank: i32| Vec::from_iter((0..len).map(|at| body(at + 10_000 * rank as u32)));
            let merged = |rank: i32| -> Vec<_> {
                let pairs = of_rank(world.rank()).into_iter().zip(of_rank(rank));
                pairs.map(|(own, got)| Body { pos: got.pos, id: got.id, ..own }).collect()
            };
            let own = of_rank(world.rank());
            let mut bodies = own.clone();
            root.broadcast_into(&mut moving.view_mut(&mut bodies).unwrap());
            assert_eq!(bodies, merged(0));

            for route in ROUTES {
                let mut bodies = own.clone();
                let mut target = moving.view_mut(&mut bodies).unwrap().with_route(route);
                other.send_receive_view(&moving.view(&own).unwrap(), &other, &mut target).unwrap();
                assert_eq!(bodies, merged(1 - world.rank()));
            }
        }
    });
}

#[test]
fn fields_travel_in_the_order_named_and_combine_with_shapes() {
    launcher::on_ranks(1, |world| {
        let bodies: Vec<_> = (0..12).map(body).collect();
        let fields = select_fields!(Body { alive, pos, id }).unwrap();
        let some =
            fields.with_shape(Shape::indexed(&[7, 2, 3]).unwrap()).unwrap().tiled(2, 4).unwrap();
        for route in ROUTES {
            let mut got = [(false, [0.0; 3], 0_u32); 6];
            to_self(world, &some.view(&bodies).unwrap().with_route(route), &mut got).unwrap();
            assert_eq!(got, [7, 2, 3, 11, 6, 7].map(|at| (true, bodies[at].pos, bodies[at].id)));
        }
        assert_refused(some.view(&bodies[..11]), &["index 11", "`Body`", "length 11"]);
        assert_refused(fields.tiled(2, 1), &["with_shape"]);

        let mut target = bodies.clone();
        let result = to_self(
            world,
            &[(9_u8, [0.0; 3], 0_u32)],
            &mut fields.view_mut(&mut target[..1]).unwrap(),
        );
        assert_refused(result, &["`[Body { alive, pos, id }; 1]`", "at `[0].alive`"]);
        assert_eq!(target, bodies);
    });
}

/// What `selection` sends of `data`, by every route.
fn sent<T, W: MpiDatatype + Default + PartialEq + Copy + std::fmt::Debug>(
    world: &mpi::topology::SimpleCommunicator,
    selection: mpi_datatype::Result<Selection<T>>,
    data: &[T],
) -> Vec<W> {
    let selection = selection.unwrap();
    let [first, rest @ ..] = ROUTES.map(|route| {
        let mut got = vec![W::default(); data.len()];
        to_self(world, &selection.view(data).unwrap().with_route(route), &mut got).unwrap();
        got
    });
    assert!(rest.iter().all(|got| *got == first));
    first
}

#[test]
fn every_kind_of_struct_will_do() {
    struct Span(u8, #[expect(dead_code)] String, Padded);

    #[repr(C, packed)]
    struct Tight {
        _flag: u8,
        x: f64,
        r#type: u32,
    }

    struct Pair<'a, T, const N: usize> {
        _label: &'a str,
        values: [T; N],
    }

    impl<T: MpiDatatype, const N: usize> Pair<'_, T, N> {
        fn values() -> mpi_datatype::Result<Selection<Self>> {
            select_fields!(Self { values })
        }
    }

    /// Its `id` hides that of the struct that it dereferences to.
    struct Handle {
        id: u16,
        body: Box<Body>,
    }

    impl Deref for Handle {
        type Target = Body;

        fn deref(&self) -> &Body {
            &self.body
        }
    }

    launcher::on_ranks(1, |world| {
        let spans = [1, 2].map(|seed| Span(seed, String::new(), padded(seed.into())));
        assert_eq!(
            sent::<_, (Padded, u8)>(world, select_fields!(Span { 2, 0 }), &spans),
            [(padded(1), 1), (padded(2), 2)]
        );

        let tight = [3, 4].map(|seed| Tight { _flag: 0, x: f64::from(seed), r#type: seed });
        assert_eq!(
            sent::<_, (u32, f64)>(world, select_fields!(Tight { r#type, x }), &tight),
            [(3, 3.0), (4, 4.0)]
        );

        let label = String::from("borrowed");
        let pairs = [Pair { _label: &label, values: [5_i16, 6] }];
        assert_eq!(sent::<_, [i16; 2]>(world, Pair::values(), &pairs), [[5, 6]]);
        assert_eq!(
            sent::<_, [i16; 2]>(world, select_fields!(Pair < i16, 2 > { values }), &pairs),
            [[5, 6]]
        );

        let handles = [Handle { id: 8, body: Box::new(body(9)) }];
        assert_eq!(sent::<_, u16>(world, select_fields!(Handle { id }), &handles), [8]);
    });
}
