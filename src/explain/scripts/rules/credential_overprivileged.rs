//! Checks that hold more power than reading `/readyz` takes.

use std::path::Path;

use super::replayed::finding;
use super::script_fixes::command_for;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::credentials::Certificates;
use crate::explain::scripts::observe::checks::{Check, CheckFacts};
use crate::format::x509::Certificate;
use crate::node::profile::Route;

pub(crate) const CREDENTIAL_OVERPRIVILEGED: &FindingKind = &FindingKind {
    id: "credential-overprivileged",
    harm: Harm::Later,
    meaning: "The check holds a cluster administrator's credential or a CA's key. Reading \
        `/readyz` takes no privileges.",
    advice: "Probe anonymously, or with a client certificate that has no groups.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CREDENTIAL_OVERPRIVILEGED],
    judge,
};

/// The groups that Kubernetes and kubeadm bind to `cluster-admin`.
const ADMIN_GROUPS: [&str; 2] = ["system:masters", "kubeadm:cluster-admins"];
/// kubeadm's files that hold such a credential.
const ADMIN_FILES: [&str; 3] = [
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/pki/ca.key",
];
const LESSER_IDENTITY: &str = "probe anonymously, or with a certificate that has no groups; \
    `apicheck init` prints a check with the fewest rights that work";

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        let check = &examined.check;
        let found = match &examined.credentials {
            Some(Certificates {
                client: Some(client),
                ..
            }) => by_certificate(check, client),
            _ if examined.output.is_none() => by_file_name(check),
            _ => None,
        };
        if let Some(found) = found {
            findings
                .add(found.fix(least_identity(facts, examined).unwrap_or(LESSER_IDENTITY.into())));
        }
    }
}

fn by_certificate(check: &Check, client: &Certificate) -> Option<Finding> {
    let mut groups = client.subject.organisations();
    let finding = match groups.find(|group| ADMIN_GROUPS.contains(group)) {
        Some(group) => too_powerful(check, "an administrator's key")
            .evidence(format!("the group {group} may do anything to the cluster")),
        None if client.is_ca => too_powerful(check, "the key of a CA"),
        None => return None,
    };
    Some(finding.evidence(format!("its certificate is {}", client.subject)))
}

fn by_file_name(check: &Check) -> Option<Finding> {
    let is_used = |file: &&str| check.uses.paths.iter().any(|path| path == Path::new(file));
    let file = ADMIN_FILES.into_iter().find(is_used)?;
    let finding = too_powerful(check, "an administrator's key").inferred();
    Some(finding.evidence(format!("it names {file}")))
}

fn too_powerful(check: &Check, power: &str) -> Finding {
    let predicate = format!("holds {power}");
    finding(
        check,
        CREDENTIAL_OVERPRIVILEGED,
        Severity::Warning,
        &predicate,
    )
}

/// Gives apicheck the access that `init` would, if it asks what `init` would have it ask.
fn least_identity(facts: &Facts, examined: &CheckFacts) -> Option<Fix> {
    let (check, probe) = (&examined.check, examined.probe.as_ref()?);
    let (profile, plan) = (facts.profile.as_ref()?, fixes::working_check(facts)?);
    let asks_the_same =
        plan.route == Route::ApiServer && probe.targets == profile.readyz.as_slice();
    // A new key would be root's alone.
    let may_read_key = check.identity.uid == 0 || profile.identity.need.is_none();
    if !asks_the_same || !may_read_key {
        return None;
    }
    let script = facts.scripts.configured.named(check.name())?;
    let edit = script.set_command(&command_for(script, &plan));
    Some(
        fixes::run_all(&plan.preparations)
            .then(edit)
            .then(fixes::reload(facts)),
    )
}
