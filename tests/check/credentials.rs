//! Credential files as people save them work as clean ones do, or get code 12 and the cause.

use apicheck_support::{Authority, Server};
use base64::prelude::*;

use crate::{Cluster, der, fixture, fixture_text};

/// A PEM file after editors, pastes and exports have been at it.
fn savings(pem: &str) -> Vec<Vec<u8>> {
    let indented: String = pem.lines().map(|line| format!("    {line} \n")).collect();
    let utf16 = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let mut all = Vec::from(
        [
            pem.to_owned(),
            pem.replace('\n', "\r\n"),
            pem.replace('\n', "\r"),
            pem.replace('\n', "\n\n"),
            pem.replace('\n', " "),
            pem.replace('\n', ""),
            pem.replace('\n', "\u{a0}\n"),
            pem.trim_end().to_owned(),
            pem.trim_end().trim_end_matches('-').to_owned(),
            format!("-----BEGIN PUBLIC KEY-----\ncut short\n{pem}"),
            format!("\u{feff}{pem}"),
            format!("Bag Attributes\n    friendlyName: é\nsubject=CN = x\n{pem}# the end\n"),
            indented,
        ]
        .map(String::into_bytes),
    );
    all.push(utf16.encode_utf16().flat_map(u16::to_le_bytes).collect());
    all.push([b"# caf\xe9\n", pem.as_bytes()].concat());
    all
}

#[track_caller]
fn assert_presented(server: &Server, certificate: &str) {
    let last = server.requests().pop().unwrap();
    assert_eq!(last.certificate, Some(der(certificate)));
}

#[test]
fn untidy_pem_works_as_clean_pem_does() {
    let cluster = Cluster::new();
    let (server, pair) = (cluster.serve(200, "ok"), cluster.authority.client("probe"));
    let [cas, certs, keys] =
        [&cluster.authority.pem(), &pair.certificate, &pair.key].map(|pem| savings(pem));
    for ((ca, cert), key) in cas.iter().zip(certs).zip(keys) {
        cluster.file("ca.crt", ca);
        let (cert, key) = (cluster.file("c", cert), cluster.file("k", key));
        cluster
            .probe(&server, &["--cert", &cert, "--key", &key])
            .passes();
        assert_presented(&server, &pair.certificate);
    }
}

#[test]
fn bundles_work_in_any_order() {
    let cluster = Cluster::new();
    let (server, pair) = (cluster.serve(200, "ok"), cluster.authority.client("probe"));
    let (ca, other) = (cluster.authority.pem(), Authority::new("kubernetes").pem());
    // `cat` of files with no final newline, and one cut short.
    cluster.file(
        "ca.crt",
        [other.trim_end(), &ca, &other[..200], "\n", &other].concat(),
    );
    let (cert, key) = (&*pair.certificate, &*pair.key);
    for parts in [[cert, key, &ca], [key, cert, &ca], [&ca, cert, key]] {
        let file = cluster.file("client.pem", parts.concat());
        cluster.probe(&server, &["--cert", &file]).passes();
        assert_presented(&server, cert);
    }
}

#[test]
fn every_key_format_works_with_an_x509_v1_certificate() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    for (cert, key) in [
        ("keys/rsa-v1.crt", "keys/rsa-pkcs1.key"),
        ("keys/rsa-v1.crt", "keys/rsa-pkcs8.key"),
        ("keys/ec-v1.crt", "keys/ec-sec1.key"),
        ("keys/ed25519.crt", "keys/ed25519.key"),
    ] {
        let identity = ["--cert", &fixture(cert), "--key", &fixture(key)];
        cluster.probe(&server, &identity).passes();
        assert_presented(&server, &fixture_text(cert));
    }
}

#[test]
fn a_wrong_ca_file_says_what_it_holds() {
    let cluster = Cluster::new();
    let (server, pem) = (cluster.serve(200, "ok"), cluster.authority.pem());
    let cases: [(Vec<u8>, _); 10] = [
        (Vec::new(), "is empty"),
        (der(&pem), "binary DER"),
        (BASE64_STANDARD.encode(&pem).into(), "still base64-encoded"),
        (fixture_text("keys/rsa-pkcs1.key").into(), "private key"),
        (
            "apiVersion: v1\nkind: Config\nclusters: []\ncontexts: []\n".into(),
            "--kubeconfig",
        ),
        (format!("# {pem}").into(), "a # before every"),
        (
            pem.replace(" CERT", " TRUSTED CERT").into(),
            "openssl x509 -in",
        ),
        ("<html>404</html>".into(), "no -----BEGIN line"),
        (
            format!("\n{}", &pem[..200]).into(),
            "truncated PEM block at line 2",
        ),
        (pem.repeat(5000).into(), "limit of 2 MiB"),
    ];
    for (contents, evidence) in cases {
        cluster.file("ca.crt", contents);
        let run = cluster.probe(&server, &[]);
        run.fails(12, "file-invalid", &[&cluster.ca, evidence, "phase=files"]);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_wrong_key_says_what_it_is_and_quotes_none_of_it() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    for (cert, key, evidence) in [
        ("rsa-v1.crt", "encrypted-pkcs8.key", "encrypted private key"),
        ("rsa-v1.crt", "encrypted-pkcs1.key", "encrypted private key"),
        ("rsa-v1.crt", "ec-sec1.key", "key of another certificate"),
        ("rsa-v1.crt", "rsa-v1.crt", "holds a certificate, not"),
        ("rsa-pkcs1.key", "rsa-v1.crt", "not a certificate"),
        ("p521.crt", "p521.key", "P-521"),
    ] {
        let [cert, key] = [cert, key].map(|name| format!("keys/{name}"));
        let run = cluster.probe(
            &server,
            &["--cert", &fixture(&cert), "--key", &fixture(&key)],
        );
        run.fails(12, "file-invalid", &[evidence]);
        let text = fixture_text(&cert) + &fixture_text(&key);
        let mut secrets = text.lines().filter(|line| line.len() == 64);
        assert!(!secrets.any(|line| run.stderr.contains(&line[..16])));
    }
    let run = cluster.probe(&server, &["--cert", &fixture("keys/rsa-v1.crt")]);
    run.fails(12, "file-invalid", &["no private key", "--key"]);
}

#[test]
fn a_token_is_sent_without_its_wrapping() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    for contents in [
        "s3.cret",
        "s3.cret\n",
        "\u{feff}s3.cret\r\n",
        "  s3.cret \n\n",
    ] {
        let token = cluster.file("token", contents);
        cluster.probe(&server, &["--token-file", &token]).passes();
        let head = server.requests().pop().unwrap().head;
        assert!(head.contains("\r\nauthorization: Bearer s3.cret\r\n"));
    }
}

#[test]
fn what_is_no_token_is_named_and_never_shown() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    for (contents, evidence) in [
        ("\n", "is empty"),
        ("s3cret\nx-header: 1", "more than one line"),
        ("Bearer s3cret", "the word Bearer"),
        ("\"s3cret\"", "in quotes"),
        (&"s3cret".repeat(3000), "limit of 16 KiB"),
    ] {
        let run = cluster.probe(&server, &["--token-file", &cluster.file("t", contents)]);
        run.fails(12, "file-invalid", &[evidence]);
        assert!(!run.stderr.contains("s3cret"));
    }
}
