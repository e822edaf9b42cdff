//! Sends damaged messages from one MPI rank to itself, before the judges of tests/decoder.

#![no_main]

#[allow(dead_code, reason = "the sanitizer finds the leaks here")]
#[path = "../tests/memory/heap.rs"]
mod heap;
#[path = "../tests/decoder/sample.rs"]
mod sample;
#[path = "../tests/decoder/subjects.rs"]
mod subjects;
#[allow(dead_code, reason = "libFuzzer prints the input, not the type's name")]
#[path = "../tests/decoder/trial.rs"]
mod trial;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use libfuzzer_sys::Corpus;
use mpi::environment::Universe;

use crate::sample::{IN_PLACE_BYTES, Maker};
use crate::subjects::SUBJECTS;
use crate::trial::{ENVELOPE, Subject};

#[derive(Arbitrary, Debug, Hash)]
struct Input<'a> {
    subject: u8,
    seed: u16,
    large_target: bool,
    damage: Damage<'a>,
}

#[derive(Arbitrary, Debug, Hash)]
enum Damage<'a> {
    None {
        large: bool,
    },
    /// Any body in the right envelope. `lead` copies of `filler` come first, as the leading block.
    Forged {
        lead: u16,
        filler: u8,
        body: &'a [u8],
    },
    /// In the message of a random value, replaces some bytes so far before the end with others.
    Edited {
        large: bool,
        edits: Vec<(u16, u8, &'a [u8])>,
    },
}

/// Large values take a hundred times as long, so only one such input in this many is tried.
const LARGE_ONE_IN: u64 = 32;

/// One message of each subject.
static SPECIMENS: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| SUBJECTS.iter().map(|one| (one.encode)(&mut Maker::new(0, 0))).collect());

fn run(input: Input<'_>) -> Corpus {
    let index = usize::from(input.subject) % SUBJECTS.len();
    let large = input.large_target
        || SPECIMENS[index].len() >= IN_PLACE_BYTES
        || matches!(
            input.damage,
            Damage::None { large: true } | Damage::Edited { large: true, .. }
        );
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&input);
    if large && !hash.is_multiple_of(LARGE_ONE_IN) {
        return Corpus::Reject;
    }
    try_input(&SUBJECTS[index], *SPECIMENS[index].last_chunk().unwrap(), input);
    Corpus::Keep
}

fn try_input(subject: &Subject, mut envelope: [u8; ENVELOPE], input: Input<'_>) {
    let Input { seed, large_target, damage, .. } = input;
    let maker = |large: bool| Maker::new(seed.into(), 2 * usize::from(large));
    let message = match damage {
        Damage::None { large } => return (subject.round_trip)(&mut maker(large)),
        Damage::Forged { lead, filler, body } => {
            envelope[8..10].copy_from_slice(&lead.to_le_bytes());
            [&vec![filler; lead.into()], body, &envelope].concat()
        }
        Damage::Edited { large, edits } => {
            let mut message = (subject.encode)(&mut maker(large));
            for (before_end, removed, inserted) in edits {
                let start = message.len() - usize::from(before_end) % (message.len() + 1);
                let end = message.len().min(start + usize::from(removed));
                message.splice(start..end, inserted.iter().copied());
            }
            message
        }
    };
    let mut target = Maker::new(!u64::from(seed), large_target.into());
    _ = (subject.receive)(&message, &mut target);
}

unsafe extern "C" {
    safe fn __lsan_disable();
    safe fn __lsan_enable();
    safe fn __lsan_do_leak_check();
}

/// MPI, with the leak check confined to what happens between its start and its end.
struct Running {
    _universe: Universe,
}

impl Running {
    fn start() -> Self {
        __lsan_disable();
        let _universe = mpi::initialize().unwrap();
        __lsan_enable();
        Self { _universe }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // This takes the place of the check at exit.
        __lsan_do_leak_check();
    }
}

thread_local! {
    /// Dropped when libFuzzer exits.
    static MPI: Running = Running::start();
}

libfuzzer_sys::fuzz_target!(init: MPI.with(|_| ()), |input: Input<'_>| -> Corpus { run(input) });
