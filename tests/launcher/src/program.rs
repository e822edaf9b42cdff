//! The other programs in a job.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mpi_datatype::testing::is_rank;

use crate::workspace::{profile_dir, repository, scratch_dir, script};

/// An executable and its arguments.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) words: Vec<OsString>,
}

impl Program {
    /// The executable at `path`.
    pub fn new(path: impl AsRef<OsStr>) -> Self {
        Self { words: vec![path.as_ref().to_owned()] }
    }

    /// Builds `examples/<name>.rs`, in the profile of the calling test.
    #[track_caller]
    pub fn example(name: &str) -> Self {
        Self::new(build_example(name).join(name))
    }

    /// Builds an example that is a shared library, and gives its file.
    #[track_caller]
    pub fn example_library(name: &str) -> PathBuf {
        build_example(name).join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"))
    }

    /// Appends arguments.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }
}

/// A C (`.c`), Fortran (`.f90`) or Python (`.py`) program, for the MPI that the test is linked to.
#[must_use]
pub struct Peer {
    main: String,
    files: Vec<(String, String)>,
}

impl Peer {
    /// The program in `tests/peers/<file>`.
    #[track_caller]
    pub fn new(file: &str) -> Self {
        let path = repository().join("tests/peers").join(file);
        let source = fs::read_to_string(&path);
        Self::from_source(file, source.unwrap_or_else(|error| panic!("{path:?}: {error}")))
    }

    /// A program that the test wrote. The extension of `file` gives the language.
    pub fn from_source(file: &str, source: impl Into<String>) -> Self {
        Self { main: file.to_owned(), files: Vec::new() }.with_file(file, source)
    }

    /// Adds a header or module that the program includes, uses or imports.
    pub fn with_file(mut self, file: &str, source: impl Into<String>) -> Self {
        // The program itself stays last, since Fortran compiles modules before their users.
        self.files.insert(self.files.len().saturating_sub(1), (file.to_owned(), source.into()));
        self
    }

    /// Compiles the program, with warnings as errors.
    #[track_caller]
    pub fn build(self) -> Program {
        let directory = scratch_dir().join(&self.main);
        if !is_rank() {
            fs::create_dir_all(&directory).expect("the target directory is writable");
            for (file, source) in &self.files {
                fs::write(directory.join(file), source).expect("the target directory is writable");
            }
        }
        match self.main.rsplit('.').next() {
            Some("c") => self.compile(&directory, ".c", &["mpicc", "-std=c11", "-pedantic"]),
            Some("f90") => self.compile(&directory, ".f90", &["mpifort", "-std=f2018"]),
            Some("py") => {
                prepare(script("python").args(["-c", ""]));
                // Under `-m mpi4py`, an exception aborts the job instead of hanging it.
                let python = Program::new(script("python").get_program()).args(["-m", "mpi4py"]);
                python.args([directory.join(&self.main)])
            }
            _ => panic!("{} is not a .c, .f90 or .py file", self.main),
        }
    }

    #[track_caller]
    fn compile(&self, directory: &Path, extension: &str, compiler: &[&str]) -> Program {
        let mut command = script("with-mpi");
        command.current_dir(directory).args(compiler);
        command.args(["-Wall", "-Wextra", "-Werror", "-g", "-o", "peer"]);
        command.arg("-I").arg(repository().join("tests/peers"));
        command
            .args(self.files.iter().map(|(file, _)| file).filter(|file| file.ends_with(extension)));
        prepare(&mut command);
        Program::new(directory.join("peer"))
    }
}

/// Gives the directory that it is built in.
#[track_caller]
fn build_example(name: &str) -> PathBuf {
    let mut cargo = script("with-mpi");
    cargo.args([env!("CARGO"), "build", "--workspace", "--example", name]);
    cargo.args(profile_dir().ends_with("release").then_some("--release"));
    prepare(&mut cargo);
    profile_dir().join("examples")
}

/// Runs a build step, unless this is a rank, for which the test has run it already.
#[track_caller]
fn prepare(command: &mut Command) {
    if !is_rank() {
        let output = command.output().expect("the script starts");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command:?} failed:\n{errors}");
    }
}
