//! Certificates, keys and kubeconfigs.

use std::hint::black_box;
use std::path::Path;

use apicheck::format::pem;
use apicheck::format::x509::Certificate;
use apicheck::probe::kubeconfig::{CredentialSource, Kubeconfig, KubeconfigError};

use crate::assert_line_exists;

/// A file of certificates or a key. Saving it with CRLF must not change what it holds.
pub fn pem(input: &[u8]) {
    let certificates = |bytes: &[u8]| {
        let found = pem::certificates(bytes).map_err(|problem| black_box(problem.to_string()));
        Some(Vec::from_iter(found.ok()?.into_iter().map(|(der, _)| der)))
    };
    let key = |bytes: &[u8]| {
        let found = pem::private_key(bytes).map_err(|problem| black_box(problem.to_string()));
        found.ok()
    };
    let found = (certificates(input), key(input));
    assert!(found.0.as_ref().is_none_or(|all| !all.is_empty()));
    if let Ok(text) = str::from_utf8(input) {
        let crlf = text.replace('\n', "\r\n").into_bytes();
        assert_eq!((certificates(&crlf), key(&crlf)), found);
    }
}

/// A certificate in DER, as any server may send it. All that it says must be printable.
pub fn x509(input: &[u8]) {
    let Some(certificate) = Certificate::parse(input) else {
        return;
    };
    let Certificate {
        not_before,
        not_after,
        ..
    } = certificate;
    assert_eq!(certificate.is_valid_at(not_after), not_before <= not_after);
    for now in [0, not_before, not_after, 1 << 32] {
        black_box(certificate.validity_at(now));
    }
    black_box(format!(
        "{} {} {}",
        certificate.subject, certificate.issuer, certificate.key
    ));
}

/// A kubeconfig. The files that it names must not depend on the working directory.
pub fn kubeconfig(input: &[u8]) {
    let check = |problem: KubeconfigError| {
        if let KubeconfigError::NotBase64 { line, .. } = problem {
            assert_line_exists(line, input);
        }
        assert!(problem.to_string().len() < 2048, "{problem}");
    };
    for context in [None, Some("other")] {
        let config = Kubeconfig::parse(input, Path::new("/etc/kubernetes/check.conf"), context);
        let Ok(config) = config.map_err(check) else {
            continue;
        };
        black_box(config.server());
        let user = config.user().map_err(check).unwrap_or_default();
        for source in [
            config.ca().map_err(check).ok(),
            user.certificate,
            user.key,
            user.token,
            user.token_file,
        ] {
            if let Some(CredentialSource::File(_, path)) = source {
                assert!(path.is_absolute(), "{}", path.display());
            }
        }
    }
}
