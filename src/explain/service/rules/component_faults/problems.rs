//! Turns what the readers of units, manifests and arguments noticed into faults.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::wording::{Wording, wording};
use super::{Faults, Impact, Remedy, fit, quote, replacement};
use crate::explain::findings::{Fix, Severity, Span};
use crate::format::text::shell_path;
use crate::node::problem::{Misreading, Mistake};
use crate::node::root::file_name;
use crate::node::source::Sources;

/// A problem, and where it is.
struct Located<'a> {
    problem: &'a Misreading,
    file: Option<Arc<Path>>,
    line: usize,
}

pub(crate) fn impact(kind: &Mistake) -> Impact {
    match kind {
        Mistake::Shadowed
        | Mistake::SamePod(_)
        | Mistake::NotAssignment
        | Mistake::BadEnvironment => Impact::MayStop,
        _ => Impact::Stops,
    }
}

/// Adds a fault for each problem, or one for a mistake that is repeated down a file.
pub(crate) fn report<'a>(faults: &mut Faults<'a>, problems: impl Iterator<Item = &'a Misreading>) {
    let sources = faults.sources;
    let locate = |problem: &'a Misreading| {
        let location = sources.locate(&problem.at);
        let (file, line) = location
            .map(|location| (location.line.file, location.line.number))
            .unzip();
        Located {
            problem,
            file,
            line: line.unwrap_or(0),
        }
    };
    let mut left: Vec<Located> = problems.map(locate).collect();
    while !left.is_empty() {
        let first = left.remove(0);
        let is_repeat = |other: &mut Located| {
            first.file.is_some()
                && other.file == first.file
                && goes_with(&first.problem.kind, &other.problem.kind)
        };
        let mut all: Vec<Located> = left.extract_if(.., is_repeat).collect();
        all.insert(0, first);
        add(faults, &all);
    }
}

/// Whether the second problem is part of the same habit, or of the same paste, as the first.
fn goes_with(first: &Mistake, second: &Mistake) -> bool {
    use Mistake::{
        CarriageReturn, DoubledBackslash, MissingBackslash, NotAssignment, OddSpace,
        QuotedBackslash, RunTogether, SpaceAfterBackslash, StrayBackslash,
    };
    match first {
        RunTogether => matches!(second, RunTogether | MissingBackslash),
        SpaceAfterBackslash | MissingBackslash | DoubledBackslash | CarriageReturn
        | QuotedBackslash | StrayBackslash | OddSpace | NotAssignment => first == second,
        _ => false,
    }
}

fn add(faults: &mut Faults, all: &[Located]) {
    let (problem, name) = (all[0].problem, faults.name());
    let Wording {
        headline,
        detail,
        advice,
    } = wording(&problem.kind);
    let headline =
        fit([name, name.trim_start_matches("kube-")].map(|who| headline.replace("WHO", who)));
    let mut detail = detail
        .replace("WHO", name)
        .replace("TEXT", &quote(problem.at.trim()));
    match &problem.kind {
        Mistake::Yaml(complaint) => detail += complaint,
        Mistake::SamePod([first, second]) => {
            detail += &format!("{} and {}", file_name(first), file_name(second))
        }
        _ => {}
    }
    let fix = fix(faults.sources, all).unwrap_or_else(|| advice.into());
    let fault = faults.add(
        impact(&problem.kind),
        headline,
        &problem.at,
        Remedy::advice(fix),
    );
    fault.finding.evidence.push(detail);
    let (same, others): (Vec<_>, Vec<_>) = all[1..]
        .iter()
        .partition(|other| other.problem.kind == problem.kind);
    for (repeats, what) in [
        (same, "the same mistake is on line"),
        (others, "a backslash is missing on line"),
    ] {
        let lines: Vec<String> = repeats
            .iter()
            .map(|repeat| repeat.line.to_string())
            .collect();
        if !lines.is_empty() {
            fault
                .finding
                .evidence
                .push(format!("{what} {}", lines.join(", ")));
        }
    }
    if problem.kind == Mistake::Utf16 {
        fault.finding.place = all[0].file.as_ref().map(Span::file);
    }
    // The stock unit of etcd 3.3 on CentOS does this, and works.
    if problem.kind == Mistake::Shadowed {
        fault.finding.severity = Severity::Note;
        fault.group = Some(advice.to_owned());
    }
}

/// The steps that correct all these problems of one file; `None` where that takes judgement.
fn fix(sources: &Sources, all: &[Located]) -> Option<Fix> {
    let problem = all[0].problem;
    let file = shell_path(all[0].file.as_ref()?);
    match &problem.kind {
        Mistake::CarriageReturn => return Some(run(format!(r"sed -i 's/\r$//' {file}"))),
        // Writing over the file keeps its owner and its mode.
        Mistake::Utf16 => {
            return Some(run(format!(
                r#"text=$(iconv -f UTF-16 -t UTF-8 {file}) && printf '%s\n' "$text" | tr -d '\r' >{file}"#
            )));
        }
        Mistake::BlankLine => return Some(Fix::new().delete(sources.locate(&problem.at)?)),
        Mistake::SamePod(manifests) => return move_copy_out(manifests),
        _ => {}
    }
    let (mut fix, mut single) = (Fix::new(), Vec::from_iter(all));
    // From the bottom up, since a corrected line may become several.
    single.sort_by_key(|one| std::cmp::Reverse(one.line));
    for line in single.chunk_by(|above, below| above.line == below.line) {
        let edits: Vec<_> = line
            .iter()
            .flat_map(|one| one.problem.edits.clone())
            .collect();
        fix = fix.then(replacement(sources, &line[0].problem.at, &edits)?);
    }
    Some(fix)
}

/// The copy is the one with the longer name, such as `etcd.yaml.bak`.
fn move_copy_out([first, second]: &[PathBuf; 2]) -> Option<Fix> {
    let copy = if file_name(first).len() > file_name(second).len() {
        first
    } else {
        second
    };
    let [copy, above] = [copy, copy.parent()?.parent()?].map(shell_path);
    Some(
        Fix::new()
            .say("move the copy out of the kubelet's directory:")
            .run(format!("mv --backup=numbered {copy} {above}/")),
    )
}

fn run(command: String) -> Fix {
    Fix::new().say("run:").run(command)
}
