//! The rules about scripts, judged from values, or from a config and a script's text.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Step, Thing};
use crate::explain::model::sandbox::UnitOption;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::sinks::{Blocked, WriteFault};
use crate::explain::scripts::observe::checks::{self, real_runs::StateFile};
use crate::explain::scripts::observe::replay::difference::Difference;
use crate::explain::scripts::observe::replay::paths::UsedPath;
use crate::explain::scripts::observe::replay::{Cure, Goal};
use crate::explain::scripts::observe::{Access, CheckFacts, Conclusion, Policy, Replay};
use crate::explain::scripts::{read, rules::*};
use crate::keepalived::vet::{Defect, ExecFault, Fault, TreeEntry, Vetting};
use crate::node::balancer::Balancer;
use crate::node::root::Root;

const URL: &str = "https://localhost:6443/readyz";
const HAPROXY: &str = include_str!("../../../../keepalived/haproxy/haproxy.cfg");
const SCRIPT: &str = "vrrp_script chk {\nscript /home/op/check.sh\n}\n";
const INSTANCE: &str = "vrrp_instance api {\ninterface eth0\nvirtual_router_id 5\n\
    virtual_ipaddress {\n192.0.2.100\n}\ntrack_script {\nchk\n}\n}\n";

/// A node whose one check runs as uid and gid `id`, and was not replayed.
fn node(config: &str, id: u32) -> Facts {
    let mut facts = Facts::with_config(config);
    facts.scripts.configured = read(&facts).unwrap();
    for script in &mut facts.scripts.configured.all {
        let who = script.vetted.identity.as_mut().unwrap();
        (who.user, who.uid, who.gid) = ("probe".into(), id, id);
    }
    facts.scripts.checks.examined = checks::plan(&facts, &facts.scripts.configured).0;
    facts
}

fn usual(id: u32) -> Facts {
    node(&format!("{SCRIPT}{INSTANCE}"), id)
}

/// A copy of a node whose check has this `script` line, and whose `/check` has this body.
fn copy_with(script: &str, body: &str) -> Facts {
    let block = SCRIPT.replace("/home/op/check.sh", &format!("{script}\ninterval 3"));
    let mut facts = Facts::with_config(&(block + INSTANCE));
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("check");
    fs::write(&file, format!("#!/bin/bash\n{body}\n")).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o755)).unwrap();
    facts.node.installation.root = Root::at(directory.path());
    facts.node.installation.offline = true;
    facts.scripts.configured = read(&facts).unwrap();
    facts
}

fn examined(facts: &mut Facts) -> &mut CheckFacts {
    &mut facts.scripts.checks.examined[0]
}

fn entry(path: &str, uid: u32, gid: u32, mode: u32) -> TreeEntry {
    let kind = path.find('.').map_or(libc::S_IFDIR, |_| libc::S_IFREG);
    TreeEntry {
        path: path.into(),
        uid,
        gid,
        mode: kind | mode,
    }
}

#[track_caller]
fn only(facts: &Facts, rule: &Rule, id: &str) -> Finding {
    let mut found = facts.judged_by(rule);
    assert_eq!(Vec::from_iter(found.iter().map(|one| one.kind.id)), [id]);
    found.remove(0)
}

fn headlines(facts: &Facts, rule: &Rule) -> String {
    let headline = |one: &Finding| format!("{}: {}", one.severity.name(), one.message);
    Vec::from_iter(facts.judged_by(rule).iter().map(headline)).join("\n")
}

/// The commands of the first way to fix it, without the one that starts or reloads keepalived.
fn commands(finding: &Finding) -> Vec<&str> {
    let steps = finding.fix.iter().flat_map(|fix| &fix.steps);
    let first_way = steps.take_while(|step| !matches!(step, Step::Or(_)));
    let commands = first_way.filter_map(|step| match step {
        Step::Run(command) => Some(command.as_str()),
        _ => None,
    });
    commands.collect()
}

fn concluded(id: u32, conclusion: Conclusion) -> Facts {
    let mut facts = usual(id);
    let replay = Replay::failed(&facts, &facts.scripts.checks.examined[0], conclusion);
    examined(&mut facts).replay = Ok(replay);
    facts
}

fn cured_by(need: Difference, paths: Vec<UsedPath>) -> Facts {
    let cure = Cure {
        needs: vec![need],
        is_proven: true,
        only_as_root: false,
        goal: Goal::Pass,
        paths,
    };
    concluded(900, Conclusion::Differs(cure))
}

/// The commands for a script of uid and gid `id` that keepalived drops. `F` stands for its file.
#[track_caller]
fn cure_for(id: u32, fault: Fault, kind: &str) -> String {
    let (mut facts, outcome) = (usual(id), Vetting::Dropped);
    let vetted = &mut facts.scripts.configured.all[0].vetted;
    vetted.file = Some("/home/op/check.sh".into());
    vetted.safe_place = Some("/etc/keepalived/check.sh".into());
    vetted.defects = vec![Defect { fault, outcome }];
    let found = only(&facts, &script_loading::RULE, kind);
    assert_eq!(found.broken, [Thing::Guard("api".into())]);
    (commands(&found).join("\n")).replace("/home/op/check.sh", "F")
}

#[test]
fn a_dropped_script_gets_the_least_that_makes_it_run() {
    let file = |gid, mode| entry("/home/op/check.sh", 0, gid, mode);
    let moved = |access| format!("install -D {access} F /etc/keepalived/check.sh");
    for (id, gid, mode, expected) in [
        (0, 0, 0o600, "chmod u+rx F"),
        (900, 0, 0o644, "chmod o+rx F"),
        (900, 0, 0o660, "chmod g=rx F && chgrp 900 F"),
        (900, 7, 0o750, ""),
    ] {
        let fault = Fault::NotExecutable(file(gid, mode));
        assert_eq!(cure_for(id, fault, "script-not-executable"), expected);
    }
    for (part, expected) in [
        (entry("/home/op", 5, 5, 0o755), moved("-m 700")),
        (entry("/home", 0, 0, 0o777), moved("-m 700")),
        (file(0, 0o757), "chmod go-w F".to_owned()),
    ] {
        let fault = Fault::Insecure(vec![part]);
        assert_eq!(cure_for(0, fault, "script-insecure"), expected);
    }
    let fault = Fault::Exec(ExecFault::Unreadable(file(900, 0o710)));
    assert_eq!(cure_for(900, fault, "script-exec-fails"), "chmod g+rx F");
    let fault = Fault::Unreachable(entry("/home/op", 5, 5, 0o700));
    let expected = moved("-m 750 -g 900");
    assert_eq!(cure_for(900, fault, "script-missing"), expected);
    assert_eq!(cure_for(0, Fault::NoDefaultUser, "script-user"), "");
}

#[test]
fn the_arguments_of_apichecks_own_hook_are_read() {
    for (arguments, expected) in [
        ("--vip 192.0.2.100/24", ""),
        ("", "error: has wrong arguments"),
        ("--vip 192.0.2.100:6443", "error: has wrong arguments"),
        ("--vip 192.0.2.10", "warning: names the wrong address"),
    ] {
        let hook = format!("notify_fault \"/usr/bin/apicheck notify {arguments}\"\ninterface");
        let config = SCRIPT.to_owned() + &INSTANCE.replace("interface", &hook);
        let found = headlines(&node(&config, 0), &script_loading::RULE);
        assert_eq!(found.replace("the `notify_fault` script ", ""), expected);
    }
}

#[test]
fn a_script_that_nothing_tracks_leaves_its_instance_unguarded() {
    let facts = node(&format!("{SCRIPT}{}", INSTANCE.replace("chk\n", "")), 0);
    let cause = only(&facts, &script_not_tracked::RULE, "script-not-tracked");
    let effect = only(&facts, &instance_unguarded::RULE, "instance-unguarded");
    assert!(effect.needs.contains(&cause.broken[0]));
}

#[test]
fn each_difference_has_its_own_id() {
    for (need, id) in [
        (Difference::PathEntry("/opt".into()), "differs-env"),
        (Difference::Group(7), "differs-user"),
        (Difference::Cwd, "differs-cwd"),
        (Difference::Terminal, "differs-tty"),
        (Difference::Umask, "differs-umask"),
        (Difference::Network, "differs-namespace"),
        (Difference::Capability(0), "differs-sandbox"),
    ] {
        let found = only(&cured_by(need, Vec::new()), &differs::RULE, id);
        assert_eq!(found.broken, [Thing::Check("chk".into())]);
    }
    let facts = concluded(0, Conclusion::Flaky);
    let found = only(&facts, &check_flaky::RULE, "check-flaky");
    assert!(found.needs.contains(&Thing::Storage));
}

#[test]
fn a_closed_file_is_opened_before_root_is_offered() {
    let key = UsedPath {
        path: "/etc/a.key".into(),
        on_host: Some("/etc/a.key".into()),
        is_printed: true,
        closed: vec![entry("/etc/a.key", 0, 0, 0o600)],
        ..UsedPath::default()
    };
    let facts = cured_by(Difference::User, vec![key]);
    let found = only(&facts, &differs::RULE, "differs-user");
    let expected = "chmod g=r /etc/a.key && chgrp 900 /etc/a.key";
    assert_eq!(commands(&found), [expected]);
}

#[test]
fn of_a_units_mount_options_only_the_one_that_hides_the_file_is_undone() {
    let hidden = UsedPath {
        path: "/root/a".into(),
        is_hidden: true,
        ..UsedPath::default()
    };
    let mut facts = cured_by(Difference::Namespaces, vec![hidden]);
    let option = |key: &str| UnitOption {
        key: key.into(),
        value: "yes".into(),
        place: None,
    };
    facts.node.sandbox.options = vec![option("PrivateTmp"), option("ProtectHome")];
    let found = only(&facts, &differs::RULE, "differs-sandbox");
    let commands = commands(&found).join("\n");
    assert!(commands.contains("ProtectHome=no") && !commands.contains("PrivateTmp"));
}

#[test]
fn selinux_is_opened_for_the_one_port() {
    let mut facts = usual(0);
    let policy = Policy {
        domain: "keepalived_t".into(),
        entrance: None,
        connects_anywhere: false,
        last_denial: Ok(None),
    };
    examined(&mut facts).uses.ports = vec![6443, 443];
    let access = Access::of(&policy, &facts.root, &facts.scripts.checks.examined[0]);
    (examined(&mut facts).selinux, facts.scripts.selinux) = (Some(access), Some(policy));
    let found = only(&facts, &selinux_confined::RULE, "selinux-confined");
    let expected = "semanage port -a -t http_port_t -p tcp 6443";
    assert_eq!(commands(&found), [expected]);
}

#[test]
fn a_file_that_cannot_be_written_is_a_warning_with_the_reason() {
    let blocked = |obstacle| Blocked {
        wanted: "/run/a".into(),
        at: "/run/a".into(),
        obstacle,
    };
    let mut facts = usual(900);
    let check = examined(&mut facts);
    check.output = Some(Default::default());
    check.sinks.syslog = Some(blocked(WriteFault::NoListener));
    check.sinks.metrics_file = Some(blocked(WriteFault::Full("/run".into())));
    let log = only(&facts, &log_unreachable::RULE, "log-unreachable");
    let metrics = only(&facts, &metrics_unwritable::RULE, "metrics-unwritable");
    let is_full = "file system /run, which is full";
    for (found, reason) in [(log, "has no listener"), (metrics, is_full)] {
        assert_eq!(found.severity, Severity::Warning);
        assert!(found.evidence[0].contains(reason), "{found:?}");
    }
}

#[test]
fn a_script_that_names_admin_conf_holds_too_much() {
    let (mut facts, rule) = (usual(0), &credential_overprivileged::RULE);
    assert_eq!(facts.judged_by(rule), []);
    examined(&mut facts).uses.paths = vec!["/etc/kubernetes/admin.conf".into()];
    only(&facts, rule, "credential-overprivileged");
}

#[test]
fn an_old_state_file_with_no_daemon_follows_from_that() {
    let mut facts = usual(0);
    examined(&mut facts).state_file = Some(StateFile {
        path: "/run/a.state".into(),
        state: Ok(Default::default()),
        read_at: 100,
    });
    let found = only(&facts, &check_stale::RULE, "check-stale");
    assert_eq!(found.needs, [Thing::Daemon]);
}

#[test]
fn a_blind_check_is_an_error_only_if_that_is_certain() {
    let said = |body: &str| {
        let facts = copy_with("/check", &body.replace("URL", URL));
        headlines(&facts, &script_false_healthy::RULE)
    };
    let down = |severity| format!("{severity}: `chk` passes while the API is down");
    assert_eq!(said("curl -k URL"), "error: `chk` passes on an HTTP error");
    assert_eq!(said("curl -fk URL; exit 0"), down("error"));
    assert_eq!(said("curl -fk URL || /opt/fence; exit 0"), down("warning"));
    assert_eq!(said("curl -fk URL || [ -e /run/x ] || exit 1; exit 0"), "");
    assert_eq!(said("curl -fk URL || sleep 9; exit 0"), "");
}

#[test]
fn a_test_that_is_never_true_leaves_the_instance_unguarded() {
    let found = copy_with("/check", "[$a = b] && exit 1").judged_by(&script_shell_syntax::RULE);
    assert_eq!(found[0].severity, Severity::Error);
    assert!(found[0].broken.contains(&Thing::Guard("api".to_owned())));
}

#[test]
fn each_rule_names_its_fault() {
    let said = |rule: Rule, script, body| {
        assert_eq!(headlines(&copy_with("/check", "sleep 2"), &rule), "");
        headlines(&copy_with(script, body), &rule)
    };
    let lost = said(script_arguments_lost::RULE, "/check a", "");
    assert_eq!(lost, "error: `chk` runs without its arguments");
    let piped = said(script_shell_syntax::RULE, "\"/check | grep a\"", "");
    assert_eq!(piped, "error: `|` is taken literally");
    let slow = said(script_timeout::RULE, "/check", "sleep 3");
    assert_eq!(slow, "warning: keepalived kills `chk` after 3s");
    let misspelt = said(check_fails::RULE, "\"/apicheck --tmeout 1\"", "");
    assert_eq!(misspelt, "error: apicheck refuses the arguments of `chk`");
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
        let mut facts = copy_with("/check", &body);
        facts.scripts.configured.balancer = Balancer::find(&Root::at(directory.path()));
        assert_eq!(facts.judged_by(&wrong_layer::RULE).len(), count, "{body}");
    }
}
