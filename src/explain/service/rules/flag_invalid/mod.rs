//! Malformed options of the control plane.

mod files;
mod members;
mod refused;
mod urls;
mod values;

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use self::files::Files;
use super::component_faults::{
    Fault, Faults, MAX_FAULTS, Remedy, into_findings, problems, quote, restart,
};
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Fix, Harm, Impact, Kind, Span};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::format::text::shell_word;
use crate::format::time;
use crate::node::component::{Setup, Starter};
use crate::node::named_files::Omitted;
use crate::node::problem::{self, Problem, Unread};
use crate::node::role::Role;

pub(crate) const FLAG_INVALID: &Kind = &Kind {
    id: "flag-invalid",
    harm: Harm::Now,
    meaning: "An option of a control-plane component is malformed, or names a file that is \
        missing, of the wrong kind or expired.",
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
    let why = "none is under --root; if that is a whole disk, they are lost";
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
        component.problems.all(),
        unread,
    );
    written.extend(program(facts, seen));
    if !written
        .iter()
        .any(|fault| fault.setting.impact == Impact::Stops)
    {
        written.extend(refused::check(&facts.service.control_plane, seen));
    }
    let (Some(running), Some(process)) = (&component.running, &component.process) else {
        return written;
    };
    let mut started = of_setup(facts, seen, running, &[], unread);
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
            "process {} has this, and the files that we read do not",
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
    misread: &[Problem],
    unread: &mut Vec<Unread>,
) -> Vec<Fault> {
    let plane = &facts.service.control_plane;
    let stops = |problem: &&Problem| problems::impact(&problem.kind) == Impact::Stops;
    let is_intact = !misread.iter().any(|problem| stops(&problem));
    let arguments = setup.flags.problems.all();
    let reported = || {
        arguments
            .iter()
            .filter(move |problem| is_intact || problem.kind == problem::Kind::Dashes)
    };
    let mut syntax = Faults::new(FLAG_INVALID, plane, seen);
    problems::report(&mut syntax, reported());

    let mut faults = Faults::new(FLAG_INVALID, plane, seen);
    values::check(
        &mut faults,
        setup,
        is_intact && arguments.is_empty(),
        plane.inventory.systemd,
    );
    if facts.is_live()
        && seen.component.role == Role::ApiServer
        && seen.component.process.is_none()
        && !plane.has_default_route
    {
        values::check_advertised(&mut faults, &setup.flags);
    }
    let mut files = Files {
        setup,
        omitted: plane.omitted,
        live: facts.is_live(),
        now: time::seconds(facts.started),
        unread,
    };
    files.check(&mut faults);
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

/// A copy of a node seldom has its programs, so only a live one is asked.
fn program(facts: &Facts, seen: Seen) -> Option<Fault> {
    let Setup { program, view, .. } = &seen.component.configured;
    let program = program.as_ref()?;
    if !facts.is_live() || !program.starts_with('/') || !program.is_known() {
        return None;
    }
    let outside = view.outside(Path::new(&**program));
    let (what, fix) = match outside.and_then(|path| view.root.metadata(&path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => (
            "does not exist",
            "correct the path, or install the program".into(),
        ),
        Ok(file) if file.permissions().mode() & 0o111 == 0 => (
            "is not executable",
            Fix::new()
                .say("run:")
                .run(format!("chmod 755 {}", shell_word(program))),
        ),
        _ => return None,
    };
    let mut faults = Faults::new(FLAG_INVALID, &facts.service.control_plane, seen);
    let headline = format!("{}'s program {what}", faults.name());
    let fault = faults.add(Impact::Stops, headline, program, Remedy::advice(fix));
    fault
        .finding
        .evidence
        .push(format!("the program is {}", quote(program)));
    faults.found.pop()
}
