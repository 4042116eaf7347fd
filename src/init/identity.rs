//! The least identity with which the apiserver answers `/readyz`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Draft;
use crate::format::text::{decode, shell_word};
use crate::format::yaml::{self, Node};
use crate::node::distribution::ApiServer;
use crate::node::root::{Root, file_name};
use crate::node::source::MAX_FILE;
use crate::probe::{self, CredentialOptions, Credentials, Target};

const CERTIFICATE: &str = "/etc/apicheck/client.crt";
const KEY: &str = "/etc/apicheck/client.key";
const TOKEN: &str = "/etc/apicheck/token";
const WAIT: Duration = Duration::from_secs(2);

/// Adds no option if nobody may ask, and otherwise those for an identity with no privileges.
pub fn choose(draft: &mut Draft, server: &ApiServer, target: &Target, trust: &CredentialOptions) {
    let observed = draft
        .live
        .then(|| anonymous_status(target, trust))
        .flatten();
    let why = match (observed, why_not_anonymous(&draft.root, server)) {
        (Some(200 | 500), _) => return,
        (_, Some(why)) => why,
        (Some(401 | 403), None) => "it has just refused one",
        (_, None) => return,
    };
    let need =
        format!("the apiserver does not answer anonymous probes ({why}), so the check needs");
    let Some(ca) = server.file("client-ca-file") else {
        draft.file("--token-file", Path::new(TOKEN));
        return draft.remark(format!(
            "{need} a token, as it takes no certificates: put one that is bound to no role in {TOKEN}"
        ));
    };
    draft.file("--cert", Path::new(CERTIFICATE));
    draft.file("--key", Path::new(KEY));
    if [CERTIFICATE, KEY]
        .iter()
        .all(|path| draft.root.exists(Path::new(path)))
    {
        return draft.remark(format!("{need} the certificate that is in {CERTIFICATE}"));
    }
    let key = ca_key(&draft.root, &ca);
    let place = if draft.root.exists(&key) {
        ""
    } else {
        ", where and when the CA's key exists"
    };
    let [ca, key] = [ca, key].map(|path| shell_word(&path.to_string_lossy()));
    draft.remark(format!(
        "{need} a certificate. Make one with no groups, as root{place}:
    mkdir -p /etc/apicheck
    (umask 077; openssl ecparam -name prime256v1 -genkey -noout -out {KEY})
    openssl req -new -key {KEY} -subj /CN=apicheck -out /etc/apicheck/client.csr
    echo extendedKeyUsage=clientAuth | openssl x509 -req -in /etc/apicheck/client.csr -extfile /dev/stdin \\
        -CA {ca} -CAkey {key} \\
        -set_serial \"0x$(openssl rand -hex 8)\" -days 3650 -sha256 -out {CERTIFICATE}"
    ));
    if allows_all(server) {
        draft.remark("with AlwaysAllow every certificate may do everything, so guard its key like an administrator's");
    }
}

/// Why the apiserver's settings rule anonymous probes out, if they do.
fn why_not_anonymous(root: &Root, server: &ApiServer) -> Option<&'static str> {
    let file = server
        .file("authentication-config")
        .and_then(|path| root.read(&path, MAX_FILE).ok());
    let top = file.and_then(|bytes| yaml::parse(&decode(&bytes)).ok());
    if let Some(anonymous) = top.as_ref().and_then(|top| top.get("anonymous")) {
        let paths = anonymous.get("conditions").map_or(&[][..], Node::items);
        let covers = paths.is_empty() || paths.iter().any(|it| it.text("path") == Some("/readyz"));
        if anonymous.text("enabled") != Some("true") || !covers {
            return Some("--authentication-config leaves /readyz out");
        }
    } else if server.flags.switch("anonymous-auth") == Some(false) {
        return Some("--anonymous-auth=false");
    }
    allows_all(server).then_some("the authorization mode AlwaysAllow turns them off")
}

/// AlwaysAllow is also what an apiserver does when it is told nothing.
fn allows_all(server: &ApiServer) -> bool {
    match server.flags.value("authorization-mode") {
        Some(modes) => modes.contains("AlwaysAllow"),
        None => !server.flags.is_partial && server.flags.get("authorization-config").is_none(),
    }
}

fn anonymous_status(target: &Target, trust: &CredentialOptions) -> Option<u16> {
    let credentials = Arc::new(Credentials::load(trust, &probe::files::read).ok()?);
    let (reply, _) = probe::fetch(target, &credentials, Instant::now() + WAIT, probe::MAX_BODY);
    Some(reply.ok()?.status)
}

/// cfssl keeps the key of `ca.pem` in `ca-key.pem`, and every other tool in `ca.key`.
fn ca_key(root: &Root, ca: &Path) -> PathBuf {
    let plain = ca.with_extension("key");
    match file_name(ca).strip_suffix(".pem") {
        Some(stem) if !root.exists(&plain) => ca.with_file_name(format!("{stem}-key.pem")),
        _ => plain,
    }
}
