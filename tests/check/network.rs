//! Codes 21, 22 and 35. The rest of the network's need a namespace, and are in tests/e2e.

use std::io::Read;

use apicheck_support::{Server, hold, reply};

use crate::{Cluster, refusing, sandbox};

#[test]
fn a_refusal_says_that_the_port_listens_nowhere() {
    let run = sandbox().check(&["--url", &refusing()]);
    let evidence = [
        "nothing listens on 127.0.0.1:",
        "has no listener",
        "phase=connect",
    ];
    run.fails(21, "refused", &evidence);
}

#[test]
fn a_refusal_names_the_address_where_the_port_does_listen() {
    let server = Server::http(reply(200, "ok"));
    let url = format!("https://127.0.0.2:{}", server.address.port());
    let fix = format!(
        "listens on 127.0.0.1; set --url https://{}\"",
        server.address
    );
    let run = sandbox().check(&["--url", &url, "--insecure"]);
    run.fails(21, "refused", &[&fix]);
}

#[test]
fn a_node_without_descriptors_is_blamed_itself() {
    let mut sandbox = sandbox();
    let binary = std::mem::replace(&mut sandbox.binary, "/bin/sh".into());
    // The first server's connection takes the one free descriptor, or the second's does.
    let url = Server::raw("http", |_stream| hold()).url;
    let limited = ["-c", "ulimit -n 4; exec \"$0\" \"$@\"", &binary];
    let targets = [
        "--url",
        &url,
        "--url",
        &url,
        "--tolerate",
        "response-timeout",
        "--timeout",
        "2",
    ];
    let run = sandbox.check(&[&limited[..], &targets].concat());
    assert_eq!(run.code, 22, "{run:?}");
    assert!(
        run.stderr.contains("this node cannot open a socket"),
        "{run:?}"
    );
}

#[test]
fn an_address_that_takes_no_connections_is_unreachable() {
    let run = sandbox().check(&["--url", "http://127.255.255.255:6443"]);
    run.fails(22, "unreachable", &["cannot reach 127.255.255.255:6443"]);
}

#[test]
fn a_peer_that_hangs_up_is_closed() {
    let cluster = Cluster::new();
    let run = cluster.probe(&Server::raw("https", drop), &[]);
    run.fails(35, "closed", &["balancer with no live backend"]);
    let run = cluster.check(&["--url", &Server::http(|_, _| {}).url]);
    run.fails(35, "closed", &["closed it without a reply"]);
    let resetting = Server::raw("http", |mut stream| drop(stream.read(&mut [0])));
    let run = cluster.check(&["--url", &resetting.url]);
    run.fails(35, "closed", &["reset it without a reply"]);
}

#[test]
fn localhost_is_loopback() {
    let cluster = Cluster::new();
    let url = cluster
        .serve(200, "ok")
        .url
        .replace("127.0.0.1", "localhost");
    cluster
        .check(&["--url", &url, "--ca", &cluster.ca])
        .passes();
}

#[test]
fn the_environment_changes_nothing() {
    let (cluster, proxy) = (Cluster::new(), Server::http(reply(200, "ok")));
    let mut command = cluster.command(&["--url", &refusing()]);
    for name in ["http_proxy", "HTTPS_PROXY", "ALL_PROXY"] {
        command.env(name, &proxy.url);
    }
    cluster
        .start(&mut command)
        .finish()
        .fails(21, "refused", &[]);
    assert!(proxy.requests().is_empty());

    let mut command = cluster.command(&["--url", &cluster.serve(200, "ok").url]);
    command.env("SSL_CERT_FILE", &cluster.ca);
    let run = cluster.start(&mut command).finish();
    run.fails(64, "usage", &["needs --ca, --kubeconfig or --insecure"]);
}
