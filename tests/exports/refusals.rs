//! What a language cannot express is an error that names the field.

use mpi_datatype::{MpiDatatype, Result, export};

#[derive(MpiDatatype)]
#[repr(C)]
struct Outer<T> {
    id: u64,
    inner: T,
}

#[track_caller]
fn assert_refused(result: Result<String>, texts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(texts.iter().all(|text| message.contains(text)), "{message}");
}

#[test]
fn wide_integers_exist_only_in_c() {
    type Wide = Outer<Outer<[u128; 2]>>;
    assert!(export::c::<Wide>().is_ok());
    assert_refused(export::fortran::<Wide>(), &["Fortran", "`inner.inner`", "128-bit"]);
    assert_refused(export::python::<Wide>(), &["Python", "`inner.inner`", "128-bit"]);
    let optional = export::python::<Outer<mpi_datatype::MpiOption<i128>>>();
    assert_refused(optional, &["`inner.Some.0`"]);
}

#[test]
fn fortran_takes_packed_types_only_while_their_fields_stay_aligned() {
    #[derive(MpiDatatype)]
    #[repr(C, packed)]
    struct Packed<A, B> {
        a: A,
        b: B,
    }
    assert!(export::fortran::<Packed<f64, [i32; 2]>>().is_ok());
    assert_refused(export::fortran::<Outer<Packed<u8, f64>>>(), &["`inner.b`", "packed"]);
    // In an array, the second item's `a` would be misaligned.
    assert_refused(export::fortran::<Packed<f64, u8>>(), &["`a`", "packed"]);
}

#[test]
fn fortran_has_fifteen_dimensions() {
    type Four<T> = [[[[T; 1]; 1]; 1]; 1];
    type Fifteen = Four<Four<Four<[[[u8; 1]; 1]; 2]>>>;
    assert!(export::fortran::<Outer<Fifteen>>().is_ok());
    assert_refused(export::fortran::<Outer<[Fifteen; 2]>>(), &["`inner`", "15 dimensions"]);
}

#[test]
fn an_opaque_field_is_refused_everywhere() {
    #[derive(mpi::traits::Equivalence)]
    struct Legacy {
        x: f64,
    }
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Holder {
        #[mpi(equivalence)]
        legacy: Legacy,
    }
    type T = Outer<Holder>;
    for result in [export::c::<T>(), export::fortran::<T>(), export::python::<T>()] {
        assert_refused(result, &["`inner.legacy`", "#[mpi(equivalence)]"]);
    }
}

#[test]
fn sizes_that_no_peer_can_use_are_refused() {
    assert_refused(export::c::<[u8; 0]>(), &["size zero"]);
    assert_refused(export::python::<Outer<[f64; 1 << 28]>>(), &["`inner`", "2 GiB"]);
    assert!(export::c::<Outer<[f64; 1 << 27]>>().unwrap().len() < 2000);
}
