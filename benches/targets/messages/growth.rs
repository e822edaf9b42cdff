//! How the time grows from 20 MB to 200 MB, past the buffers that a thread keeps, against the growth
//! of plain bytes. Both sizes are routes of one case, since a machine's speed drifts. They are
//! never scaled.

use super::collectives::Work;
use super::columns::Columns;
use super::echo::Echo;
use super::tile::{self, Tile};
use crate::harness::{Bench, Case, Target};

const SIZES: [usize; 2] = [20_000_000, 200_000_000];

/// The names of a route at both sizes.
macro_rules! sized {
    ($route:literal) => {
        [concat!($route, ", 20 MB"), concat!($route, ", 200 MB")]
    };
}

type Names = [&'static str; 2];

pub fn run(bench: &mut Bench) {
    point_to_point::<1>(bench, "1 vector");
    point_to_point::<3>(bench, "3 vectors");
    for call in ["broadcast", "gather", "all-to-all"] {
        if bench.selects(call) {
            let (ours, peer) = (sized!("messages"), sized!("counts, then plain bytes"));
            let work = SIZES.map(|bytes| Work::<3>::new(call, bytes));
            let mut case = Case::new(call);
            (0..2).for_each(|size| work[size].add_routes(&mut case, [ours[size], peer[size]]));
            report(bench, call, case, &[("messages", ours, peer)]);
        }
    }
}

fn point_to_point<const N: usize>(bench: &mut Bench, name: &str) {
    if !bench.selects(name) {
        return;
    }
    let (into, fresh) = (sized!("receive_message_into"), sized!("receive_message"));
    let (kept, new) = (sized!("plain bytes"), sized!("plain bytes, new Vec"));
    let data =
        SIZES.map(|bytes| (Echo::new(Tile::of_size(bytes)), Echo::new(Columns::<N>::of(0, bytes))));
    let mut case = Case::new(name);
    for (size, (plain, ours)) in data.iter().enumerate() {
        tile::add_plain_routes(&mut case, plain, [kept[size], new[size]]);
        Echo::add_message_routes_as(&mut case, ours, [into[size], fresh[size]]);
    }
    report(
        bench,
        name,
        case,
        &[("receive_message_into", into, kept), ("receive_message", fresh, new)],
    );
}

fn report(bench: &mut Bench, name: &str, case: Case<'_>, pairs: &[(&str, Names, Names)]) {
    let times = case.run(bench);
    let growth = |[small, large]: Names| &times[large] / &times[small];
    for &(route, ours, peer) in pairs {
        let measure = format!("growth, {route} / plain bytes");
        bench.ratio(name, &measure, &(&growth(ours) / &growth(peer)), Target::AtMost(1.3));
    }
}
