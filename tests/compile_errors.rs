//! What the compiler says about types that cannot travel. `TRYBUILD=overwrite` rewrites the texts.

#[test]
fn each_refusal_is_worded_as_pinned() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
