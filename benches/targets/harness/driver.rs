//! Starts a job for each group, and collects the results.

use std::error::Error;
use std::path::Path;
use std::process::{self, Command, ExitCode};
use std::{env, fs, panic};

use mpi::traits::*;

use super::bench::Bench;
use super::options::Options;
use super::report;
use super::resident::peak_resident_bytes;
use super::results::{Row, Run, Target, Unit};

/// Tells a rank which group to run.
const GROUP_VARIABLE: &str = "BENCH_GROUP";
/// Tells rank 0 where to leave the results.
const OUTPUT_VARIABLE: &str = "BENCH_OUTPUT";

/// Cases that belong together.
pub struct Group {
    name: &'static str,
    run: fn(&mut Bench),
    needs_ranks: bool,
}

impl Group {
    pub const fn on_two_ranks(name: &'static str, run: fn(&mut Bench)) -> Self {
        Self { name, run, needs_ranks: true }
    }

    /// A group that makes no MPI calls, and has all cores to itself.
    pub const fn without_ranks(name: &'static str, run: fn(&mut Bench)) -> Self {
        Self { name, run, needs_ranks: false }
    }
}

pub fn main(groups: &[Group]) -> ExitCode {
    let names: Vec<_> = groups.iter().map(|group| group.name).collect();
    let outcome = Options::parse(&names).map_err(Into::into).and_then(|options| {
        let assigned = env::var(GROUP_VARIABLE).unwrap_or_default();
        match groups.iter().find(|group| group.name == assigned) {
            Some(group) => run_as_rank(group, options),
            None if options.report => report::write(),
            None => run_groups(groups, &options),
        }
    });
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run_groups(groups: &[Group], options: &Options) -> Result<(), Box<dyn Error>> {
    let mut run = Run { configuration: configuration()?, scale: options.scale, rows: Vec::new() };
    println!("{}: medians, with quartiles in brackets", run.configuration);
    if run.path().exists() {
        run = Run::load(&run.path())?;
    }
    let mut rows = Vec::new();
    for group in groups.iter().filter(|group| options.selects_group(group.name)) {
        let measured = if group.needs_ranks {
            launch(group)?
        } else {
            let mut bench = Bench::new(group.name, options.clone(), true);
            (group.run)(&mut bench);
            bench.into_rows()
        };
        rows.extend_from_slice(&measured);
        // A later group may fail.
        run.update(measured);
        run.save(&run.path())?;
    }
    if rows.is_empty() {
        return Err("the filters select no case".into());
    }
    if options.selects_everything() {
        // Drops the rows of cases that no longer exist.
        run.rows.clone_from(&rows);
        run.save(&run.path())?;
    }
    print_verdict(&rows);
    println!("The results are in {}", run.path().display());
    Ok(())
}

/// The ranks then stand for two hosts, so no plan may share memory.
pub fn is_over_tcp() -> bool {
    env::var("MPI_TRANSPORT").is_ok_and(|transport| transport == "tcp")
}

fn launch(group: &Group) -> Result<Vec<Row>, Box<dyn Error>> {
    let output = Run::directory().join(format!("job-{}.part", process::id()));
    let status = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/mpiexec"))
        .args(["-n", "2"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env("MPI_TIMING", "1")
        .envs(is_over_tcp().then_some(("MPI_DATATYPE_SHARED_MEMORY", "0")))
        .env(GROUP_VARIABLE, group.name)
        .env(OUTPUT_VARIABLE, &output)
        .status()?;
    if !status.success() {
        return Err(format!("the group '{}' failed: {status}", group.name).into());
    }
    let rows = Run::load(&output)?.rows;
    fs::remove_file(output)?;
    Ok(rows)
}

fn run_as_rank(group: &Group, options: Options) -> Result<(), Box<dyn Error>> {
    // A rank that unwinds into `MPI_Finalize` would hang the job.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        process::exit(101);
    }));
    let universe = mpi::initialize().ok_or("MPI was already initialised")?;
    let world = universe.world();
    assert_eq!(world.size(), 2, "mpiexec belongs to another MPI; run `make bench`");
    let (scale, whole_group) = (options.scale, options.selects_whole_group(group.name));
    let mut bench = Bench::new(group.name, options, world.rank() == 0);
    (group.run)(&mut bench);
    if let Some(peak) = peak_resident_bytes().filter(|_| whole_group) {
        bench.record("whole job", "peak memory", Unit::Bytes, &peak.into(), Target::None);
    }
    if world.rank() == 0 {
        let run = Run { configuration: configuration()?, scale, rows: bench.into_rows() };
        run.save(Path::new(&env::var(OUTPUT_VARIABLE)?))?;
    }
    Ok(())
}

/// Such as "Open MPI 4.1.4 TCP".
fn configuration() -> Result<String, Box<dyn Error>> {
    let text = mpi::environment::library_version()?;
    let family = match &text {
        text if text.contains("Open MPI") => "Open MPI",
        text if text.contains("Intel(R) MPI") => "Intel MPI",
        _ => "MPICH",
    };
    let version = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .find(|word| word.contains('.'))
        .unwrap_or_default();
    let transport = if is_over_tcp() { " TCP" } else { "" };
    let tuned = if env::var_os("MPI_DATATYPE_TUNING").is_some() { " tuned" } else { "" };
    Ok(format!("{family} {version}{transport}{tuned}"))
}

fn print_verdict(rows: &[Row]) {
    let count = |verdict| rows.iter().filter(|row| row.is_met() == Some(verdict)).count();
    println!("\n{} of {} targets met", count(true), count(true) + count(false));
    for row in rows.iter().filter(|row| row.is_met() == Some(false)) {
        println!("{}/{}\n    {row}", row.group, row.case);
    }
}
