//! One more run of a shell script that fails everywhere, under `-x`, to see which line fails.
//!
//! The trace may hold any secret that the script reads, so it is never shown.

use std::ffi::OsString;

use super::compare::MAX_RUNS;
use super::{Conclusion, Replay, attempt};
use crate::explain::watchdog::{READING, Watchdog};
use crate::keepalived::shell::SHELLS;
use crate::keepalived::vet::Shebang;
use crate::node::root::{Root, file_name};
use crate::sys::spawn::{self, Program};

impl Replay {
    /// `None` if it is no shell script, or may not be run again.
    pub(crate) fn run_traced(&mut self, watchdog: &Watchdog) -> Option<String> {
        // Reruns were announced if there has been one.
        let may_rerun = (2..MAX_RUNS).contains(&self.runs) && !self.first.run.timed_out;
        if !may_rerun || !matches!(self.conclusion, Conclusion::Fails(_)) {
            return None;
        }
        let mut context = self.contexts.keepalived.clone();
        let program = self.traced(&attempt::root_of(&context))?;
        // A security module goes by the file that is started, which is now the shell.
        (context.sandbox.selinux, context.sandbox.apparmor) = (None, None);
        // This reaches the bash scripts that a wrapper starts.
        context.environment.push("SHELLOPTS=xtrace".into());
        watchdog.stage("the traced replay", self.limit + spawn::OVERRUN + READING);
        let attempt = attempt::run(&program, &context, self.limit).ok()?;
        self.runs += 1;
        // The trace can change what a script reads back, and with that the way that it takes.
        let is_same = attempt.run.end == self.first.run.end;
        is_same.then(|| String::from_utf8_lossy(&attempt.run.output).into_owned())
    }

    fn traced(&self, root: &Root) -> Option<Program> {
        let mut path = self.program.path.clone()?;
        let mut argv: Vec<OsString> = vec![path.clone().into()];
        if SHELLS.contains(&file_name(&path)) {
            argv.push("-x".into());
        } else {
            let shebang = Shebang::read(root, &path);
            let shebang = shebang.filter(|line| SHELLS.contains(&line.program()))?;
            argv = vec![shebang.interpreter.clone().into()];
            argv.extend(shebang.argument.split_whitespace().map(OsString::from));
            argv.extend(["-x".into(), path.into()]);
            path = shebang.interpreter;
        }
        argv.extend(self.program.argv.iter().skip(1).cloned());
        Some(Program {
            path: Some(path),
            argv,
        })
    }
}
