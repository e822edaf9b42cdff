//! Withdrawing the receives of a set, and what waiting on a large one costs.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Duration;

use launcher::{Job, on_ranks, transports};
use mpi::ffi::{self, MPI_Comm, MPI_Request, MPI_Status};
use mpi::request::StaticScope;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{RequestSet, Result, scope};

thread_local!(static POLLS: Cell<usize> = const { Cell::new(0) });

/// Counts the calls that ask whether something has come, through the profiling interface.
macro_rules! count_polls {
    ($($function:ident => $real:ident($($argument:ident: $type:ty),+);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($($argument: $type),+) -> c_int {
            POLLS.set(POLLS.get() + 1);
            // SAFETY: the caller's arguments are passed on as they are.
            unsafe { ffi::$real($($argument),+) }
        }
    )+};
}

count_polls! {
    MPI_Test => PMPI_Test(request: *mut MPI_Request, done: *mut c_int, status: *mut MPI_Status);
    MPI_Request_get_status => PMPI_Request_get_status(request: MPI_Request, done: *mut c_int, status: *mut MPI_Status);
    MPI_Iprobe => PMPI_Iprobe(rank: c_int, tag: c_int, comm: MPI_Comm, found: *mut c_int, status: *mut MPI_Status);
}

#[test]
fn a_job_ends_after_its_set_has_given_up_on_a_peer() {
    for transport in transports() {
        Job::ranks(2).over(transport).timeout_secs(20).run_uninitialized(|| {
            mpi_datatype::run(|world| {
                let (other, mut set) = (world.process_at_rank(1 - world.rank()), RequestSet::new());
                set.push(other.start_receive_view(StaticScope, vec![0.0; 3], 1)?, drop);
                set.push_message::<String>(other, 2, drop);
                assert!(set.wait_any_timeout(Duration::from_millis(20))?.is_none());
                assert_eq!(set.cancel(), 2);
                assert!(set.is_empty());
                Ok(())
            });
        });
    }
}

#[test]
fn cancelling_keeps_the_sends_and_all_that_has_come() {
    on_ranks(1, |world| {
        let this = world.this_process();
        let (mut silent, mut misfit) = ([9; 2], [9; 2]);
        scope(|scope| -> Result<()> {
            let mut set = RequestSet::new();
            set.push(this.immediate_receive_view_with_tag(scope, &mut silent, 0)?, |_| 0);
            set.push(this.start_receive_view(scope, [0], 1)?, |([got], _)| got);
            set.push(this.immediate_receive_view_with_tag(scope, &mut misfit, 2)?, |_| 2);
            set.push(this.start_send_view(scope, vec![3; 100_000], 3)?, |_| 3);
            this.send_view_with_tag(&[1], 1)?;
            this.send_view_with_tag(&[2], 2)?;
            // The receives are complete once a later message has come.
            this.send_receive_view_with_tags(&[0], 4, &this, &mut [0], 4)?;

            assert_eq!((set.cancel(), set.len()), (1, 3));
            this.receive_view_with_tag(&mut vec![0; 100_000], 3)?;
            crate::assert_refused(set.wait_all(), "too short");
            assert_eq!(set.wait_all()?, [1, 3]);

            // The withdrawn receive takes no later message.
            let mut late = [0; 2];
            this.send_receive_view_with_tags(&[5; 2], 0, &this, &mut late, 0)?;
            assert_eq!(late, [5; 2]);
            Ok(())
        })
        .unwrap();
        assert_eq!(silent, [9; 2]);
    });
}

#[test]
fn polls_grow_with_the_set_whichever_end_completes_first() {
    const LEN: i32 = 1000;
    // Only here has a message to oneself come by the time that its send returns.
    Job::ranks(1).over("shm").run(|world| {
        let this = world.this_process();
        for tags in [Vec::from_iter(0..LEN), Vec::from_iter((0..LEN).rev())] {
            for is_posted in [true, false] {
                let mut set = RequestSet::new();
                for tag in 0..LEN {
                    if is_posted {
                        let request = this.start_receive_view(StaticScope, [0], tag).unwrap();
                        set.push(request, |([got], _)| got);
                    } else {
                        set.push_message(this, tag, |(got, _)| got);
                    }
                }
                let mut polls = 0;
                for &tag in &tags {
                    let send = match is_posted {
                        true => this.send_view_with_tag(&[tag], tag).map(|()| None),
                        false => this.start_send_message(StaticScope, tag, tag).map(Some),
                    };
                    POLLS.set(0);
                    assert_eq!(set.wait_any().unwrap(), Some(tag));
                    polls += POLLS.get();
                    drop(send.unwrap());
                }
                assert!((LEN..20 * LEN).contains(&(polls as i32)), "{polls} polls");
            }
        }
    });
}

#[test]
fn a_busy_neighbour_starves_no_other_receive() {
    on_ranks(1, |world| {
        let (this, mut set) = (world.this_process(), RequestSet::new());
        let push = |set: &mut RequestSet<'_, i32>, tag| {
            set.push(this.start_receive_view(StaticScope, [0], tag).unwrap(), move |_| tag);
        };
        (0..50).for_each(|tag| push(&mut set, tag));
        this.send_view_with_tag(&[0], 49).unwrap();
        assert_eq!(set.wait_any().unwrap(), Some(49));
        this.send_view_with_tag(&[0], 25).unwrap();
        let is_served = |_| {
            push(&mut set, 49);
            this.send_view_with_tag(&[0], 49).unwrap();
            set.wait_any().unwrap() == Some(25)
        };
        assert!((0..200).any(is_served));
        set.cancel();
    });
}
