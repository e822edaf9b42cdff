//! The manual. Start with the [tutorial]. Paths such as examples/heat.rs are in the source checkout.

/// The pages link to each other by reference. The first definition of a link wins, so those here
/// take the place of the file names.
macro_rules! pages {
    ($($page:ident: $summary:literal $(+ $chart:literal)*;)+) => {
        pages!(@each concat!($("[", stringify!($page), ".md]: crate::manual::", stringify!($page), "\n"),+), $($page $summary $($chart)*;)+);
    };
    (@each $links:expr, $($page:ident $summary:literal $($chart:literal)*;)+) => {$(
        #[doc = concat!($summary, "\n\n", $links, "\n")]
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        // An image's file is not beside the built page, so the charts follow it.
        $(#[doc = concat!("<style>.docblock img { display: none }</style>\n\n", include_str!(concat!("../docs/charts/", $chart, ".svg")))])*
        pub mod $page {}
    )+};
}

pages! {
    tutorial: "From a derived struct to a stencil with a restart.";
    datatypes: "The derive, padding, other crates' types and the registry.";
    messages: "Values of any length.";
    collectives: "Gathers, scatters and exchanges of slices and messages.";
    plans: "Halos, ghosts and redistribution.";
    particles: "Migration and ghosts of particles." + "domain";
    views: "Columns, boxes, index lists and fields.";
    requests: "Non-blocking calls, timeouts and task farms.";
    reductions: "Reducing with a closure, and checking that programs agree.";
    checkpoints: "Files that NumPy and ParaView open.";
    exports: "C, Fortran and Python source.";
    debugging: "Tests on several ranks, hangs, and where the time goes.";
    embedding: "Inside a C, Fortran or Python program.";
    clusters: "Building and running there, and what is tested.";
    migration: "Moving an existing program, and versions.";
    performance: "Measurements and tuning." + "structs" + "padding" + "views" + "messages" + "collectives" + "small-collectives" + "sums-and-sorts" + "plans" + "building" + "particles" + "checkpoints" + "members";
    formats: "What other programs and later releases can rely on.";
    safety: "What is checked, and what is left.";
    architecture: "How the crate is built.";
    testing: "Building and testing the crate itself.";
}
