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
use crate::keepalived::log::{InstanceEvent, ScriptResult, State};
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
        Self {
            words,
            place: place.into(),
            fix,
            is_in_config: false,
        }
    }

    fn in_config(mut self, facts: &Facts) -> Self {
        (self.is_in_config, self.fix) = (true, self.fix.then(fixes::reload(facts)));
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
        let (name, causes) = (&instance.name, causes(facts, config, instance));
        let present = in_fault(facts, instance, &causes).filter(|_| is_running);
        let is_foreseen = causes.iter().any(|cause| cause.is_in_config)
            && (facts.scope() == Scope::Candidate || present.is_none() && !facts.is_live());
        let mut finding = match present {
            _ if is_foreseen => fault(name, Severity::Error, "would enter FAULT").inferred(),
            Some(finding) => finding.breaks([Thing::Instance(name.clone())]),
            None => continue,
        };
        let (mut fix, mut place) = (Fix::new(), None);
        for cause in causes {
            finding.evidence.push(cause.words);
            (fix, place) = (fix.then(cause.fix), place.or(Some(cause.place)));
        }
        if fix.steps.is_empty() {
            let words =
                "restart keepalived, so that it tests everything again and logs what is missing:";
            fix = Fix::new().say(words).then(fixes::start(facts));
        }
        let place = place.unwrap_or((&instance.line).into());
        findings.add(finding.at(place).follows(needs(config, instance)).fix(fix));
    }
}

fn fault(name: &str, severity: Severity, predicate: &str) -> Finding {
    let subject = Subject::Instance(name.into());
    let message = format!("`{name}` {predicate}");
    Finding::new(INSTANCE_FAULT, subject, severity, message)
}

/// The interfaces and checks whose failure puts an instance, or its sync group, into FAULT.
fn needs(config: &Config, instance: &Instance) -> Vec<Thing> {
    let watching = config
        .members_with(instance)
        .filter(|it| !it.dont_track_primary);
    let interfaces = watching.filter_map(|it| Some(Thing::Interface(it.interface_name()?.into())));
    let is_decisive = |track: &&Track| track.weight.value.faults(false);
    let decisive = instance.active_scripts().filter(is_decisive);
    let checks = decisive.map(|track| Thing::Check(track.name.to_string()));
    interfaces.chain(checks).collect()
}

/// The wire counts first, then the log, then the kernel. An instance may never log its state: one
/// that starts in FAULT, or that was renamed at a reload.
fn in_fault(facts: &Facts, instance: &Instance, causes: &[FaultCause]) -> Option<Finding> {
    if facts.vrrp.wire.sends(instance) {
        return None;
    }
    let (run, name) = (facts.log.run(), &instance.name);
    // The first such line has the reason, and the next repeats it without.
    let mut entries = run.since_load().iter();
    let reason = entries.find(|entry| entry.about(name) == Some(InstanceEvent::FaultReason));
    let holds = facts.held_vips().iter().any(|(it, _)| it.name == *name);
    let finding = fault(
        name,
        facts.node_severity(),
        "is in FAULT, so it cannot hold the VIP",
    );
    let finding = match (run.state(name), reason) {
        (Some((State::Fault, entry)), _) => {
            finding.evidence(format!("it has been since {}", timestamp(entry.time)))
        }
        (Some(_), _) => return None,
        _ if holds || !facts.daemon_runs_this_config() || !has_settled(facts) => return None,
        (None, Some(_)) => finding,
        (None, None) if causes.is_empty() => return None,
        (None, None) => finding.inferred(),
    };
    let reason = reason.filter(|_| causes.is_empty());
    Some(finding.evidence_from(reason.map(|it| format!("keepalived says why:\n{}", it.quoted()))))
}

/// Whether keepalived has had the time to run its scripts and to begin to elect.
pub(super) fn has_settled(facts: &Facts) -> bool {
    facts.config().is_some_and(|config| {
        let wait = facts.log.run().first_results(config) + config.startup_delay;
        let loaded = facts.load.loaded_at.map_or(0, seconds) + wait.as_secs();
        let booted = facts.inventory.booted + config.boot_delay.as_secs();
        loaded.max(booted) + SETTLING <= facts.log.now
    })
}

/// The instance's own causes, or else those of the other members of its sync group.
fn causes(facts: &Facts, config: &Config, instance: &Instance) -> Vec<FaultCause> {
    let mut found = own_causes(facts, config, instance);
    if found.is_empty() {
        for member in config.members_with(instance) {
            for mut cause in own_causes(facts, config, member) {
                cause.words = format!("it moves with `{}`, where {}", member.name, cause.words);
                found.push(cause);
            }
        }
    }
    found
}

fn own_causes(facts: &Facts, config: &Config, instance: &Instance) -> Vec<FaultCause> {
    let mut found = Vec::from_iter(own_link(facts, instance));
    found.extend(no_peer(facts, instance));
    let mut addresses = instance.addresses.iter();
    found.extend(addresses.find_map(|address| device(facts, instance, address)));
    let tracks = instance.active_tracks();
    found.extend(tracks.filter_map(|track| tracked(facts, config, track)));
    found
}

fn own_link(facts: &Facts, instance: &Instance) -> Option<FaultCause> {
    let link = link_of(facts.network.interfaces.as_ref()?, instance)?;
    let fix = bring_up(facts, link).filter(|_| !instance.dont_track_primary)?;
    let line = instance.interface.as_ref().map(|name| &name.line);
    let words = format!("its interface {} is down", link.name);
    Some(FaultCause::new(words, line.unwrap_or(&instance.line), fix))
}

fn no_peer(facts: &Facts, instance: &Instance) -> Option<FaultCause> {
    let line = instance.faults_without_peer.as_ref()?;
    let is_certain = facts.config()?.left_out.is_empty() && !facts.matches_no_config_id();
    let words = "it has `unicast_fault_no_peer`, and no unicast peer".to_owned();
    let fix = "list the other nodes in a `unicast_peer` block".into();
    let cause = FaultCause::new(words, line, fix).in_config(facts);
    (is_certain && !instance.is_unicast()).then_some(cause)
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
    let place = Span::marked(&address.line, name);
    Some(FaultCause::new(words, place, bring_up(facts, link)?))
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

/// With weight 0, a failure is the fault, unless `reverse` turns that round.
fn tracked(facts: &Facts, config: &Config, track: &Track) -> Option<FaultCause> {
    let (name, weight) = (&*track.name, &track.weight);
    let (is_well, failure) = match track.kind {
        Tracked::File => return file(facts, config, track),
        _ if weight.value.amount != 0 => return None,
        Tracked::Script => {
            let result = script_verdict(facts, config, name)?;
            let words = format!("`{name}` {}", script_result(facts, name, result));
            let fix = "make the script pass; `apicheck explain --run` shows why it fails".into();
            (
                "passes",
                (result != ScriptResult::Passed).then_some((words, fix)),
            )
        }
        Tracked::Interface => {
            let link = facts.network.interfaces.as_ref()?.named(name)?;
            let words = format!("the tracked interface {name} is down");
            ("is up", bring_up(facts, link).map(|fix| (words, fix)))
        }
        Tracked::Process if facts.daemon.process.below_quorum.contains(&name.into()) => {
            let program = config.tracker(track.kind, name)?.target.as_ref()?;
            let words = format!("too few processes are named `{program}`");
            let fix = format!("start `{program}`, or correct the name after `process`");
            ("runs", Some((words, fix.into())))
        }
        Tracked::Process | Tracked::Bfd => return None,
    };
    match (failure, weight.value.reverse) {
        (Some((words, fix)), false) => {
            let words = format!("{words}, and its weight is 0");
            Some(FaultCause::new(words, &track.line, fix))
        }
        (None, true) => {
            let words = format!("`{name}` {is_well}, which `weight 0 reverse` counts as a fault");
            let place = Span::marked(&weight.line, "reverse");
            let fix = fixes::substitute(&weight.line, " reverse", "");
            Some(FaultCause::new(words, place, fix).in_config(facts))
        }
        _ => None,
    }
}

/// keepalived's own verdict, or else a replay that passed.
fn script_verdict(facts: &Facts, config: &Config, name: &str) -> Option<ScriptResult> {
    if let Some((result, _)) = facts.log.run().verdict(config.script(name)?) {
        return Some(result);
    }
    let check = facts.scripts.checks.named(name)?;
    check.replay_passed().then_some(ScriptResult::Passed)
}

fn file(facts: &Facts, config: &Config, track: &Track) -> Option<FaultCause> {
    let path = config.tracker(track.kind, &track.name)?.target.as_ref()?;
    let number = i64::from(*facts.daemon.tracked_files.get(&*track.name)?);
    let weight = track.weight.value;
    let is_fault =
        weight.faults(number == 0) || number * i64::from(weight.signed()) <= FAULT_PRODUCT;
    let good = u8::from(number == 0);
    let file = fixes::host_path(facts, path.as_ref());
    let fix = Fix::from("to let this node hold the VIP again:").run(format!("echo {good} >{file}"));
    let words = format!("the tracked file {path} holds {number}");
    is_fault.then(|| FaultCause::new(words, &track.line, fix))
}
