//! Owns the examples, tests and benchmarks of `mpi-datatype`.
