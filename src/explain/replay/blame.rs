//! Puts the result of a replay into words.

use std::ffi::OsStr;

use super::difference::{Difference, variable};
use super::{Attempt, Contexts, Replay, Verdict, root_of};
use crate::explain::check::Check;
use crate::explain::finding::{Finding, FindingId, Severity, as_fix};
use crate::explain::trace::Trace;
use crate::format::text::{clip, shell_word};
use crate::format::time::millis;
use crate::keepalived::accounts::Accounts;
use crate::reason::Reason;
use crate::sys::spawn::End;

/// How many of a script's last lines are shown.
const OUTPUT_LINES: usize = 8;
const OUTPUT_WIDTH: usize = 300;

/// A replay with all that is needed to explain it.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    /// What ran.
    pub check: &'a Check<'a>,
    /// Where it ran.
    pub contexts: &'a Contexts,
    /// What came of it.
    pub replay: &'a Replay,
    /// For the names of groups.
    pub accounts: &'a Accounts,
    /// What apicheck said in keepalived's context, shown in place of its JSON.
    pub trace: Option<&'a Trace>,
}

/// One difference, in words.
struct Blame {
    id: FindingId,
    /// Follows "fails under keepalived, where".
    clause: String,
    /// Follows "it passes with".
    remedy: String,
    evidence: Option<String>,
    fix: String,
}

impl Case<'_> {
    /// The findings, the one with the script's output first.
    pub fn findings(&self) -> Vec<Finding> {
        match &self.replay.verdict {
            Verdict::Passes => Vec::new(),
            Verdict::Fails(in_shell) => vec![self.failure(in_shell.as_ref())],
            Verdict::Differs { needs, proven } => self.differences(needs, *proven),
            Verdict::Flaky => {
                let message = "both passed and failed in the same context";
                vec![self.error(FindingId::CheckFlaky, message)]
            }
        }
    }

    /// The line of the checklist. A pass has no finding, so its output is shown here.
    pub fn summary(&self) -> String {
        let (first, manner) = (&self.replay.first, self.manner());
        match (first.passed(), self.trace) {
            (true, None) => transcript(&format!("passes {manner}"), first),
            (true, Some(trace)) if trace.reason != Reason::Ok => {
                format!("passes {manner}, tolerating {}", trace.said())
            }
            (true, _) => format!("passes {manner}: {first}"),
            (false, _) => format!("fails {manner}: {first}"),
        }
    }

    fn manner(&self) -> &'static str {
        match self.contexts.faithful {
            true => "as keepalived runs it",
            false => "as keepalived runs it, but as you",
        }
    }

    fn failure(&self, in_shell: Option<&Attempt>) -> Finding {
        let first = &self.replay.first;
        let finding = match (first.run.end, self.trace) {
            (End::NotStarted(errno), _) => return self.not_started(errno),
            (_, None) if first.run.timed_out => {
                let limit = millis(self.check.limit);
                let message = format!("is still running after keepalived's timeout of {limit}");
                let mut finding = self.error(FindingId::ScriptTimeout, &message);
                let trap = "it catches SIGTERM and exits 0, which keepalived 2.x counts as a pass";
                (finding.evidence).extend((first.run.end == End::Exit(0)).then(|| trap.to_owned()));
                finding
            }
            (_, Some(trace)) => {
                let message = format!("{} fails with {}", self.check.name(), trace.said());
                let id = match first.run.timed_out {
                    true => FindingId::ScriptTimeout,
                    false => FindingId::CheckFails,
                };
                let finding = self.check.finding(id, Severity::Error, message);
                return finding.fix(trace.fix());
            }
            _ if in_shell.is_none() || self.replay.refusal.is_some() => {
                self.error(FindingId::CheckFails, "fails under keepalived")
            }
            _ => self.error(FindingId::CheckFails, "fails in your shell too"),
        };
        match in_shell {
            Some(attempt) if attempt.output.trim() == first.output.trim() => {
                finding.evidence(format!("in your shell: {attempt}"))
            }
            Some(attempt) => finding.evidence(transcript("in your shell", attempt)),
            None => finding,
        }
    }

    fn not_started(&self, errno: i32) -> Finding {
        let file = self.check.file();
        let id = match errno {
            libc::EACCES => FindingId::ScriptNotExecutable,
            // The kernel says the same of a missing interpreter.
            libc::ENOENT if !root_of(&self.contexts.keepalived).exists(&file) => {
                FindingId::ScriptMissing
            }
            _ => FindingId::ScriptExecFails,
        };
        self.error(id, &format!("cannot be started from {}", file.display()))
    }

    fn differences(&self, needs: &[Difference], proven: bool) -> Vec<Finding> {
        let blames: Vec<_> = needs.iter().map(|it| self.blame(it)).collect();
        let remedies: Vec<_> = blames.iter().map(|blame| blame.remedy.as_str()).collect();
        let (remedies, runs) = (remedies.join(" and "), self.replay.runs);
        let proof = match proven {
            true => format!("with {remedies} and nothing else changed, it passes ({runs} runs)"),
            false => {
                format!("with {remedies} it passed; {runs} runs could not narrow or confirm that")
            }
        };
        let mut findings: Vec<Finding> = Vec::new();
        for blame in blames {
            if let Some(same) = findings.iter_mut().find(|it| it.id == blame.id) {
                if proven {
                    same.message += &format!(" and {}", blame.clause);
                    same.evidence.extend(blame.evidence);
                    same.fix = same.fix.take().map(|fix| format!("{fix}\n{}", blame.fix));
                }
                continue;
            }
            let mut message = "passes in your shell and fails under keepalived".to_owned();
            if proven || needs.len() == 1 {
                message += &format!(", where {}", blame.clause);
            }
            let mut finding = self
                .error(blame.id, &message)
                .evidence(&proof)
                .fix(blame.fix);
            if !findings.is_empty() {
                finding.evidence.remove(0);
            }
            finding.evidence.extend(blame.evidence);
            findings.push(if proven { finding } else { finding.inferred() });
        }
        findings
    }

    fn blame(&self, difference: &Difference) -> Blame {
        let (theirs, ours) = (&self.contexts.keepalived, &self.contexts.shell);
        let user = &self.check.identity.user;
        let blame = |id: FindingId, clause: String, remedy: &str, fix: Option<String>| Blame {
            id,
            clause,
            remedy: remedy.to_owned(),
            evidence: None,
            fix: fix.unwrap_or_else(|| as_fix(id.advice())),
        };
        match difference {
            Difference::Variable(name) => self.blame_variable(name),
            Difference::PathEntry(directory) => {
                let directory = shell_word(&directory.to_string_lossy());
                let path = variable(theirs, OsStr::new("PATH")).unwrap_or_default();
                let fix = format!(
                    "call programs by their absolute paths, or start the script with:\n\
                     export PATH={directory}:$PATH"
                );
                let (clause, remedy) = (
                    format!("PATH lacks {directory}"),
                    format!("{directory} on PATH"),
                );
                Blame {
                    evidence: Some(format!("keepalived's PATH: {}", path.display())),
                    ..blame(FindingId::DiffersEnv, clause, &remedy, Some(fix))
                }
            }
            Difference::Group(gid) => {
                let group = self.accounts.group_with_gid(*gid);
                let group = group.map_or_else(|| gid.to_string(), |group| group.name);
                let clause = format!("{user} is not in the group {group}");
                let fix = format!("in the vrrp_script block, below `script`:\nuser {user} {group}");
                let why = "keepalived drops supplementary groups, so `usermod -aG` has no effect";
                let remedy = format!("the group {group}");
                Blame {
                    evidence: Some(why.to_owned()),
                    ..blame(FindingId::DiffersUser, clause, &remedy, Some(fix))
                }
            }
            Difference::User => {
                let chosen = &self.check.identity.chosen;
                let clause = format!("it runs as {user}, not root, because {chosen}");
                let fix = format!(
                    "let {user} read what the check needs, or in the vrrp_script block, below \
                     `script`:\nuser root"
                );
                blame(FindingId::DiffersUser, clause, "the user root", Some(fix))
            }
            Difference::Cwd => {
                let clause = format!("the working directory is {}", theirs.cwd.display());
                let cwd = shell_word(&ours.cwd.to_string_lossy());
                let fix = format!("use absolute paths, or start the script with:\ncd {cwd}");
                let remedy = format!("the directory {cwd}");
                blame(FindingId::DiffersCwd, clause, &remedy, Some(fix))
            }
            Difference::Umask => {
                let clause = format!("the umask is {:04o}", theirs.umask);
                let remedy = format!("umask {:04o}", ours.umask);
                let fix = format!("start the script with:\n{remedy}");
                blame(FindingId::DiffersUmask, clause, &remedy, Some(fix))
            }
            Difference::Terminal => {
                let clause = "it has no terminal".to_owned();
                blame(FindingId::DiffersTty, clause, "a terminal", None)
            }
            Difference::Network => {
                let clause = "it is in another network namespace".to_owned();
                let fix = "give keepalived the host's network (`hostNetwork: true`), or probe an \
                           address that its namespace can reach";
                let id = FindingId::DiffersNamespace;
                blame(id, clause, "your network", Some(fix.to_owned()))
            }
            Difference::Sandbox => {
                let clause = "it is in a container or sandbox".to_owned();
                let fix = "mount what the check needs into keepalived's container, at the same \
                           path, or loosen the unit's sandbox";
                let remedy = "your files, processes and capabilities";
                blame(
                    FindingId::DiffersNamespace,
                    clause,
                    remedy,
                    Some(fix.to_owned()),
                )
            }
        }
    }

    fn blame_variable(&self, name: &OsStr) -> Blame {
        let value = |context| variable(context, name).map(OsStr::to_string_lossy);
        let (theirs, ours) = (
            value(&self.contexts.keepalived),
            value(&self.contexts.shell),
        );
        let name = name.to_string_lossy();
        let mut evidence = None;
        let mut remedy = format!("your {name}");
        // No value is printed but PATH's, so the caller's own shell fills it in.
        let mut fix = format!(
            "set {name} at the top of the script; this prints the line to add:\n\
             echo \"export {name}='${name}'\""
        );
        let clause = match (&theirs, &ours) {
            (Some(theirs), Some(ours)) if name == "PATH" => {
                evidence = Some(format!("keepalived's PATH: {theirs}"));
                fix = format!(
                    "call programs by their absolute paths, or start the script with:\n\
                     export PATH={}",
                    shell_word(ours)
                );
                "PATH finds other programs".to_owned()
            }
            (None, _) => format!("{name} is not set"),
            (_, Some(_)) => format!("{name} has another value"),
            (_, None) => {
                remedy = format!("{name} unset");
                fix = format!("start the script with:\nunset {name}");
                format!("{name} is set")
            }
        };
        Blame {
            id: FindingId::DiffersEnv,
            clause,
            remedy,
            evidence,
            fix,
        }
    }

    /// An error about the check, with the run in keepalived's context as its evidence.
    fn error(&self, id: FindingId, predicate: &str) -> Finding {
        let message = format!("{} {predicate}", self.check.name());
        let label = self.manner();
        let evidence = match self.trace {
            Some(trace) => format!("{label}: {}", trace.said()),
            None => transcript(label, &self.replay.first),
        };
        let mut finding = self.check.finding(id, Severity::Error, message);
        finding.fix = (id != FindingId::CheckFails).then(|| as_fix(id.advice()));
        finding.evidence(evidence)
    }
}

/// How a run ended, and below that the end of its output.
fn transcript(label: &str, attempt: &Attempt) -> String {
    let lines: Vec<_> = attempt.output.trim().lines().collect();
    let hidden = lines.len().saturating_sub(OUTPUT_LINES);
    let mut text = format!("{label}: {attempt}");
    if hidden > 0 {
        text += "\n> ...";
    }
    for line in &lines[hidden..] {
        text += &format!("\n> {}", clip(line, OUTPUT_WIDTH));
    }
    text
}
