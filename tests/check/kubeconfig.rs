//! A kubeconfig supplies trust and identity, however it is written, and nothing else.

use std::fs;

use apicheck_support::{Authority, Run, Server, reply};
use base64::prelude::*;

use crate::{Cluster, der};

fn kubeconfig(cluster: &str, user: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: main\n\
         clusters:\n- name: c\n  cluster:\n    {cluster}\n\
         contexts:\n- name: main\n  context: {{cluster: c, user: u}}\n\
         - name: spare\n  context: {{cluster: c, user: v}}\n\
         users:\n- name: v\n  user: {{token: spare-token}}\n- name: u\n  user:\n    {user}\n"
    )
}

fn check(cluster: &Cluster, server: &Server, config: &str, more: &[&str]) -> Run {
    let file = cluster.file("kubeconfig", config);
    cluster.check(&[&["--url", &server.url, "--kubeconfig", &file], more].concat())
}

const CA_FILE: &str = "certificate-authority: ca.crt";

#[test]
fn embedded_credentials_work_in_any_yaml_or_json() {
    let cluster = Cluster::new();
    let (server, pair) = (cluster.serve(200, "ok"), cluster.authority.client("probe"));
    let [ca, cert, key] = [&cluster.authority.pem(), &pair.certificate, &pair.key]
        .map(|pem| BASE64_STANDARD.encode(pem));
    let user = format!("client-certificate-data: {cert}\n    client-key-data: '{key}'");
    let plain = kubeconfig(&format!("certificate-authority-data: {ca}"), &user);
    let (start, end) = ca.split_at(70);
    let json = serde_json::json!({
        "current-context": "main",
        "clusters": [{"name": "c", "cluster": {"certificate-authority-data": ca}}],
        "contexts": [{"name": "main", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"client-certificate-data": cert, "client-key-data": key}}],
    });
    for config in [
        format!("\u{feff}# a comment\n---\n{plain}...\n").replace('\n', "\r\n"),
        plain.replace(&ca, &format!("|\n      {start}\n      {end}")),
        format!("shared: &ca {ca}\n{}", plain.replace(&ca, "*ca")),
        format!("shared: &u {{client-key-data: {key}}}\n")
            + &plain.replace(&format!("client-key-data: '{key}'"), "<<: *u"),
        json.to_string(),
        format!("{json:#}").replace("  ", "\t").replace('/', "\\/"),
        plain,
    ] {
        check(&cluster, &server, &config, &[]).passes();
        let presented = server.requests().pop().unwrap().certificate;
        assert_eq!(presented, Some(der(&pair.certificate)), "{config}");
    }
}

#[test]
fn paths_resolve_from_the_kubeconfigs_directory() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    fs::create_dir(cluster.path("sub")).unwrap();
    cluster.file("sub/token", "from-a-file\n");
    check(
        &cluster,
        &server,
        &kubeconfig(CA_FILE, "tokenFile: ./sub/token"),
        &[],
    )
    .passes();
    assert!(server.requests()[0].head.contains("Bearer from-a-file\r"));
    let run = check(
        &cluster,
        &server,
        &kubeconfig(CA_FILE, "tokenFile: gone"),
        &[],
    );
    run.fails(10, "file-missing", &["tokenFile", &cluster.path("gone")]);
}

#[test]
fn the_context_and_flags_override_it() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    let sent = || server.requests().pop().unwrap().head;
    let config = kubeconfig(CA_FILE, "exec: {command: aws}");
    check(&cluster, &server, &config, &["--context", "spare"]).passes();
    assert!(sent().contains("Bearer spare-token\r"));
    check(
        &cluster,
        &server,
        &config,
        &["--token-file", &cluster.file("t", "flag")],
    )
    .passes();
    assert!(sent().contains("Bearer flag\r"));
    let other = cluster.file("other.crt", Authority::new("other").pem());
    let run = check(
        &cluster,
        &server,
        &config,
        &["--context", "spare", "--ca", &other],
    );
    run.fails(30, "tls-untrusted", &["CN=other"]);
}

#[test]
fn it_neither_picks_the_target_nor_turns_verification_off() {
    let cluster = Cluster::new();
    let (vip, local) = (cluster.serve(200, "ok"), cluster.serve(503, ""));
    let config = kubeconfig(&format!("{CA_FILE}\n    server: {}", vip.url), "token: t");
    check(&cluster, &local, &config, &[]).fails(42, "not-ready", &[]);
    let config = kubeconfig("insecure-skip-tls-verify: true", "token: t");
    check(&cluster, &vip, &config, &[]).fails(12, "file-invalid", &["never inherited"]);
    assert!(vip.requests().is_empty());
}

#[test]
fn its_token_goes_to_no_unverified_server() {
    let cluster = Cluster::new();
    let config = kubeconfig(CA_FILE, "token: s3cret");
    let (https, http) = (cluster.serve(200, "ok"), Server::http(reply(200, "ok")));
    check(&cluster, &https, &config, &["--insecure"]).fails(64, "usage", &["with --insecure"]);
    check(&cluster, &http, &config, &[]).fails(64, "usage", &["over http"]);
    assert!(https.requests().is_empty() && http.requests().is_empty());
}

#[test]
fn an_unusable_one_names_the_cause_and_no_secret() {
    let cluster = Cluster::new();
    let (server, sound) = (
        cluster.serve(200, "ok"),
        kubeconfig(CA_FILE, "token: s3cret"),
    );
    let user = |user| kubeconfig(CA_FILE, user);
    for (config, evidence) in [
        (user("exec: {command: aws}"), "exec plugin 'aws'"),
        (
            user("auth-provider: {name: oidc}"),
            "auth-provider plugin 'oidc'",
        ),
        (
            user("{username: admin, password: s3cret}"),
            "password of 'admin'",
        ),
        (user("client-key-data: s3cret!"), "not base64, at line 18"),
        (user("token: \"s3cret"), "cannot be read as YAML"),
        (
            sound.replace("context: main", "context: mian"),
            "contexts: main, spare",
        ),
        (
            sound.replace("current-context: main", ""),
            "no current-context",
        ),
        (
            sound.replace("contexts:", "contexts\u{a0}:"),
            "no-break space",
        ),
        ("// a\n{\"contexts\": []}".into(), "not as a top-level key"),
        (cluster.authority.pem(), "holds PEM"),
        (String::new(), "is empty"),
        ("[".repeat(100_000), "cannot be read as YAML"),
    ] {
        let run = check(&cluster, &server, &config, &[]);
        run.fails(12, "file-invalid", &[evidence]);
        assert!(!run.stderr.contains("s3cret"));
    }
}

#[test]
fn a_credential_in_a_field_for_paths_is_never_shown() {
    let cluster = Cluster::new();
    let (server, key) = (cluster.serve(200, "ok"), cluster.authority.client("a").key);
    let (encoded, token) = (BASE64_STANDARD.encode(&key), "abcdef.0123456789abcdef");
    let check = |user: &str| check(&cluster, &server, &kubeconfig(CA_FILE, user), &[]);
    for (field, value, secret, fix) in [
        ("client-key", &*encoded, &encoded[40..56], "add -data"),
        ("client-key", &key, &key[30..46], "add -data"),
        ("tokenFile", token, token, "goes in token"),
    ] {
        let run = check(&format!(
            "client-certificate: ca.crt\n    {field}: {value:?}"
        ));
        run.fails(12, "file-invalid", &[field, fix]);
        assert!(!run.stderr.contains(secret), "{run:?}");
    }
    check("tokenFile: 0123456789abcdef.txt").fails(10, "file-missing", &["abcdef.txt"]);
    cluster.file(token, "a file may have any name");
    check(&format!("tokenFile: {token}")).fails(12, "file-invalid", &["holds spaces"]);
}
