//! The ids about a balancer, from values.

use super::*;
use crate::explain::service::observe::balancer::{Backend, BalancerFacts, Port};

/// haproxy with these settings, whose second backend gives this status. Its own port works.
fn behind_haproxy(settings: &str, second: Option<u16>) -> Facts {
    let config = format!(
        "listen api\nbind :8443\n{settings}\nserver a 192.0.2.11:6443 check # first\nserver b 192.0.2.12:6443 check\n"
    );
    let mut facts = node(&[("/etc/haproxy/haproxy.cfg", &config)]);
    let config = facts.inventory.balancer.clone().unwrap();
    let servers = config.pools[0].servers.iter().cloned();
    let backends = servers
        .zip([Some(200), second])
        .map(|(server, status)| Backend {
            server,
            answer: Some(answer(status)),
            distrusted: None,
        });
    facts.service.balancer = Some(BalancerFacts {
        front: config.listeners[0].clone(),
        backends: backends.collect(),
        service: facts.inventory.balancers[0].clone(),
        config,
        is_relied_on: true,
        running: None,
        port: Port::Balancer,
        rejection: None,
        unbindable: None,
        answers: vec![answer(Some(200))],
        complaints: Vec::new(),
    });
    facts
}

fn balancer(facts: &mut Facts) -> &mut BalancerFacts {
    facts.service.balancer.as_mut().unwrap()
}

#[test]
fn a_failing_backend_that_gets_clients_is_an_error_though_the_request_was_lucky() {
    let finding = only(&behind_haproxy("", Some(500)), &balancer_no_backend::RULE);
    assert_eq!(
        (finding.severity, &finding.broken[..]),
        (Severity::Error, &[Thing::Balancer][..])
    );
    assert!(fix(&finding).contains("check check-ssl verify none # first"));

    let mut checked = behind_haproxy("option httpchk GET /livez", Some(500));
    assert_eq!(checked.judged_by(&balancer_no_backend::RULE), []);
    balancer(&mut checked).answers.push(answer(Some(500)));
    assert_eq!(
        only(&checked, &balancer_no_backend::RULE).severity,
        Severity::Error
    );
    assert_eq!(
        behind_haproxy("default-server backup", Some(500)).judged_by(&balancer_no_backend::RULE),
        []
    );
}

#[test]
fn one_backend_whose_certificate_clients_refuse_is_an_error() {
    let mut facts = behind_haproxy("", Some(200));
    balancer(&mut facts).backends[1].distrusted = Some(answer(None));
    let finding = only(&facts, &balancer_no_backend::RULE);
    assert!(finding.severity == Severity::Error && fix(&finding).contains("192.0.2.12"));
    balancer(&mut facts).backends[0].distrusted = Some(answer(None));
    assert_eq!(facts.judged_by(&balancer_no_backend::RULE), []);
}

#[test]
fn a_dead_balancer_is_quoted() {
    let mut facts = behind_haproxy("", Some(200));
    assert_eq!(facts.judged_by(&balancer_down::RULE), []);
    balancer(&mut facts).port = Port::Nobody;
    balancer(&mut facts).complaints = logs::complaints(
        "[NOTICE] (1) : hello\n[ALERT] (1) : no memory\n[ALERT] (2) : no memory\n",
    );
    let evidence = only(&facts, &balancer_down::RULE).evidence.join("\n");
    assert!(
        evidence.ends_with("has said:\n> [ALERT] (2) : no memory (2 times)"),
        "{evidence}"
    );
}

#[test]
fn short_timeouts_and_connections_that_outlive_their_server_are_warnings() {
    let ends = "default-server on-marked-down shutdown-sessions";
    for (settings, said) in [
        (format!("{ends}\ntimeout client 20s"), Some("idle for 20s")),
        (
            format!("{ends}\ntimeout server 30000"),
            Some("idle for 30s"),
        ),
        (
            format!("{ends}\ntimeout client 20s\ntimeout tunnel 1h"),
            None,
        ),
        (format!("{ends}\n.if 0\ntimeout client 20s\n.endif"), None),
        (String::new(), Some("failed apiserver")),
    ] {
        let found = behind_haproxy(&settings, Some(200)).judged_by(&balancer_settings::RULE);
        assert_eq!(found.len(), usize::from(said.is_some()), "{settings}");
        assert!(said.is_none_or(|said| found[0].message.contains(said)));
    }
}
