//! Which of the measured ratios the manual shows.

use crate::harness::results::Run;

/// One line of a table and its chart.
pub struct Comparison {
    pub label: &'static str,
    group: &'static str,
    /// What the names of its cases contain.
    cases: &'static str,
    /// As "ours / theirs".
    measure: &'static str,
}

impl Comparison {
    /// One for each case, in ascending order. A row may have the ratio either way round.
    pub fn ratios(&self, run: &Run) -> Vec<f64> {
        let (ours, theirs) = self.measure.split_once(" / ").expect("it is a ratio");
        let inverse = format!("{theirs} / {ours}");
        let rows = run.rows.iter().filter(|row| {
            row.group == self.group && row.case.contains(self.cases) && row.case != "geometric mean"
        });
        let mut ratios: Vec<f64> = rows
            .filter_map(|row| match &row.measure {
                measure if measure == self.measure => Some(row.median),
                measure => (*measure == inverse).then(|| 1.0 / row.median),
            })
            .collect();
        ratios.sort_by(f64::total_cmp);
        ratios
    }
}

const fn line(
    label: &'static str,
    group: &'static str,
    cases: &'static str,
    measure: &'static str,
) -> Comparison {
    Comparison { label, group, cases, measure }
}

#[rustfmt::skip]
pub const KINDS: &[(&str, &[Comparison])] = &[
    ("plans", &[
        line("shared memory, of an exchange by hand", "plans", "", "plan / better by hand"),
        line("shared memory, of PETSc", "plans", "", "plan / PETSc"),
        line("messages only, of an exchange by hand", "plans", "", "messages only / better by hand"),
    ]),
    ("building", &[
        line("`from_owners`, of `PetscSF`", "plans", "", "from_owners / PetscSF"),
        line("`from_owners`, of `Zoltan_Comm`", "plans", "", "from_owners / Zoltan_Comm by owners"),
        line("`from_sends`, of `Zoltan_Comm`", "plans", "", "from_sends / Zoltan_Comm by sends"),
        line("`by_ids`, of `Zoltan_DD` with a `Comm`", "plans", "", "by_ids / Zoltan_DD"),
    ]),
    ("particles", &[
        line("a rebuild and 20 steps, of an exchange by hand", "particles", "cycle", "Domain / by hand"),
        line("a rebuild alone, of the same", "particles", "rebuild", "Domain / by hand"),
        line("migration, of `DMSwarm`", "particles", "migration", "migrate / DMSwarm"),
        line("migration, of `Zoltan_Comm` on all atoms", "particles", "migration", "migrate / Zoltan_Comm"),
        line("migration, of `Zoltan_Comm` on those that leave", "particles", "migration", "migrate / Zoltan_Comm, leavers only"),
    ]),
    ("structs", &[
        line("the derive, of the `mpi` crate's", "structs", "", "default / mpi derive"),
        line("`send_padding`, of plain bytes", "structs", "", "send_padding / plain bytes"),
        line("padded by `send_view`, of the `mpi` crate's derive", "padded", "", "send_view / mpi derive"),
        line("padded by `send_view`, of a hand loop", "padded", "", "send_view / hand loop"),
    ]),
    ("padding", &[
        line("a message, of the same with `send_padding`", "clearing", "message", "zeros / send_padding"),
        line("a broadcast message, of the same", "clearing", "broadcast", "zeros / send_padding"),
        line("an all-to-all of slices, of the same", "clearing", "slices", "zeros / send_padding"),
        line("a reduction, of the same", "clearing", "reduction", "zeros / send_padding"),
        line("a view of enums, of the same", "clearing", "view", "zeros / send_padding"),
    ]),
    ("views", &[
        line("patterns, of a datatype", "patterns", "", "views / datatype"),
        line("patterns, of a hand loop", "patterns", "", "views / hand loop"),
        line("`vector(3000, 5, 510)`, of the better route", "routes", "vector", "Auto / better route"),
    ]),
    ("messages", &[
        line("header and vector, of plain bytes", "tile", "", "receive_message_into / plain bytes"),
        line("header and vector, of postcard", "tile", "", "receive_message_into / postcard"),
        line("header and vector, of Boost.MPI", "tile", "", "receive_message_into / Boost.MPI reusing"),
        line("three vectors, of a struct datatype", "vectors", "", "receive_message_into / struct datatype"),
    ]),
    ("collectives", &[
        line("slices, of counts and data by hand", "slices", "", "slices / by hand"),
        line("large messages, of the same", "collectives", "", "messages / counts, then data"),
        line("all-to-all of small to large messages, of the same", "all-to-all", "", "all_to_all_messages_into / by hand"),
    ]),
    ("small-collectives", &[
        line("a sum, of `MPI_Allreduce`", "small", "sum", "checked / unchecked"),
        line("an all-gather of slices, of counts and data by hand", "small", "all-gather", "checked / unchecked"),
        line("an all-to-all of slices, of the same", "small", "all-to-all", "checked / unchecked"),
        line("all three", "small", "", "checked / unchecked"),
        line("a sum outside a loop, of `MPI_Allreduce`", "small", "sum", "outside a loop / unchecked"),
    ]),
    ("sums-and-sorts", &[
        line("`exact_sum`, of a plain loop and `MPI_Allreduce`", "exact-sum", "million", "exact_sum / plain loop"),
        line("`sort_by_key`, of a sample sort by hand", "sort", "", "sort_by_key / sample sort"),
        line("`sort_by_key`, of a stable one", "sort", "", "sort_by_key / stable sample sort"),
    ]),
    ("checkpoints", &[
        line("writing, of MPI-IO by hand", "checkpoints", "write", "npy / best of MPI-IO"),
        line("writing, of HDF5", "checkpoints", "write", "npy / best of HDF5"),
        line("reading, of MPI-IO by hand", "checkpoints", "read", "npy / best of MPI-IO"),
        line("reading, of HDF5", "checkpoints", "read", "npy / best of HDF5"),
    ]),
    ("members", &[
        line("writing five members, of HDF5", "members", "write", "npz / best of HDF5"),
        line("reading five members, of HDF5", "members", "read", "npz / best of HDF5"),
    ]),
];
