//! A config that was edited and not reloaded. The node is judged by the daemon's own copy, so that
//! the edit hides no outage, and the file on disk is judged beside it as a candidate.

use super::findings::{Finding, Fix, Judgement, Span, Step};
use crate::format::span::Line;
use crate::keepalived::config::Config;
use crate::keepalived::version::Version;

/// The name under which lines of the daemon's own copy are shown.
pub(super) const LOADED_COPY: &str = "the config that keepalived has loaded";

struct Lines {
    loaded: Vec<Line>,
    on_disk: Vec<Line>,
}

/// Adds what is new in the judgement of the file on disk to that of the running node.
pub(super) fn merge(
    running: &mut Judgement,
    mut edited: Judgement,
    loaded: Option<&Config>,
    on_disk: Option<&Config>,
) {
    let lines_of = |config: &Config| config.lines(Version::NEWEST);
    let lines = Lines {
        loaded: loaded.map(lines_of).unwrap_or_default(),
        on_disk: on_disk.map(lines_of).unwrap_or_default(),
    };
    for finding in &mut running.found {
        finding.edit_with_effects(&mut |finding| point_at_disk(finding, &lines));
    }
    edited.skipped.clear();
    for finding in &mut edited.found {
        let words = "this is about the config on disk, which keepalived has not loaded";
        finding.evidence.push(words.to_owned());
    }
    running.add_new(edited);
}

/// An operator can edit only the file on disk. A line that is not there has been edited already.
fn point_at_disk(finding: &mut Finding, lines: &Lines) {
    if let Some(place) = &mut finding.place
        && let Some(line) = lines.on_disk(&place.line)
    {
        *place = Span::marked(&line, place.text());
    }
    let steps = finding.fix.iter_mut().flat_map(|fix| &mut fix.steps);
    let mut is_edited = false;
    for step in steps {
        if let Step::Edit(edit) = step {
            match lines.on_disk(&edit.line) {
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
}

impl Lines {
    /// The same line on disk. Of several with the same words, the n-th stays the n-th, if none is gone.
    fn on_disk(&self, line: &Line) -> Option<Line> {
        if line.file.as_os_str() != LOADED_COPY {
            return Some(line.clone());
        }
        let loaded = self.loaded.iter().find(|each| each.number == line.number)?;
        let words = || loaded.code().split_whitespace();
        let is_alike = |other: &&Line| other.code().split_whitespace().eq(words());
        let before: Vec<_> = self.loaded.iter().filter(is_alike).collect();
        let after: Vec<_> = self.on_disk.iter().filter(is_alike).collect();
        let index = before.iter().position(|each| each.number == line.number)?;
        (before.len() == after.len()).then(|| after[index].clone())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn an_edited_line_is_not_mistaken_for_its_twin() {
        let file = |name: &str, texts: &[&str]| {
            let numbered = texts.iter().zip(1..);
            numbered
                .map(|(text, number)| Line::new(Path::new(name), number, text))
                .collect()
        };
        let second_on_disk = |on_disk| {
            let lines = Lines {
                loaded: file(LOADED_COPY, &["weight 2", "weight 2"]),
                on_disk: file("/f", on_disk),
            };
            lines.on_disk(&lines.loaded[1]).map(|line| line.number)
        };
        assert_eq!(second_on_disk(&["", "weight 2", " weight  2"]), Some(3));
        assert_eq!(second_on_disk(&["weight 2", "weight 20"]), None);
    }
}
