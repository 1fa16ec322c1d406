//! Enforces the layer order that the paragraphs of module declarations in `src/lib.rs` define.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

type Layers = BTreeMap<String, usize>;

fn parse_layers(lib_source: &str) -> Layers {
    let mut layers = Layers::new();
    for (layer, paragraph) in remove_test_code(lib_source).split("\n\n").enumerate() {
        for line in paragraph.lines() {
            if let Some(name) = line.trim_start_matches("pub ").strip_prefix("mod ") {
                layers.insert(name.trim_end_matches(';').to_owned(), layer);
            }
        }
    }
    layers
}

/// A file's test code starts at its first `#[cfg(test)]` block. Gated declarations are skipped.
fn remove_test_code(source: &str) -> String {
    let mut kept = String::new();
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        if line != "#[cfg(test)]" {
            kept.extend([line, "\n"]);
        } else if !lines.next().is_some_and(|item| item.ends_with(';')) {
            break;
        }
    }
    kept
}

/// `depth` is the number of modules between the file and the crate root, including its own.
fn find_violations(module: &str, depth: usize, source: &str, layers: &Layers) -> Vec<String> {
    let source = remove_test_code(source);
    let root_path = "super::".repeat(depth);
    let code = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let is_allowed = |path: &str| {
        let name = path
            .split(|character: char| !character.is_alphanumeric() && character != '_')
            .next()
            .unwrap_or_default();
        name == module
            || layers
                .get(name)
                .is_some_and(|&layer| layer < layers[module])
    };
    code.filter(|line| line.contains(&root_path) || !line.split("crate::").skip(1).all(is_allowed))
        .map(|line| line.trim().to_owned())
        .collect()
}

fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                list_source_files(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

#[test]
fn modules_import_only_from_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers = parse_layers(&fs::read_to_string(root.join("lib.rs")).unwrap());
    assert!(layers["error"] < layers["store"] && layers["store"] < layers["engine"]);
    let mut violations = Vec::new();
    for path in list_source_files(&root) {
        let module_path = path.strip_prefix(&root).unwrap().with_extension("");
        let names: Vec<&str> = module_path
            .iter()
            .map(|name| name.to_str().unwrap())
            .filter(|&name| name != "mod")
            .collect();
        if names
            .iter()
            .any(|name| ["lib", "tests", "test_support"].contains(name))
        {
            continue;
        }
        let lines = find_violations(
            names[0],
            names.len(),
            &fs::read_to_string(&path).unwrap(),
            &layers,
        );
        violations.extend(
            lines
                .iter()
                .map(|line| format!("{}: {line}", module_path.display())),
        );
    }
    assert_eq!(violations, Vec::<String>::new());
}

#[test]
fn imports_from_the_same_or_a_higher_layer_are_detected() {
    let layers = parse_layers("mod low;\n\nmod left;\npub mod right;\n\nmod high;\n");
    let count_violations = |source| find_violations("left", 2, source, &layers).len();
    assert_eq!(
        count_violations("use crate::low::Item;\nuse crate::left::Item;\nuse super::Item;"),
        0
    );
    for source in [
        "use crate::right::Item;",
        "let item = crate::high::create_item();",
        "use crate::{low, high};",
        "use crate::ReexportedItem;",
        "use super::super::high::Item;",
        "#[cfg(test)]\nmod tests;\nuse crate::high::Item;",
    ] {
        assert_eq!(count_violations(source), 1, "{source}");
    }
}
