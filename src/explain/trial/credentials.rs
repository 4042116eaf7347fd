//! Whether a check's certificates are too powerful, or about to expire.

use std::path::Path;

use crate::explain::check::Check;
use crate::explain::finding::{Finding, FindingId, Severity};
use crate::explain::trace::{Trace, list, text};
use crate::format::time::{seconds, span, timestamp};
use crate::node::root::Root;
use crate::probe::failure::FileFault;
use crate::probe::{CredentialOptions, Credentials, files};
use crate::reason::Reason;
use crate::report::state::EXPIRY_NOTICE;

/// The groups that Kubernetes and kubeadm bind to `cluster-admin`.
const ADMIN_GROUPS: [&str; 2] = ["system:masters", "kubeadm:cluster-admins"];
/// kubeadm's files that hold such a credential.
const ADMIN_FILES: [&str; 3] = [
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/pki/ca.key",
];
const LESSER_IDENTITY: &str = "probe anonymously, or with a certificate that has no groups; \
    `apicheck init` prints the least identity that works";

/// The credentials that these options name inside `root`, if we can read them.
pub fn load(root: &Root, options: &CredentialOptions) -> Option<Credentials> {
    let read = |path: &Path| {
        root.read(path, files::MAX_FILE)
            .map_err(|error| FileFault::Unreadable {
                error: error.to_string(),
            })
    };
    Credentials::load(options, &read).ok()
}

/// The finding for a client certificate that can do more than read `/readyz`.
pub fn overprivileged(check: &Check, credentials: &Credentials) -> Option<Finding> {
    let client = credentials.client()?;
    let mut groups = client.subject.organisations();
    let power = match groups.find(|group| ADMIN_GROUPS.contains(group)) {
        Some(group) => format!("a cluster administrator's key (group {group})"),
        None if client.is_ca => "the key of a certificate authority".to_owned(),
        None => return None,
    };
    let finding = too_powerful(check, &power);
    Some(finding.evidence(format!("its certificate is {}", client.subject)))
}

/// The same for another script, from the files that its text names.
pub fn overprivileged_script(check: &Check, text: &str) -> Option<Finding> {
    let file = ADMIN_FILES.iter().find(|file| text.contains(*file))?;
    Some(too_powerful(check, file).inferred())
}

fn too_powerful(check: &Check, power: &str) -> Finding {
    let message = format!(
        "{} holds {power}, which a health check does not need",
        check.name()
    );
    let id = FindingId::CredentialOverprivileged;
    check
        .finding(id, Severity::Warning, message)
        .fix(LESSER_IDENTITY)
}

/// A finding for each certificate that the check relies on and that ends within 30 days.
///
/// Without a trace, only those in the check's own files are known.
pub fn expiring(
    credentials: Option<&Credentials>,
    trace: Option<&Trace>,
    now: u64,
) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Some(trace) = trace {
        for it in list(&trace.json["certificates"]) {
            let end = humantime::parse_rfc3339(text(&it["not_after"])).map_or(u64::MAX, seconds);
            // One that has expired and fails the check is reported as that failure.
            if end >= now || trace.reason == Reason::Ok {
                found.extend(expiry(text(&it["role"]), text(&it["subject"]), end, now));
            }
        }
    } else if let Some(credentials) = credentials {
        let ca = credentials.cas().iter().max_by_key(|ca| ca.not_after);
        for (role, it) in [("client", credentials.client()), ("ca", ca)] {
            found
                .extend(it.and_then(|it| expiry(role, &it.subject.to_string(), it.not_after, now)));
        }
    }
    found
}

fn expiry(role: &str, subject: &str, end: u64, now: u64) -> Option<Finding> {
    let when = match end.checked_sub(now) {
        Some(EXPIRY_NOTICE..) => return None,
        Some(left) => format!("expires in {}", span(left)),
        None => format!("expired {} ago", span(now - end)),
    };
    let (role, fix) = match role {
        "server" => (
            role,
            "renew it and restart the server; on kubeadm:\nkubeadm certs renew all",
        ),
        "client" => (
            role,
            "issue a new one; the check reads it afresh on every run",
        ),
        _ => (
            "CA",
            "rotate the cluster's CA, which `kubeadm certs renew` does not do",
        ),
    };
    let message = format!("the {role} certificate {subject} {when}");
    let finding = Finding::new(FindingId::CertExpiring, Severity::Warning, message);
    Some(
        finding
            .evidence(format!("it is valid until {}", timestamp(end)))
            .fix(fix),
    )
}
