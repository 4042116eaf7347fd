//! The rules about vetting and replaying a script, judged from values.

use std::path::PathBuf;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Step, Thing};
use crate::explain::model::sandbox::UnitOption;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::sinks::{Blocked, WriteFault};
use crate::explain::scripts::observe::checks::{self, CheckFacts};
use crate::explain::scripts::observe::replay::difference::Difference;
use crate::explain::scripts::observe::replay::paths::UsedPath;
use crate::explain::scripts::observe::replay::{Conclusion, Cure, Goal, Replay};
use crate::explain::scripts::observe::selinux::{Access, Policy};
use crate::explain::scripts::rules::*;
use crate::keepalived::vet::{Defect, ExecFault, Fault, TreeEntry, Vetting};

const SCRIPT: &str = "vrrp_script chk {\nscript /home/op/check.sh\n}\n";
const INSTANCE: &str = "vrrp_instance api {\ninterface eth0\nvirtual_router_id 5\n\
    virtual_ipaddress {\n192.0.2.100\n}\ntrack_script {\nchk\n}\n}\n";

/// A node whose one check runs as uid and gid `id`, and was not replayed.
fn node(config: &str, id: u32) -> Facts {
    let mut facts = Facts::with_config(config);
    facts.scripts.configured = crate::explain::scripts::read(&facts).unwrap();
    for script in &mut facts.scripts.configured.all {
        let who = script.vetted.identity.as_mut().unwrap();
        (who.user, who.uid, who.gid) = ("probe".into(), id, id);
    }
    let (planned, _) = checks::plan(&facts, &facts.scripts.configured);
    facts.scripts.checks.examined = planned.into_iter().map(CheckFacts::untried).collect();
    facts
}

fn usual(id: u32) -> Facts {
    node(&format!("{SCRIPT}{INSTANCE}"), id)
}

fn examined(facts: &mut Facts) -> &mut CheckFacts {
    &mut facts.scripts.checks.examined[0]
}

fn entry(path: &str, uid: u32, gid: u32, mode: u32) -> TreeEntry {
    let kind = if path.contains('.') {
        libc::S_IFREG
    } else {
        libc::S_IFDIR
    };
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
    assert_eq!(
        found.iter().map(|one| one.kind.id).collect::<Vec<_>>(),
        [id]
    );
    found.remove(0)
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
    let replay = Replay::failed(&facts, &facts.scripts.checks.examined[0].check, conclusion);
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

#[test]
fn a_dropped_script_gets_the_least_that_makes_it_run() {
    let file = |gid, mode| entry("/home/op/check.sh", 0, gid, mode);
    let moved = |access| format!("install -D {access} /home/op/check.sh /etc/keepalived/check.sh");
    let on_file = |command: &str| command.replace('F', "/home/op/check.sh");
    for (id, fault, kind, expected) in [
        (
            0,
            Fault::NotExecutable(file(0, 0o600)),
            "script-not-executable",
            on_file("chmod u+rx F"),
        ),
        (
            900,
            Fault::NotExecutable(file(0, 0o644)),
            "script-not-executable",
            on_file("chmod o+rx F"),
        ),
        (
            900,
            Fault::NotExecutable(file(0, 0o660)),
            "script-not-executable",
            on_file("chmod g=rx F && chgrp 900 F"),
        ),
        (
            900,
            Fault::NotExecutable(file(7, 0o750)),
            "script-not-executable",
            String::new(),
        ),
        (
            900,
            Fault::Exec(ExecFault::Unreadable(file(900, 0o710))),
            "script-exec-fails",
            on_file("chmod g+rx F"),
        ),
        (
            900,
            Fault::Unreachable(entry("/home/op", 5, 5, 0o700)),
            "script-missing",
            moved("-m 750 -g 900"),
        ),
        (
            0,
            Fault::Insecure(vec![entry("/home/op", 5, 5, 0o755)]),
            "script-insecure",
            moved("-m 700"),
        ),
        (
            0,
            Fault::Insecure(vec![entry("/home", 0, 0, 0o777)]),
            "script-insecure",
            moved("-m 700"),
        ),
        (
            0,
            Fault::Insecure(vec![file(0, 0o757)]),
            "script-insecure",
            on_file("chmod go-w F"),
        ),
        (0, Fault::NoDefaultUser, "script-user", String::new()),
    ] {
        let mut facts = usual(id);
        let (vetted, outcome) = (
            &mut facts.scripts.configured.all[0].vetted,
            Vetting::Dropped,
        );
        vetted.file = Some("/home/op/check.sh".into());
        vetted.safe_place = Some("/etc/keepalived/check.sh".into());
        vetted.defects = vec![Defect { fault, outcome }];
        let found = only(&facts, &script_loading::RULE, kind);
        assert_eq!(commands(&found).join("\n"), expected);
        assert_eq!(found.broken, [Thing::Guard("api".into())]);
    }
}

#[test]
fn the_arguments_of_apichecks_own_hook_are_read() {
    for (arguments, expected) in [
        ("--vip 192.0.2.100/24", None),
        ("", Some((Severity::Error, "has wrong arguments"))),
        (
            "--vip 192.0.2.100:6443",
            Some((Severity::Error, "has wrong arguments")),
        ),
        (
            "--vip 192.0.2.10",
            Some((Severity::Warning, "names the wrong address")),
        ),
    ] {
        let hook = format!("notify_fault \"/usr/bin/apicheck notify {arguments}\"\ninterface");
        let facts = node(
            &format!("{SCRIPT}{}", INSTANCE.replace("interface", &hook)),
            0,
        );
        let found = facts.judged_by(&script_loading::RULE);
        let found = found.first().map(|one| {
            (
                one.severity,
                one.message.trim_start_matches("the `notify_fault` script "),
            )
        });
        assert_eq!(found, expected, "{arguments}");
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
    let found = only(
        &concluded(0, Conclusion::Flaky),
        &check_flaky::RULE,
        "check-flaky",
    );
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
    let found = only(
        &cured_by(Difference::User, vec![key]),
        &differs::RULE,
        "differs-user",
    );
    assert_eq!(
        commands(&found),
        ["chmod g=r /etc/a.key && chgrp 900 /etc/a.key"]
    );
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
    examined(&mut facts).check.uses.ports = vec![6443, 443];
    let access = Access::of(
        &policy,
        &facts.root,
        &facts.scripts.checks.examined[0].check,
    );
    (examined(&mut facts).selinux, facts.scripts.selinux) = (Some(access), Some(policy));
    let found = only(&facts, &selinux_confined::RULE, "selinux-confined");
    assert_eq!(
        commands(&found),
        ["semanage port -a -t http_port_t -p tcp 6443"]
    );
}

#[test]
fn a_file_that_cannot_be_written_is_a_warning_with_the_reason() {
    let blocked = |obstacle| {
        Some(Blocked {
            wanted: "/run/a".into(),
            at: "/run/a".into(),
            obstacle,
        })
    };
    let mut facts = usual(900);
    let check = examined(&mut facts);
    check.output = Some(Default::default());
    check.sinks.syslog = blocked(WriteFault::NoListener);
    check.sinks.metrics_file = blocked(WriteFault::Full("/run".into()));
    for (rule, id, reason) in [
        (&log_unreachable::RULE, "log-unreachable", "has no listener"),
        (
            &metrics_unwritable::RULE,
            "metrics-unwritable",
            "file system /run, which is full",
        ),
    ] {
        let found = only(&facts, rule, id);
        assert_eq!(found.severity, Severity::Warning);
        assert!(found.evidence[0].contains(reason), "{found:?}");
    }
}

#[test]
fn a_script_that_names_admin_conf_holds_too_much() {
    let mut facts = usual(0);
    assert_eq!(facts.judged_by(&credential_overprivileged::RULE), []);
    examined(&mut facts).check.uses.paths = vec![PathBuf::from("/etc/kubernetes/admin.conf")];
    only(
        &facts,
        &credential_overprivileged::RULE,
        "credential-overprivileged",
    );
}

#[test]
fn an_old_state_file_with_no_daemon_follows_from_that() {
    let mut facts = usual(0);
    examined(&mut facts).state_file = Some(checks::state_file::StateFile {
        path: "/run/a.state".into(),
        state: Ok(Default::default()),
        read_at: 100,
        passes: None,
        is_settled: false,
    });
    assert_eq!(
        only(&facts, &check_stale::RULE, "check-stale").needs,
        [Thing::Daemon]
    );
}
