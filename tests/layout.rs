//! The rules of docs/code-map.md.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules in the order of the map's first table.
fn modules() -> Vec<String> {
    let map = fs::read_to_string(format!("{ROOT}/docs/code-map.md")).unwrap();
    let table = map.split("\n## ").next().unwrap().lines();
    let names = table.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    names.map(str::to_owned).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

#[test]
fn the_map_has_every_module() {
    let library = fs::read_to_string(format!("{ROOT}/src/lib.rs")).unwrap();
    let declared = library
        .lines()
        .filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    let mut mapped = modules();
    mapped.sort();
    assert_eq!(mapped, declared.collect::<Vec<_>>());
}

#[test]
fn imports_run_one_way_and_only_sys_is_unsafe() {
    let modules = modules();
    for (index, module) in modules.iter().enumerate() {
        for file in files(&Path::new(ROOT).join("src").join(module)) {
            let (text, name) = (fs::read_to_string(&file).unwrap(), file.display());
            for later in &modules[index + 1..] {
                assert!(
                    !text.contains(&format!("crate::{later}")),
                    "{name} imports {later}"
                );
            }
            assert!(
                module == "sys" || !text.contains("unsafe_code"),
                "{name} allows unsafe code"
            );
        }
    }
}

/// The text, and then `std::a` and `std::b` for each `use std::{a, b};` in it.
fn with_std_spelt_out(text: &str) -> String {
    let groups = text.split("use std::{").skip(1);
    let names = groups.flat_map(|rest| rest.split(';').next().unwrap_or_default().split(','));
    names.fold(text.to_owned(), |all, name| all + "\nstd::" + name.trim())
}

/// Asserts that no file in this directory of `src/explain` has any of these words.
fn assert_none_has(directory: &str, words: &[&str]) {
    let files = files(&Path::new(ROOT).join("src/explain").join(directory));
    assert!(files.len() > 1, "{directory} is empty");
    for file in files {
        let text = with_std_spelt_out(&fs::read_to_string(&file).unwrap());
        for word in words {
            assert!(!text.contains(word), "{} has {word}", file.display());
        }
    }
}

#[test]
fn observers_know_no_findings() {
    assert_none_has("observe", &["Finding", "rules::", "causes::"]);
}

#[test]
fn rules_and_rendering_touch_the_node_only_through_a_root() {
    let io = [
        "std::process",
        "std::fs",
        "std::thread",
        "TcpStream",
        "spawn::run(",
        "probe::fetch",
    ];
    for directory in ["rules", "causes", "render"] {
        assert_none_has(directory, &io);
    }
}
