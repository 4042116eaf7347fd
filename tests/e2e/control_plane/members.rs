//! Clusters of several real etcds, and etcd as k3s and RKE2 run it.

use std::process::Command;

use apicheck_lab::{Daemon, Node, program};
use apicheck_support::{Finding, Host, Severity};

use super::etcd::write_unit;
use super::{CONTAINED, explain, explain_under, node};

/// The apiserver has a unit and is not started, so this is all that a healthy etcd leaves.
const ONLY_APISERVER: [&str; 1] = ["component-down > check-fails"];
const PKI: &str = "/etc/kubernetes/pki/etcd";

fn client_url(member: u16) -> String {
    format!("http://127.0.0.1:{}", 2379 + 100 * member)
}

fn peer_url(member: u16) -> String {
    format!("https://127.0.0.1:{}", 2380 + 100 * member)
}

/// Member `mN` of a cluster of these members, whose peers must show a certificate.
fn start_member(node: &Node, member: u16, cluster: &[u16], state: &str) -> Daemon {
    let cluster: Vec<_> = cluster
        .iter()
        .map(|other| format!("m{other}={}", peer_url(*other)))
        .collect();
    let (client, peer, cluster) = (client_url(member), peer_url(member), cluster.join(","));
    let options = format!(
        "--name=m{member} --data-dir=/var/lib/m{member} --initial-cluster={cluster} --initial-cluster-state={state} \
         --listen-client-urls={client} --advertise-client-urls={client} \
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} \
         --peer-cert-file={PKI}/peer.crt --peer-key-file={PKI}/peer.key \
         --peer-trusted-ca-file={PKI}/ca.crt --peer-client-cert-auth"
    );
    let mut etcd = Command::new(program("etcd"));
    etcd.args(options.split(' '));
    node.spawn(etcd)
}

/// etcd refuses to change its members for some seconds after one has come or gone.
fn change_members(node: &Node, words: &str) {
    node.wait_for(words, || {
        let mut etcdctl = Command::new(program("etcdctl"));
        node.run(etcdctl.arg("member").args(words.split(' '))).code == 0
    });
}

fn wait_for_finding(node: &Node, wanted: &str) -> Finding {
    node.wait_for_some(wanted, || {
        explain(node)
            .findings
            .into_iter()
            .find(|finding| finding.is(wanted))
    })
}

fn wait_for_health(node: &Node) {
    node.wait_for("a healthy etcd", || {
        let report = explain(node);
        report.chains() == ONLY_APISERVER
            && report.json["control_plane"]
                .to_string()
                .contains("1 of 1 healthy")
    });
}

#[test]
fn a_port_that_speaks_only_grpc_is_judged_by_another_or_not_at_all() {
    let node = node();
    write_unit(&node, &[]);
    let split = "--listen-client-http-urls=https://127.0.0.1:2382";
    let mut etcd = node.etcd(&[split]);
    wait_for_health(&node);

    etcd.kill();
    let mut without_metrics = Command::new(program("etcd"));
    let command = node.etcd_command(&[split]);
    without_metrics.args(
        command
            .get_args()
            .filter(|option| !option.to_string_lossy().contains("metrics")),
    );
    let _etcd = node.spawn(without_metrics);
    wait_for_health(&node);

    write_unit(&node, &["--etcd-servers=http://127.0.0.1:2379"]);
    explain(&node).find("etcd-unhealthy: speaks TLS");

    // In a process namespace of its own, explain knows no more of etcd than of a remote one.
    write_unit(&node, &[]);
    let report = explain_under(&node, CONTAINED);
    report
        .assert_chains(&ONLY_APISERVER)
        .assert_skipped("speaks only gRPC");
}

#[test]
fn a_lost_member_is_a_warning_until_it_is_removed() {
    let node = node();
    write_unit(&node, &[&format!("--etcd-servers={}", client_url(0))]);
    let all = [0, 1, 2];
    let first_two = [0, 1].map(|member| start_member(&node, member, &all, "new"));
    wait_for_finding(&node, "etcd-unhealthy: cannot be reached");
    let mut third = start_member(&node, 2, &all, "new");
    wait_for_health(&node);

    third.kill();
    let lost = wait_for_finding(&node, "etcd-unhealthy: member m2 cannot be reached");
    assert_eq!(lost.severity, Severity::Warning);
    lost.says(&[&peer_url(2), "2 of 3 members are up"]);

    let members = node.sh(&format!("{} member list", program("etcdctl").display()));
    let id = members
        .lines()
        .find(|line| line.contains(" m2,"))
        .unwrap()
        .split(',')
        .next()
        .unwrap();
    change_members(&node, &format!("remove {id}"));
    wait_for_health(&node);

    let mut removed = start_member(&node, 2, &all, "new");
    removed.wait();
    node.write(
        "/var/log/pods/kube-system_etcd-cp1_0f/etcd/1.log",
        removed.log(),
    );
    let pod = "metadata: {name: etcd}\nspec: {containers: [{name: etcd, command: [etcd]}]}\n";
    node.write("/etc/kubernetes/manifests/etcd.yaml", pod);
    drop(first_two);
    let down = wait_for_finding(&node, "component-down: etcd is not running");
    down.says(&["permanently removed from the cluster", "etcdctl member add"]);
}

#[test]
fn a_peer_certificate_that_lacks_the_members_address_is_named_with_its_file() {
    let node = node();
    write_unit(&node, &[&format!("--etcd-servers={}", client_url(0))]);
    node.sh(&format!(
        "cd {PKI}; printf 'subjectAltName=DNS:other\\nextendedKeyUsage=serverAuth,clientAuth\\n' >/run/extensions
         openssl req -new -key peer.key -subj /CN=peer |
         openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -days 90 -extfile /run/extensions -out peer.crt"
    ));
    let _members = [0, 1].map(|member| start_member(&node, member, &[0, 1], "new"));
    node.wait_for("the certificate to be named", || {
        let mut findings = explain(&node).findings.into_iter();
        findings.any(|finding| {
            finding.is("etcd-unhealthy")
                && finding.fix().contains(&format!("replace {PKI}/peer.crt"))
        })
    });
}

#[test]
fn a_learner_is_named_and_the_printed_commands_promote_it() {
    let node = node();
    write_unit(&node, &[&format!("--etcd-servers={}", client_url(1))]);
    let _voter = start_member(&node, 0, &[0], "new");
    change_members(
        &node,
        &format!("add m1 --learner --peer-urls={}", peer_url(1)),
    );
    let _learner = start_member(&node, 1, &[0, 1], "existing");
    let learner = wait_for_finding(&node, "etcd-unhealthy: is only a learner");
    assert_eq!(learner.severity, Severity::Error);
    node.install_program("etcdctl");
    // etcd refuses until the learner has caught up.
    node.paste(&format!(
        "for try in $(seq 60); do ({}) && exit; sleep 1; done; exit 1",
        learner.to_paste()
    ));
    wait_for_health(&node);
}

#[test]
fn a_frozen_etcd_for_events_is_named_beside_a_healthy_one() {
    let node = node();
    let overrides = format!("--etcd-servers-overrides=/events#{}", client_url(1));
    write_unit(&node, &[&overrides]);
    let _main = node.etcd(&[]);
    let events = start_member(&node, 1, &[1], "new");
    node.wait_for("both to be healthy", || {
        explain(&node).chains() == ONLY_APISERVER
    });
    events.freeze();
    let report = explain(&node);
    let frozen = report.find("component-down: etcd is frozen");
    assert_eq!(frozen.effects, ["etcd-unhealthy"], "{report}");
    report
        .find("etcd-unhealthy: 2479 does not answer")
        .assert_evidence("keeps events there");
    frozen.follow(&node);
    node.wait_for("both to be healthy", || {
        explain(&node).chains() == ONLY_APISERVER
    });
}
