//! Units, drop-ins and environment files.

use crate::bundle::Bundle;
use crate::report::{mend, text, to_paste};
use crate::slips::{APISERVER_SLIPS, APISERVER_UNIT, APISERVER_VARIABLES, ETCD_SLIPS, FILES};

const DROP_INS: &str = "/etc/systemd/system/kube-apiserver.service.d";

#[test]
fn a_sound_install_gives_no_finding_whatever_its_line_ends() {
    let bundle = Bundle::binary_install();
    bundle.explain().assert_chains(&[]);
    bundle.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.text.replace('\n', "\r\n"),
    );
    bundle.write(FILES[3].path, FILES[3].text.replace('\n', "\r\n"));
    bundle.explain().assert_chains(&[]);
}

#[test]
fn each_slip_is_one_error_whose_fix_undoes_it() {
    let bundle = Bundle::binary_install();
    for slip in APISERVER_SLIPS.iter().chain(ETCD_SLIPS) {
        println!("{:?} for {:?}", slip.wrong, slip.right);
        bundle.write(slip.file.path, slip.text());
        let report = bundle.explain();
        let finding = report.find(slip.finding);
        report.assert_chains(&[text(finding, "id")]);
        assert_eq!(finding["severity"], "error");
        assert_eq!(finding["file"], slip.file.path);
        assert_eq!(mend(finding, &slip.text()), slip.file.text);
        bundle.write(slip.file.path, slip.file.text);
    }
}

#[test]
fn the_text_shows_the_line_and_its_correction() {
    let bundle = Bundle::binary_install();
    bundle.write(APISERVER_VARIABLES.path, APISERVER_SLIPS[0].text());
    let output = bundle.output(&[]);
    for part in [
        "error[flag-invalid]: kube-apiserver's --etcd-servers has the URL `http:///127.0.0.1:2379`",
        "/etc/kubernetes/apiserver:2",
        "KUBE_ETCD_SERVERS=\"--etcd-servers=http://127.0.0.1:2379\"",
        "systemctl restart kube-apiserver.service",
    ] {
        assert!(output.contains(part), "no {part} in\n{output}");
    }
}

#[test]
fn escaped_quotes_are_a_fault_only_if_they_reach_the_program() {
    let bundle = Bundle::binary_install();
    let list = "\\\"https://a:2379,https://b:2379\\\"";
    let variables = APISERVER_VARIABLES.with("http://127.0.0.1:2379", list);
    bundle.write(APISERVER_VARIABLES.path, &variables);
    bundle.explain().assert_chains(&[]);

    let unit = APISERVER_UNIT.with("$KUBE_ETCD_SERVERS", "${KUBE_ETCD_SERVERS}");
    bundle.write(APISERVER_UNIT.path, unit);
    let report = bundle.explain();
    let finding = report.find("flag-invalid: gets its quotes");
    assert_eq!(finding["severity"], "error");
    assert_eq!(mend(finding, &variables), variables.replace("\\\"", ""));
}

#[test]
fn a_drop_in_must_clear_the_command_that_it_replaces() {
    let bundle = Bundle::binary_install();
    let path = format!("{DROP_INS}/override.conf");
    let drop_in = "[Service]\nExecStart=/usr/bin/kube-apiserver $KUBE_ETCD_SERVERS\n";
    bundle.write(&path, drop_in);
    let report = bundle.explain();
    let finding = report.find("unit-syntax: more than one command");
    assert_eq!(text(finding, "file"), path);
    bundle.write(&path, mend(finding, drop_in));
    bundle.explain().assert_chains(&[]);
}

#[test]
fn the_assignment_that_counts_is_the_one_reported() {
    let bundle = Bundle::binary_install();
    let bad = "KUBE_ETCD_SERVERS=--etcd-servers=http:///a:1\n";
    bundle.write(
        &format!("{DROP_INS}/10.conf"),
        format!("[Service]\nEnvironment={bad}"),
    );
    bundle.explain().assert_chains(&[]);

    bundle.write(
        &format!("{DROP_INS}/20.conf"),
        "[Service]\nEnvironmentFile=/etc/more/*.env\n",
    );
    bundle.write("/etc/more/a.env", format!("\n\n{bad}"));
    let report = bundle.explain();
    let finding = report.find("flag-invalid: has no host");
    assert_eq!(
        (text(finding, "file"), &finding["line"]),
        ("/etc/more/a.env", &3.into())
    );
}

#[test]
fn a_missing_environment_file_is_not_followed_by_all_that_it_would_have_set() {
    let bundle = Bundle::binary_install();
    std::fs::remove_file(bundle.path(APISERVER_VARIABLES.path)).unwrap();
    let report = bundle.explain();
    report.assert_chains(&["unit-syntax"]);
    assert_eq!(report.find("unit-syntax: does not exist")["line"], 6);
}

#[test]
fn a_unit_that_nothing_starts_at_boot_is_named() {
    let bundle = Bundle::binary_install();
    bundle.unit(
        "kube-controller-manager",
        "ExecStart=/usr/bin/kube-controller-manager",
    );
    let report = bundle.explain();
    let finding = report.find("unit-not-enabled: kube-controller-manager.service is not enabled");
    assert_eq!(
        to_paste(finding),
        "systemctl enable --now kube-controller-manager.service"
    );

    let pull = "[Unit]\nWants=kube-controller-manager.service\n";
    bundle.write(&format!("{DROP_INS}/pull.conf"), pull);
    bundle.explain().assert_chains(&[]);

    bundle.link("/etc/systemd/system/kube-scheduler.service", "/dev/null");
    bundle.explain().find("unit-not-enabled: is masked");
}

#[test]
fn idle_packages_on_a_balancer_host_make_no_noise() {
    let bundle = Bundle::empty();
    let bare = bundle.output(&[]);
    bundle.write(
        "/lib/systemd/system/etcd.service",
        "[Service]\nExecStart=/usr/bin/etcd $ARGS\n",
    );
    bundle.unit(
        "kubelet",
        "ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml",
    );
    bundle.enable("kubelet");
    bundle.unit(
        "etcd-backup",
        "ExecStart=/usr/bin/tar -cf /backup.tar /var/lib/etcd # nightly",
    );
    bundle.write("/etc/kubernetes/manifests/.kubelet-keep", "");
    assert_eq!(bundle.output(&[]), bare);
}

#[test]
fn no_link_leads_out_of_the_root() {
    let (bundle, outside) = (Bundle::binary_install(), Bundle::empty());
    outside.write("/secret", APISERVER_SLIPS[0].text());
    std::fs::remove_file(bundle.path(APISERVER_VARIABLES.path)).unwrap();
    bundle.link(
        APISERVER_VARIABLES.path,
        outside.path("/secret").to_str().unwrap(),
    );
    bundle.explain().assert_chains(&["unit-syntax"]);
}

#[test]
fn a_copy_of_etc_alone_says_nothing_of_var() {
    let bundle = Bundle::binary_install();
    let command = "ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml";
    bundle.unit("kubelet", command);
    bundle.enable("kubelet");
    let skipped = bundle.explain().assert_chains(&[]).skipped();
    assert!(
        skipped.contains("/var/lib/kubelet/config.yaml"),
        "{skipped}"
    );

    bundle.write("/var/lib/kubelet/config.yml", "");
    bundle.explain().find("flag-invalid: does not exist");
}
