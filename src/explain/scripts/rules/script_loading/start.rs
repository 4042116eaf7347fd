//! The words and the fix for a script that keepalived accepts, and then cannot start.

use super::{Case, SCRIPT_EXEC_FAILS};
use crate::explain::findings::{Finding, Fix};
use crate::explain::fixes;
use crate::explain::scripts::rules::file_access::{grant, modes};
use crate::format::text::shell_path;
use crate::keepalived::vet::{ExecFault, TreeEntry, Vetting};

impl Case<'_> {
    pub(super) fn cannot_start(&self, fault: &ExecFault) -> Option<Finding> {
        let (file, user) = (self.vetted.file.as_deref()?, self.user());
        let (shown, on_host) = (shell_path(file), shell_path(self.vetted.on_host(file)));
        let rewrite = |filter: &str| fixes::rewrite(&on_host, filter);
        // bash runs what is written for sh, so it suits a script that was not read.
        let is_for_sh = (self.check).is_some_and(|check| check.reading.bashism.is_none());
        let shell = if is_for_sh { "sh" } else { "bash" };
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
                format!("{user} may not read {}", modes(self.facts, entry)),
                self.make_runnable(entry)?,
            ),
            ExecFault::NoExecMount(point) => (
                format!(
                    "{shown} is under {}, which is mounted noexec",
                    shell_path(point)
                ),
                self.relocate(),
            ),
            ExecFault::NoCapability(name) => (
                format!("keepalived lacks CAP_{name}, so it cannot become {user}"),
                format!("add {name} to the capabilities of keepalived's container or unit").into(),
            ),
        };
        let message = format!("{} cannot be started", self.label);
        let finding = self
            .headline(SCRIPT_EXEC_FAILS, message)
            .evidence(why)
            .fix(fix);
        // An ACL may allow what the mode does not.
        if self.defect.outcome == Vetting::Unknown || matches!(fault, ExecFault::Unreadable(_)) {
            return Some(finding.inferred());
        }
        Some(finding)
    }

    pub(super) fn make_runnable(&self, file: &TreeEntry) -> Option<Fix> {
        let (who, on_host) = (
            self.vetted.identity.as_ref()?,
            self.vetted.on_host(&file.path),
        );
        Some(grant(self.facts, who, file, on_host, "rx"))
    }
}
