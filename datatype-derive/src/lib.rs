//! The derive macros of `mpi-datatype`.
