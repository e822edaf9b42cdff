//! The same tests for each supported series of other crates. The older ones need the suite's
//! feature `older-series`, which `make test-versions` turns on.

#[path = "../messages/samples.rs"]
#[allow(dead_code)]
mod samples;

/// Compiles a file for each series, which it finds as `super::library`.
macro_rules! for_each_series {
    ($file:literal: $newest:ident, $($older:ident),+) => {
        for_each_series!(@one $file $newest);
        $(#[cfg(feature = "older-series")] for_each_series!(@one $file $older);)+
    };
    (@one $file:literal $library:ident) => {
        #[path = "."]
        mod $library {
            use ::$library as library;

            #[path = $file]
            #[allow(clippy::duplicate_mod)]
            mod tests;
        }
    };
}

for_each_series!("glam.rs": glam, glam033, glam032);
for_each_series!("half.rs": half, half1);
for_each_series!("nalgebra.rs": nalgebra, nalgebra034, nalgebra033);
for_each_series!("ndarray.rs": ndarray, ndarray016, ndarray015);
for_each_series!("num_complex.rs": num_complex, num_complex03, num_complex02);
for_each_series!("smallvec.rs": smallvec, smallvec06);
for_each_series!("uuid.rs": uuid, uuid08, uuid07);

/// The message's body and its fingerprint in hexadecimal. Every series must give the same.
fn hex(value: &impl mpi_datatype::Sendable) -> (String, String) {
    let bytes = mpi_datatype::to_bytes(value).unwrap();
    let (body, envelope) = bytes.split_at(bytes.len() - 16);
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    (hex(body), hex(&envelope[..8]))
}

#[track_caller]
fn assert_pinned(value: &impl mpi_datatype::Sendable, body: &[&str], fingerprint: &str) {
    assert_eq!(hex(value), (body.concat(), fingerprint.to_owned()));
}
