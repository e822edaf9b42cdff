//! Every page of the manual is in rustdoc and among the doc tests, and its links lead somewhere.

use std::fs;
use std::path::Path;

/// `rest` starts with the target of an inline link.
fn links_to_a_page(rest: &str) -> bool {
    rest.split(')').next().is_some_and(|target| target.contains(".md"))
}

#[test]
fn every_page_is_published_tested_and_linked() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let paths = fs::read_dir(&docs).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let (name, text) =
            (path.file_stem().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        assert!(
            include_str!("../datatype-core/src/manual.rs").contains(&format!(" {name}: ")),
            "{name} is not in rustdoc"
        );
        assert!(
            include_str!("../src/lib.rs").split_whitespace().any(|word| word == name),
            "{name} is not tested"
        );
        assert!(
            include_str!("../README.md").contains(&format!("(docs/{name}.md)")),
            "{name} is not in the README"
        );
        assert!(
            !text.split("](").skip(1).any(links_to_a_page) && !text.contains("](../"),
            "{name} has a link that rustdoc cannot follow"
        );
        assert!(!text.contains(",ignore"), "{name} has a block that is not compiled");
        for (link, _) in text.split("][").skip(1).filter_map(|rest| rest.split_once(".md]")) {
            let is_defined = text.contains(&format!("\n[{link}.md]: {link}.md"));
            assert!(
                link.contains([' ', ']'])
                    || (is_defined && docs.join(link).with_extension("md").exists()),
                "{name} links to {link}"
            );
        }
    }
}
