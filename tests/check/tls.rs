//! Codes 14 and 30 to 36.

use std::io::Write;
use std::time::UNIX_EPOCH;

use apicheck_support::{Authority, Clients, Pair, Server, hold, reply};

use crate::{Cluster, fixture, fixture_text, healthy, sandbox};

#[test]
fn another_cas_certificate_is_untrusted() {
    let cluster = Cluster::new();
    let run = cluster.probe(&healthy(&Authority::new("etcd-ca").server()), &[]);
    let evidence = [
        "issued by CN=etcd-ca",
        "ca.crt holds CN=kubernetes",
        "phase=tls",
    ];
    run.fails(30, "tls-untrusted", &evidence);
    let run = cluster.probe(&healthy(&Authority::new("kubernetes").server()), &[]);
    run.fails(30, "tls-untrusted", &["the same name but another key"]);
}

#[test]
fn a_server_without_its_certificates_key_never_passes() {
    let cluster = Cluster::new();
    let stolen = Pair {
        key: cluster.authority.server().key,
        ..cluster.authority.server()
    };
    for clients in [Clients::Any, Clients::Of(&cluster.authority, true)] {
        let run = cluster.probe(&Server::https(&stolen, clients, reply(200, "")), &[]);
        run.fails(33, "tls-protocol", &["does not hold its key"]);
    }
}

#[test]
fn a_wrong_name_lists_the_right_ones() {
    let cluster = Cluster::new();
    let server = healthy(&cluster.authority.issue("api", &["cp1", "192.0.2.1"], -1..9));
    let evidence = [
        "not for 127.0.0.1",
        "cp1, 192.0.2.1",
        "set --server-name cp1",
    ];
    cluster.probe(&server, &[]).fails(31, "tls-name", &evidence);
    cluster.probe(&server, &["--server-name", "cp1"]).passes();
    cluster
        .probe(&server, &["--server-name", "192.0.2.1"])
        .passes();
}

#[test]
fn a_stated_name_is_the_only_one_accepted() {
    let cluster = Cluster::new();
    let run = cluster.probe(&cluster.serve(200, "ok"), &["--server-name", "cp2"]);
    run.fails(31, "tls-name", &["not for cp2"]);
}

#[test]
fn a_certificate_out_of_date_shows_the_clock() {
    let cluster = Cluster::new();
    for (days, evidence) in [(-9..-1, "expired"), (1..9, "correct this node's clock")] {
        let server = healthy(&cluster.authority.issue("api", &["kubernetes"], days));
        let run = cluster.probe(&server, &[]);
        run.fails(32, "tls-expired", &[evidence, "this node's clock says 2"]);
        cluster
            .check(&["--url", &server.url, "--insecure"])
            .passes();
    }
}

#[test]
fn a_ca_out_of_date_fails_as_it_does_for_every_other_client() {
    let cluster = Cluster::new();
    for (days, fix) in [
        (-9..-1, "replace the CA"),
        (1..9, "correct this node's clock"),
    ] {
        let old = Authority::valid("kubernetes", days);
        cluster.file("ca.crt", old.pem());
        let run = cluster.probe(&healthy(&old.server()), &[]);
        run.fails(32, "tls-expired", &["CN=kubernetes of the CA for", fix]);
        // After a rotation, the old CA may stay in the bundle.
        cluster.file("ca.crt", old.pem() + &cluster.authority.pem());
        cluster.probe(&cluster.serve(200, "ok"), &[]).passes();
    }
}

#[test]
fn an_expired_ca_is_not_excused_by_a_newer_one_of_its_name() {
    let cluster = Cluster::new();
    let old = Authority::valid("kubernetes", -9..-1);
    let server = healthy(&old.server());
    cluster.file("ca.crt", cluster.authority.pem() + &old.pem());
    cluster
        .probe(&server, &[])
        .fails(32, "tls-expired", &["CN=kubernetes of the CA for"]);
    cluster.file("ca.crt", old.pem() + &old.renewed("kubernetes", -1..99));
    cluster.probe(&server, &[]).passes();
}

/// The days left in each series of the expiry metric, and the warnings, after a passing run.
fn expiries(served: &Pair, bundle: &str) -> (Vec<u64>, String) {
    let cluster = Cluster::new();
    cluster.file("ca.crt", bundle);
    let (metrics, state) = (cluster.path("metrics"), cluster.path("a.state"));
    let run = cluster.probe(
        &healthy(served),
        &["--metrics-file", &metrics, "--state-file", &state],
    );
    assert_eq!(run.code, 0, "{run:?}");
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    let text = cluster.read("metrics");
    let series = text
        .lines()
        .filter(|line| line.starts_with("apicheck_certificate_expiry"));
    let ends = series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    (
        ends.map(|end| (end - now).div_ceil(86_400)).collect(),
        run.syslog.concat(),
    )
}

#[test]
fn warnings_and_metrics_follow_the_certificates_that_made_the_chain() {
    let (old, new) = (
        Authority::valid("kubernetes", -9..5),
        Authority::new("kubernetes"),
    );
    let both = new.pem() + &old.pem();
    let (days, warnings) = expiries(&old.server(), &both);
    assert_eq!(days, [365, 5]);
    assert!(warnings.contains("CN=kubernetes"), "{warnings}");
    assert_eq!(
        expiries(&new.server(), &both),
        (vec![365, 3650], String::new())
    );

    // With two paths to choose from, clients go on working until the longer one ends.
    let renewed = old.pem() + &old.renewed("kubernetes", -1..99);
    assert_eq!(
        expiries(&old.server(), &renewed),
        (vec![365, 99], String::new())
    );

    let middle = new.intermediate("middle", -1..50);
    let mut served = middle.server();
    served.certificate += &(new.intermediate("unused", -1..2).pem() + &middle.pem());
    assert_eq!(
        expiries(&served, &both),
        (vec![365, 50, 3650], String::new())
    );
}

#[test]
fn trusting_the_servers_own_certificate_still_needs_its_key() {
    let cluster = Cluster::new();
    let mut pair = cluster.authority.server();
    cluster.file("ca.crt", &pair.certificate);
    cluster.probe(&healthy(&pair), &[]).passes();
    pair.key = cluster.authority.server().key;
    cluster
        .probe(&healthy(&pair), &[])
        .fails(33, "tls-protocol", &["does not hold its key"]);
}

#[test]
fn certificates_that_cannot_be_verified_are_described() {
    let check = |name: &str, trust: &[&str]| {
        let server = healthy(&Pair {
            certificate: fixture_text(&format!("keys/{name}.crt")),
            key: fixture_text("keys/rsa-pkcs1.key"),
        });
        sandbox().check(&[&["--url", &server.url], trust].concat())
    };
    let ca = ["--ca", &fixture("keys/ca.crt")];
    check("server", &ca).passes();
    for (name, evidence) in [("rsa-v1", "is X.509 v1"), ("server-sha1", "SHA-1")] {
        check(name, &ca).fails(33, "tls-protocol", &[evidence]);
        check(name, &["--insecure"]).passes();
    }
}

#[test]
fn other_protocols_and_alerts_are_named() {
    let cluster = Cluster::new();
    let cases: [(&[u8], _); 2] = [
        (
            b"HTTP/1.1 400 Bad Request\r\n\r\n",
            "set --url http://127.0.0.1:",
        ),
        (&[21, 3, 3, 0, 2, 2, 70], "alert ProtocolVersion (70)"),
    ];
    for (bytes, evidence) in cases {
        let server = Server::raw("https", move |mut stream| {
            stream.write_all(bytes).unwrap();
            hold()
        });
        cluster
            .probe(&server, &[])
            .fails(33, "tls-protocol", &[evidence]);
    }
}

#[test]
fn a_rejected_client_certificate_names_the_alert() {
    let cluster = Cluster::new();
    let (ours, theirs) = (&cluster.authority, Authority::new("other"));
    for tls12 in [false, true] {
        let server = Server::https(&ours.server(), Clients::Of(ours, tls12), reply(200, ""));
        let check = |pair: Pair| {
            let file = cluster.file("client.pem", pair.certificate + &pair.key);
            cluster.probe(&server, &["--cert", &file])
        };
        check(ours.client("probe")).passes();
        let evidence = ["alert UnknownCA", "CN=probe, issued by CN=other"];
        check(theirs.client("probe")).fails(36, "client-cert-rejected", &evidence);
        check(ours.issue("probe", &[], -9..-1)).fails(14, "client-cert-expired", &["expired"]);
        let run = cluster.probe(&server, &[]);
        run.fails(
            36,
            "client-cert-rejected",
            &["the check sent no certificate"],
        );
    }
}

#[test]
fn an_expired_client_certificate_counts_only_once_rejected() {
    let cluster = Cluster::new();
    for days in [-9..-1, 1..9] {
        let pair = cluster.authority.issue("probe", &[], days);
        let identity = [
            "--cert",
            &cluster.file("client.pem", pair.certificate + &pair.key),
        ];
        cluster.probe(&cluster.serve(200, ""), &identity).passes();
        let run = cluster.probe(&cluster.serve(401, ""), &identity);
        run.fails(14, "client-cert-expired", &["CN=probe", "clock says"]);
    }
}
