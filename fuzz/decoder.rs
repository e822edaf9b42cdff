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

use arbitrary::Arbitrary;
use mpi::environment::Universe;

use crate::sample::Maker;
use crate::subjects::SUBJECTS;
use crate::trial::{ENVELOPE, Subject};

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    subject: u8,
    seed: u16,
    /// Only the greatest makes a large target, since that is slow.
    target_size: u8,
    damage: Damage<'a>,
}

#[derive(Arbitrary, Debug)]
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

fn run(Input { subject, seed, target_size, damage }: Input<'_>) {
    let subject = &SUBJECTS[usize::from(subject) % SUBJECTS.len()];
    let maker = |large: bool| Maker::new(seed.into(), 2 * usize::from(large));
    let message = match damage {
        Damage::None { large } => return (subject.round_trip)(&mut maker(large)),
        Damage::Forged { lead, filler, body } => {
            [&vec![filler; lead.into()], body, &envelope(subject, lead)].concat()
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
    let mut target = Maker::new(!u64::from(seed), (target_size == u8::MAX).into());
    _ = (subject.receive)(&message, &mut target);
}

fn envelope(subject: &Subject, lead: u16) -> [u8; ENVELOPE] {
    let mut envelope = *(subject.encode)(&mut Maker::new(0, 0)).last_chunk().unwrap();
    envelope[8..10].copy_from_slice(&lead.to_le_bytes());
    envelope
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

libfuzzer_sys::fuzz_target!(init: MPI.with(|_| ()), |input: Input<'_>| run(input));
