//! Flags, exit codes, ids and the role's variables.

use std::collections::BTreeSet;
use std::fs;

use apicheck_support::{Output, apicheck};

use crate::{REPOSITORY, assert_kept, released};

fn entry(name: &str) -> serde_json::Value {
    Output::of(&mut apicheck(&["explain", "--json", name])).json()
}

#[test]
fn every_flag_is_offered_and_takes_a_value_if_it_did() {
    let mut seen = BTreeSet::new();
    for command in [&[][..], &["check"], &["explain"], &["init"]] {
        let help = Output::of(apicheck(command).arg("--help")).success();
        for line in help.lines().map(str::trim_start) {
            let usage = line.split("  ").next().unwrap();
            let value = if usage.contains('<') { " VALUE" } else { "" };
            let words = usage.split([' ', ',']);
            for flag in words.take_while(|word| word.is_empty() || word.starts_with('-')) {
                if !flag.is_empty() {
                    let typed = [&["apicheck"], command, &[flag]].concat();
                    seen.insert(typed.join(" ") + value);
                }
            }
        }
    }
    assert_kept("flags", &seen);
}

#[test]
fn every_reason_has_its_exit_code() {
    for line in released("reasons") {
        let (code, id) = line.split_once(' ').unwrap();
        assert_eq!(entry(code)["id"], id);
        assert_eq!(entry(id)["code"].to_string(), code);
    }
}

#[test]
fn every_finding_id_is_known() {
    for id in released("findings") {
        let entry = entry(&id);
        assert_eq!(entry["kind"], "finding", "{id}");
        assert_eq!(entry["id"], id);
    }
}

#[test]
fn every_variable_of_the_role_has_a_default_and_a_use() {
    let role = format!("{REPOSITORY}/contrib/ansible/roles/apicheck");
    let mut uses = String::new();
    for directory in ["tasks", "vars/main"] {
        for file in fs::read_dir(format!("{role}/{directory}")).unwrap() {
            uses += &fs::read_to_string(file.unwrap().path()).unwrap();
        }
    }
    let defaults = fs::read_to_string(format!("{role}/defaults/main.yml")).unwrap();
    let seen = (defaults.lines())
        .filter_map(|line| Some(line.split_once(':')?.0))
        .filter(|name| name.starts_with("apicheck_") && uses.contains(name))
        .map(str::to_owned);
    assert_kept("role-variables", &seen.collect());
}
