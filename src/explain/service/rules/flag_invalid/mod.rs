//! Malformed options of the control plane.

pub(super) mod files;
mod members;
mod setting;
mod urls;
mod values;

use self::setting::Setting;
use self::values::Known;
use super::component_faults::{Fault, Impact, MAX_FAULTS, correction, into_findings, problems};
use super::groups;
use crate::explain::facts::Facts;
use crate::explain::findings::headline::quote;
use crate::explain::findings::{FindingKind, Findings, Harm};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::files::SetupFiles;
use crate::explain::service::observe::logs::EndingKind;
use crate::node::component::Component;
use crate::node::flags::Flags;
use crate::node::named_files::Omitted;
use crate::node::problem::{Misreading, Mistake};
use crate::node::role::Role;
use crate::node::source::Sources;
use crate::node::systemd::words::Quoting;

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
    let (mut faults, mut unread) = (Vec::new(), plane.inventory.unread.clone());
    for seen in plane.in_use() {
        faults.extend(of_component(facts, seen).into_iter().map(|it| (seen, it)));
        let setups = [&seen.state.files]
            .into_iter()
            .chain(&seen.state.running_files);
        let named = setups.flat_map(|files| &files.named);
        unread.extend(named.filter_map(|file| files::unread(facts, file)));
    }
    findings.extend(into_findings(FLAG_INVALID, faults));
    let omitted = match plane.omitted {
        Omitted::Nothing => None,
        Omitted::Secrets => Some("keys and kubeconfigs"),
        Omitted::Everything => Some("files"),
    };
    if let Some(files) = omitted {
        let what = format!("the {files} that the control plane's options name");
        let why = "none of them is under --root; if that is a whole disk, they are missing";
        findings.skip(what, why);
    }
    for alike in groups(unread, |first, other| first.why == other.why) {
        let (path, why) = (&alike[0].path, &alike[0].why);
        match alike.iter().filter(|other| other.path != *path).count() {
            0 => findings.skip(path.display().to_string(), why),
            more => findings.skip(format!("{} and {more} more", path.display()), why),
        }
    }
}

/// The faults in a component's files, and in its process where that was started otherwise.
fn of_component(facts: &Facts, seen: Seen) -> Vec<Fault> {
    let (component, state) = (seen.component, seen.state);
    let (flags, misread) = (&component.configured.flags, component.problems.all());
    let mut written = of_setup(facts, component, flags, &state.files, misread);
    if !written.iter().any(|fault| fault.impact == Impact::Stops) {
        written.extend(refused(&facts.inventory.sources, seen));
    }
    let (Some(pid), Some(files)) = (component.differing_process(), &state.running_files) else {
        return written;
    };
    let mut started = of_setup(facts, component, component.flags(), files, &[]);
    for fault in &mut written {
        let is_twin = |it: &Fault| it.headline == fault.headline && it.evidence == fault.evidence;
        match started.iter().position(is_twin) {
            Some(twin) => drop(started.remove(twin)),
            None => fault.spares = Some(pid),
        }
    }
    let needs_only_restart = component.unit().is_some() && written.is_empty() && !flags.is_partial;
    for mut fault in started {
        if needs_only_restart {
            fault.fix = "the files are right, so edit nothing,".into();
        }
        let note = format!("process {pid} has this option, but its files do not");
        written.push(fault.evidence(note));
    }
    written
}

/// A line that its reader has `misread` leaves options stray, cut or absent, which is not news.
fn of_setup(
    facts: &Facts,
    component: &Component,
    flags: &Flags,
    files: &SetupFiles,
    misread: &[Misreading],
) -> Vec<Fault> {
    let (sources, role) = (&facts.inventory.sources, component.role);
    let is_read_well = !misread.iter().any(problems::stops);
    let mut arguments = flags.problems.all().to_vec();
    let is_intact = is_read_well && arguments.is_empty();
    arguments.retain(|problem| is_read_well || problem.kind == Mistake::Dashes);
    let all = misread.iter().chain(&arguments);
    let broken = all.filter(|problem| !is_read_well && problems::stops(problem));
    let broken: Vec<_> = broken.filter_map(|it| sources.locate(&it.at)).collect();
    let is_news = |fault: &Fault| {
        (fault.place.as_ref()).is_none_or(|at| broken.iter().all(|it| it.line != at.line))
    };
    let setting = |flag| Setting {
        sources,
        role,
        flags,
        flag,
    };
    let known = Known {
        is_intact,
        has_etcd_data: files.has_etcd_data,
        keeps_quotes: component.unit().is_some()
            && facts.inventory.systemd.quoting() == Quoting::AtStart,
    };
    let of_values = (flags.all().iter()).flat_map(|flag| values::check(setting(flag), known));
    let of_files = (files.named.iter()).filter_map(|it| files::check(facts, setting(&it.flag), it));
    let absent = lacks_etcd(sources, component, flags).filter(|_| is_intact);
    let found = of_values.chain(absent).chain(of_files).take(MAX_FAULTS);
    let mut faults = problems::faults(sources, role, &arguments);
    faults.extend(found.filter(is_news));
    faults.truncate(MAX_FAULTS);
    faults
}

fn lacks_etcd(sources: &Sources, component: &Component, flags: &Flags) -> Option<Fault> {
    let lacks = |flags: &Flags| flags.get("etcd-servers").is_none();
    // One that runs without the option has found etcd some other way.
    let runs_so = component.process.is_some() && lacks(component.flags());
    let program = component.unit().and_then(|unit| unit.service.argv.first());
    let advice =
        "add the option. If a variable holds it, make sure that the command uses that variable";
    (component.role == Role::ApiServer && !flags.is_partial && lacks(flags) && !runs_so).then(
        || Fault {
            headline: "kube-apiserver gets no --etcd-servers, so it exits".to_owned(),
            place: program.and_then(|program| sources.locate(program)),
            fix: advice.into(),
            ..Fault::default()
        },
    )
}

/// An option that the component's own log says it refuses, and that its files still have.
fn refused(sources: &Sources, seen: Seen) -> Option<Fault> {
    let ending = seen.state.log.ending.as_ref()?;
    let (role, flags) = (seen.component.role, &seen.component.configured.flags);
    let setting = |flag| Setting {
        sources,
        role,
        flags,
        flag,
    };
    let fault = match &ending.kind {
        EndingKind::UnknownOption(name) => {
            let flag = flags.named(name).find(|flag| flag.key.starts_with('-'))?;
            let fix = correction(sources, &flag.key, &[flag.key.delete_through(&flag.value)]);
            let fix = fix.unwrap_or("delete the option, or correct its name".into());
            let detail = "is not an option of the installed release";
            setting(flag).fault_at(&flag.key, "is unknown to it", detail, fix)
        }
        EndingKind::InvalidValue { option, value } => {
            let flag = flags.named(option).find(|flag| *flag.value == **value)?;
            let detail = format!("is {}, which it cannot read", quote(value));
            let advice = "correct the value as the log says";
            setting(flag).fault("has an invalid value", &detail, advice)
        }
        _ => return None,
    };
    Some(fault.evidence(format!("its log says: {}", ending.line)))
}
