//! `MpiMessage` for other crates' types of any length, each behind the feature of its name.

/// Compiles a file once for each series of a crate whose feature is on. The file finds that
/// series as `super::library`.
macro_rules! for_each_series {
    ($file:literal: $($feature:literal => $library:ident),+) => {$(
        #[cfg(feature = $feature)]
        #[path = "."]
        mod $library {
            use ::$library as library;

            #[path = $file]
            #[allow(clippy::duplicate_mod)]
            mod impls;
        }
    )+};
}
pub(crate) use for_each_series;

for_each_series!("nalgebra.rs": "nalgebra" => nalgebra, "nalgebra034" => nalgebra034, "nalgebra033" => nalgebra033);
for_each_series!("ndarray.rs": "ndarray" => ndarray, "ndarray016" => ndarray016, "ndarray015" => ndarray015);
for_each_series!("smallvec.rs": "smallvec" => smallvec, "smallvec06" => smallvec06);
