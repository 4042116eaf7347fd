//! Units, drop-ins and environment files.

use apicheck_support::binary_install::{
    APISERVER_TYPOS, APISERVER_UNIT, APISERVER_VARIABLES, ETCD_TYPOS, FILES,
};
use apicheck_support::{FakeRoot, Severity};

const DROP_INS: &str = "/etc/systemd/system/kube-apiserver.service.d";

#[test]
fn a_sound_install_gives_no_finding_whatever_its_line_ends() {
    let root = FakeRoot::binary_install();
    root.report().assert_chains(&[]);
    root.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.text.replace('\n', "\r\n"),
    );
    root.write(FILES[3].path, FILES[3].text.replace('\n', "\r\n"));
    root.report().assert_chains(&[]);
}

#[test]
fn each_typo_is_one_error_whose_fix_undoes_it() {
    let root = FakeRoot::binary_install();
    for typo in APISERVER_TYPOS.iter().chain(ETCD_TYPOS) {
        println!("{:?} for {:?}", typo.wrong, typo.right);
        root.write(typo.file.path, typo.text());
        let report = root.report();
        let finding = report.find_saying(typo.finding);
        report.assert_chains(&[&finding.id]);
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.file.as_deref(), Some(typo.file.path));
        assert_eq!(finding.corrected(&typo.text()), typo.file.text);
        root.write(typo.file.path, typo.file.text);
    }
}

#[test]
fn the_text_shows_the_line_and_its_correction() {
    let root = FakeRoot::binary_install();
    root.write(APISERVER_VARIABLES.path, APISERVER_TYPOS[0].text());
    let output = root.explain(&[]).stdout;
    for part in [
        "error[flag-invalid]: kube-apiserver's --etcd-servers has no host\n",
        "`http:///127.0.0.1:2379`",
        "/etc/kubernetes/apiserver:2",
        "KUBE_ETCD_SERVERS=\"--etcd-servers=http://127.0.0.1:2379\"",
        "systemctl restart kube-apiserver.service",
    ] {
        assert!(output.contains(part), "no {part} in\n{output}");
    }
}

#[test]
fn escaped_quotes_are_a_fault_only_if_they_reach_the_program() {
    let root = FakeRoot::binary_install();
    let list = "\\\"https://a:2379,https://b:2379\\\"";
    let variables = APISERVER_VARIABLES.with("http://127.0.0.1:2379", list);
    root.write(APISERVER_VARIABLES.path, &variables);
    root.report().assert_chains(&[]);

    let unit = APISERVER_UNIT.with("$KUBE_ETCD_SERVERS", "${KUBE_ETCD_SERVERS}");
    root.write(APISERVER_UNIT.path, unit);
    let report = root.report();
    let finding = report.find_saying("flag-invalid: gets its quotes");
    assert_eq!(finding.severity, Severity::Error);
    assert_eq!(finding.corrected(&variables), variables.replace("\\\"", ""));
}

#[test]
fn a_drop_in_must_clear_the_command_that_it_replaces() {
    let root = FakeRoot::binary_install();
    let path = format!("{DROP_INS}/override.conf");
    let drop_in = "[Service]\nExecStart=/usr/bin/kube-apiserver $KUBE_ETCD_SERVERS\n";
    root.write(&path, drop_in);
    let report = root.report();
    let finding = report.find_saying("unit-syntax: more than one command");
    assert_eq!(finding.file.as_deref().unwrap(), path);
    root.write(&path, finding.corrected(drop_in));
    root.report().assert_chains(&[]);
}

#[test]
fn the_assignment_that_counts_is_the_one_reported() {
    let root = FakeRoot::binary_install();
    let bad = "KUBE_ETCD_SERVERS=--etcd-servers=http:///a:1\n";
    root.write(
        &format!("{DROP_INS}/10.conf"),
        format!("[Service]\nEnvironment={bad}"),
    );
    root.report().assert_chains(&[]);

    root.write(
        &format!("{DROP_INS}/20.conf"),
        "[Service]\nEnvironmentFile=/etc/more/*.env\n",
    );
    root.write("/etc/more/a.env", format!("\n\n{bad}"));
    let report = root.report();
    let finding = report.find_saying("flag-invalid: has no host");
    assert_eq!(
        (finding.file.as_deref().unwrap(), finding.line),
        ("/etc/more/a.env", Some(3))
    );
}

#[test]
fn a_missing_environment_file_is_not_followed_by_all_that_it_would_have_set() {
    let root = FakeRoot::binary_install();
    root.remove(APISERVER_VARIABLES.path);
    let report = root.report();
    report.assert_chains(&["unit-syntax"]);
    assert_eq!(
        report.find_saying("unit-syntax: does not exist").line,
        Some(6)
    );
}

#[test]
fn a_unit_that_nothing_starts_at_boot_is_named() {
    let root = FakeRoot::binary_install();
    root.unit(
        "kube-controller-manager",
        "ExecStart=/usr/bin/kube-controller-manager",
    );
    let report = root.report();
    let finding =
        report.find_saying("unit-not-enabled: kube-controller-manager.service is not enabled");
    assert_eq!(
        finding.to_paste(),
        "systemctl enable --now kube-controller-manager.service"
    );

    let pull = "[Unit]\nWants=kube-controller-manager.service\n";
    root.write(&format!("{DROP_INS}/pull.conf"), pull);
    root.report().assert_chains(&[]);

    root.link("/etc/systemd/system/kube-scheduler.service", "/dev/null");
    root.report().find_saying("unit-not-enabled: is masked");
}

#[test]
fn idle_packages_on_a_balancer_host_make_no_noise() {
    let root = FakeRoot::empty();
    // The first line has the time.
    let text = || {
        let output = root.explain(&[]).stdout;
        output.split_once('\n').unwrap().1.to_owned()
    };
    let bare = text();
    root.write(
        "/lib/systemd/system/etcd.service",
        "[Service]\nExecStart=/usr/bin/etcd $ARGS\n",
    );
    root.unit(
        "kubelet",
        "ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml",
    );
    root.enable("kubelet");
    root.unit(
        "etcd-backup",
        "ExecStart=/usr/bin/tar -cf /backup.tar /var/lib/etcd # nightly",
    );
    root.write("/etc/kubernetes/manifests/.kubelet-keep", "");
    assert_eq!(text(), bare);
}

#[test]
fn no_link_leads_out_of_the_root() {
    let (root, outside) = (FakeRoot::binary_install(), FakeRoot::empty());
    outside.write("/secret", APISERVER_TYPOS[0].text());
    root.remove(APISERVER_VARIABLES.path);
    root.link(
        APISERVER_VARIABLES.path,
        outside.path("/secret").to_str().unwrap(),
    );
    root.report().assert_chains(&["unit-syntax"]);
}

#[test]
fn a_copy_of_etc_alone_says_nothing_of_var() {
    let root = FakeRoot::binary_install();
    let command = "ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml";
    root.unit("kubelet", command);
    root.enable("kubelet");
    root.report()
        .assert_chains(&[])
        .assert_skipped("/var/lib/kubelet/config.yaml");

    root.write("/var/lib/kubelet/config.yml", "");
    root.report().find_saying("flag-invalid: does not exist");
}

#[test]
fn keepaliveds_unit_is_named_unless_a_pod_stands_in_for_it() {
    let root = FakeRoot::empty();
    root.unit("keepalived", "ExecStart=/usr/sbin/keepalived --dont-fork");
    root.report().assert_chains(&[]);

    // Only now does the copy show what is enabled.
    root.unit("cron", "ExecStart=/usr/sbin/cron");
    root.enable("cron");
    root.report()
        .find("unit-not-enabled: keepalived.service is not enabled");

    let manifest = "/etc/kubernetes/manifests/keepalived.yaml";
    root.write(manifest, "kind: Pod\n");
    root.report().assert_chains(&[]);
    root.remove(manifest);

    root.unit("vrrp", "ExecStart=/usr/sbin/keepalived --dont-fork");
    root.enable("vrrp");
    root.report().assert_chains(&[]);
}

#[test]
fn a_host_with_only_etcd_hears_nothing_of_kubernetes() {
    let root = FakeRoot::empty();
    root.unit("etcd", "ExecStart=/usr/bin/etcd");
    root.enable("etcd");
    let text = root.explain(&[]).stdout.to_lowercase();
    assert!(text.contains("whether etcd runs"), "{text}");
    for word in ["kube", "control plane", "apiserver"] {
        assert!(!text.contains(word), "{text}");
    }
}
