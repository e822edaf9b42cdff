//! Seeded properties of the message decoder. fuzz/ searches the same types with the same judges.
//!
//! `DECODER_SEEDS` sets how many values of each type and size a test tries.

#[path = "../memory/heap.rs"]
mod heap;
mod sample;
mod subjects;
mod trial;

use std::{env, thread};

use launcher::Job;
use mpi::Threading;

use crate::sample::{IN_PLACE_BYTES, Maker};
use crate::subjects::{Forest, SUBJECTS, Tree};
use crate::trial::{ENVELOPE, Subject};

/// How many messages a test tried, and what became of them.
#[derive(Debug, Default)]
struct Tally {
    accepted: usize,
    refused: usize,
    large: usize,
    /// Messages of several large blocks that met a target with the lengths of their original.
    guessed: usize,
    /// What made the latest original.
    origin: Option<Maker>,
}

impl Tally {
    fn original(&mut self, subject: &Subject, maker: &mut Maker) -> Vec<u8> {
        self.origin = Some(maker.clone());
        (subject.encode)(maker)
    }

    fn accepts(&mut self, subject: &Subject, message: &[u8], maker: &mut Maker) -> bool {
        // The target is sometimes large enough to lend its memory, and sometimes not.
        let large = message.len() >= IN_PLACE_BYTES;
        let is_twin = message.len() >= 2 * IN_PLACE_BYTES && maker.rng.u8(..4) > 0;
        let other = Maker::new(maker.rng.u64(..), usize::from(large && maker.rng.bool()));
        let mut maker = self.origin.clone().filter(|_| is_twin).unwrap_or(other);
        self.guessed += usize::from(is_twin);
        let accepted = (subject.receive)(message, &mut maker).is_ok();
        self.large += usize::from(large);
        *if accepted { &mut self.accepted } else { &mut self.refused } += 1;
        accepted
    }
}

/// Tries `property` on small and large values of every type, and asserts that nothing leaks.
fn for_every_type(property: fn(&Subject, &mut Maker, &mut Tally), judge: fn(&Tally) -> bool) {
    let seeds = env::var("DECODER_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    Job::ranks(1).threading(Threading::Serialized).timeout_secs(300 + 30 * seeds).run(|_| {
        // The first datatype, which may be a long message's, allocates the table of handles for good.
        drop(mpi_datatype::Selection::<u8>::contiguous(2).unwrap());
        let mut tally = Tally::default();
        for subject in SUBJECTS {
            let name = (subject.name)();
            // The first use of a type caches its shape for good.
            on_thread(name.to_owned(), || (subject.round_trip)(&mut Maker::new(0, 0)));
            let ((), growth) = heap::growth_in(|| {
                for (seed, long_ones) in (0..seeds).flat_map(|seed| [(seed, 0), (!seed, 3)]) {
                    let maker = &mut Maker::new(seed, long_ones);
                    on_thread(format!("{name}, seed {seed}"), || {
                        property(subject, maker, &mut tally)
                    });
                }
            });
            assert_eq!(growth.at_end, 0, "bytes leaked by {name}");
        }
        println!("{tally:?}");
        assert!(judge(&tally), "the trials were too one-sided");
    });
}

/// A thread's name shows in its panics, and its end frees the buffers that it kept for reuse.
fn on_thread(name: String, body: impl FnOnce() + Send) {
    let builder = thread::Builder::new().name(name);
    thread::scope(|scope| builder.spawn_scoped(scope, body).unwrap().join().unwrap());
}

/// Every place in a short message. In a long one, some anywhere and more near its end, where the
/// lengths and tags are.
fn places(len: usize, maker: &mut Maker) -> Vec<usize> {
    if len <= 1000 {
        return (0..len).collect();
    }
    let spans = [len, len, 24, 48, 48, 100, 100, 200];
    spans.repeat(2).iter().map(|&span| len - 1 - maker.rng.usize(..span)).collect()
}

#[test]
fn values_arrive_unchanged() {
    for_every_type(
        |subject, maker, tally| {
            for long_ones in [0, 0, 0, 0, 0, 1, 3] {
                (subject.round_trip)(&mut Maker::new(maker.rng.u64(..), long_ones));
            }
            let message = tally.original(subject, maker);
            assert!(tally.accepts(subject, &message, maker));
        },
        |tally| tally.guessed > 0,
    );
}

#[test]
fn shortened_and_lengthened_messages_are_refused() {
    for_every_type(
        |subject, maker, tally| {
            let message = tally.original(subject, maker);
            let (body, envelope) = message.split_at(message.len() - ENVELOPE);
            for end in places(message.len(), maker) {
                assert!(!tally.accepts(subject, &message[..end], maker), "cut at {end}");
            }
            for end in places(body.len(), maker) {
                let resealed = [&body[..end], envelope].concat();
                assert!(!tally.accepts(subject, &resealed, maker), "resealed at {end}");
            }
            for extra in [1, 8, 100, 2 * IN_PLACE_BYTES] {
                let longer = [body, &vec![0; extra], envelope].concat();
                assert!(!tally.accepts(subject, &longer, maker), "{extra} more bytes");
            }
        },
        |tally| tally.guessed > 0,
    );
}

#[test]
fn a_flipped_bit_gives_a_valid_value_or_an_error() {
    for_every_type(
        |subject, maker, tally| {
            let mut message = tally.original(subject, maker);
            for place in places(message.len(), maker) {
                let bits = if message.len() <= 1000 { 0..8 } else { place % 8..place % 8 + 1 };
                for bit in bits {
                    message[place] ^= 1 << bit;
                    let accepted = tally.accepts(subject, &message, maker);
                    assert!(!accepted || place < message.len() - ENVELOPE, "in the envelope");
                    message[place] ^= 1 << bit;
                }
            }
        },
        |tally| tally.guessed > 0 && tally.accepted > tally.refused / 10,
    );
}

#[test]
fn shifted_bytes_give_a_valid_value_or_an_error() {
    // The size stays, so a target's blocks are guessed, but their lengths are elsewhere.
    for_every_type(
        |subject, maker, tally| {
            let original = tally.original(subject, maker);
            let body = original.len() - ENVELOPE;
            for start in places(body, maker).into_iter().take(12) {
                let mut message = original.clone();
                let shift = [1, 4, 8][maker.rng.usize(..3)].min(body - start);
                message[start..body].rotate_left(shift);
                tally.accepts(subject, &message, maker);
            }
        },
        |tally| tally.guessed > 0 && tally.accepted > 0 && tally.refused > 0,
    );
}

#[test]
fn nested_lengths_that_lie_allocate_little() {
    launcher::on_ranks(1, |_| {
        let refuse = |subject: Subject, body: &[u8]| {
            let maker = &mut Maker::new(0, 0);
            let honest = (subject.encode)(maker);
            let message = [body, &honest[honest.len() - ENVELOPE..]].concat();
            (subject.receive)(&message, maker).unwrap_err().to_string()
        };
        // Each node claims about as many children as there are bytes to come.
        let node = [&[0][..], &9000u64.to_le_bytes()].concat();
        assert!(refuse(Subject::of::<Tree>(), &node.repeat(1100)).contains("impossible"));

        // In CBOR, these bytes start an array of 65,535 elements.
        let arrays = [0x99, 0xff, 0xff].repeat(200);
        let field = [&600u64.to_le_bytes(), &arrays[..]].concat();
        assert!(refuse(Subject::of::<Forest>(), &field).contains("serde failed"));
    });
}
