//! Every fault in how one component is set up, in its files and in its process.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::fault::{Fault, Faults, Impact, MAX_FAULTS, Remedy, quote};
use super::files::Files;
use super::named::Omitted;
use super::{syntax, values};
use crate::explain::finding::FindingId;
use crate::node::component::{Component, Setup};
use crate::node::problem::{Kind, Unread};
use crate::node::role::Role;
use crate::node::source::Sources;

/// What examining a setup needs besides the setup.
pub struct Examiner<'a> {
    pub sources: &'a Sources,
    pub omitted: Omitted,
    pub live: bool,
    pub now: u64,
    pub unread: Vec<Unread>,
}

impl Examiner<'_> {
    /// The faults, each with whether it is in effect: one in a file need not be in the process.
    pub fn faults(&mut self, component: &Component) -> Vec<(Fault, bool)> {
        let mut faults = Faults::new(self.sources, component);
        for problem in component.problems.all() {
            syntax::report(&mut faults, FindingId::UnitSyntax, problem);
        }
        self.check_program(&mut faults);
        self.check(&mut faults, &component.configured);
        let written = std::mem::take(&mut faults.found);
        let (Some(running), Some(process)) = (&component.running, &component.process) else {
            return written.into_iter().map(|fault| (fault, true)).collect();
        };
        self.check(&mut faults, running);
        let mut all = Vec::new();
        for mut fault in written {
            let twin =
                (faults.found.iter()).position(|it| it.finding.message == fault.finding.message);
            let in_effect = twin.map(|at| faults.found.remove(at)).is_some();
            if !in_effect {
                let note = format!(
                    "process {} was started with other options; this bites at the next restart",
                    process.pid
                );
                fault.finding.evidence.push(note);
            }
            all.push((fault, in_effect));
        }
        for mut fault in faults.found {
            let note = format!(
                "process {} has this, and the files that we read do not",
                process.pid
            );
            fault.finding.evidence.push(note);
            all.push((fault, true));
        }
        all
    }

    fn check(&mut self, faults: &mut Faults<'_>, setup: &Setup) {
        // A misread line leaves options stray, cut or absent, which is not news.
        let is_intact = !faults
            .found
            .iter()
            .any(|it| it.finding.id == FindingId::UnitSyntax && it.impact == Impact::Stops);
        let problems = setup.flags.problems.all();
        for problem in problems
            .iter()
            .filter(|it| is_intact || it.kind == Kind::Dashes)
        {
            syntax::report(faults, FindingId::FlagInvalid, problem);
        }

        let line = |fault: &Fault| {
            fault
                .finding
                .place
                .as_ref()
                .map(|it| (it.file.clone(), it.line))
        };
        let misread: Vec<_> = faults
            .found
            .iter()
            .filter(|it| it.impact == Impact::Stops)
            .map(line)
            .collect();
        let mut more = Faults::new(self.sources, faults.component);
        values::check(&mut more, setup, is_intact && problems.is_empty());
        if self.live
            && faults.component.role == Role::ApiServer
            && faults.component.process.is_none()
        {
            values::check_advertised(&mut more, &setup.flags);
        }
        let mut files = Files {
            setup,
            omitted: self.omitted,
            live: self.live,
            now: self.now,
            unread: &mut self.unread,
        };
        files.check(&mut more);
        let is_news = |fault: &Fault| is_intact || !misread.contains(&line(fault));
        faults.found.extend(more.found.into_iter().filter(is_news));
        faults.found.truncate(MAX_FAULTS);
    }

    /// A copy of a node seldom has its programs, so only a live one is asked.
    fn check_program(&self, faults: &mut Faults<'_>) {
        let Setup { program, view, .. } = &faults.component.configured;
        let Some(program) = program
            .as_ref()
            .filter(|it| self.live && it.starts_with('/') && it.is_known())
        else {
            return;
        };
        let metadata = view
            .outside(Path::new(&**program))
            .and_then(|it| view.root.metadata(&it));
        let (what, advice) = match metadata {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                ("does not exist", "correct the path, or install the program")
            }
            Ok(file) if file.permissions().mode() & 0o111 == 0 => {
                ("is not executable", "give it mode 0755")
            }
            _ => return,
        };
        let message = format!(
            "{}'s program {} {what}",
            faults.component.role.name(),
            quote(program)
        );
        faults.add(
            FindingId::FlagInvalid,
            Impact::Stops,
            message,
            program,
            Remedy::advice(advice),
        );
    }
}
