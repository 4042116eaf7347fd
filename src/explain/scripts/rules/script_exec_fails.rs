//! Scripts that keepalived accepts, and then cannot start.

use super::script_loading::modes;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::text::shell_path;
use crate::keepalived::vet::{Defect, ExecFault, Fault, Outcome};

pub(crate) const SCRIPT_EXEC_FAILS: &Kind = &Kind {
    id: "script-exec-fails",
    harm: Harm::Now,
    meaning: "The script cannot be started: its `#!` line is absent, ends in a carriage return or \
        names no interpreter that exists. keepalived 2.x counts that as success.",
    advice: "Start the file with a `#!` line that names an installed interpreter, and save it \
        with Unix line ends.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_EXEC_FAILS],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        let defects = script.vetted.defects.iter();
        findings.extend(defects.filter_map(|defect| finding(facts, script, defect)));
    }
}

fn finding(facts: &Facts, script: &ScriptFacts, defect: &Defect) -> Option<Finding> {
    let Fault::Exec(fault) = &defect.fault else {
        return None;
    };
    let (file, user) = (
        script.vetted.file.as_deref()?,
        &script.vetted.identity.as_ref()?.user,
    );
    let (shown, on_host) = (shell_path(file), fixes::host_path(facts, file));
    let rewrite = |filter: &str| fixes::rewrite(&on_host, filter);
    let shell = if script.reading.bashism.is_some() {
        "bash"
    } else {
        "sh"
    };
    let (why, fix) = match fault {
        ExecFault::CarriageReturn => (
            format!("the #! line of {shown} ends in a carriage return"),
            rewrite("sed 's/\\r$//'"),
        ),
        ExecFault::NoShebang => (
            format!("the first line of {shown} is not a #! line"),
            rewrite(&format!("sed 's/\\r$//; 1i #!/bin/{shell}'")),
        ),
        ExecFault::ByteOrderMark => (
            format!("a byte order mark stands before the #! of {shown}"),
            // An editor that writes one writes carriage returns too.
            rewrite("sed '1s/^\\xef\\xbb\\xbf//; s/\\r$//'"),
        ),
        ExecFault::NoInterpreter(path) => (
            format!(
                "{shown} asks for an interpreter, and {} is missing or not executable",
                shell_path(path)
            ),
            "install that interpreter where keepalived runs, or correct the #! line".into(),
        ),
        ExecFault::NoLoader(path) => (
            format!(
                "{shown} needs the loader {}, which is missing",
                shell_path(path)
            ),
            "use a statically linked build".into(),
        ),
        ExecFault::OtherMachine(machine) => (
            format!("{shown} is built for {machine}, and this node is not"),
            "install the build for this node's `uname -m`".into(),
        ),
        ExecFault::Unreadable(entry) => (
            format!("{user} may not read {}", modes(facts, entry)),
            Fix::new().run(format!("chmod 755 {on_host}")),
        ),
        ExecFault::NoExecMount(point) => (
            format!(
                "{shown} is under {}, which is mounted noexec",
                shell_path(point)
            ),
            "move the file to /usr/libexec/keepalived".into(),
        ),
        ExecFault::NoCapability(name) => (
            format!("keepalived lacks CAP_{name}, so it cannot become {user}"),
            format!("add {name} to the capabilities of keepalived's container or unit").into(),
        ),
    };
    let message = format!("{} cannot be started", script.name());
    let finding = script
        .finding(SCRIPT_EXEC_FAILS, Severity::Error, message)
        .evidence(why)
        .evidence(consequence(script, defect))
        .fix(fix)
        .breaks(if script.vetted.always_passes() {
            super::replayed::guards(facts, script.name())
        } else {
            vec![Thing::Check(script.name().to_owned())]
        });
    // An ACL may allow what the mode does not.
    if defect.outcome == Outcome::Unknown || matches!(fault, ExecFault::Unreadable(_)) {
        return Some(finding.inferred());
    }
    Some(finding)
}

/// What keepalived makes of a script that does not get going.
pub(crate) fn consequence(script: &ScriptFacts, defect: &Defect) -> String {
    let name = script.name();
    match defect.outcome {
        Outcome::ExecFails if script.vetted.always_passes() => {
            format!("keepalived counts that as success, so {name} always passes")
        }
        Outcome::Unknown => "keepalived counts that as success, unless it was built with libmagic \
            and hands the file to a shell"
            .to_owned(),
        _ => format!("so {name} fails on every run"),
    }
}
