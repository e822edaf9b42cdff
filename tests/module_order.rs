//! The library's imports run one way: down the table in docs/architecture.md, and without cycles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/datatype-core/src");

/// All code of the module at `path`, without comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return children(path).values().map(|child| code(child)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

fn children(directory: &Path) -> BTreeMap<String, PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path)).collect()
}

fn imports(code: &str, prefix: &str, module: &str) -> bool {
    code.split(&format!("{prefix}::")).skip(1).any(|rest| {
        let list = if rest.starts_with('{') { rest.split(';').next().unwrap() } else { "" };
        let mut words = list.split(|c: char| !c.is_alphanumeric() && c != '_');
        rest.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(module)
            || words.any(|word| word == module)
    })
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    for code in
        ["mpi::ffi::X", "use mpi::ffi;", "use mpi::{Rank, ffi};", "use mpi::{a::{b},\nffi::X};"]
    {
        assert!(imports(code, "mpi", "ffi"), "{code}");
    }
    assert!(!imports("use mpi::{Rank, traffic};\nuse crate::ffi::X;", "mpi", "ffi"));
}

/// The first column of the table, such as `base/error` and `npy`.
fn documented_order() -> Vec<&'static str> {
    let (_, table) = include_str!("../docs/architecture.md").split_once("## Layers").unwrap();
    let rows =
        table.split("\n## ").next().unwrap().lines().filter_map(|row| row.strip_prefix("| `"));
    rows.map(|row| row.split('`').next().unwrap()).collect()
}

/// The modules that the table must list: those in each layer, or a layer that is one module.
fn modules() -> BTreeMap<String, PathBuf> {
    let mut modules = BTreeMap::new();
    for (layer, path) in children(Path::new(SOURCE)) {
        match layer.as_str() {
            "lib" | "prelude" | "macro_support" | "manual" => {}
            "export" | "npy" | "run" | "testing" => _ = modules.insert(layer, path),
            _ => {
                let inner = children(&path).into_iter().filter(|(name, _)| name != "mod");
                modules.extend(inner.map(|(name, path)| (format!("{layer}/{name}"), path)));
            }
        }
    }
    modules
}

#[test]
fn modules_import_only_from_those_above_them() {
    let (order, modules) = (documented_order(), modules());
    assert_eq!(
        BTreeSet::from_iter(order.iter().copied()),
        modules.keys().map(String::as_str).collect()
    );
    for (place, module) in order.iter().enumerate() {
        let code = code(&modules[*module]);
        // Its own layer's modules are also within reach of `super`.
        let way_to_own_layer = if modules[*module].is_dir() { "super::super" } else { "super" };
        for below in &order[place + 1..] {
            let is_imported = match below.split_once('/') {
                None => imports(&code, "crate", below),
                Some((layer, name)) => {
                    imports(&code, layer, name)
                        || (module.starts_with(layer) && imports(&code, way_to_own_layer, name))
                }
            };
            assert!(!is_imported, "`{module}` imports `{below}`");
        }
        let calls_mpi = imports(&code, "mpi", "ffi") || code.contains("call!(");
        assert!(module.ends_with("/ffi") || !calls_mpi, "`{module}` calls MPI directly");
    }
}

#[test]
fn the_files_that_the_page_names_exist() {
    let words = include_str!("../docs/architecture.md").split('`').skip(1).step_by(2);
    let layers = children(Path::new(SOURCE));
    let is_from_the_root =
        |word: &&str| word.split_once('/').is_some_and(|(layer, _)| layers.contains_key(layer));
    let paths = Vec::from_iter(words.filter(|word| word.ends_with(".rs")).filter(is_from_the_root));
    assert!(paths.len() > 10);
    for path in paths {
        assert!(Path::new(SOURCE).join(path).exists(), "{path}");
    }
}

#[test]
fn no_folder_has_a_cycle() {
    let mut folders = vec![PathBuf::from(SOURCE)];
    while let Some(folder) = folders.pop() {
        let children = children(&folder);
        folders.extend(children.values().filter(|child| child.is_dir()).cloned());
        let name = folder.file_name().unwrap().to_str().unwrap();
        let mut left: BTreeMap<_, _> =
            children.iter().map(|(child, path)| (child, (code(path), path.is_dir()))).collect();
        while !left.is_empty() {
            let is_leaf = |(child, (code, is_folder)): &(&&String, &(String, bool))| {
                let sibling = if *is_folder { "super::super" } else { "super" };
                !left.keys().any(|other| {
                    other != *child && (imports(code, sibling, other) || imports(code, name, other))
                })
            };
            let leaf = left.iter().find(is_leaf).map(|(child, _)| *child);
            left.remove(
                leaf.unwrap_or_else(|| panic!("a cycle in {name} among {:?}", left.keys())),
            );
        }
    }
}
