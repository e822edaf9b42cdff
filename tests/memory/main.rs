//! Nothing leaks: no MPI object, and no memory. `make test-valgrind` also runs `handles`.

mod flat;
mod handles;
#[allow(dead_code, reason = "only the decoder's tests look at the peak")]
mod heap;
mod ledger;
mod workloads;
