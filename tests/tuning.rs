//! The tuning program, and the variable that takes its result.

use launcher::{Job, Program, is_rank, scratch_dir, script};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Exchange, Shape, Transport};

const VARIABLE: &str = "MPI_DATATYPE_TUNING";

#[test]
fn the_library_takes_what_the_program_prints() {
    if !is_rank() {
        // With an example, Cargo reuses the dependencies that it has built for the tests.
        let targets = ["--bin", "mpi-datatype-tune", "--example", "particles"];
        let build = [env!("CARGO"), "build", "--workspace"].into_iter().chain(targets);
        assert!(script("with-mpi").args(build).status().unwrap().success());
    }
    let program = Program::new(scratch_dir().ancestors().nth(3).unwrap().join("mpi-datatype-tune"));
    let output = Job::ranks(0).beside(3, program).run_programs();
    let settings = output.stdout.trim().strip_prefix("export MPI_DATATYPE_TUNING=").unwrap();
    assert!(settings.contains("strided_block="), "{settings}");
    Job::ranks(2).env(VARIABLE, settings).run(|world| {
        assert_eq!(world.all_gather_messages(&world.rank()), Ok(vec![0, 1]));
    });
}

#[test]
fn a_bad_setting_is_an_error_that_names_it() {
    for setting in ["strided_blok=8", "strided_block=-1", "strided_block"] {
        Job::ranks(1).env(VARIABLE, &format!("eager_block=max, {setting}")).run(|world| {
            let error = world.all_gather_messages(&1).unwrap_err();
            assert_eq!(error.argument_kind(), Some(ArgumentKind::Setting));
            assert!(
                error.to_string().contains(&format!("{VARIABLE} holds `{setting}`")),
                "{error}"
            );
        });
    }
}

#[test]
fn ranks_may_differ_in_every_setting() {
    Job::ranks(2).run(|world| {
        let settings = if world.rank() == 0 { "all=0" } else { "all=max" };
        // SAFETY: the library reads it at its first call, and no other thread is at work.
        unsafe { std::env::set_var(VARIABLE, settings) };
        let ranks = world.all_gather_messages(&vec![world.rank(); 100]).unwrap();
        assert_eq!(ranks, [[0; 100], [1; 100]]);

        let other = world.process_at_rank(1 - world.rank());
        for count in [10, 10_000] {
            let selection = Selection::<i32>::vector(count, 3, 4).unwrap();
            let mine = vec![world.rank(); 4 * count];
            let mut got = vec![-1; 4 * count];
            for sender in 0..2 {
                if sender == world.rank() {
                    other.send_view(&selection.view(&mine).unwrap()).unwrap();
                } else {
                    other.receive_view(&mut selection.view_mut(&mut got).unwrap()).unwrap();
                }
            }
            assert!(got == [other.rank(), other.rank(), other.rank(), -1].repeat(count));
        }
    });
}

/// A plan tells which route it takes, and if it sends one way, chooses as a view does.
#[test]
fn only_many_blocks_far_apart_go_by_distant_block() {
    Job::ranks(2).tuned("strided_block=max,distant_block=16").in_place().run(|world| {
        let transport = |rows: usize, columns: usize, width: usize| {
            let face = [(1 - world.rank(), Shape::vector(rows, width, columns).unwrap())];
            let (sends, receives) = face.split_at(world.rank() as usize);
            let builder = Exchange::<f64>::builder().shared_memory(false);
            let plan = builder.build(world, sends, receives).unwrap();
            plan.neighbours().next().unwrap().transport
        };
        assert_eq!(transport(3000, 500, 5), Transport::Datatype);
        assert_eq!(transport(3000, 500, 1), Transport::Packed, "short blocks");
        assert_eq!(transport(3000, 100, 5), Transport::Packed, "close blocks");
        assert_eq!(transport(1000, 500, 5), Transport::Packed, "few blocks");
    });
}
