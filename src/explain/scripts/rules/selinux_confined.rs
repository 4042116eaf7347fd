//! Checks that SELinux would stop, where no replay in the domain has shown what happens.

use std::path::Path;

use super::differs::DIFFERS_SELINUX;
use super::file_access::install;
use super::replayed::denied;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes::{reload, set_value};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::denials::AUDIT_LOG;
use crate::explain::scripts::observe::selinux::{BOOLEAN, UNCONFINED_DIRECTORY, USUAL_DOMAIN};
use crate::explain::scripts::observe::{Access, CheckFacts, Refused, Start};
use crate::format::text::{shell_path, shell_word};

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
    if let Some(policy) = &facts.scripts.selinux
        && let (None, Err(error)) = (&policy.entrance, &policy.last_denial)
    {
        findings.skip("SELinux denials", format!("{AUDIT_LOG}: {error}"));
    }
    for examined in facts.scripts.checks.iter() {
        let Some(access) = &examined.selinux else {
            continue;
        };
        if let Start::Refused(refused) = &access.start {
            findings.add(never_runs(facts, examined, access, refused));
        } else if is_stopped(examined, access) {
            findings.add(stopped(facts, examined, access));
        }
    }
}

/// Whether the policy closes something that the check uses, and no run has settled the matter.
///
/// A check that fails outside the domain too shows nothing about the domain.
fn is_stopped(examined: &CheckFacts, access: &Access) -> bool {
    (!access.closed_ports.is_empty() || access.closed_file.is_some())
        && examined.passes_under_keepalived() != Some(true)
        && (!examined.was_replayed_confined() || examined.incurable().is_some())
}

fn never_runs(facts: &Facts, examined: &CheckFacts, access: &Access, refused: &Refused) -> Finding {
    let fix = if access.file.starts_with(UNCONFINED_DIRECTORY) {
        Fix::from("a moved file keeps its old label. Give it the label of its directory:")
            .run(format!("restorecon -Rv {UNCONFINED_DIRECTORY}"))
    } else {
        permit(facts, examined, access, &[])
            .or("if the file was moved here and kept its old label:")
            .run(format!("restorecon -v {}", shell_path(&refused.path)))
    };
    let predicate = "never runs, because SELinux does not let keepalived execute it";
    let mut error = examined.finding(SELINUX_CONFINED, Severity::Error, predicate);
    error.broken = examined.check.guard_things(facts);
    error
        .evidence(refusal(access, refused))
        .evidence("so its failure cannot move the VIP")
        .fix(fix.then(reload(facts)))
}

fn stopped(facts: &Facts, examined: &CheckFacts, access: &Access) -> Finding {
    let predicate = match access.closed_ports.first() {
        Some(port) => format!("may not connect to port {port}"),
        None => "may not read a file that it uses".to_owned(),
    };
    // A script may do without a file that it names.
    let is_needed = !access.closed_ports.is_empty()
        || examined.probe.is_some()
        || examined.passes_under_keepalived() == Some(false);
    let found = examined.finding(SELINUX_CONFINED, Severity::error_if(is_needed), &predicate);
    let found = with_grounds(facts, examined, access, found);
    match access.context() {
        Some(_) => found,
        None => found.inferred(),
    }
}

/// For a check that has passed only outside the domain, because that could not be entered.
pub(super) fn judge_untried(
    facts: &Facts,
    examined: &CheckFacts,
    access: &Access,
    findings: &mut Findings,
) {
    let is_stopped = is_stopped(examined, access);
    let suspicion = match (&examined.real_runs, &access.policy.last_denial) {
        _ if is_stopped => None,
        (Some(runs), _) if !runs.passes && runs.is_settled => Some((Severity::Error, "fails")),
        (None, Ok(Some(_))) => Some((Severity::Warning, "may fail")),
        _ => None,
    };
    // The kernel can be asked about all that apicheck uses, and not all that a script does.
    let is_vouched_for =
        examined.passes_under_keepalived() == Some(true) || examined.probe.is_some();
    if suspicion.is_some() || is_stopped || !is_vouched_for {
        let why = "it cannot be entered, so the replay that passed ran outside it";
        findings.skip("replay in keepalived's SELinux domain", why);
    }
    if !is_vouched_for {
        findings.doubt("the check was not tried in its SELinux domain");
    }
    if let Some((severity, verb)) = suspicion {
        let predicate = format!("{verb} in the domain {}", access.policy.domain);
        let found = examined.finding(DIFFERS_SELINUX, severity, &predicate);
        findings.add(with_grounds(facts, examined, access, found.inferred()));
    }
}

/// Adds all that shows that the domain stops the check, and the fix.
fn with_grounds(facts: &Facts, examined: &CheckFacts, access: &Access, found: Finding) -> Finding {
    let (domain, denial) = (&access.policy.domain, access.policy.last_denial.iter());
    let logged = |denial| format!("the audit log shows {}", denied(denial));
    let enforces = format!("SELinux is set to enforce, and confines keepalived to {domain}");
    found
        .evidence_from([enforces, why_confined(access)])
        .evidence_from(refusals(access))
        .evidence_from(denial.flatten().map(logged))
        .evidence_from(examined.real_failure())
        .fix(permit(facts, examined, access, &access.closed_ports))
}

pub(super) fn why_confined(access: &Access) -> String {
    let file = access.file.display();
    match &access.file_type {
        Some(file_type) => format!("{file} is labelled {file_type}, so it stays in that domain"),
        None => format!("{file} is outside {UNCONFINED_DIRECTORY}"),
    }
}

fn refusal(access: &Access, refused: &Refused) -> String {
    let (domain, path) = (&access.policy.domain, refused.path.display());
    let (permission, file_type) = (refused.permission, &refused.file_type);
    format!("the kernel refuses {domain} `{permission}` on {path}, which is labelled {file_type}")
}

/// The ports and the file that the policy closes to the check.
pub(super) fn refusals(access: &Access) -> Vec<String> {
    let domain = &access.policy.domain;
    let closed = |port| match access.context() {
        Some(_) => format!("the kernel refuses {domain} a connection to port {port}"),
        None => format!("the usual policy closes port {port} while the boolean {BOOLEAN} is off"),
    };
    let file = (access.closed_file.as_ref()).map(|refused| refusal(access, refused));
    access.closed_ports.iter().map(closed).chain(file).collect()
}

/// Opens `ports`, if they are all that the check lacks. The other way is to run it unconfined.
pub(super) fn permit(facts: &Facts, examined: &CheckFacts, access: &Access, ports: &[u16]) -> Fix {
    let unconfined = unconfine(facts, examined, access).then(reload(facts));
    if ports.is_empty() || access.closed_file.is_some() || access.policy.domain != USUAL_DOMAIN {
        return unconfined;
    }
    let mut fix = Fix::from("give the port a label that keepalived may connect to:");
    for port in ports {
        fix = fix.run(format!("semanage port -a -t http_port_t -p tcp {port}"));
    }
    (fix.or("if the check needs more than the port:")).then(unconfined)
}

fn unconfine(facts: &Facts, examined: &CheckFacts, access: &Access) -> Fix {
    if access.is_own && access.file.starts_with(UNCONFINED_DIRECTORY) {
        let restore = format!("restorecon -v {}", shell_path(&access.file));
        return Fix::from("give the file its directory's label:").run(restore);
    }
    let (words, uses) = (examined.command.words(), &examined.uses);
    let advice =
        format!("start it from a file in {UNCONFINED_DIRECTORY}, where it is not confined");
    let (source, arguments) = match (words.as_deref(), uses.shell_script.as_deref()) {
        (Some([_, arguments @ ..]), _) if access.is_own => (&*access.file, arguments),
        // In `/bin/sh FILE`, the shell's label counts, so the file must be started itself.
        (Some([_, operand, arguments @ ..]), Some(script))
            if script == Path::new(operand) && uses.editable_script.is_some() =>
        {
            (script, arguments)
        }
        _ => return format!("put the command in a script, and {advice}").into(),
    };
    let Some((copy, is_there)) = &access.unconfined_copy else {
        return advice.into();
    };
    let mut fix = Fix::from(format!("{advice}:"));
    if !is_there {
        fix = fix.run(install(facts, &examined.identity, source, copy));
    }
    let fix = fix.run(format!("restorecon -R {UNCONFINED_DIRECTORY}"));
    let words = arguments.iter().map(|argument| shell_word(argument));
    let words: Vec<_> = [shell_path(copy)].into_iter().chain(words).collect();
    let operand = format!("\"{}\"", words.join(" "));
    match examined.check.line() {
        Some(line) => fix.then(set_value(line, "script", &operand)),
        None => (fix.say("write this in the vrrp_script block:")).text(format!("script {operand}")),
    }
}
