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
        let message = format!("{} cannot be started", self.label);
        let because = |why: String| self.headline(SCRIPT_EXEC_FAILS, message).evidence(why);
        let finding = match fault {
            ExecFault::CarriageReturn => {
                because(format!("the #! line of {shown} ends in a carriage return"))
                    .fix(rewrite("sed 's/\\r$//'"))
            }
            ExecFault::NoShebang => because(format!("the first line of {shown} is not a #! line"))
                .fix(rewrite(&format!("sed 's/\\r$//; 1i #!/bin/{shell}'"))),
            // An editor that writes one writes carriage returns too.
            ExecFault::ByteOrderMark => {
                because(format!("a byte order mark stands before the #! of {shown}"))
                    .fix(rewrite("sed '1s/^\\xef\\xbb\\xbf//; s/\\r$//'"))
            }
            ExecFault::NoInterpreter(path) => {
                let lack = format!("{} is missing or not executable", shell_path(path));
                because(format!("{shown} asks for an interpreter, and {lack}"))
                    .fix("install that interpreter where keepalived runs, or correct the #! line")
            }
            ExecFault::NoLoader(path) => {
                let path = shell_path(path);
                because(format!("{shown} needs the loader {path}, which is missing"))
                    .fix("use a statically linked build")
            }
            ExecFault::OtherMachine(cpu) => {
                because(format!("{shown} is built for {cpu}, and this node is not"))
                    .fix("install the build for this node's `uname -m`")
            }
            // An ACL may allow what the mode does not.
            ExecFault::Unreadable(entry) => {
                because(format!("{user} may not read {}", modes(self.facts, entry)))
                    .fix(self.make_runnable(entry)?)
                    .inferred()
            }
            ExecFault::NoExecMount(point) => {
                let point = shell_path(point);
                because(format!("{shown} is under {point}, which is mounted noexec"))
                    .fix(self.relocate())
            }
            ExecFault::NoCapability(name) => {
                let why = format!("keepalived lacks CAP_{name}, so it cannot become {user}");
                let fix =
                    format!("add {name} to the capabilities of keepalived's container or unit");
                because(why).fix(fix)
            }
        };
        match self.defect.outcome {
            Vetting::Unknown => Some(finding.inferred()),
            _ => Some(finding),
        }
    }

    pub(super) fn make_runnable(&self, file: &TreeEntry) -> Option<Fix> {
        let (who, path) = (self.vetted.identity.as_ref()?, &file.path);
        Some(grant(
            self.facts,
            who,
            file,
            self.vetted.on_host(path),
            "rx",
        ))
    }
}
