//! Checks that hold more power than reading `/readyz` takes.

use super::script_fixes::command_for;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::CheckFacts;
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
        if let Some(found) = too_powerful(examined) {
            let fix = least_identity(facts, examined).unwrap_or(LESSER_IDENTITY.into());
            findings.add(found.fix(fix));
        }
    }
}

fn too_powerful(examined: &CheckFacts) -> Option<Finding> {
    let warning = |predicate| examined.check.warning(CREDENTIAL_OVERPRIVILEGED, predicate);
    let holds_admin = warning("holds an administrator's key");
    let Some(client) = (examined.credentials.as_ref()).and_then(|files| files.client.as_ref())
    else {
        // Of a script, only the names of its files may be known.
        let is_used = |file: &&str| examined.uses.paths.contains(&file.into());
        let file = ADMIN_FILES.into_iter().find(is_used)?;
        let found = holds_admin.inferred().evidence(format!("it names {file}"));
        return examined.output.is_none().then_some(found);
    };
    let mut groups = client.subject.organisations();
    let found = match groups.find(|group| ADMIN_GROUPS.contains(group)) {
        Some(group) => {
            holds_admin.evidence(format!("the group {group} may do anything to the cluster"))
        }
        None if client.is_ca => warning("holds the key of a CA"),
        None => return None,
    };
    Some(found.evidence(format!("its certificate is {}", client.subject)))
}

/// Gives apicheck the access that `init` would, if it asks what `init` would have it ask.
fn least_identity(facts: &Facts, examined: &CheckFacts) -> Option<Fix> {
    let (script, probe) = (&examined.check, examined.probe.as_ref()?);
    let (profile, plan) = (facts.profile.as_ref()?, fixes::working_check(facts)?);
    let asks_the_same =
        plan.route == Route::ApiServer && probe.targets == profile.readyz.as_slice();
    // A new key would be root's alone.
    let may_read_key = examined.identity.uid == 0 || profile.identity.need.is_none();
    if !asks_the_same || !may_read_key {
        return None;
    }
    let edit = script.set_command(&command_for(script, &plan));
    let fix = fixes::run_all(&plan.preparations).then(edit);
    Some(fix.then(fixes::reload(facts)))
}
