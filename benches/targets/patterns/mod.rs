//! Access patterns of applications, after the shapes published with DDTBench (Schneider,
//! Gerstenberger and Hoefler, 2012), by `send_view` and by its peers.

mod exchange;
mod shapes;
mod transpose;

use crate::harness::{Bench, Samples, Target};

/// The times of our route and of the two that it must keep up with.
struct Outcome {
    ours: Samples,
    datatype: Samples,
    hand_loop: Samples,
}

pub fn run(bench: &mut Bench) {
    let mut outcomes = shapes::run(bench);
    outcomes.extend(transpose::run(bench));
    let against = |peer: fn(&Outcome) -> &Samples| {
        Vec::from_iter(outcomes.iter().map(|one| &one.ours / peer(one)))
    };
    bench.geometric_mean("views / datatype", &against(|one| &one.datatype), Target::AtMost(1.0));
    bench.geometric_mean("views / hand loop", &against(|one| &one.hand_loop), Target::AtMost(1.0));
}

impl Outcome {
    fn report(
        self,
        bench: &mut Bench,
        case: &str,
        plain_bytes: &Samples,
        mpi_pack: &Samples,
    ) -> Self {
        let better = self.datatype.better(&self.hand_loop);
        for (measure, ratio, target) in [
            ("views / better of datatype and hand loop", &self.ours / better, Target::AtMost(1.1)),
            ("views / datatype", &self.ours / &self.datatype, Target::None),
            ("views / hand loop", &self.ours / &self.hand_loop, Target::None),
            ("views / MPI_Pack", &self.ours / mpi_pack, Target::None),
            ("views / plain bytes", &self.ours / plain_bytes, Target::None),
        ] {
            bench.ratio(case, measure, &ratio, target);
        }
        self
    }
}
