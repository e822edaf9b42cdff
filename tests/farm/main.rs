//! What lets existing programs switch: slice collectives, merged messages, request sets, neighbours.

mod merge;
mod neighbours;
mod order;
mod requests;
mod sets;
mod slices;

#[track_caller]
fn assert_refused<T>(result: mpi_datatype::Result<T>, text: &str) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.contains(text), "`{text}` is not in: {error}");
}
