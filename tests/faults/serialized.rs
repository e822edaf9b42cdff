//! Under `Threading::Serialized`, this crate's calls take turns.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use launcher::Job;
use mpi::Threading;
use mpi::datatype::UserDatatype;
use mpi::ffi::{self, MPI_Comm, MPI_Datatype};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Exchange, OptionalProcess, datatype_of};

use crate::job;

static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static COLLISIONS: AtomicUsize = AtomicUsize::new(0);

/// Lingers in each of these calls, and counts the times that another thread is in one too.
macro_rules! watch {
    ($($name:ident => $real:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            if IS_WATCHING.load(Ordering::SeqCst) {
                let others = THREADS_INSIDE.fetch_add(1, Ordering::SeqCst);
                COLLISIONS.fetch_add(others, Ordering::SeqCst);
                thread::sleep(Duration::from_micros(100));
                THREADS_INSIDE.fetch_sub(1, Ordering::SeqCst);
            }
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { ffi::$real($($argument),*) }
        }
    )+};
}

watch! {
    MPI_Type_commit => PMPI_Type_commit(datatype: *mut MPI_Datatype);
    MPI_Type_free => PMPI_Type_free(datatype: *mut MPI_Datatype);
    MPI_Comm_free => PMPI_Comm_free(comm: *mut MPI_Comm);
    MPI_Info_free => PMPI_Info_free(info: *mut ffi::MPI_Info);
    MPI_Test => PMPI_Test(request: *mut ffi::MPI_Request, done: *mut c_int, status: *mut ffi::MPI_Status);
    MPI_Comm_test_inter => PMPI_Comm_test_inter(comm: MPI_Comm, flag: *mut c_int);
}

fn serialized(ranks: usize) -> Job {
    job(ranks).threading(Threading::Serialized).timeout_secs(30)
}

/// Its datatype is made and freed by the `mpi` crate.
#[repr(C)]
struct Legacy([i32; 2]);

// SAFETY: the datatype is the two numbers.
unsafe impl Equivalence for Legacy {
    type Out = UserDatatype;

    fn equivalent_datatype() -> UserDatatype {
        UserDatatype::contiguous(2, &i32::equivalent_datatype())
    }
}

#[derive(MpiDatatype)]
#[repr(C)]
struct Holder<const N: usize> {
    #[mpi(equivalence)]
    legacy: Legacy,
    more: [u8; N],
}

#[test]
fn selections_first_uses_and_drops_take_turns() {
    serialized(1).run(|_| {
        let select =
            || (1..100).for_each(|count| _ = Selection::<f64>::vector(count, 1, 2).unwrap());
        let use_types = || {
            datatype_of::<Holder<1>>().unwrap();
            datatype_of::<Holder<2>>().unwrap();
            datatype_of::<(u8, f64)>().unwrap();
        };
        let ask_communicators = || {
            let world = SimpleCommunicator::world();
            for _ in 0..20 {
                OptionalProcess::new(&world, Some(0)).unwrap();
                world.all_reduce_with(&1, |a: &u8, b| a + b).unwrap();
            }
        };
        IS_WATCHING.store(true, Ordering::SeqCst);
        thread::scope(|threads| {
            (0..4).for_each(|_| _ = threads.spawn(select));
            threads.spawn(use_types);
            threads.spawn(ask_communicators);
        });
        assert_eq!(COLLISIONS.load(Ordering::SeqCst), 0);
    });
}

#[test]
fn the_first_build_of_a_plan_takes_turns() {
    serialized(2).run(|world| {
        let is_built = AtomicBool::new(false);
        let select = || {
            while !is_built.load(Ordering::SeqCst) {
                Selection::<f64>::vector(3, 1, 2).unwrap();
            }
        };
        IS_WATCHING.store(true, Ordering::SeqCst);
        thread::scope(|threads| {
            (0..2).for_each(|_| _ = threads.spawn(select));
            let plan = Exchange::<u64>::ghosts(world, 1, &[1 - world.rank() as usize]);
            is_built.store(true, Ordering::SeqCst);
            plan.unwrap();
        });
        assert_eq!(COLLISIONS.load(Ordering::SeqCst), 0);
    });
}

/// Rank 0 blocks in `wait`, which rank 1 ends by `release` only once it has heard from a second
/// thread of rank 0.
fn check_others_go_on(world: &SimpleCommunicator, wait: impl FnOnce(), release: impl FnOnce()) {
    const GO_ON: i32 = 9;
    if world.rank() == 1 {
        world.process_at_rank(0).receive_message_with_tag::<()>(GO_ON).unwrap();
        return release();
    }
    thread::scope(|threads| {
        threads.spawn(|| {
            thread::sleep(Duration::from_millis(100));
            drop(Selection::<(u16, f32)>::vector(3, 1, 2).unwrap());
            let world = SimpleCommunicator::world();
            OptionalProcess::new(&world, Some(1))
                .unwrap()
                .send_message_with_tag(&(), GO_ON)
                .unwrap();
        });
        wait();
    });
}

#[test]
fn a_thread_that_waits_for_another_rank_lets_others_go_on() {
    serialized(2).run(|world| {
        let other = world.process_at_rank(1 - world.rank());
        let large = vec![7_u64; 100_000];
        let send = || other.send_message(&large).unwrap();
        let receive = || assert!(other.receive_message_with_tag::<Vec<u64>>(0).unwrap().0 == large);
        let sum = || assert_eq!(world.all_reduce_with(&1, |a, b| a + b), Ok(2));
        let start_and_wait = || {
            let request = other.start_send_message(mpi::request::StaticScope, large.clone(), 0);
            request.unwrap().wait().unwrap();
        };
        check_others_go_on(world, receive, send);
        check_others_go_on(world, send, receive);
        check_others_go_on(world, start_and_wait, receive);
        // The first collective on a communicator waits in another call than later ones.
        check_others_go_on(world, sum, sum);
        check_others_go_on(world, sum, sum);
    });
}

/// Each would hold its rank's turn while it waited for the other's.
#[test]
fn collectives_of_two_threads_in_opposite_orders_fail() {
    struct Shared(SimpleCommunicator);
    // SAFETY: only this crate's calls use it meanwhile, and they take turns.
    unsafe impl Sync for Shared {}

    serialized(2).run(|world| {
        let comms = [(); 2].map(|()| Shared(world.duplicate()));
        let sum = |comm: &Shared| comm.0.all_reduce_with(&1, |a, b| a + b);
        let (early, late) = (&comms[world.rank() as usize], &comms[1 - world.rank() as usize]);
        for _first_and_later in 0..2 {
            let sums = thread::scope(|threads| {
                let early = threads.spawn(|| sum(early));
                thread::sleep(Duration::from_millis(200));
                [sum(late), early.join().unwrap()]
            });
            let errors = Vec::from_iter(sums.into_iter().filter_map(|sum| sum.err()));
            assert!(!errors.is_empty());
            assert!(errors.iter().all(|error| error.to_string().contains("Threading::Multiple")));
            comms.iter().for_each(|comm| assert_eq!(sum(comm), Ok(2)));
        }
    });
}

#[test]
fn a_closure_may_wait_for_a_thread_that_makes_datatypes() {
    serialized(2).timeout_secs(10).run(|world| {
        let sum = world.all_reduce_with(&1, |a, b| {
            let worker = thread::spawn(|| {
                datatype_of::<(i16, f64)>().unwrap();
                Selection::<f64>::vector(3, 1, 2).unwrap();
            });
            worker.join().unwrap();
            a + b
        });
        assert_eq!(sum, Ok(2));
    });
}

#[test]
fn a_set_of_the_mpi_crates_requests_takes_turns_from_the_first_call() {
    serialized(1).run(|_| {
        let start_line = std::sync::Barrier::new(2);
        let one_at_a_time = std::sync::Mutex::new(());
        let wait_for_sends = |tag| {
            let world = SimpleCommunicator::world();
            mpi::request::scope(|scope| {
                let mut set = mpi_datatype::RequestSet::new();
                let turn = one_at_a_time.lock().unwrap();
                let nobody = Nobody(&world);
                (0..50)
                    .for_each(|_| set.push(nobody.immediate_send_with_tag(scope, &1, tag), drop));
                drop(turn);
                start_line.wait();
                IS_WATCHING.store(true, Ordering::SeqCst);
                assert_eq!(set.wait_all().unwrap().len(), 50);
            });
        };
        thread::scope(|threads| {
            (0..2).for_each(|tag| _ = threads.spawn(move || wait_for_sends(tag)))
        });
        assert_eq!(COLLISIONS.load(Ordering::SeqCst), 0);
    });
}

/// `MPI_PROC_NULL`, without a call of this crate.
struct Nobody<'c>(&'c SimpleCommunicator);

impl AsCommunicator for Nobody<'_> {
    type Out = SimpleCommunicator;

    fn as_communicator(&self) -> &SimpleCommunicator {
        self.0
    }
}

impl Destination for Nobody<'_> {
    fn destination_rank(&self) -> mpi::Rank {
        // SAFETY: a constant.
        unsafe { ffi::RSMPI_PROC_NULL }
    }
}
