//! Turns what the readers of units, manifests and arguments noticed into faults.

use std::cmp::max_by_key;
use std::path::PathBuf;

use super::wording::wording;
use super::{Fault, Impact, MAX_FAULTS, corrections};
use crate::explain::findings::headline::{fit, quote};
use crate::explain::findings::{Fix, Span};
use crate::explain::service::rules::groups;
use crate::format::span::Line;
use crate::format::text::shell_path;
use crate::node::problem::{Misreading, Mistake};
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::node::source::Sources;

/// A problem, and its line.
type Located<'a> = (&'a Misreading, Option<Line>);

pub(crate) fn stops(problem: &Misreading) -> bool {
    impact(&problem.kind) == Impact::Stops
}

fn impact(kind: &Mistake) -> Impact {
    match kind {
        // The stock unit of etcd 3.3 on CentOS does this, and works.
        Mistake::Shadowed => Impact::Outdated,
        Mistake::SamePod(_) | Mistake::NotAssignment | Mistake::BadEnvironment => Impact::MayStop,
        _ => Impact::Stops,
    }
}

/// A fault for each problem, or one for a mistake that is repeated down a file.
pub(crate) fn faults(sources: &Sources, role: Role, all: &[Misreading]) -> Vec<Fault> {
    let line = |problem: &Misreading| sources.locate(&problem.at).map(|place| place.line);
    let located = all.iter().map(|problem| (problem, line(problem)));
    let alike = groups(located, |(first, above), (other, below)| {
        let is_same_file = matches!((above, below), (Some(a), Some(b)) if a.file == b.file);
        is_same_file && goes_with(&first.kind, &other.kind)
    });
    let first = alike.iter().take(MAX_FAULTS);
    first.map(|all| fault(sources, role.name(), all)).collect()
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

fn fault(sources: &Sources, name: &str, all: &[Located]) -> Fault {
    let (problem, line) = &all[0];
    let [headline, detail, advice] = wording(&problem.kind);
    let names = [name, name.trim_start_matches("kube-")];
    let detail = detail.replace("WHO", name);
    let mut fault = Fault {
        impact: impact(&problem.kind),
        headline: fit(names.map(|who| headline.replace("WHO", who))),
        place: sources.locate(&problem.at),
        evidence: vec![detail.replace("TEXT", &quote(problem.at.trim()))],
        fix: fix(sources, all).unwrap_or_else(|| advice.into()),
        ..Fault::default()
    };
    match &problem.kind {
        Mistake::Yaml(complaint) => fault.evidence[0] += complaint,
        Mistake::SamePod([first, second]) => {
            fault.evidence[0] += &format!("{} and {}", file_name(first), file_name(second));
        }
        Mistake::Utf16 => fault.place = line.as_ref().map(|line| Span::file(&line.file)),
        Mistake::Shadowed => fault.group = Some(advice.to_owned()),
        _ => {}
    }
    for (is_same, what) in [
        (true, "the same mistake is"),
        (false, "a backslash is missing"),
    ] {
        let repeats = all[1..]
            .iter()
            .filter(|(it, _)| (it.kind == problem.kind) == is_same);
        let lines = repeats.flat_map(|(_, line)| line);
        let numbers: Vec<_> = lines.map(|line| line.number.to_string()).collect();
        if !numbers.is_empty() {
            fault = fault.evidence(format!("{what} on line {}", numbers.join(", ")));
        }
    }
    fault
}

/// The steps that correct all these problems of one file; `None` where that takes judgement.
fn fix(sources: &Sources, all: &[Located]) -> Option<Fix> {
    let (problem, line) = (all[0].0, all[0].1.as_ref()?);
    let file = shell_path(&line.file);
    let run = |command| Some(Fix::new().say("run:").run(command));
    match &problem.kind {
        Mistake::CarriageReturn => run(format!(r"sed -i 's/\r$//' {file}")),
        // Writing over the file keeps its owner and its mode.
        Mistake::Utf16 => run(format!(
            r#"text=$(iconv -f UTF-16 -t UTF-8 {file}) && printf '%s\n' "$text" | tr -d '\r' >{file}"#
        )),
        Mistake::BlankLine => Some(Fix::new().delete(line)),
        Mistake::SamePod(manifests) => move_copy_out(manifests),
        _ => {
            let edits = all.iter().map(|(it, _)| (it.at.clone(), it.edits.clone()));
            corrections(sources, &edits.collect::<Vec<_>>())
        }
    }
}

/// The copy is the one with the longer name, such as `etcd.yaml.bak`.
fn move_copy_out([first, second]: &[PathBuf; 2]) -> Option<Fix> {
    let copy = max_by_key(first, second, |path| file_name(path).len());
    let [copy, above] = [copy, copy.parent()?.parent()?].map(shell_path);
    let fix = Fix::new().say("move the copy out of the kubelet's directory:");
    Some(fix.run(format!("mv --backup=numbered {copy} {above}/")))
}
