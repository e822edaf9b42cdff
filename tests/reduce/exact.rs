//! `exact_sum` gives what exact arithmetic gives, however the values are divided.

use std::{fs, iter};

use launcher::{Job, on_ranks, panic_message};
use mpi::Threading;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::Error;
use mpi_datatype::prelude::*;

/// The sum of `values`, if they are dealt out to the ranks in turn.
fn dealt_sum(comm: &SimpleCommunicator, values: &[f64]) -> f64 {
    let own = values.iter().skip(comm.rank() as usize).step_by(comm.size() as usize);
    comm.exact_sum(own.copied()).unwrap()
}

/// The first case is 1,000 numbers of 13 magnitudes.
#[test]
fn sums_have_the_bits_of_exact_fractions_on_1_to_5_ranks() {
    if !launcher::is_rank() {
        let mut python = launcher::script("python");
        let output = python
            .args(["-B", "tests/reduce/exact.py"])
            .arg(launcher::scratch_dir())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    on_ranks(5, |world| {
        let text = fs::read_to_string(launcher::scratch_dir().join("sums.txt")).unwrap();
        let number = |bits| f64::from_bits(u64::from_str_radix(bits, 16).unwrap());
        let cases =
            Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(' ').map(number))));
        assert!(cases.len() > 1000);
        for first_part in [0, 1, 2] {
            let color = Color::with_value((world.rank() < first_part).into());
            let comm = world.split_by_color(color).unwrap();
            for (line, case) in (1..).zip(&cases) {
                let (sum, expected) = (dealt_sum(&comm, &case[1..]), case[0]);
                assert_eq!(
                    sum.to_bits(),
                    expected.to_bits(),
                    "line {line}: {sum:e} for {expected:e}"
                );
            }
        }
    });
}

#[test]
fn nan_infinities_and_zeros_are_as_in_a_plain_sum() {
    const SPECIAL: [f64; 7] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.5, -1.5];
    for threading in [Threading::Single, Threading::Serialized, Threading::Multiple] {
        Job::ranks(2).threading(threading).run(|world| {
            assert_eq!(world.exact_sum([]).unwrap().to_bits(), (-0.0_f64).to_bits());
            assert_eq!(dealt_sum(world, &[1e300, 1e-300, -1e300]), 1e-300);
            // The longer lead takes the values past the start of the table.
            for lead in [0, 3000] {
                for pair in SPECIAL.iter().flat_map(|&first| SPECIAL.map(|second| [first, second]))
                {
                    let values = Vec::from_iter(iter::repeat_n(-0.0, lead).chain(pair));
                    let (sum, plain) = (dealt_sum(world, &values), pair[0] + pair[1]);
                    let is_same =
                        sum.to_bits() == plain.to_bits() || (sum.is_nan() && plain.is_nan());
                    assert!(is_same, "{sum} for {pair:?} after {lead}");
                }
            }
        });
    }
}

#[test]
fn a_panic_in_the_iterator_is_an_error_on_the_other_ranks() {
    on_ranks(3, |world| {
        if world.rank() == 1 {
            let values = iter::repeat_with(|| panic!("no value"));
            assert_eq!(panic_message(|| world.exact_sum(values)), "no value");
        } else {
            let error = world.exact_sum([1.0]).unwrap_err();
            assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
            assert!(error.to_string().contains("panicked: no value"), "{error}");
        }
        assert_eq!(world.exact_sum([1.0]), Ok(3.0));
    });
}
