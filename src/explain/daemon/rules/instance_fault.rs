//! Instances that are in FAULT, or would be once their config is loaded.

use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::network::link_of;
use crate::explain::rule::Rule;
use crate::explain::timeline::script_result;
use crate::format::text::shell_word;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::config::{Address, Config, Instance, Track, Tracked};
use crate::keepalived::log::{Event, ScriptResult, State};
use crate::network::interfaces::{Link, LinkState};

pub(crate) const INSTANCE_FAULT: &FindingKind = &FindingKind {
    id: "instance-fault",
    harm: Harm::Now,
    meaning: "The instance is in FAULT: it holds no VIP and sends no advert. Its interface, or \
        something that it tracks with weight 0, is failing, or another member of its sync group is.",
    advice: "Bring back what the finding names, or stop tracking it. With `weight 0 reverse`, a \
        script that passes is the fault.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[INSTANCE_FAULT],
    judge,
};

/// Seconds, on top of its scripts' timeouts, in which a new instance leaves its initial state.
const SETTLING: u64 = 3;
/// A tracked file whose number, times its weight, is this low puts the instance into FAULT.
const FAULT_PRODUCT: i64 = -254;

/// Something that holds an instance in FAULT.
struct FaultCause {
    words: String,
    place: Span,
    fix: Fix,
    /// Whether the config itself is wrong, and not the state of the node.
    is_in_config: bool,
}

impl FaultCause {
    fn new(words: String, place: impl Into<Span>, fix: Fix) -> Self {
        let place = place.into();
        Self {
            words,
            place,
            fix,
            is_in_config: false,
        }
    }

    fn in_config(mut self) -> Self {
        self.is_in_config = true;
        self
    }
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.examined_config() else {
        return;
    };
    let is_running = match facts.scope() {
        Scope::Bundle => facts.log.whole().is_some() && !facts.log.run().has_ended(),
        _ => facts.daemon.process.vrrp == Some(VrrpProcess::Running),
    };
    for instance in &config.instances {
        let causes = causes(facts, config, instance);
        let present = in_fault(facts, instance, &causes).filter(|_| is_running);
        let is_foreseen = causes.iter().any(|cause| cause.is_in_config)
            && (facts.scope() == Scope::Candidate || present.is_none() && !facts.is_live());
        let finding = match present {
            _ if is_foreseen => fault(instance, Severity::Error, "would enter FAULT").inferred(),
            Some(finding) => finding.breaks([Thing::Instance(instance.name.clone())]),
            None => continue,
        };
        let place = causes
            .first()
            .map_or((&instance.line).into(), |first| first.place.clone());
        let mut finding = finding.at(place).follows(needs(config, instance));
        let mut fix = Fix::new();
        for cause in causes {
            finding.evidence.push(cause.words);
            fix = fix.then(cause.fix);
        }
        if fix.steps.is_empty() {
            let words =
                "restart keepalived, so that it tests everything again and logs what is missing:";
            fix = Fix::new().say(words).then(fixes::start(facts));
        }
        findings.add(finding.fix(fix));
    }
}

fn fault(instance: &Instance, severity: Severity, predicate: &str) -> Finding {
    let subject = Subject::Instance(instance.name.clone());
    Finding::new(
        INSTANCE_FAULT,
        subject,
        severity,
        format!("`{}` {predicate}", instance.name),
    )
}

/// The interfaces and checks whose failure puts an instance, or its sync group, into FAULT.
fn needs(config: &Config, instance: &Instance) -> Vec<Thing> {
    let members = config
        .instances
        .iter()
        .filter(|other| config.move_together(instance, other));
    let watching = members.filter(|member| member.dont_track_primary.is_none());
    let interfaces = watching.filter_map(Instance::interface_name);
    let decisive = instance
        .active_scripts()
        .filter(|track| track.weight.value.faults(false));
    let checks = decisive.map(|track| Thing::Check(track.name.to_string()));
    interfaces
        .map(|name| Thing::Interface(name.to_owned()))
        .chain(checks)
        .collect()
}

/// The wire counts first, then the log, then the kernel. An instance may never log its state: one
/// that starts in FAULT, or that was renamed at a reload.
fn in_fault(facts: &Facts, instance: &Instance, causes: &[FaultCause]) -> Option<Finding> {
    if facts
        .vrrp
        .wire
        .of(instance)
        .is_some_and(|group| group.sends())
    {
        return None;
    }
    let run = facts.log.run();
    let state = run.state(&instance.name);
    // The first such line has the reason, and the next repeats it without.
    let reason = run.since_load().iter().find(|entry| {
        matches!(&entry.event, Event::FaultReason { instance: name } if *name == instance.name)
    });
    let holds = facts
        .held_vips()
        .iter()
        .any(|(holder, _)| holder.name == instance.name);
    let finding = fault(
        instance,
        facts.node_severity(),
        "is in FAULT, so it cannot hold the VIP",
    );
    let finding = match (state, reason) {
        (Some((State::Fault, entry)), _) => {
            finding.evidence(format!("it has been since {}", timestamp(entry.time)))
        }
        (Some(_), _) => return None,
        _ if holds || !facts.daemon_runs_this_config() || !has_settled(facts) => return None,
        (None, Some(_)) => finding,
        (None, None) if causes.is_empty() => return None,
        (None, None) => finding.inferred(),
    };
    Some(match reason.filter(|_| causes.is_empty()) {
        Some(reason) => finding.evidence(format!("keepalived says why:\n{}", reason.quoted())),
        None => finding,
    })
}

/// Whether keepalived has had the time to run its scripts and to begin to elect.
pub(super) fn has_settled(facts: &Facts) -> bool {
    let Some(config) = facts.config() else {
        return false;
    };
    let undecided = config
        .scripts
        .iter()
        .filter(|script| facts.log.run().verdict(script).is_none());
    let scripts = undecided
        .map(|script| script.time_limit())
        .max()
        .unwrap_or_default();
    let loaded =
        facts.load.loaded_at.map_or(0, seconds) + (scripts + config.startup_delay).as_secs();
    let booted = facts.inventory.booted + config.boot_delay.as_secs();
    loaded.max(booted) + SETTLING <= facts.log.now
}

/// The instance's own causes, or else those of the other members of its sync group.
fn causes(facts: &Facts, config: &Config, instance: &Instance) -> Vec<FaultCause> {
    let mut found = own_causes(facts, config, instance);
    if found.is_empty() {
        for member in config
            .instances
            .iter()
            .filter(|other| config.move_together(instance, other))
        {
            found.extend(
                own_causes(facts, config, member)
                    .into_iter()
                    .map(|cause| FaultCause {
                        words: format!("it moves with `{}`, where {}", member.name, cause.words),
                        ..cause
                    }),
            );
        }
    }
    found
}

fn own_causes(facts: &Facts, config: &Config, instance: &Instance) -> Vec<FaultCause> {
    let mut found = Vec::from_iter(own_link(facts, instance));
    found.extend(no_peer(facts, instance));
    let mut addresses = instance.addresses.iter();
    found.extend(addresses.find_map(|address| device(facts, instance, address)));
    for track in instance.active_tracks() {
        let is_decisive = track.weight.value.amount == 0;
        found.extend(match track.kind {
            Tracked::Script if is_decisive => script(facts, config, track),
            Tracked::Interface if is_decisive => interface(facts, track),
            Tracked::Process if is_decisive => process(facts, track),
            Tracked::File => file(facts, config, track),
            _ => None,
        });
    }
    found
}

fn own_link(facts: &Facts, instance: &Instance) -> Option<FaultCause> {
    let link = link_of(facts.network.interfaces.as_ref()?, instance)?;
    let fix = bring_up(facts, link).filter(|_| instance.dont_track_primary.is_none())?;
    let line = instance
        .interface
        .as_ref()
        .map_or(&instance.line, |name| &name.line);
    Some(FaultCause::new(
        format!("its interface {} is down", link.name),
        line,
        fix,
    ))
}

fn no_peer(facts: &Facts, instance: &Instance) -> Option<FaultCause> {
    let line = instance.faults_without_peer.as_ref()?;
    let is_certain = facts.config()?.left_out.is_empty() && !facts.matches_no_config_id();
    let words = "it has `unicast_fault_no_peer`, and no unicast peer".to_owned();
    let fix =
        Fix::from("list the other nodes in a `unicast_peer` block").then(fixes::reload(facts));
    (is_certain && !instance.is_unicast()).then(|| FaultCause::new(words, line, fix).in_config())
}

/// keepalived tracks each interface that it puts an address on.
fn device(facts: &Facts, instance: &Instance, address: &Address) -> Option<FaultCause> {
    let name = address.device.as_deref()?;
    let link = facts.network.interfaces.as_ref()?.named(name)?;
    let mut tracks = instance.tracks.iter();
    if instance.interface_name() == Some(name)
        || link.parent.is_some() && instance.virtual_link.is_some()
        || address.no_track
        || tracks.any(|track| track.kind == Tracked::Interface && *track.name == *name)
    {
        return None;
    }
    let words = format!("{name}, which is to carry {}, is down", address.ip);
    Some(FaultCause::new(
        words,
        Span::marked(&address.line, name),
        bring_up(facts, link)?,
    ))
}

/// `None` for a link that is up.
pub(super) fn bring_up(facts: &Facts, link: &Link) -> Option<Fix> {
    let (ip, name) = (facts.network.command("ip"), shell_word(&link.name));
    match link.state {
        LinkState::Up => None,
        LinkState::Down => Some(Fix::new().run(format!("{ip} link set {name} up"))),
        LinkState::NoCarrier => Some(
            format!("check the cable, the switch port or the virtual NIC behind {name}").into(),
        ),
    }
}

fn script(facts: &Facts, config: &Config, track: &Track) -> Option<FaultCause> {
    let script = config.script(&track.name)?;
    let logged = facts.log.run().verdict(script).map(|(result, _)| result);
    let check = facts.scripts.checks.named(&script.name);
    let replayed = check
        .filter(|check| check.replay_passed())
        .map(|_| ScriptResult::Passed);
    match logged.or(replayed)? {
        ScriptResult::Passed => reversed(facts, track, "passes"),
        result => {
            let words = format!(
                "`{}` {}",
                script.name,
                script_result(facts, &script.name, result)
            );
            failing(
                track,
                words,
                "make the script pass; `apicheck explain --run` shows why it fails".into(),
            )
        }
    }
}

fn interface(facts: &Facts, track: &Track) -> Option<FaultCause> {
    let link = facts.network.interfaces.as_ref()?.named(&track.name)?;
    match bring_up(facts, link) {
        Some(fix) => failing(
            track,
            format!("the tracked interface {} is down", track.name),
            fix,
        ),
        None => reversed(facts, track, "is up"),
    }
}

fn process(facts: &Facts, track: &Track) -> Option<FaultCause> {
    let program = facts.daemon.trackers.absent_programs.get(&*track.name)?;
    let fix = format!("start `{program}`, or correct the name after `process`");
    failing(
        track,
        format!("too few processes are named `{program}`"),
        fix.into(),
    )
}

fn file(facts: &Facts, config: &Config, track: &Track) -> Option<FaultCause> {
    let tracked = config
        .tracked_files
        .iter()
        .find(|file| *file.name == *track.name)?;
    let path = &tracked.path.as_ref()?.value;
    let number = i64::from(*facts.daemon.trackers.files.get(&tracked.name)?);
    let weight = track.weight.value;
    let is_fault =
        weight.faults(number == 0) || number * i64::from(weight.signed()) <= FAULT_PRODUCT;
    is_fault.then(|| {
        let fix = Fix::new()
            .say("to let this node hold the VIP again:")
            .run(format!(
                "echo {} >{}",
                u8::from(number == 0),
                fixes::host_path(facts, path)
            ));
        FaultCause::new(
            format!("the tracked file {} holds {number}", path.display()),
            &track.line,
            fix,
        )
    })
}

/// A failure is the fault, unless `reverse` turns that round.
fn failing(track: &Track, words: String, fix: Fix) -> Option<FaultCause> {
    let words = format!("{words}, and its weight is 0");
    (!track.weight.value.reverse).then(|| FaultCause::new(words, &track.line, fix))
}

fn reversed(facts: &Facts, track: &Track, is_well: &str) -> Option<FaultCause> {
    let line = &track.weight.line;
    track.weight.value.reverse.then(|| {
        let words = format!(
            "`{}` {is_well}, which `weight 0 reverse` counts as a fault",
            track.name
        );
        let fix = fixes::substitute(line, " reverse", "").then(fixes::reload(facts));
        FaultCause::new(words, Span::marked(line, "reverse"), fix).in_config()
    })
}
