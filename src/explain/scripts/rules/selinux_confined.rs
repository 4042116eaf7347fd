//! Checks that SELinux would stop, where no replay in the domain has shown what happens.

use super::replayed::selinux::{grounds, permit, refusal, refusals};
use super::replayed::{denied, finding, real_failure};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes::reload;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::denials::AUDIT_LOG;
use crate::explain::scripts::observe::selinux::{
    Access, Policy, Refused, Start, UNCONFINED_DIRECTORY,
};
use crate::format::text::shell_path;

pub(crate) const SELINUX_CONFINED: &FindingKind = &FindingKind {
    id: "selinux-confined",
    harm: Harm::Now,
    meaning: "SELinux keeps the script from starting, from connecting to its port or from \
        reading a file that it names: keepalived runs it as `keepalived_t`, and a root shell is \
        not confined. The kernel is asked. With `--root`, this is inferred from labels.",
    advice: "For a port, run `semanage port -a -t http_port_t -p tcp PORT`. For more, put the real \
        file in `/usr/libexec/keepalived/`, run `restorecon` on it, and start it without a shell \
        in front.",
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
        } else if examined.is_stopped_by_selinux() {
            findings.add(stopped(facts, policy, examined, access));
        }
    }
}

fn never_runs(
    facts: &Facts,
    policy: &Policy,
    examined: &CheckFacts,
    access: &Access,
    refused: &Refused,
) -> Finding {
    let check = &examined.check;
    let mut fix =
        Fix::new().say("a moved file keeps its old label. Give it the label of its directory:");
    if access.file.starts_with(UNCONFINED_DIRECTORY) {
        fix = fix
            .run(format!("restorecon -Rv {UNCONFINED_DIRECTORY}"))
            .then(reload(facts));
    } else {
        let restore = format!("restorecon -v {}", shell_path(&refused.path));
        fix = permit(facts, check, access, &[])
            .or("if the file was moved here and kept its old label:")
            .run(restore)
            .then(reload(facts));
    }
    let predicate = "never runs, because SELinux does not let keepalived execute it";
    let mut error = finding(check, SELINUX_CONFINED, Severity::Error, predicate);
    error.broken = super::replayed::guards(facts, check.name());
    error
        .evidence(refusal(policy, refused))
        .evidence("so its failure cannot move the VIP")
        .fix(fix)
}

fn stopped(facts: &Facts, policy: &Policy, examined: &CheckFacts, access: &Access) -> Finding {
    let check = &examined.check;
    let predicate = match access.closed_ports.first() {
        Some(port) => format!("may not connect to port {port}"),
        None => "may not read a file that it uses".to_owned(),
    };
    // A script may do without a file that it names.
    let is_needed = !access.closed_ports.is_empty()
        || examined.probe.is_some()
        || examined.passes_under_keepalived() == Some(false);
    let mut error = finding(
        check,
        SELINUX_CONFINED,
        Severity::error_if(is_needed),
        &predicate,
    );
    error.evidence.extend(grounds(policy, access));
    error.evidence.extend(refusals(policy, access));
    if let Ok(Some(denial)) = &policy.last_denial {
        error = error.evidence(format!("the audit log shows {}", denied(denial)));
    }
    error.evidence.extend(real_failure(examined));
    if !access.is_from_kernel() {
        error = error.inferred();
    }
    let only_ports = access
        .closed_file
        .as_ref()
        .map_or(&access.closed_ports[..], |_| &[]);
    error.fix(permit(facts, check, access, only_ports))
}
