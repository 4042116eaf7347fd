//! Ways to write a kubeconfig's trust and identity.

use apicheck_support::Pair;
use base64::prelude::*;

use super::Expected::{BothFail, BothPass, OnlyCheckPasses, OnlyKubectlPasses};
use super::openssl::{P521, Template, ca, server};
use super::{Comparison, TOKEN, kubeconfig};

const CA: &str = "certificate-authority: ca.crt";
const PAIR: &str = "client-certificate: client.crt, client-key: client.key";
const FORGIVEN: &str = "that kubectl refuses to load";

#[test]
fn a_kubeconfig_gives_the_trust_and_identity_that_it_gives_kubectl() {
    let mut comparison = Comparison::new();
    let root = ca("root").self_signed();
    let (leaf, client) = (
        server().signed_by(&root),
        Template::new("client").signed_by(&root),
    );
    let p521 = Template::new("client").key(P521).signed_by(&root);
    let server = comparison.serve(&Pair {
        certificate: leaf.pem,
        key: leaf.key.clone(),
    });
    for (name, contents) in [
        ("ca.crt", &*root.pem),
        (
            "damaged.crt",
            &format!("{}{}", root.pem, &client.pem[..200]),
        ),
        ("client.crt", &client.pem),
        ("client.key", &client.key),
        ("client.pem", &format!("{}{}", client.pem, client.key)),
        ("p521.pem", &format!("{}{}", p521.pem, p521.key)),
        ("other.key", &leaf.key),
        ("right", &format!("{TOKEN}\n")),
        ("wrong", "wrong-token\n"),
        ("empty", "\n"),
    ] {
        comparison.write(name, contents);
    }
    let [ca_data, certificate, key] =
        [&root.pem, &client.pem, &client.key].map(|pem| BASE64_STANDARD.encode(pem));
    let exec = |command: &str| {
        format!(
            "exec: {{apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: {command}}}"
        )
    };
    let credential = format!(
        r#"{{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{{"token":"{TOKEN}"}}}}"#
    );
    let (absent, working) = (
        exec("/absent"),
        exec(&format!("/bin/echo, args: ['{credential}']")),
    );
    let token = format!("token: {TOKEN}");

    #[rustfmt::skip]
    let users: &[(&str, _)] = &[
        (&token, BothPass),
        ("token: wrong-token", BothFail(40, "the token from token in")),
        ("tokenFile: right", BothPass),
        ("tokenFile: absent", BothFail(10, "tokenFile")),
        ("token: wrong-token, tokenFile: right", BothPass),
        (&format!("{token}, tokenFile: wrong"), BothFail(40, "the token from tokenFile")),
        (&format!("{token}, tokenFile: absent"), BothPass),
        (&format!("{token}, tokenFile: empty"), BothPass),
        (PAIR, BothPass),
        (&format!("client-certificate-data: {certificate}, client-key-data: {key}"), BothPass),
        (&format!("client-certificate: client.crt, client-key-data: {key}"), BothPass),
        ("client-certificate: client.pem, client-key: client.pem", BothPass),
        ("client-certificate: client.crt, client-key: other.key", BothFail(12, "key of another certificate")),
        ("client-certificate: client.crt, client-key: absent", BothFail(10, "client-key")),
        ("client-certificate: client.crt", BothFail(12, "no private key")),
        ("client-key: client.key", BothFail(12, "no client certificate")),
        (&format!("{token}, client-key: client.key"), BothPass),
        (&format!("{PAIR}, tokenFile: absent"), BothFail(10, "tokenFile")),
        (&format!("{PAIR}, {absent}"), BothPass),
        (&format!("{token}, {absent}"), BothPass),
        (&format!("tokenFile: right, {absent}"), BothPass),
        (&format!("{token}, exec: null, auth-provider: null"), BothPass),
        (&format!("{PAIR}, username: admin, password: secret"), BothPass),
        (&format!("{PAIR}, auth-provider: {{name: absent}}"), BothFail(12, "auth-provider plugin")),
        (&absent, BothFail(12, "exec plugin")),
        (&working, OnlyKubectlPasses(12, "exec plugin")),
        ("client-certificate: p521.pem, client-key: p521.pem", OnlyKubectlPasses(12, "P-521")),
        ("client-certificate: client.pem", OnlyCheckPasses(FORGIVEN)),
    ];
    for &(user, expected) in users {
        comparison.compare(user, &server, &kubeconfig(&server, CA, user), &[], expected);
    }

    #[rustfmt::skip]
    let clusters: &[(&str, _)] = &[
        (&format!("certificate-authority-data: {ca_data}"), BothPass),
        ("certificate-authority: damaged.crt", BothPass),
        ("certificate-authority: absent", BothFail(10, "certificate-authority")),
        ("certificate-authority: empty", BothFail(12, "is empty")),
        ("certificate-authority-data: not*base64", BothFail(12, "not base64")),
        ("", BothFail(12, "names no certificate-authority")),
        ("insecure-skip-tls-verify: true", OnlyKubectlPasses(12, "insecure-skip-tls-verify")),
        (&format!("{CA}, certificate-authority-data: {ca_data}"), OnlyCheckPasses(FORGIVEN)),
    ];
    for &(cluster, expected) in clusters {
        comparison.compare(
            cluster,
            &server,
            &kubeconfig(&server, cluster, &token),
            &[],
            expected,
        );
    }

    let plain = kubeconfig(&server, CA, &token);
    #[rustfmt::skip]
    let files = [
        ("CRLF and a BOM", format!("\u{feff}{plain}").replace('\n', "\r\n"), BothPass),
        ("no current context", plain.replace("current-context: main", ""), BothFail(12, "no current-context")),
        ("an unknown context", plain.replace("context: main", "context: mian"), BothFail(12, "no context named")),
        ("an unknown user", plain.replace("user: u", "user: v"), BothFail(12, "no user named")),
    ];
    for (case, config, expected) in files {
        comparison.compare(case, &server, &config, &[], expected);
    }
    comparison.finish();
}
