//! Tries each fix's edits on the files in memory, and withholds those that would not work.

use std::path::Path;
use std::time::{Duration, Instant};

use super::facts::{Facts, SharedFacts};
use super::findings::{Finding, Fix, Severity, Span, Step, Thing};
use super::model::Node;
use super::watchdog::Watchdog;
use super::{areas, observe};
use crate::format::span::{self, Edit};
use crate::keepalived::config::limits::MAX_BYTES;
use crate::node::root::Overlay;

/// Each trial reads the node's files again. Only huge files or dozens of edits take this long.
const MAX_TIME: Duration = Duration::from_secs(5);

/// Why an edit is not printed.
#[derive(Debug, PartialEq, Eq)]
enum Objection {
    /// The file does not hold the line that the edit was made for.
    OtherText,
    Untried,
    FindingStays,
    NewError {
        id: &'static str,
        message: String,
    },
}

/// Takes the edits that would not work out of the fixes of `found`.
pub(super) fn withhold_bad_edits(found: &mut [Finding], node: &Node, watchdog: &Watchdog) {
    let mut trials = Trials {
        node,
        watchdog,
        before: None,
        deadline: Instant::now() + MAX_TIME,
    };
    for cause in found {
        cause.edit_with_effects(&mut |finding| trials.review(finding));
    }
}

struct Trials<'a> {
    node: &'a Node,
    watchdog: &'a Watchdog,
    /// What the files show without any edit.
    before: Option<Vec<Finding>>,
    deadline: Instant,
}

impl Trials<'_> {
    fn review(&mut self, finding: &mut Finding) {
        if let Some(fix) = finding.fix.take() {
            let ways = fix.steps.chunk_by(|_, next| !matches!(next, Step::Or(_)));
            let steps = ways.flat_map(|way| match self.flaw(finding, way) {
                Some(flaw) => without_edits(way, &flaw),
                None => way.to_vec(),
            });
            let steps = steps.collect();
            finding.fix = Some(Fix { steps });
        }
    }

    fn flaw(&mut self, finding: &Finding, steps: &[Step]) -> Option<Objection> {
        let last_edit = steps.iter().rposition(|step| step.edit().is_some())?;
        let edits: Vec<&Edit> = steps.iter().filter_map(Step::edit).collect();
        let mut overlay = configs_as_read(self.node);
        for edit in &edits {
            let file = &*edit.line.file;
            let old = overlay.remove(file).or_else(|| self.read(file))?;
            let Some(new) = span::apply(edit, &old) else {
                return Some(Objection::OtherText);
            };
            overlay.insert(file.to_owned(), new);
        }
        // What a command or a person does before the edit cannot be tried in memory, and neither
        // can an edit on another node.
        let is_prepared = |step: &Step| matches!(step, Step::Run(_) | Step::Text(_));
        let peers = self.node.config.peers.iter();
        let peers_files = peers.flat_map(|peer| &peer.files);
        let is_of_peer = |edit: &&Edit| peers_files.clone().any(|file| **file == *edit.line.file);
        if steps[..last_edit].iter().any(is_prepared) || edits.iter().any(is_of_peer) {
            return None;
        }
        if Instant::now() > self.deadline {
            return Some(Objection::Untried);
        }
        if self.before.is_none() {
            self.before = self.judge_files(configs_as_read(self.node));
        }
        let after = self.judge_files(overlay)?;
        compare(finding, &edits, self.before.as_ref()?, &after)
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        let mut roots = [&self.node.installation.root, &self.node.root].into_iter();
        roots.find_map(|root| root.read(file, MAX_BYTES).ok())
    }

    /// The findings that the node's files alone give, with these contents for some of them.
    fn judge_files(&self, overlay: Overlay) -> Option<Vec<Finding>> {
        let shared = SharedFacts::new(Facts::new(self.node.as_files(overlay)));
        observe::observe_files(&shared, self.watchdog).ok()?;
        let facts = shared.read();
        let nodes = std::iter::once(&*facts).chain(&facts.other_nodes);
        let found = nodes.flat_map(|node| areas::judge(node).finish().found);
        Some(found.collect())
    }
}

/// A config that came through a pipe cannot be read again.
fn configs_as_read(node: &Node) -> Overlay {
    let own = node.config().filter(|_| !node.config.is_loaded_copy);
    let configs = own.into_iter().chain(&node.config.peers);
    let files = configs.flat_map(|config| config.files.iter().zip(&config.contents));
    files
        .map(|(path, bytes)| (path.clone(), bytes.to_vec()))
        .collect()
}

fn compare(
    finding: &Finding,
    edits: &[&Edit],
    before: &[Finding],
    after: &[Finding],
) -> Option<Objection> {
    let count = |all: &[Finding], is_it: &dyn Fn(&Finding) -> bool| {
        all.iter().filter(|each| is_it(each)).count()
    };
    // Lines move when others are added, so findings are counted and not compared by place.
    let is_same = |other: &Finding| other.kind == finding.kind && other.message == finding.message;
    if (1..=count(after, &is_same)).contains(&count(before, &is_same)) {
        return Some(Objection::FindingStays);
    }
    // A line that was misread may have hidden the faults of other lines.
    let is_misread = |thing: &Thing| matches!(thing, Thing::Line(_) | Thing::Startup);
    let hid_others = finding.broken.iter().any(is_misread);
    let is_edited = |place: &Span| edits.iter().any(|it| it.line.is_same_place(&place.line));
    let is_new = |error: &&Finding| {
        let is_like =
            |other: &Finding| other.kind == error.kind && other.severity == Severity::Error;
        is_like(error)
            && count(after, &is_like) > count(before, &is_like)
            && (!hid_others || error.place.as_ref().is_some_and(is_edited))
    };
    after.iter().find(is_new).map(|error| Objection::NewError {
        id: error.kind.id,
        message: error.message.clone(),
    })
}

/// Keeps the advice that leads up to the first edit, and says why the rest is missing.
fn without_edits(steps: &[Step], flaw: &Objection) -> Vec<Step> {
    let why = match flaw {
        Objection::OtherText => "the file on disk has other text on that line".to_owned(),
        Objection::Untried => {
            "there was no time to try it. Make the other edits first, and run this again".to_owned()
        }
        Objection::FindingStays => "the edit that was tried in memory did not cure this".to_owned(),
        Objection::NewError { id, message } => {
            format!("the edit that was tried in memory caused another error ({id}: {message})")
        }
    };
    let opening = steps.iter().take_while(|step| matches!(step, Step::Or(_)));
    let advice = Step::Words(format!(
        "correct this by hand. No edit is shown, because {why}"
    ));
    opening.cloned().chain([advice]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::findings::Subject;
    use crate::explain::watchdog::supervise;
    use crate::format::span::{Change, Line};

    fn error(kind: usize, number: usize) -> Finding {
        let kind = areas::kinds().nth(kind).unwrap();
        Finding::new(kind, Subject::Config, Severity::Error, "wrong").at(line(number))
    }

    fn line(number: usize) -> Line {
        Line::new(Path::new("/f"), number, "")
    }

    fn flaw(finding: &Finding, before: &[Finding], after: &[Finding]) -> Option<Objection> {
        let edit = Edit {
            line: line(1),
            change: Change::Delete,
        };
        compare(finding, &[&edit], before, after)
    }

    #[test]
    fn an_edit_is_tried_on_the_files_and_withheld_if_it_breaks_them() {
        let directory = tempfile::tempdir().unwrap();
        let config = "vrrp_instance a {\ninterface eth0\nvirtual_router_id 5\nvirtual_ipaddress {\n192.0.2.9\n}\n}\n";
        std::fs::write(directory.path().join("f"), config).unwrap();
        let printed = |old: &str, new: &str| {
            let mut settings = crate::cli::explain::ExplainSettings::default();
            settings.keepalived.root = Some(directory.path().to_owned());
            settings.keepalived.config = Some("/f".into());
            let fix = Fix::new().replace(Line::new(Path::new("/f"), 3, old), new);
            let mut found = [error(0, 3).fix(fix)];
            let judged = supervise("a test", move |watchdog| {
                let shared = observe::discover(settings).unwrap();
                withhold_bad_edits(&mut found, &shared.read(), watchdog);
                format!("{:?}", found[0].fix)
            });
            judged.unwrap()
        };
        assert!(printed("virtual_router_id 5", "virtual_router_id 6").contains("Replace"));
        assert!(
            printed("virtual_router_id 5", "virtual_router_id 300").contains("config-rejected")
        );
        assert!(printed("virtual_rou...", "virtual_router_id 6").contains("other text"));
    }

    #[test]
    fn an_edit_must_remove_its_finding() {
        let twice = [error(0, 1), error(0, 2)];
        assert_eq!(
            flaw(&twice[0], &twice, &twice),
            Some(Objection::FindingStays)
        );
        assert_eq!(flaw(&twice[0], &twice, &twice[1..]), None);
        // The files alone never showed it.
        assert_eq!(flaw(&twice[0], &[], &[]), None);
    }

    #[test]
    fn an_edit_must_bring_no_error_but_those_that_a_misread_line_hid() {
        let before = [error(0, 1)];
        let is_new_error = |flaw| matches!(flaw, Some(Objection::NewError { .. }));
        assert!(is_new_error(flaw(&before[0], &before, &[error(1, 5)])));
        let misread = error(0, 1).breaks([Thing::Line(line(1))]);
        assert_eq!(flaw(&misread, &before, &[error(1, 5)]), None);
        assert!(is_new_error(flaw(&misread, &before, &[error(1, 1)])));
    }
}
