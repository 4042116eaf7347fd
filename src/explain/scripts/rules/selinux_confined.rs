//! Checks that SELinux would stop, where no replay in the domain has shown what happens.

use super::replayed::selinux::{grounds, refusal, unconfine};
use super::replayed::{denied, finding, real_failure};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::fixes::reload;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::denials::AUDIT_LOG;
use crate::explain::scripts::observe::replay::Conclusion;
use crate::explain::scripts::observe::selinux::{
    Access, BOOLEAN, Policy, Refused, Start, UNCONFINED_DIRECTORY,
};
use crate::format::text::shell_path;

pub(crate) const SELINUX_CONFINED: &Kind = &Kind {
    id: "selinux-confined",
    harm: Harm::Now,
    meaning: "SELinux keeps the script from starting, from connecting to its port or from \
        reading a file that it names: keepalived runs it as `keepalived_t`, and a root shell is \
        not confined. The kernel is asked. With `--root`, this is inferred from labels.",
    advice: "Put the real file in `/usr/libexec/keepalived/`, run `restorecon` on it, and \
        start it without a shell in front. For a port alone, `setsebool -P \
        keepalived_connect_any on` does too.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SELINUX_CONFINED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(policy) = &facts.scripts.selinux else {
        return;
    };
    if let (None, Err(error)) = (&policy.entrance, &policy.last_denial) {
        findings.skip("SELinux denials", format!("{AUDIT_LOG}: {error}"));
    }
    for examined in facts.scripts.checks.iter() {
        let Some(access) = &examined.selinux else {
            continue;
        };
        if let Start::Refused(refused) = &access.start {
            findings.add(never_runs(facts, policy, examined, access, refused));
        } else if is_stopped(examined) {
            findings.add(stopped(facts, policy, examined, access));
        }
    }
}

/// Whether the policy closes something that the check uses, and no run has settled the matter.
///
/// A check that fails outside the domain too shows nothing about the domain.
pub(crate) fn is_stopped(examined: &CheckFacts) -> bool {
    let is_closed = (examined.selinux.as_ref())
        .is_some_and(|access| access.closed_port.is_some() || access.closed_file.is_some());
    let fails_everywhere = (examined.replay.as_ref())
        .is_ok_and(|replay| matches!(replay.conclusion, Conclusion::Fails(_)));
    is_closed
        && examined.passes_under_keepalived() != Some(true)
        && (!examined.was_replayed_confined() || fails_everywhere)
}

fn never_runs(
    facts: &Facts,
    policy: &Policy,
    examined: &CheckFacts,
    access: &Access,
    refused: &Refused,
) -> Finding {
    let check = &examined.check;
    let fix = if access.file.starts_with(UNCONFINED_DIRECTORY) {
        let words = "a moved file keeps its old label; give it its directory's:";
        let restore = format!("restorecon -Rv {UNCONFINED_DIRECTORY}");
        Fix::new().say(words).run(restore).then(reload(facts))
    } else {
        let restore = format!("restorecon -v {}", shell_path(&refused.path));
        unconfine(facts, check, access, false)
            .or("if the file was moved here and kept its old label:")
            .run(restore)
            .then(reload(facts))
    };
    let predicate = "never runs, as SELinux forbids its file";
    let mut error = finding(check, SELINUX_CONFINED, Severity::Error, predicate);
    error.broken = super::replayed::guards(facts, check.name());
    error
        .evidence(refusal(policy, refused))
        .evidence("so its failure cannot move the VIP")
        .fix(fix)
}

fn stopped(facts: &Facts, policy: &Policy, examined: &CheckFacts, access: &Access) -> Finding {
    let (check, domain) = (&examined.check, &policy.domain);
    let predicate = match access.closed_port {
        Some(port) => format!("may not connect to port {port}"),
        None => "may not read a file that it uses".to_owned(),
    };
    // A script may do without a file that it names.
    let is_needed = access.closed_port.is_some()
        || examined.probe.is_some()
        || examined.passes_under_keepalived() == Some(false);
    let mut error = finding(
        check,
        SELINUX_CONFINED,
        Severity::error_if(is_needed),
        &predicate,
    );
    error.evidence.extend(grounds(policy, access));
    if let Some(port) = access.closed_port {
        error = error.evidence(match policy.connects_anywhere {
            _ if access.is_from_kernel() => {
                format!("the kernel refuses {domain} a connection to port {port}")
            }
            Some(_) => format!("the boolean {BOOLEAN} is off"),
            None => format!("the boolean {BOOLEAN} is taken to be off, its default"),
        });
    }
    let closed_file = access.closed_file.as_ref();
    error
        .evidence
        .extend(closed_file.map(|refused| refusal(policy, refused)));
    if let Ok(Some(denial)) = &policy.last_denial {
        error = error.evidence(format!("the audit log shows {}", denied(denial)));
    }
    error.evidence.extend(real_failure(examined));
    if !access.is_from_kernel() {
        error = error.inferred();
    }
    error.fix(unconfine(facts, check, access, closed_file.is_none()))
}
