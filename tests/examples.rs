//! Every program in examples/ checks its own results, so running it is the test.

use std::fs;

macro_rules! examples {
    ($($name:ident on $ranks:expr;)*) => {
        const LISTED: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            for ranks in $ranks {
                let output = launcher::run_example(stringify!($name), ranks);
                assert!(!output.stdout.is_empty(), "the example printed nothing");
            }
        })*
    };
}

// One line for each example, in order of name: `name on [world sizes];`
examples! {
    broadcast_middle on [3];
    conjugate_gradients on [1, 2, 3, 7];
    heat on [1, 2, 4, 6];
    molecular_dynamics on [1, 3, 4, 8];
    particle_in_cell on [1, 2, 3, 8];
    particles on [2];
    patches on [1, 2, 5, 8];
    pointer_field on [2];
    restart on [4];
    simulation on [3];
    sort on [1, 4];
    sparse_matrix on [1, 2, 5];
    submatrix on [3];
    task_farm on [2, 4];
    tiles on [2, 4];
}

#[test]
fn every_example_is_listed() {
    let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
    for entry in examples.into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|rs| rs == "rs") || path.join("main.rs").exists() {
            let name = path.file_stem().unwrap().to_str().unwrap();
            assert!(LISTED.contains(&name), "add `{name}` to tests/examples.rs");
        }
    }
}
