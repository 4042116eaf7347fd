//! A config that was edited and not reloaded. The node is judged by the daemon's own copy, so that
//! the edit hides no outage, and the file on disk is judged beside it as a candidate.

use super::findings::{Finding, Fix, Judgement, Span, Step};
use crate::format::span::Line;
use crate::keepalived::config::Config;
use crate::keepalived::version::Version;

/// The name under which lines of the daemon's own copy are shown.
pub(super) const LOADED_COPY: &str = "the config that keepalived has loaded";

/// Adds what is new in the judgement of the file on disk to that of the running node.
pub(super) fn merge(running: &mut Judgement, mut edited: Judgement, on_disk: Option<&Config>) {
    let lines = on_disk
        .map(|config| config.lines(Version::NEWEST))
        .unwrap_or_default();
    for finding in &mut running.found {
        point_at_disk(finding, &lines);
    }
    edited.skipped.clear();
    for finding in &mut edited.found {
        let words = "this is about the config on disk, which keepalived has not loaded";
        finding.evidence.push(words.to_owned());
    }
    running.add_new(edited);
}

/// An operator can edit only the file on disk. A line that is not there has been edited already.
fn point_at_disk(finding: &mut Finding, on_disk: &[Line]) {
    if let Some(place) = &mut finding.place
        && let Some(line) = counterpart(&place.line, on_disk)
    {
        *place = Span::marked(&line, place.text());
    }
    let steps = finding.fix.iter_mut().flat_map(|fix| &mut fix.steps);
    let mut is_edited = false;
    for step in steps {
        if let Step::Edit(edit) = step {
            match counterpart(&edit.line, on_disk) {
                Some(line) => edit.line = line,
                None => is_edited = true,
            }
        }
    }
    if is_edited {
        let words = "this line has been edited on disk. Load the edit as `reload-needed` says, \
            and then run `apicheck explain` again";
        finding.fix = Some(Fix::new().say(words));
    }
    for effect in &mut finding.effects {
        point_at_disk(effect, on_disk);
    }
}

/// The only line on disk with the same words. The daemon's copy has no comments.
fn counterpart(line: &Line, on_disk: &[Line]) -> Option<Line> {
    if line.file.as_os_str() != LOADED_COPY {
        return Some(line.clone());
    }
    let words = || line.code().split_whitespace();
    let mut alike = on_disk
        .iter()
        .filter(|other| other.code().split_whitespace().eq(words()));
    alike.next().filter(|_| alike.next().is_none()).cloned()
}
