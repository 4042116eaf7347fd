//! Served chains and CA bundles.

use apicheck_support::Pair;

use super::Expected::{self, BothFail, BothPass, OnlyCheckPasses, OnlyKubectlPasses};
use super::openssl::{Issued, P384, P521, Template, ca, server};
use super::{Comparison, TOKEN, kubeconfig};

const PAST: std::ops::Range<i64> = -9..-1;
const UNKNOWN_CRITICAL: &str = "1.2.3.4=critical,ASN1:NULL";
const CRITICAL_POLICIES: &str = "certificatePolicies=critical,1.2.3.4";

impl Comparison {
    /// The server sends `served`, its own first, and the clients trust `trusted`.
    fn bundle(&mut self, case: &str, served: &[&Issued], trusted: &[&Issued], expected: Expected) {
        self.named(case, served, trusted, None, expected);
    }

    fn named(
        &mut self,
        case: &str,
        served: &[&Issued],
        trusted: &[&Issued],
        name: Option<&str>,
        expected: Expected,
    ) {
        let join = |all: &[&Issued]| all.iter().map(|one| &*one.pem).collect::<String>();
        let server = self.serve(&Pair {
            certificate: join(served),
            key: served[0].key.clone(),
        });
        let ca = self.write("ca.crt", &join(trusted));
        let mut cluster = format!("certificate-authority: {ca}");
        let mut arguments = vec!["--ca", &ca];
        if let Some(name) = name {
            cluster += &format!(", tls-server-name: {name}");
            arguments.extend(["--server-name", name]);
        }
        let config = kubeconfig(&server, &cluster, &format!("token: {TOKEN}"));
        self.compare(case, &server, &config, &arguments, expected);
    }

    /// Each template signs the next. The clients trust the first, and the server sends the rest.
    fn chain(&mut self, case: &str, templates: &[Template], expected: Expected) {
        let mut issued = vec![templates[0].self_signed()];
        for template in &templates[1..] {
            issued.push(template.signed_by(issued.last().unwrap()));
        }
        let served: Vec<_> = issued[1..].iter().rev().collect();
        self.bundle(case, &served, &[&issued[0]], expected);
    }
}

#[test]
fn a_ca_is_held_to_its_own_dates_and_extensions() {
    let mut comparison = Comparison::new();
    let root = || ca("root");
    #[rustfmt::skip]
    let cases = [
        ("plain", root(), BothPass),
        ("expired", root().days(PAST), BothFail(32, "CN=root of the CA for")),
        ("not yet valid", root().days(1..9), BothFail(32, "not yet valid")),
        ("no extensions", Template::new("root"), BothPass),
        ("CA:FALSE", root().with("basicConstraints=CA:FALSE"), BothFail(30, "is not a CA")),
        ("no basic constraints", root().without("basicConstraints"), BothFail(30, "is not a CA")),
        ("no key usage", root().without("keyUsage"), BothPass),
        ("no keyCertSign", root().with("keyUsage=digitalSignature"), BothFail(30, "lacks keyCertSign")),
        ("path length 0", root().with("basicConstraints=CA:TRUE,pathlen:0"), BothPass),
        ("for clients", root().with("extendedKeyUsage=clientAuth"), BothFail(33, "lacks serverAuth")),
        ("for servers", root().with("extendedKeyUsage=serverAuth"), BothPass),
        ("for anything", root().with("extendedKeyUsage=anyExtendedKeyUsage"), BothPass),
        ("unknown extension", root().with("1.2.3.4=ASN1:NULL"), BothPass),
        ("unknown critical extension", root().with(UNKNOWN_CRITICAL), BothFail(33, "extension 1.2.3.4")),
        ("critical policies", root().with(CRITICAL_POLICIES), BothPass),
        ("address permitted", root().with("nameConstraints=critical,permitted;IP:127.0.0.0/255.0.0.0"), BothPass),
        ("address not permitted", root().with("nameConstraints=permitted;IP:10.0.0.0/255.0.0.0"), BothFail(30, "name constraints")),
        ("address excluded", root().with("nameConstraints=excluded;IP:127.0.0.0/255.0.0.0"), BothFail(30, "name constraints")),
        ("only DNS constrained", root().with("nameConstraints=permitted;DNS:example.com"), BothPass),
        ("dirName", root().with("nameConstraints=permitted;dirName:directory"), BothPass),
        ("dirName, and address not permitted", root().with("nameConstraints=permitted;dirName:directory,permitted;IP:10.0.0.0/255.0.0.0"), BothFail(30, "name constraints")),
        ("critical dirName", root().with("nameConstraints=critical,permitted;dirName:directory"), BothFail(33, "dirName")),
        ("RSA", root().key("rsa:2048"), BothPass),
        ("P-384", root().key(P384), BothPass),
        ("Ed25519", root().key("ed25519"), BothPass),
        ("P-521", root().key(P521), OnlyKubectlPasses(33, "P-521")),
        ("short RSA", root().key("rsa:1024"), OnlyKubectlPasses(33, "RSA-1024")),
        ("self-signed with SHA-512", root().signing("-md sha512"), BothPass),
    ];
    for (case, root, expected) in cases {
        comparison.chain(&format!("CA: {case}"), &[root, server()], expected);
    }
    comparison.finish();
}

#[test]
fn an_intermediate_is_held_to_the_same_rules() {
    let mut comparison = Comparison::new();
    let middle = || ca("middle");
    #[rustfmt::skip]
    let cases = [
        ("plain", middle(), BothPass),
        ("expired", middle().days(PAST), BothFail(32, "CN=middle of an intermediate CA")),
        ("CA:FALSE", middle().with("basicConstraints=CA:FALSE"), BothFail(30, "is not a CA")),
        ("no keyCertSign", middle().with("keyUsage=digitalSignature"), BothFail(30, "lacks keyCertSign")),
        ("for clients", middle().with("extendedKeyUsage=clientAuth"), BothFail(33, "lacks serverAuth")),
        ("for anything", middle().with("extendedKeyUsage=anyExtendedKeyUsage"), BothPass),
        ("unknown critical extension", middle().with(UNKNOWN_CRITICAL), BothFail(33, "extension 1.2.3.4")),
        ("address not permitted", middle().with("nameConstraints=permitted;IP:10.0.0.0/255.0.0.0"), BothFail(30, "name constraints")),
        ("critical policies", middle().with(CRITICAL_POLICIES), OnlyKubectlPasses(33, "certificatePolicies")),
        ("dirName", middle().with("nameConstraints=permitted;dirName:directory"), OnlyKubectlPasses(33, "dirName")),
        ("signed with SHA-512", middle().signing("-md sha512"), OnlyKubectlPasses(33, "ECDSA with SHA-512")),
    ];
    for (case, middle, expected) in cases {
        comparison.chain(
            &format!("intermediate: {case}"),
            &[ca("root"), middle, server()],
            expected,
        );
    }

    let limited = |name, constraint| ca(name).with(constraint);
    let (zero, one) = (
        "basicConstraints=CA:TRUE,pathlen:0",
        "basicConstraints=CA:TRUE,pathlen:1",
    );
    let too_long = BothFail(30, "path length of 0");
    comparison.chain(
        "CA's path length exceeded",
        &[limited("root", zero), middle(), server()],
        too_long,
    );
    comparison.chain(
        "path lengths met",
        &[limited("root", one), limited("middle", zero), server()],
        BothPass,
    );
    comparison.chain(
        "intermediate's path length exceeded",
        &[ca("root"), limited("upper", zero), middle(), server()],
        too_long,
    );
    for (depth, expected) in [
        (6, BothPass),
        (7, OnlyKubectlPasses(33, "more than 6 intermediates")),
    ] {
        let cas = (0..=depth).map(|level| ca(&format!("level{level}")));
        let templates: Vec<_> = cas.chain([server()]).collect();
        comparison.chain(&format!("{depth} intermediates"), &templates, expected);
    }
    comparison.finish();
}

#[test]
fn the_servers_own_certificate() {
    let mut comparison = Comparison::new();
    let (root, rsa) = (
        ca("root").self_signed(),
        ca("rsa").key("rsa:2048").self_signed(),
    );
    #[rustfmt::skip]
    let cases = [
        ("expired", server().days(PAST), &root, BothFail(32, "CN=server on")),
        ("not yet valid", server().days(1..9), &root, BothFail(32, "not yet valid")),
        ("no extended key usage", server().without("extendedKeyUsage"), &root, BothPass),
        ("for clients", server().with("extendedKeyUsage=clientAuth"), &root, BothFail(33, "lacks serverAuth")),
        ("for anything", server().with("extendedKeyUsage=anyExtendedKeyUsage"), &root, BothPass),
        ("key usage without signing", server().with("keyUsage=critical,keyEncipherment"), &root, BothPass),
        ("no names", server().without("subjectAltName"), &root, BothFail(31, "no subject alternative names")),
        ("another address", server().with("subjectAltName=IP:192.0.2.1"), &root, BothFail(31, "not for 127.0.0.1")),
        ("the address as a DNS name", server().with("subjectAltName=DNS:127.0.0.1"), &root, BothFail(31, "the names DNS:127.0.0.1")),
        ("only kubernetes", server().with("subjectAltName=DNS:kubernetes"), &root, OnlyCheckPasses("On loopback `kubernetes` will do")),
        ("unknown critical extension", server().with(UNKNOWN_CRITICAL), &root, BothFail(33, "extension 1.2.3.4")),
        ("policies", server().with("certificatePolicies=1.2.3.4"), &root, BothPass),
        ("critical policies", server().with(CRITICAL_POLICIES), &root, OnlyKubectlPasses(33, "certificatePolicies")),
        ("CA:TRUE", server().with("basicConstraints=CA:TRUE"), &root, OnlyKubectlPasses(33, "CA:TRUE")),
        ("RSA", server().key("rsa:2048"), &root, BothPass),
        ("P-384", server().key(P384), &root, BothPass),
        ("Ed25519", server().key("ed25519"), &root, BothPass),
        ("ECDSA with SHA-384", server().signing("-md sha384"), &root, BothPass),
        ("ECDSA with SHA-512", server().signing("-md sha512"), &root, OnlyKubectlPasses(33, "ECDSA with SHA-512")),
        ("RSA with SHA-512", server().signing("-md sha512"), &rsa, BothPass),
        ("RSA with SHA-224", server().signing("-md sha224"), &rsa, BothFail(33, "SHA-224")),
        ("RSA with SHA-1", server().signing("-md sha1"), &rsa, BothFail(33, "SHA-1")),
        ("RSA-PSS", server().signing("-md sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest"), &rsa, BothPass),
    ];
    for (case, template, issuer, expected) in cases {
        comparison.bundle(
            &format!("server: {case}"),
            &[&template.signed_by(issuer)],
            &[issuer],
            expected,
        );
    }
    for (serial, expected) in [
        (5, BothPass),
        (-5, OnlyCheckPasses("a negative serial number")),
    ] {
        let leaf = server().signed_by(&root).renumbered(serial, &root);
        comparison.bundle(&format!("serial {serial}"), &[&leaf], &[&root], expected);
    }
    #[rustfmt::skip]
    let names = [
        ("subjectAltName=DNS:API.example.com", "api.example.com", BothPass),
        ("subjectAltName=DNS:api.example.com", "api.example.com.", BothPass),
        ("subjectAltName=DNS:cp_1", "cp_1", BothPass),
        ("subjectAltName=DNS:not a name,DNS:cp1", "cp1", BothPass),
        ("subjectAltName=DNS:*.example.com", "api.example.com", BothPass),
        ("subjectAltName=DNS:*.example.com", "a.b.example.com", BothFail(31, "not for a.b.example.com")),
        ("subjectAltName=DNS:*.local", "api.local", OnlyKubectlPasses(33, "*.local")),
    ];
    for (names, name, expected) in names {
        let leaf = server().with(names).signed_by(&root);
        comparison.named(
            &format!("{names} for {name}"),
            &[&leaf],
            &[&root],
            Some(name),
            expected,
        );
    }
    comparison.finish();
}

#[test]
fn rotations_bundles_and_self_signed_servers() {
    let mut comparison = Comparison::new();
    let (new, old) = (
        ca("root").self_signed(),
        ca("root").days(PAST).self_signed(),
    );
    let renewed = ca("root").key_of(&old).self_signed();
    let (of_new, of_old) = (server().signed_by(&new), server().signed_by(&old));
    let other = ca("other").self_signed();
    let recoded = ca("root").key_of(&new).printable().self_signed();
    let not_ca = ca("root")
        .key_of(&new)
        .with("basicConstraints=CA:FALSE")
        .days(-1..90)
        .self_signed();
    let middle = ca("middle").signed_by(&new);
    let stale_middle = ca("middle").key_of(&middle).days(PAST).signed_by(&new);
    let recoded_middle = ca("middle").key_of(&middle).printable().signed_by(&new);
    let of_middle = server().signed_by(&middle);
    let crossed = ca("root").key_of(&old).signed_by(&other);
    let own = server().self_signed();
    let own_ca = server()
        .with("basicConstraints=critical,CA:TRUE")
        .self_signed();
    let own_expired = server()
        .with("basicConstraints=CA:TRUE")
        .days(PAST)
        .self_signed();
    let own_for_clients = server().with("extendedKeyUsage=clientAuth").self_signed();
    let own_misnamed = server().with("subjectAltName=DNS:elsewhere").self_signed();
    let expired_ca = BothFail(32, "CN=root of the CA for");
    #[rustfmt::skip]
    let cases: &[(&str, &[&Issued], &[&Issued], Expected)] = &[
        ("the expired CA of two signed", &[&of_old], &[&old, &new], expired_ca),
        ("the same, in the other order", &[&of_old], &[&new, &old], expired_ca),
        ("the new CA of two signed", &[&of_new], &[&old, &new], BothPass),
        ("the CA was renewed with its key", &[&of_old], &[&old, &renewed], BothPass),
        ("only the server has the renewed CA", &[&of_old, &renewed], &[&old], expired_ca),
        ("the server sends the expired copy", &[&of_old, &old], &[&renewed], BothPass),
        ("the expired CA is cross-signed", &[&of_old, &crossed], &[&old, &other], BothPass),
        ("a namesake only", &[&of_old], &[&new], BothFail(30, "same name but another key")),
        ("the CA's name is encoded anew", &[&of_new], &[&recoded], BothFail(30, "differ in their encoding")),
        ("the intermediate's is", &[&of_middle, &recoded_middle], &[&new], BothFail(30, "differ in their encoding")),
        ("another CA only", &[&of_new], &[&other], BothFail(30, "holds CN=other")),
        ("the server sends its untrusted root", &[&of_new, &new], &[&other], BothFail(30, "holds CN=other")),
        ("a flawed copy beside the CA", &[&of_new], &[&not_ca, &new], BothPass),
        ("an expired stranger is sent", &[&of_new, &stale_middle], &[&new], BothPass),
        ("the intermediate is not sent", &[&of_middle], &[&new], BothFail(30, "issued by CN=middle")),
        ("the intermediate is trusted", &[&of_middle], &[&middle], BothPass),
        ("an expired intermediate is trusted", &[&of_middle], &[&stale_middle, &new], BothFail(32, "CN=middle")),
        ("and is sent", &[&of_middle, &stale_middle], &[&stale_middle, &new], BothFail(32, "CN=middle")),
        ("and its renewal is sent", &[&of_middle, &middle], &[&stale_middle, &new], BothPass),
        ("sent out of order", &[&of_middle, &new, &stale_middle, &middle], &[&new], BothPass),
        ("the leaf is trusted", &[&of_new], &[&of_new], BothPass),
        ("another leaf is trusted", &[&of_new], &[&of_old], BothFail(30, "holds CN=server")),
        ("self-signed", &[&own], &[&own], BothPass),
        ("self-signed CA:TRUE", &[&own_ca], &[&own_ca], BothPass),
        ("self-signed and untrusted", &[&own_ca], &[&new], BothFail(30, "holds CN=root")),
        ("self-signed and expired", &[&own_expired], &[&own_expired], BothFail(32, "replace the serving certificate")),
        ("self-signed, expired and untrusted", &[&own_expired], &[&new], BothFail(32, "replace the serving certificate")),
        ("self-signed for clients", &[&own_for_clients], &[&own_for_clients], BothFail(33, "lacks serverAuth")),
        ("self-signed for another name", &[&own_misnamed], &[&own_misnamed], BothFail(31, "not for 127.0.0.1")),
    ];
    for &(case, served, trusted, expected) in cases {
        comparison.bundle(case, served, trusted, expected);
    }
    comparison.finish();
}
