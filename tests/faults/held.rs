//! Requests that hold their value, and are dropped inside `run`.

use std::rc::Rc;

use mpi::request::StaticScope;
use mpi::traits::*;
use mpi_datatype::SendOptions;
use mpi_datatype::prelude::*;

use crate::job;

#[test]
fn an_error_ends_the_job_past_pending_requests() {
    job(2).timeout_secs(20).expect_abort("invalid digit").run_uninitialized(|| {
        mpi_datatype::run(|world| {
            let other = world.process_at_rank(1 - world.rank());
            let _receive = other.start_receive_view(StaticScope, vec![0], 1)?;
            let _send = other.start_send_view(StaticScope, [7], SendOptions::synchronous(2))?;
            if world.rank() == 1 {
                "seven".parse::<u8>()?;
            }
            world.barrier();
            Ok(())
        });
    });
}

#[test]
fn dropped_sends_arrive_and_let_their_values_go() {
    job(2).timeout_secs(20).run_uninitialized(|| {
        let value = Rc::new(vec![3_u8; 1 << 20]);
        mpi_datatype::run(|world| {
            let other = world.process_at_rank(1 - world.rank());
            for _ in 0..5 {
                world.barrier();
                drop(other.start_send_message(StaticScope, Rc::clone(&value), 0)?);
                assert!(Rc::strong_count(&value) <= 3);
                assert!(other.receive_message::<Vec<u8>>()?.0 == *value);
            }
            Ok(())
        });
        assert_eq!(Rc::strong_count(&value), 1);
    });
}
