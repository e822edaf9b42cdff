//! Which of a set's receives gets which message.

use std::time::Duration;

use launcher::Job;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{RequestSet, scope};

#[test]
fn a_message_goes_to_the_first_pushed_receive_that_matches_it() {
    Job::ranks(1).timeout_secs(30).run(|world| {
        let (this, words) = (world.this_process(), ["first", "second", "third", "other"]);
        for (any_rank, first_tag) in [(false, Some(1)), (true, Some(1)), (false, None)] {
            let (mut set, word) = (RequestSet::new(), |(word, _): (String, _)| word);
            match any_rank {
                true => set.push_message(world.any_process(), first_tag, word),
                false => set.push_message(this, first_tag, word),
            }
            set.push_message(this, 0, word);
            set.push_message(this, 1, word);
            set.push_message(world.any_process(), None, word);
            set.push_message(this, 2, word);
            let got = scope(|scope| {
                // The set goes on from the receive after the one that completes.
                if first_tag.is_none() {
                    drop(this.immediate_send_message_with_tag(scope, words[0], 1)?);
                    assert_eq!(set.wait_any()?.unwrap(), words[0]);
                }
                drop(this.immediate_send_message_with_tag(scope, "go", 0)?);
                assert_eq!(set.wait_any()?.unwrap(), "go");
                assert!(set.wait_any_timeout(Duration::ZERO)?.is_none());
                for (word, tag) in words.into_iter().zip([1, 1, 2, 2]).skip(4 - set.len()) {
                    drop(this.immediate_send_message_with_tag(scope, word, tag)?);
                }
                set.wait_all()
            });
            assert_eq!(got.unwrap(), words[usize::from(first_tag.is_none())..]);
        }
    });
}
