//! Owns the examples, tests and benchmarks of `mpi-datatype`.

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
