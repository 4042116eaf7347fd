//! Each id from values. `tests/control_plane` has the many mistakes of units and options.

mod balancer;

use std::net::SocketAddr;
use std::sync::Arc;

use apicheck_support::{Authority, FakeRoot};

use super::*;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Severity, Step, Thing};
use crate::explain::scripts::observe::checks::credentials::CertificateRole;
use crate::explain::service::observe::certificates::{CertificatePlace, SeenCertificate};
use crate::explain::service::observe::control_plane::etcd::{
    Alarm, EtcdEndpoint, Health, Member, Metrics,
};
use crate::explain::service::observe::control_plane::taken::TakenPort;
use crate::explain::service::observe::dial::{DialResult, https};
use crate::explain::service::observe::endpoint::{Alternative, CallersProxy};
use crate::explain::service::observe::{control_plane, endpoint, logs};
use crate::format::pem;
use crate::format::time::now;
use crate::node::inventory::Inventory;
use crate::node::process::Process;
use crate::node::role::Role;
use crate::node::root::Root;
use crate::probe::Failure;
use crate::probe::failure::{NetworkFault, ReplyFault, TlsFault};
use crate::report::json::RunJson;

const CONFIG: &str = "vrrp_instance api {\ninterface eth0\nvirtual_router_id 51\n\
    unicast_peer {\n192.0.2.12\n}\nvirtual_ipaddress {\n192.0.2.100\n}\n}\n";
const UNIT: &str = "/etc/systemd/system/kube-apiserver.service";
const SERVERS: &str =
    "[Service]\nExecStart=/bin/kube-apiserver --etcd-servers=http://a:2379,http://b:2379\n";

/// A node with these files, of which nothing was seen to run.
fn node(files: &[(&str, &str)]) -> Facts {
    let (directory, mut facts) = (FakeRoot::empty(), Facts::with_config(CONFIG));
    for (path, text) in files {
        directory.write(path, text);
    }
    facts.node.root = Root::at(directory.path("/"));
    facts.node.inventory = Arc::new(Inventory::read(&facts.root, false));
    facts.node.installation.offline = true;
    facts.service.control_plane = control_plane::observe(&facts, &facts.scripts.checks);
    facts.service.endpoint = endpoint::find(&facts);
    facts.node.installation.offline = false;
    facts
}

fn only(facts: &Facts, rule: &Rule) -> Finding {
    let [finding] = facts.judged_by(rule).try_into().unwrap();
    finding
}

/// The words, the commands and the corrected lines of a finding's fix.
fn fix(finding: &Finding) -> String {
    let steps = finding.fix.iter().flat_map(|Fix { steps }| steps);
    let lines = steps.map(|step| match step {
        Step::Words(text) | Step::Text(text) | Step::Run(text) | Step::Or(text) => {
            format!("{text}\n")
        }
        Step::Edit(edit) => format!("{:?}\n", edit.change),
    });
    lines.collect()
}

fn refused() -> Failure {
    let address: SocketAddr = "192.0.2.50:6443".parse().unwrap();
    Failure::Network {
        target: Box::new(https(address).unwrap()),
        fault: Box::new(NetworkFault::Refused {
            address,
            listeners: None,
        }),
    }
}

/// A reply with this status, or else a refusal.
fn answer(status: Option<u16>) -> DialResult {
    let failure = match status {
        None => Some(refused()),
        Some(status) => (status >= 500).then(|| {
            Failure::Reply(ReplyFault::ServerError {
                status,
                says: String::new(),
            })
        }),
    };
    let trace = r#"{"certificates":[],"exit":0,"micros":0,"reason":"ok","schema_version":1,"targets":[],"tolerated":false}"#;
    let trace: RunJson = serde_json::from_str(trace).unwrap();
    DialResult {
        failure,
        status,
        certificate: None,
        is_verified: false,
        trace,
    }
}

/// The kubeconfig names a host that refuses, and the VIP serves the cluster.
fn pointing_at(host: &str) -> Facts {
    let kubeconfig = format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: k}}}}]\n\
         clusters: [{{name: k, cluster: {{server: 'https://{host}:6443'}}}}]\n"
    );
    let mut facts = node(&[("/etc/kubernetes/admin.conf", &kubeconfig)]);
    let (named, vip) = (
        &mut facts.service.endpoint.all[0],
        "192.0.2.100".parse().unwrap(),
    );
    named.answer = Some(answer(None));
    named.alternative = Some(Alternative {
        vip,
        target: https("192.0.2.100:6443").unwrap(),
        is_listed: true,
    });
    facts
}

#[test]
fn the_kubeconfigs_are_edited_for_another_node_and_not_for_an_outside_balancer() {
    assert!(fix(&only(&pointing_at("192.0.2.12"), &endpoint_mismatch::RULE)).contains("sed -i"));
    let outside = pointing_at("192.0.2.50");
    assert_eq!(outside.judged_by(&endpoint_mismatch::RULE), []);
    let advice = fix(&only(&outside, &endpoint_unreachable::RULE));
    assert!(advice.contains("repair that balancer") && !advice.contains("sed"));
}

#[test]
fn a_certificate_without_the_vip_is_an_error_that_names_what_clients_verify() {
    let mut facts = pointing_at("192.0.2.100");
    assert_eq!(facts.judged_by(&vip_not_in_cert::RULE), []);
    let pem = Authority::new("ca")
        .issue("api", &["cp1"], -1..9)
        .certificate;
    let (_, certificate) = pem::certificates(pem.as_bytes()).unwrap().remove(0);
    let endpoint = &mut facts.service.endpoint.all[0];
    let answer = endpoint.answer.as_mut().unwrap();
    answer.certificate = Some(certificate.clone());
    answer.failure = Some(Failure::Tls {
        target: Box::new(endpoint.dial.target.clone()),
        fault: Box::new(TlsFault::Name {
            certificate,
            expected: "192.0.2.100".into(),
        }),
    });
    let finding = only(&facts, &vip_not_in_cert::RULE);
    assert_eq!(finding.severity, Severity::Error);
    assert_eq!(finding.evidence[0], "it lists cp1");
    assert!(fix(&finding).starts_with("add 192.0.2.100 to the certificate's names"));
    assert_eq!(facts.judged_by(&endpoint_unreachable::RULE), []);

    facts.service.endpoint.all[0].dial.server_name = Some("api.example".into());
    assert!(fix(&only(&facts, &vip_not_in_cert::RULE)).starts_with("add api.example"));
}

#[test]
fn the_callers_proxy_is_a_warning() {
    let mut facts = pointing_at("192.0.2.50");
    facts.service.endpoint.all[0].callers_proxy = Some(CallersProxy {
        variable: "https_proxy",
        exceptions: "no_proxy",
    });
    let finding = only(&facts, &endpoint_mismatch::RULE);
    assert_eq!(finding.severity, Severity::Warning);
    assert!(fix(&finding).contains(r#"export no_proxy="${no_proxy:+$no_proxy,}"192.0.2.50"#));
}

#[test]
fn certificates_that_one_tool_renews_are_one_finding_wherever_they_were_seen() {
    let mut facts = node(&[("/etc/kubernetes/pki/ca.key", "")]);
    let soon = now() + 3 * 86_400;
    let file =
        |name: &str| CertificatePlace::File(format!("/etc/kubernetes/pki/{name}.crt").into());
    let served = CertificatePlace::Served {
        authority: "192.0.2.100:6443".into(),
        is_used: true,
    };
    let all = [
        (file("etcd/peer"), "peer"),
        (file("apiserver"), "api"),
        (served, "api"),
    ];
    let seen = all.map(|(place, subject)| SeenCertificate {
        place,
        usage: CertificateRole::Server,
        subject: subject.into(),
        not_before: 0,
        not_after: soon,
    });
    facts.service.certificates = seen.into();
    let finding = only(&facts, &cert_expiring::RULE);
    assert_eq!(
        (finding.severity, finding.evidence.len()),
        (Severity::Warning, 2)
    );
    assert!(fix(&finding).contains("renew etcd-peer\nkubeadm certs renew apiserver\n"));

    for seen in &mut facts.service.certificates {
        seen.not_after = 1;
    }
    let finding = only(&facts, &cert_expiring::RULE);
    assert!(
        finding.severity == Severity::Error && finding.broken.contains(&Thing::ServingCertificate)
    );
}

/// An apiserver whose endpoints of etcd are in these states, with these metrics.
fn with_etcd(states: [(Health, &str); 2]) -> Facts {
    let mut facts = node(&[(UNIT, SERVERS)]);
    let servers = crate::node::etcd::servers(&facts.inventory.components[0].configured.flags);
    let endpoints = servers
        .into_iter()
        .zip(states)
        .map(|(server, (health, metrics))| EtcdEndpoint {
            target: server.target.clone().unwrap(),
            server,
            local: None,
            health,
            metrics: Metrics::parse(metrics),
            certificate: None,
            members: Vec::new(),
        });
    facts.service.control_plane.etcd.endpoints = endpoints.collect();
    facts
}

#[test]
fn advice_about_etcd_follows_what_it_says_of_its_disk_and_its_peers() {
    let leaderless = || (Health::NoQuorum(String::new()), "");
    let cut_off = only(
        &with_etcd([(Health::Healthy, ""), leaderless()]),
        &etcd_unhealthy::RULE,
    );
    assert_eq!(
        (cut_off.severity, &cut_off.broken[..]),
        (Severity::Error, &[Thing::Storage][..])
    );
    assert!(fix(&cut_off).starts_with("b is cut off"));

    let disk = "etcd_disk_wal_fsync_duration_seconds_sum 12\netcd_disk_wal_fsync_duration_seconds_count 10\n";
    let slow = only(
        &with_etcd([(Health::Healthy, disk), leaderless()]),
        &etcd_unhealthy::RULE,
    );
    assert!(fix(&slow).contains("faster disk") && slow.evidence.concat().contains("1200 ms"));

    let mut facts = with_etcd([leaderless(), leaderless()]);
    assert!(!fix(&only(&facts, &etcd_unhealthy::RULE)).contains("start"));
    let peer_urls = vec!["https://192.0.2.50:2380".to_owned()];
    facts.service.control_plane.etcd.endpoints[0].members = vec![Member {
        peer_urls,
        failure: Some(refused()),
        ..Member::default()
    }];
    assert!(fix(&only(&facts, &etcd_unhealthy::RULE)).starts_with("start etcd on 192.0.2.50"));
}

#[test]
fn a_full_etcd_is_saved_before_it_is_compacted() {
    let full = Health::Alarmed(Alarm {
        reason: "ALARM NOSPACE".into(),
        is_full: true,
    });
    let finding = only(
        &with_etcd([(full, ""), (Health::Healthy, "")]),
        &etcd_unhealthy::RULE,
    );
    let steps = fix(&finding);
    assert!(
        steps.find("snapshot save").unwrap() < steps.find("&& {\n    etcdctl compact").unwrap()
    );
    assert_eq!(
        (finding.severity, finding.broken.len()),
        (Severity::Error, 0)
    );
}

#[test]
fn a_disabled_unit_explains_only_a_component_that_has_not_run_since_boot() {
    let mut facts = node(&[(UNIT, SERVERS)]);
    let start = Thing::ComponentStart(Role::ApiServer);
    let plane = &mut facts.service.control_plane;
    (plane.sees_processes, plane.states[0].is_stopped) = (true, true);
    assert!(only(&facts, &component_down::RULE).needs.contains(&start));
    assert!(
        only(&facts, &unit_not_enabled::RULE)
            .broken
            .contains(&start)
    );
    facts.service.control_plane.states[0].log.ran_since_boot = true;
    assert_eq!(only(&facts, &unit_not_enabled::RULE).broken, []);

    let holder = Process::with_pid(std::process::id()).unwrap();
    facts.service.control_plane.states[0].taken_port =
        Some(TakenPort::new("0.0.0.0:6443".parse().unwrap(), holder));
    assert_eq!(only(&facts, &port_taken::RULE).broken, [start]);
}

#[test]
fn a_complaint_is_quoted_with_the_option_whose_file_it_names() {
    let mut facts = node(&[(
        UNIT,
        &SERVERS.replace(" --", " --audit-log-path=/var/log/audit --"),
    )]);
    let plane = &mut facts.service.control_plane;
    (plane.sees_processes, plane.states[0].is_stopped) = (true, true);
    let log = "I0101 1 a.go:1] started\nW0101 1 a.go:1] Skipping API x\nE0101 1 a.go:1] write /var/log/audit: no space\n";
    plane.states[0].log.complaints = logs::complaints(log);
    let evidence = only(&facts, &component_down::RULE).evidence;
    assert!(evidence[0].ends_with("said:\n> E0101 1 a.go:1] write /var/log/audit: no space"));
    assert_eq!(
        evidence[1],
        format!("that is about --audit-log-path, which is set at {UNIT}:2")
    );
}

#[test]
fn a_name_with_an_equals_sign_is_one_fault_with_one_edit() {
    let unit = "[Service]\nExecStart=/bin/etcd --name=NAME=m2 --initial-cluster=m1=http://a:2380,NAME=m2=http://b:2380\n";
    let finding = only(
        &node(&[("/etc/systemd/system/etcd.service", unit)]),
        &flag_invalid::RULE,
    );
    assert!(
        fix(&finding).contains("--name=m2 --initial-cluster=m1=http://a:2380,m2=http://b:2380")
    );
}

#[test]
fn an_option_that_a_broken_line_cuts_off_is_the_units_fault() {
    let facts = node(&[(UNIT, &SERVERS.replace(" --", " \\ \n--"))]);
    assert!(
        only(&facts, &unit_syntax::RULE)
            .message
            .contains("space after a backslash")
    );
    assert_eq!(facts.judged_by(&flag_invalid::RULE), []);
}

#[test]
fn a_kubelet_without_the_serving_certificate_that_it_asks_for_waits_for_approval() {
    let unit = "[Service]\nExecStart=/bin/kubelet --rotate-server-certificates\n";
    let finding = only(
        &node(&[("/etc/systemd/system/kubelet.service", unit)]),
        &csr_pending::RULE,
    );
    assert!(finding.evidence[0].contains("kubelet-server-current.pem does not exist"));
}
