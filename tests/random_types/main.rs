//! Random type definitions, compiled and sent to C, Fortran and Python.
//!
//! `RANDOM_TYPES` is how many, and `RANDOM_TYPES_SEED` the seed of the first batch; each further
//! batch takes the next seed. `runtime.rs` says what is checked.

mod c_source;
mod definitions;
mod rust_source;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use definitions::Definition;
use launcher::{Job, Peer, Program, scratch_dir, script};

const BATCH: u64 = 200;
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn random_types_agree_with_c_fortran_and_python() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (count, first_seed) = (setting("RANDOM_TYPES", BATCH), setting("RANDOM_TYPES_SEED", 1));
    for (seed, done) in (first_seed..).zip((0..count).step_by(BATCH as usize)) {
        println!("seed {seed}");
        check(&definitions::generate(seed, BATCH.min(count - done) as usize));
    }
}

fn check(definitions: &[Definition]) {
    let program = build(&rust_source::program(definitions));
    run(Command::new(&program).arg("export").current_dir(scratch_dir()));
    let with_exported = |peer: Peer, file| {
        peer.with_file(file, fs::read_to_string(scratch_dir().join(file)).unwrap())
    };
    let c = Peer::new("random_types.c").with_file("own.h", c_source::header(definitions));
    let fortran = with_exported(Peer::new("random_types.f90"), "calls.inc");
    let output = Job::ranks(0)
        .beside(1, Program::new(program))
        .beside(1, with_exported(c, "exported.h").build())
        .beside(1, with_exported(fortran, "exported.f90").build())
        .beside(1, with_exported(Peer::new("random_types.py"), "exported.py").build())
        .run_programs();
    assert!(output.contains(&format!("checked {} types", definitions.len())));
}

/// Builds a package of its own, in the shared target directory.
fn build(source: &str) -> PathBuf {
    let package = scratch_dir();
    let manifest = format!(
        r#"[package]
        name = "random-types"
        edition = "2024"
        [[bin]]
        name = "random-types"
        path = "main.rs"
        [dependencies]
        fastrand = "2"
        mpi-datatype = {{ path = '{REPOSITORY}/datatype-core' }}
        [profile.dev]
        debug = false
        incremental = false
        [workspace]"#
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(format!("{REPOSITORY}/Cargo.lock"), package.join("Cargo.lock")).unwrap();
    fs::write(package.join("runtime.rs"), include_str!("runtime.rs")).unwrap();
    fs::write(package.join("main.rs"), source).unwrap();
    run(script("with-mpi").args([env!("CARGO"), "build", "--offline"]).current_dir(&package));
    let target_dir = env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    target_dir.join("debug/random-types")
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
