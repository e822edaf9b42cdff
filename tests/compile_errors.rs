//! What the compiler says about types that cannot travel. `TRYBUILD=overwrite` rewrites the texts.

use std::fs;
use std::path::Path;

#[test]
fn each_refusal_is_worded_as_pinned() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn pinned(case: &str) -> String {
    read(&format!("tests/compile_fail/{case}.stderr"))
}

#[test]
fn the_manual_shows_errors_as_the_compiler_prints_them() {
    for (page, case) in [("README.md", "pointer_field"), ("docs/tutorial.md", "quoted")] {
        let (text, printed) = (read(page), pinned(case));
        let quote = &text[text.find("```text\nerror").unwrap()..];
        let quote: Vec<&str> = quote.lines().skip(1).take_while(|line| *line != "```").collect();
        assert_eq!(printed.lines().filter(|line| quote.contains(line)).collect::<Vec<_>>(), quote);
    }
}

/// scripts/check-manifests has the errors that take another manifest.
#[test]
fn the_manual_quotes_phrases_that_the_compiler_prints() {
    for (page, case, phrase) in [
        ("migration", "quoted", "the trait bound `[[f64; 3]]: Buffer` is not satisfied"),
        ("messages", "both_derives", "conflicting implementations"),
        ("messages", "holding_each_other", "overflow evaluating the requirement"),
    ] {
        let text = read(&format!("docs/{page}.md")).replace('\n', " ");
        assert!(text.contains(&format!("\"{phrase}\"")), "{page}.md does not quote {phrase}");
        assert!(pinned(case).contains(phrase), "the compiler does not print {phrase}");
    }
}
