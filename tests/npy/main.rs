//! Checkpoints, against real ranks, real files and NumPy itself.

mod access;
mod archive_faults;
mod archives;
mod blocks;
mod conversions;
mod drafts;
mod evolution;
mod faults;
mod grid;
mod growth;
mod matrices;
mod numpy;
mod paths;
mod refusals;
mod repacked;
mod restart;
mod samples;
mod spy;
mod variants;
mod xdmf;

use std::fmt::Debug;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use mpi_datatype::{Error, Result};

/// Runs a script of this directory on the test's scratch directory, unless this is a rank.
#[track_caller]
fn python(script: &str) {
    run_script("python", script);
}

/// As [`python`], with VTK.
#[track_caller]
fn vtk_python(script: &str) {
    run_script("vtk-python", script);
}

#[track_caller]
fn run_script(interpreter: &str, script: &str) {
    if !launcher::is_rank() {
        let mut python = launcher::script(interpreter);
        python.arg("-B").arg(Path::new("tests/npy").join(script)).arg(launcher::scratch_dir());
        let output = python.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[track_caller]
fn assert_file_error(outcome: Result<impl Debug>, expected: ErrorKind, text: &str) {
    let error = outcome.unwrap_err();
    let fits = matches!(error, Error::File { kind, .. } if kind == expected);
    assert!(fits && error.to_string().contains(text), "expected {expected:?}, {text:?}: {error}");
}

#[track_caller]
fn assert_invalid(outcome: Result<impl Debug>, text: &str) {
    assert_file_error(outcome, ErrorKind::InvalidData, text);
}

#[track_caller]
fn assert_says(outcome: Result<impl Debug>, text: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(text), "expected {text:?}: {error}");
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
