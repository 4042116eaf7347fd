//! The rules of the code map in docs/development.md.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules in the order of the map's first table.
fn modules() -> Vec<String> {
    let map = fs::read_to_string(format!("{ROOT}/docs/development.md")).unwrap();
    let table = map.split("\n## ").nth(1).unwrap().lines();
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

const AREAS: [&str; 6] = ["daemon", "scripts", "vrrp", "path", "service", "standby"];

/// Asserts that no file in this directory of `src/explain` has any of these words, outside its tests.
fn assert_none_has(directory: &str, words: &[&str]) {
    for file in files(&Path::new(ROOT).join("src/explain").join(directory)) {
        if file.ends_with("tests.rs") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let text = with_std_spelt_out(text.split("#[cfg(test)]\nmod tests {").next().unwrap());
        for word in words {
            assert!(!text.contains(word), "{} has {word}", file.display());
        }
    }
}

#[test]
fn observers_see_neither_findings_nor_all_the_facts() {
    let forbidden = ["Finding", "rules::", "render::", "explain::facts"];
    assert_none_has("model", &forbidden);
    for area in AREAS {
        assert_none_has(&format!("{area}/observe"), &forbidden);
    }
}

#[test]
fn an_area_imports_no_later_area() {
    for (index, area) in AREAS.iter().enumerate() {
        assert_none_has("model", &[&format!("explain::{area}::")]);
        for later in &AREAS[index + 1..] {
            assert_none_has(area, &[&format!("explain::{later}::")]);
        }
    }
}

#[test]
fn rules_and_rendering_do_no_input_or_output() {
    let io = [
        "std::process",
        "std::fs",
        "std::thread",
        "TcpStream",
        "spawn::run(",
        "probe::fetch",
        "root::Root",
        "root.read",
        "root.exists",
        "root.list",
        "root.metadata",
    ];
    for area in AREAS {
        assert_none_has(&format!("{area}/rules"), &io);
        assert_none_has(&format!("{area}/rules"), &["render::"]);
    }
    assert_none_has("render", &io);
}
