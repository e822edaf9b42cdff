//! Owns the examples, tests and benchmarks of `mpi-datatype`.

/// Makes doc tests of the Rust blocks in the README and the manual.
#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    mod readme {}

    macro_rules! pages {
        ($($page:ident)+) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )+};
    }

    pages! {
        architecture checkpoints clusters collectives datatypes debugging embedding exports formats messages migration performance
        particles plans reductions requests safety testing tutorial views
    }
}
