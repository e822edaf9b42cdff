//! The examples that stop and go on, each as two jobs and a look at the file.

use std::fs;

use launcher::{Job, Program, scratch_dir, script};

#[test]
fn four_ranks_stop_three_go_on_and_python_plots_the_file() {
    let (state, plot) = (scratch_dir().join("state.npz"), scratch_dir().join("state.png"));
    let example = Program::example("restart");
    let run = |ranks, half: &str| {
        let program = example.clone().args([half.as_ref(), state.as_os_str()]);
        Job::ranks(0).beside(ranks, program).run_programs()
    };
    assert!(run(4, "start").contains("4 ranks wrote step 300"));
    assert!(run(3, "finish").contains("3 ranks went on to step 600, bit-identical"));

    let mut python = script("python");
    python.env("MPLBACKEND", "agg").arg("examples/plot_restart.py").args([&state, &plot]);
    assert!(python.status().unwrap().success());
    assert!(fs::read(plot).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn four_ranks_stop_the_liquid_three_go_on_and_numpy_and_vtk_open_the_file() {
    let state = scratch_dir().join("liquid.npz");
    let example = Program::example("molecular_dynamics");
    let run = |ranks, mode: &str| {
        let program = example.clone().args([mode.as_ref(), state.as_os_str()]);
        Job::ranks(0).beside(ranks, program).run_programs()
    };
    assert!(run(4, "stop").contains("saved step 20"));
    assert!(run(3, "resume").contains("steps 20 to 40, time 0.16: the same 343 atoms"));
    crate::vtk_python("load_dynamics.py");
}
