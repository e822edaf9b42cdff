//! What the compiler says about types that cannot travel. `TRYBUILD=overwrite` rewrites the texts.

#[test]
fn each_refusal_is_worded_as_pinned() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}

#[test]
fn the_readme_quotes_the_compiler() {
    let printed = include_str!("compile_fail/pointer_field.stderr");
    let (_, quote) = include_str!("../README.md").split_once("```text\n").unwrap();
    let quote: Vec<&str> = quote.lines().take_while(|line| *line != "```").collect();
    assert!(quote[0].starts_with("error"));
    assert_eq!(printed.lines().filter(|line| quote.contains(line)).collect::<Vec<_>>(), quote);
}
