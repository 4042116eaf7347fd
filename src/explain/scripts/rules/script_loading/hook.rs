//! Mistakes in a line that runs `apicheck notify`. Such a line is read, and never run.

use super::{SCRIPT_EXEC_FAILS, SCRIPT_USER};
use crate::cli;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Harm, Severity, Subject};
use crate::explain::fixes;
use crate::keepalived::config::HookOwner;
use crate::keepalived::vet::VettedHook;

pub(super) fn mistake(facts: &Facts, hook: &VettedHook) -> Option<Finding> {
    let (script, who) = (hook.vetted.script.as_ref()?, hook.vetted.identity.as_ref()?);
    let arguments = hook.vetted.command.as_ref()?.apicheck_arguments()?;
    let (command, options) = arguments.split_first()?;
    let parsed = (command == "notify").then(|| cli::notify::parse(options))??;
    let (keyword, line) = (&script.name, script.command_line());
    let finding = |kind: &'static FindingKind, severity, predicate: &str| {
        let message = format!("the `{keyword}` script {predicate}");
        let found = Finding::new(kind, Subject::Script(keyword.clone()), severity, message);
        found.harm(Harm::Later).at(line)
    };
    let effect = "so clients that are connected to this node hang when the VIP leaves it";
    let request = match parsed.request {
        Ok(request) => request,
        Err(mistake) => {
            let failure = mistake.outcome().failure?.describe();
            let error = finding(SCRIPT_EXEC_FAILS, Severity::Error, "has wrong arguments");
            let error = error.evidence(failure.message).evidence(effect);
            return Some(error.fix(failure.hint));
        }
    };
    if keyword == "notify" && facts.installation.version().uses_shell() {
        let why = "before 2.0, keepalived reads a whole `notify` line as one file name";
        let fix = "write the same command on three lines: `notify_backup`, `notify_fault` and `notify_stop`";
        let error = finding(SCRIPT_EXEC_FAILS, Severity::Error, "cannot be started");
        return Some(error.evidence(why).evidence(effect).fix(fix));
    }
    let known = facts.vips();
    if let Some(stranger) = request.vips.iter().find(|vip| !known.contains(vip)) {
        let instance = match &hook.owner {
            HookOwner::Instance(name) => facts.config()?.instance(name),
            _ => None,
        };
        let fix = match instance.map(|instance| &instance.addresses[..]) {
            Some([only]) if request.vips.len() == 1 => {
                fixes::substitute(line, &stranger.to_string(), &only.ip.to_string())
                    .then(fixes::reload(facts))
            }
            _ => Fix::from("give --vip the addresses that the instance holds"),
        };
        let predicate = "names the wrong address";
        let why = format!("no instance has {stranger}, {effect}");
        let warning = finding(SCRIPT_EXEC_FAILS, Severity::Warning, predicate);
        return Some(warning.evidence(why).fix(fix));
    }
    let (user, chosen) = (&who.user, &who.chosen);
    (who.uid != 0).then(|| {
        finding(SCRIPT_USER, Severity::Warning, "does not run as root")
            .evidence(format!("it runs as user `{user}`, because {chosen}"))
            .evidence(format!("only root can end connections, {effect}"))
            .fix("name the user `root` at the end of the line, after the closing quote")
    })
}
