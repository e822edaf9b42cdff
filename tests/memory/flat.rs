//! Long loops leave memory as they found it.

use std::fs;
use std::sync::atomic::Ordering::Relaxed;

use launcher::Job;
use mpi::request;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::heap;
use crate::ledger::{self, COMMITS, DATATYPES};

const MILLION: usize = 1_000_000;

/// Four bytes a step in a million steps; the least that `malloc` gives out is sixteen.
const MOST_RESIDENT_GROWTH_KIB: usize = 4 << 10;

/// MPI's memory shows here. Only Linux tells it this way.
fn resident_kib() -> usize {
    if !cfg!(target_os = "linux") {
        return 0;
    }
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// MPICH 4.0 over UCX can lose 64 bytes at each commit, in a C program too.
fn excused_kib() -> usize {
    let version = mpi::environment::library_version().unwrap();
    let leaks = version.starts_with("MPICH Version:\t4.0.");
    if leaks { COMMITS.load(Relaxed) * 64 / 1024 } else { 0 }
}

#[track_caller]
fn assert_flat(steps: usize, mut step: impl FnMut(usize)) {
    // The first steps fill the caches and pools. libfabric takes longer to touch all of its own 12 MiB,
    // and its steps are slow; a quarter of a million still show the least leak.
    let (first_steps, steps) = match launcher::transport().as_str() {
        "ofi" => (300_000, steps.min(MILLION / 4)),
        _ => (10_000, steps),
    };
    (0..first_steps).for_each(&mut step);
    let (objects, before) = (ledger::live(), resident_kib());
    let ((), growth) = heap::growth_in(|| (0..steps).for_each(&mut step));
    let (heap, resident) = (growth.at_end, resident_kib().saturating_sub(before));
    println!("{steps} steps: the heap grew by {heap} bytes, the resident set by {resident} KiB");
    assert!(heap < 64 << 10 && resident < MOST_RESIDENT_GROWTH_KIB + excused_kib());
    assert_eq!(ledger::live(), objects);
}

#[test]
fn a_million_sends_of_two_generic_instances_commit_twice() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct W<T>(u32, T);

    let output = Job::ranks(2).timeout_secs(600).run(|world| {
        let other = world.process_at_rank(1 - world.rank());
        assert_flat(MILLION, |step| {
            let (single, double) = (W(step as u32, 1f32), W(step as u32, 2f64));
            if world.rank() == 0 {
                other.send(&single);
                other.send(&double);
            } else {
                assert_eq!((other.receive().0, other.receive().0), (single, double));
            }
            // MPI itself would queue without bound for a receiver that falls behind.
            if step.is_multiple_of(50) {
                world.barrier();
            }
        });
        assert_eq!((DATATYPES.live(), COMMITS.load(Relaxed)), (2, 2));
        assert_ne!(
            W::<f32>::equivalent_datatype().as_raw(),
            W::<f64>::equivalent_datatype().as_raw()
        );
    });
    assert_eq!(output.stderr, "", "the exit is silent");
}

#[test]
fn a_million_messages() {
    #[derive(Default, PartialEq, MpiMessage)]
    struct Report {
        step: usize,
        data: Vec<f32>,
        note: Option<String>,
    }

    Job::ranks(1).timeout_secs(600).run(|world| {
        let (me, mut reused) = (world.this_process(), Report::default());
        assert_flat(MILLION, |step| {
            let len = if step.is_multiple_of(101) { 9000 } else { step % 7 };
            let note = step.is_multiple_of(5).then(|| "note".to_owned());
            let sent = Report { step, data: vec![0.0; len], note };
            request::scope(|scope| {
                let sending = me.immediate_send_message(scope, &sent).unwrap();
                match step % 4 {
                    0 => assert_eq!(me.receive_message::<Report>().unwrap().0.step, step),
                    1 => assert!(me.receive_message::<String>().is_err()),
                    _ => {
                        assert!(me.receive_message_into(&mut reused).is_ok() && reused.step == step)
                    }
                }
                sending.wait().unwrap();
            });
        });
    });
}

#[test]
fn a_million_short_lived_selections() {
    Job::ranks(1).timeout_secs(600).run(|world| {
        let (me, mut grid) = (world.this_process(), vec![0u32; 64]);
        let lasting = Selection::<u32>::contiguous(4).unwrap();
        assert_flat(MILLION, |step| {
            let first = 4 + step % 40;
            let passing = match step % 3 {
                0 => Selection::strided(first, &[(4, 3)]),
                1 => Selection::indexed(&[63, first, 50, 55]),
                _ => Selection::subarray(&[8, 8], &[2, 2], &[1, step % 7], Order::RowMajor),
            };
            let passing = passing.unwrap();
            // The lasting one must not remember every selection that it has met.
            let ([from], [mut to]) = split_views(&mut grid, [&lasting], [&passing]).unwrap();
            if step.is_multiple_of(10) {
                me.send_receive_view(&from, &me, &mut to).unwrap();
                from.join(passing.view(&[0; 64]).unwrap()).as_datatype();
            }
        });
    });
}

#[test]
fn many_reductions_exchanges_and_flexibles() {
    Job::ranks(1).timeout_secs(600).run(|world| {
        let me = world.this_process();
        assert_flat(MILLION / 10, |step| {
            assert_eq!(world.all_reduce_with(&step, |a, b| a + b), Ok(step));
            assert_eq!(world.exchange_messages(&[(0, step)]), Ok(vec![(0, step)]));
            let sent = Flexible::new(step, 0..step % 9);
            request::scope(|scope| {
                let sending = me.immediate_send(scope, &sent);
                assert_eq!(me.receive_flexible().unwrap().0, sent);
                sending.wait();
            });
        });
    });
}
