//! The time to build a program of many structs, against the `mpi` crate's derive.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::harness::{Bench, Samples, Target};

const ROUNDS: usize = 3;
const FIELD_TYPES: [&str; 7] = ["f64", "i32", "[f64; 3]", "u8", "u64", "f32", "[u16; 2]"];
/// The name of each program, and its derive.
const PROGRAMS: [(&str, &str); 2] =
    [("ours", "mpi_datatype::MpiDatatype"), ("peer", "mpi::traits::Equivalence")];

pub fn run(bench: &mut Bench) {
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-time");
    for profile in ["dev", "release"] {
        let name = format!("200 structs, {profile} profile");
        if !bench.selects(&name) {
            continue;
        }
        write_package(&package);
        // The dependencies are built once, and are not timed.
        PROGRAMS.iter().for_each(|&program| _ = build(&package, profile, program, 1));
        let mut seconds = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS.div_ceil(bench.scale()) {
            for which in [round % 2, 1 - round % 2] {
                seconds[which].push(build(&package, profile, PROGRAMS[which], 200 * bench.scale()));
            }
        }
        let [ours, peer] = seconds.map(Samples);
        bench.time(&name, "MpiDatatype", &ours);
        bench.time(&name, "mpi derive", &peer);
        bench.ratio(&name, "MpiDatatype / mpi derive", &(&ours / &peer), Target::AtMost(1.5));
    }
}

fn write_package(package: &Path) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest = format!(
        r#"[workspace]

[package]
name = "build-time"
edition = "2024"

[dependencies]
mpi = {{ version = "0.8", default-features = false, features = ["derive"] }}
mpi-datatype = {{ path = {:?} }}

[profile.dev.package."*"]
debug = false
"#,
        root.join("datatype-core")
    );
    fs::create_dir_all(package.join("src/bin")).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
}

/// Writes a program and builds it from scratch. Returns the seconds that the build took.
fn build(package: &Path, profile: &str, (program, derive): (&str, &str), structs: usize) -> f64 {
    fs::write(package.join(format!("src/bin/{program}.rs")), source(derive, structs)).unwrap();
    let start = Instant::now();
    let status = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--offline", "--profile", profile, "--bin", program])
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."))
        .current_dir(package)
        .status();
    assert!(status.unwrap().success(), "the program '{program}' did not build");
    start.elapsed().as_secs_f64()
}

/// Each struct is sent, so that its constants are evaluated and its code is generated.
fn source(derive: &str, structs: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut items, mut sends) = (String::new(), String::new());
    for index in 0..structs {
        writeln!(items, "#[derive({derive})]\n#[repr(C)]\nstruct S{index} {{").unwrap();
        for field in 0..10 {
            writeln!(items, "    f{field}: {},", random.choice(FIELD_TYPES).unwrap()).unwrap();
        }
        items.push_str("}\n");
        writeln!(sends, "    process.send(std::hint::black_box::<&[S{index}]>(&[]));").unwrap();
    }
    format!(
        "use mpi::traits::*;
{items}
fn main() {{
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let process = world.process_at_rank(1);
{sends}}}
"
    )
}
