//! `select_fields!` never leaves a value that breaks a `validate` rule.

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Exchange, Stencil};

use crate::samples::assert_fails;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[mpi(validate = "Self::check")]
#[repr(C)]
struct Interval {
    low: i32,
    high: i32,
}

impl Interval {
    fn check(&self) -> Result<(), &'static str> {
        if self.low <= self.high { Ok(()) } else { Err("it ends before it starts") }
    }
}

const VALID: Interval = Interval { low: 1, high: 2 };
const REFUSAL: &str = "needs the whole value";

#[test]
fn fields_of_a_struct_with_a_rule_are_read_but_not_written() {
    on_ranks(1, |world| {
        let (me, mut intervals) = (world.this_process(), [VALID; 2]);
        let low = select_fields!(Interval { low }).unwrap();
        let mut lows = [0; 2];
        me.send_receive_view(&low.view(&intervals).unwrap(), &me, &mut lows).unwrap();
        assert_eq!(lows, [1, 1]);

        assert_fails(low.view_mut(&mut intervals), "`Interval { low }` cannot be written");
        let first = low.with_shape(Shape::contiguous(1).unwrap()).unwrap();
        assert_fails(first.view_mut(&mut intervals), REFUSAL);
        assert_fails(first.tiled(2, 1).unwrap().view_mut(&mut intervals), REFUSAL);
        assert_fails(split_views(&mut intervals, [], [&first]), REFUSAL);
    });
}

#[test]
fn the_rule_of_a_message_is_seen_in_generic_code() {
    #[derive(MpiMessage)]
    #[mpi(validate = "Self::check")]
    struct Counted<T> {
        count: usize,
        items: Vec<T>,
    }

    impl<T> Counted<T> {
        fn check(&self) -> Result<(), &'static str> {
            if self.count == self.items.len() { Ok(()) } else { Err("it miscounts") }
        }

        /// Nothing here says that `T` can travel.
        fn counts() -> Selection<Self> {
            select_fields!(Counted<T> { count }).unwrap()
        }
    }

    on_ranks(1, |_| assert_fails(Counted::<u8>::counts().view_mut(&mut []), REFUSAL));
}

#[test]
fn the_rule_of_a_nested_field_runs() {
    struct Task {
        spans: [Interval; 1],
    }

    on_ranks(1, |world| {
        let (me, mut tasks) = (world.this_process(), [Task { spans: [VALID] }]);
        let spans = select_fields!(Task { spans }).unwrap();
        let outcome = me.send_receive_view(&[5, 3], &me, &mut spans.view_mut(&mut tasks).unwrap());
        assert_fails(outcome, "it ends before it starts");
        assert_eq!(tasks[0].spans, [VALID]);
    });
}

#[test]
fn a_plan_of_such_fields_is_refused_on_every_rank() {
    on_ranks(2, |world| {
        let block = Block::split(&[8], &[2], world.rank()).unwrap().with_ghosts(&[1]).unwrap();
        let low = select_fields!(Interval { low }).unwrap();
        assert_fails(Exchange::of_fields(&low).halo(world, &block, &[true], Stencil::Box), REFUSAL);
    });
}
