//! The rules about what a script says, from a config and a script's text.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{check_fails, script_arguments_lost, script_false_healthy};
use super::{script_shell_syntax, script_timeout, wrong_layer};
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Thing};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading;
use crate::node::balancer::Balancer;
use crate::node::root::Root;

const URL: &str = "https://localhost:6443/readyz";
const HAPROXY: &str = include_str!("../../../../../keepalived/haproxy/haproxy.cfg");

/// A copy of a node whose check `chk` has this `script` line, and whose `/check` has this body.
fn node(script: &str, body: &str) -> Facts {
    let mut facts = Facts::with_config(&format!(
        "vrrp_script chk {{\nscript {script}\ninterval 3\n}}\nvrrp_instance api {{\ninterface eth0\n\
         virtual_router_id 5\nvirtual_ipaddress {{\n192.0.2.100\n}}\ntrack_script {{\nchk\n}}\n}}\n"
    ));
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("check");
    fs::write(&file, format!("#!/bin/bash\n{body}\n")).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o755)).unwrap();
    facts.node.installation.root = Root::at(directory.path());
    facts.node.installation.offline = true;
    facts.scripts.configured = reading::observe(&facts).unwrap();
    facts
}

fn headlines(facts: &Facts, rule: &Rule) -> Vec<String> {
    let found = facts.judged_by(rule).into_iter();
    found
        .map(|one| format!("{}: {}", one.severity.name(), one.message))
        .collect()
}

#[test]
fn a_blind_check_is_an_error_only_if_that_is_certain() {
    for (body, wanted) in [
        ("curl -k URL", &["error: `chk` passes on an HTTP error"][..]),
        (
            "curl -fk URL; exit 0",
            &["error: `chk` passes while the API is down"],
        ),
        (
            "curl -fk URL || /opt/fence; exit 0",
            &["warning: `chk` passes while the API is down"],
        ),
        ("curl -fk URL || [ -e /run/x ] || exit 1; exit 0", &[]),
        ("curl -fk URL || sleep 9; exit 0", &[]),
    ] {
        let facts = node("/check", &body.replace("URL", URL));
        assert_eq!(
            headlines(&facts, &script_false_healthy::RULE),
            wanted,
            "{body}"
        );
    }
}

#[test]
fn a_test_that_is_never_true_leaves_the_instance_unguarded() {
    let found = node("/check", "[$a = b] && exit 1").judged_by(&script_shell_syntax::RULE);
    assert_eq!(found[0].severity, Severity::Error);
    assert!(found[0].broken.contains(&Thing::Guard("api".to_owned())));
}

#[test]
fn each_rule_names_its_fault() {
    for (rule, script, body, wanted) in [
        (
            script_arguments_lost::RULE,
            "/check a",
            "",
            "error: `chk` runs without its arguments",
        ),
        (
            script_shell_syntax::RULE,
            "\"/check | grep a\"",
            "",
            "error: `|` is taken literally",
        ),
        (
            script_timeout::RULE,
            "/check",
            "sleep 3",
            "warning: keepalived kills `chk` after 3s",
        ),
        (
            check_fails::RULE,
            "\"/apicheck --tmeout 1\"",
            "",
            "error: apicheck refuses the arguments of `chk`",
        ),
    ] {
        assert_eq!(headlines(&node(script, body), &rule), [wanted]);
        assert_eq!(headlines(&node("/check", "sleep 2"), &rule), [""; 0]);
    }
}

#[test]
fn behind_a_balancer_a_check_of_the_apiserver_is_at_the_wrong_layer() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("etc/haproxy")).unwrap();
    fs::write(directory.path().join("etc/haproxy/haproxy.cfg"), HAPROXY).unwrap();
    for (body, count) in [
        (format!("curl -fk {URL}"), 1),
        ("kill -0 $(cat /run/haproxy.pid)".to_owned(), 0),
    ] {
        let mut facts = node("/check", &body);
        facts.scripts.configured.balancer = Balancer::find(&Root::at(directory.path()));
        assert_eq!(facts.judged_by(&wrong_layer::RULE).len(), count, "{body}");
    }
}
