//! One more run of a shell script that fails everywhere, under `-x`, to see which line fails.
//!
//! The trace may hold any secret that the script reads, so it is never shown.

use std::ffi::OsString;

use super::compare::MAX_RUNS;
use super::{Attempt, Conclusion, Replay, attempt};
use crate::explain::watchdog::{READING, Watchdog};
use crate::keepalived::shell::SHELLS;
use crate::keepalived::vet::Shebang;
use crate::node::root::{Root, file_name};
use crate::sys::spawn::{self, Program};

impl Replay {
    /// Sets `traced`, unless it is no shell script or may not be run again.
    pub(crate) fn run_traced(&mut self, watchdog: &Watchdog) {
        // Reruns were announced if there has been one.
        let may_rerun = (2..MAX_RUNS).contains(&self.runs) && !self.first.run.timed_out;
        if !may_rerun || !matches!(self.conclusion, Conclusion::Fails) {
            return;
        }
        let mut context = self.contexts.keepalived.clone();
        let Some(program) = self.with_tracing(&attempt::root_of(&context)) else {
            return;
        };
        // A security module goes by the file that is started, which is now the shell.
        (context.sandbox.selinux, context.sandbox.apparmor) = (None, None);
        // This reaches the bash scripts that a wrapper starts.
        context.environment.push("SHELLOPTS=xtrace".into());
        watchdog.stage("the traced replay", self.limit + spawn::OVERRUN + READING);
        if let Ok(Attempt { run, .. }) = attempt::run(&program, &context, self.limit) {
            self.runs += 1;
            // The trace can change what a script reads back, and with that the way that it takes.
            let is_same = run.end == self.first.run.end;
            self.traced = is_same.then(|| String::from_utf8_lossy(&run.output).into_owned());
        }
    }

    fn with_tracing(&self, root: &Root) -> Option<Program> {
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
        let path = Some(path);
        Some(Program { path, argv })
    }
}
