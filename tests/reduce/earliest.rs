//! The manual's first example: the earliest of the ranks' events.

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Event {
    t: f64,
    rank: i32,
}

/// As in the manual, word for word.
fn earlier(a: &Event, b: &Event) -> Event {
    // A NaN comes last, and the lower rank wins a tie.
    let by_time = a.t.partial_cmp(&b.t).unwrap_or(a.t.is_nan().cmp(&b.t.is_nan()));
    if by_time.then(a.rank.cmp(&b.rank)).is_le() { *a } else { *b }
}

#[test]
fn a_nan_never_wins_and_ties_have_one_winner() {
    // The NaN of an invalid operation has its sign bit set on x86, so `total_cmp` puts it first.
    let nan = f64::NAN;
    let cases = [
        ([1.0, nan, 3.0, 4.0], 0),
        ([1.0, -nan, 3.0, 4.0], 0),
        ([-nan, 3.0, 1.0, nan], 2),
        ([nan, nan, f64::INFINITY, -nan], 2),
        ([2.0; 4], 0),
        ([5.0, 2.0, 2.0, 2.0], 1),
    ];
    on_ranks(4, |world| {
        for (times, winner) in cases {
            let mine = Event { t: times[world.rank() as usize], rank: world.rank() };
            let first = Ok(Event { t: times[winner], rank: winner as i32 });
            assert_eq!(world.all_reduce_with(&mine, earlier), first, "{times:?}");
            assert_eq!(world.all_reduce_commutative_with(&mine, earlier), first, "{times:?}");
        }
    });
}

#[test]
fn the_manual_and_the_rustdoc_show_this_closure() {
    let words = |text: &str| String::from_iter(text.replace("///", "").split_whitespace());
    let (_, function) = include_str!("earliest.rs").split_once("word for word.").unwrap();
    let (function, _) = function.split_once("#[test]").unwrap();
    let manual = include_str!("../../docs/reductions.md");
    let rustdoc = include_str!("../../datatype-core/src/calls/reduce/calls.rs");
    assert!(words(manual).contains(&words(function)));
    assert!(words(rustdoc).contains(&words(function)));
}
