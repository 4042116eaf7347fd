//! Malformed options of the control plane.

pub(super) mod files;
mod members;
mod refused;
mod urls;
mod values;

use super::component_faults::{
    Fault, Faults, Impact, MAX_FAULTS, into_findings, problems, restart,
};
use crate::explain::facts::Facts;
use crate::explain::findings::{FindingKind, Findings, Fix, Harm, Span};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::files::SetupFiles;
use crate::node::component::{Setup, Starter};
use crate::node::named_files::Omitted;
use crate::node::problem::{self, Misreading, Unread};

pub(crate) const FLAG_INVALID: &FindingKind = &FindingKind {
    id: "flag-invalid",
    harm: Harm::Now,
    meaning: "An option of a control-plane component is malformed, or names a file that is \
        missing or of the wrong kind.",
    advice: "Correct the option at the file and line shown, and restart the component.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[FLAG_INVALID],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let plane = &facts.service.control_plane;
    let mut unread = plane.inventory.unread.clone();
    let faults = plane
        .in_use()
        .flat_map(|seen| of_component(facts, seen, &mut unread));
    findings.extend(into_findings(faults.collect()));
    let why = "none of them is under --root; if that is a whole disk, they are missing";
    match plane.omitted {
        Omitted::Nothing => {}
        Omitted::Secrets => findings.skip(
            "the keys and kubeconfigs that the control plane's options name",
            why,
        ),
        Omitted::Everything => {
            findings.skip("the files that the control plane's options name", why)
        }
    }
    while let Some(first) = unread.first().cloned() {
        let alike = unread.extract_if(.., |other| other.why == first.why);
        let what = match alike.filter(|other| other.path != first.path).count() {
            0 => first.path.display().to_string(),
            more => format!("{} and {more} more", first.path.display()),
        };
        findings.skip(what, first.why);
    }
}

/// The faults in a component's files, and in its process where that was started otherwise.
fn of_component(facts: &Facts, seen: Seen, unread: &mut Vec<Unread>) -> Vec<Fault> {
    let component = seen.component;
    let mut written = of_setup(
        facts,
        seen,
        &component.configured,
        &seen.state.files,
        component.problems.all(),
        unread,
    );
    if !written.iter().any(|fault| fault.impact == Impact::Stops) {
        written.extend(refused::check(&facts.service.control_plane, seen));
    }
    let (Some(running), Some(files), Some(process)) = (
        &component.running,
        &seen.state.running_files,
        &component.process,
    ) else {
        return written;
    };
    let mut started = of_setup(facts, seen, running, files, &[], unread);
    for fault in &mut written {
        let is_twin = |other: &Fault| {
            other.finding.message == fault.finding.message
                && other.finding.evidence == fault.finding.evidence
        };
        match started.iter().position(is_twin) {
            Some(twin) => drop(started.remove(twin)),
            None => fault.postpone(process.pid),
        }
    }
    for fault in &mut started {
        let note = format!(
            "process {} has this option, but its files do not",
            process.pid
        );
        fault.finding.evidence.push(note);
        if matches!(component.starter, Starter::Unit { .. })
            && written.is_empty()
            && !component.configured.flags.is_partial
        {
            fault.finding.fix = Some(
                Fix::new()
                    .say("the files are right, so edit nothing,")
                    .then(restart(component)),
            );
        }
    }
    written.append(&mut started);
    written
}

/// A line that its reader has `misread` leaves options stray, cut or absent, which is not news.
fn of_setup<'a>(
    facts: &'a Facts,
    seen: Seen<'a>,
    setup: &'a Setup,
    files: &SetupFiles,
    misread: &[Misreading],
    unread: &mut Vec<Unread>,
) -> Vec<Fault> {
    let plane = &facts.service.control_plane;
    let stops = |problem: &&Misreading| problems::impact(&problem.kind) == Impact::Stops;
    let is_intact = !misread.iter().any(|problem| stops(&problem));
    let arguments = setup.flags.problems.all();
    let reported = || {
        arguments
            .iter()
            .filter(move |problem| is_intact || problem.kind == problem::Mistake::Dashes)
    };
    let mut syntax = Faults::new(FLAG_INVALID, plane, seen);
    problems::report(&mut syntax, reported());

    let mut faults = Faults::new(FLAG_INVALID, plane, seen);
    values::check(
        &mut faults,
        setup,
        files.has_etcd_data,
        is_intact && arguments.is_empty(),
        plane.inventory.systemd,
    );
    for file in &files.named {
        files::check(facts, &mut faults, &setup.flags, file, unread);
    }
    if !is_intact {
        let broken = misread.iter().chain(reported()).filter(stops);
        let lines: Vec<Span> = broken
            .filter_map(|problem| plane.inventory.sources.locate(&problem.at))
            .collect();
        let is_misread = |at: &Span| lines.iter().any(|line| line.line == at.line);
        faults
            .found
            .retain(|fault| !fault.finding.place.as_ref().is_some_and(is_misread));
    }
    syntax.found.append(&mut faults.found);
    syntax.found.truncate(MAX_FAULTS);
    syntax.found
}
