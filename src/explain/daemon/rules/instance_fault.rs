//! Instances that are in FAULT, or would be once their config is loaded.

use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, Findings, Fix, Harm, Kind, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::network::link_of;
use crate::explain::rule::Rule;
use crate::explain::standby::observe::failover::file_value;
use crate::explain::timeline::script_result;
use crate::format::text::shell_word;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::config::{Address, Config, Instance, Track, Tracked};
use crate::keepalived::log::{Event, ScriptResult, State};
use crate::network::interfaces::{Link, LinkState};

pub(crate) const INSTANCE_FAULT: &Kind = &Kind {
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
struct Obstacle {
    words: String,
    place: Span,
    fix: Option<Fix>,
    /// Whether the config itself is wrong, and not the state of the node.
    is_in_config: bool,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.config() else { return };
    let is_running = match facts.scope() {
        Scope::Lint | Scope::Command => return,
        Scope::Bundle => !facts.log.run().has_ended(),
        Scope::Node | Scope::Candidate => facts.daemon.process.vrrp == Some(VrrpProcess::Running),
    };
    for instance in &config.instances {
        let obstacles = obstacles(facts, config, instance);
        let present = if is_running {
            in_fault(facts, config, instance, &obstacles)
        } else {
            None
        };
        let is_foreseen = facts.scope() == Scope::Candidate
            && obstacles.iter().any(|obstacle| obstacle.is_in_config);
        let mut finding = match present {
            _ if is_foreseen => fault(instance, Severity::Error, "would enter FAULT").inferred(),
            Some(finding) => finding.breaks([Thing::Instance(instance.name.clone())]),
            None => continue,
        };
        finding.place = Some(
            obstacles
                .first()
                .map_or((&instance.line).into(), |first| first.place.clone()),
        );
        let mut fix = Fix::new();
        for obstacle in obstacles {
            finding.evidence.push(obstacle.words);
            fix = fix.then(obstacle.fix.unwrap_or_default());
        }
        if fix.steps.is_empty() {
            fix = unexplained(facts, config, instance);
        }
        let decisive = instance
            .active_scripts()
            .filter(|track| track.weight.value.faults(false));
        let checks = decisive.map(|track| Thing::Check(track.name.to_string()));
        let interface = instance
            .interface_name()
            .map(|name| Thing::Interface(name.to_owned()));
        findings.add(finding.follows(interface).follows(checks).fix(fix));
    }
}

fn fault(instance: &Instance, severity: Severity, predicate: &str) -> Finding {
    let subject = Subject::Instance(instance.name.clone());
    Finding::new(
        INSTANCE_FAULT,
        subject,
        severity,
        format!("{} {predicate}", instance.name),
    )
}

/// The daemon's own word counts first. An instance that starts in FAULT logs no state at all.
fn in_fault(
    facts: &Facts,
    config: &Config,
    instance: &Instance,
    obstacles: &[Obstacle],
) -> Option<Finding> {
    let run = facts.log.run();
    let finding = fault(
        instance,
        facts.node_severity(),
        "is in FAULT, so it cannot hold the VIP",
    );
    // The first such line has the reason, and the next repeats it without.
    let mut entries = run.since_load().iter();
    let reason = entries.find(|entry| matches!(&entry.event, Event::FaultReason { instance: name } if *name == instance.name));
    let mut finding = match run.state(&instance.name) {
        Some((State::Fault, entry)) => {
            finding.evidence(format!("it has been since {}", timestamp(entry.time)))
        }
        Some(_) => return None,
        None if !facts.daemon_runs_this_config() || !has_settled(facts, config) => return None,
        None if reason.is_none() && is_active(facts, instance) => return None,
        None if run.is_whole => {
            finding.evidence("its log shows that it has been neither BACKUP nor MASTER")
        }
        None if obstacles.is_empty() => return None,
        None => finding.inferred(),
    };
    if let Some(reason) = reason
        && obstacles.is_empty()
    {
        finding = finding.evidence(format!("keepalived says why:\n{}", reason.quoted()));
    }
    Some(finding)
}

fn is_active(facts: &Facts, instance: &Instance) -> bool {
    let held = facts.held_vips();
    held.iter().any(|(holder, _)| holder.name == instance.name)
}

fn has_settled(facts: &Facts, config: &Config) -> bool {
    let slowest = config
        .scripts
        .iter()
        .map(|script| script.time_limit())
        .max();
    let has_verdicts = config
        .scripts
        .iter()
        .all(|script| facts.log.run().verdict(script).is_some());
    let waited_for = if has_verdicts {
        0
    } else {
        slowest.unwrap_or_default().as_secs()
    };
    let loaded = facts.load.loaded_at.map_or(0, seconds);
    loaded + waited_for + SETTLING <= facts.log.now
}

/// The instance's own obstacles, or else those of the other members of its sync group.
fn obstacles(facts: &Facts, config: &Config, instance: &Instance) -> Vec<Obstacle> {
    let mut found = own_obstacles(facts, config, instance);
    if let Some(group) = config.sync_group_of(instance)
        && found.is_empty()
    {
        for member in config
            .instances
            .iter()
            .filter(|member| group.members.contains(&member.name))
        {
            found.extend(
                own_obstacles(facts, config, member)
                    .into_iter()
                    .map(|obstacle| Obstacle {
                        words: format!("it moves with {}, where {}", member.name, obstacle.words),
                        ..obstacle
                    }),
            );
        }
    }
    found
}

fn own_obstacles(facts: &Facts, config: &Config, instance: &Instance) -> Vec<Obstacle> {
    let mut found = Vec::from_iter(own_link(facts, instance));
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

/// `interface-unusable` has the fix.
fn own_link(facts: &Facts, instance: &Instance) -> Option<Obstacle> {
    let link = link_of(facts.network.interfaces.as_ref()?, instance)?;
    (link.state != LinkState::Up && instance.dont_track_primary.is_none()).then(|| Obstacle {
        words: format!("its interface {} is down", link.name),
        place: instance
            .interface
            .as_ref()
            .map_or(&instance.line, |name| &name.line)
            .into(),
        fix: None,
        is_in_config: false,
    })
}

/// keepalived tracks each interface that it puts an address on.
fn device(facts: &Facts, instance: &Instance, address: &Address) -> Option<Obstacle> {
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
    Some(Obstacle {
        words: format!("{name}, which is to carry {}, is down", address.ip),
        place: Span::marked(&address.line, name),
        fix: Some(bring_up(facts, link)?),
        is_in_config: false,
    })
}

/// `None` for a link that is up.
fn bring_up(facts: &Facts, link: &Link) -> Option<Fix> {
    let (ip, name) = (facts.network.command("ip"), shell_word(&link.name));
    match link.state {
        LinkState::Up => None,
        LinkState::Down => Some(Fix::new().run(format!("{ip} link set {name} up"))),
        LinkState::NoCarrier => {
            Some(format!("check the cable or the switch port of {name}").into())
        }
    }
}

fn script(facts: &Facts, config: &Config, track: &Track) -> Option<Obstacle> {
    let script = config.script(&track.name)?;
    let logged = facts.log.run().verdict(script).map(|(result, _)| result);
    let replayed = facts
        .scripts
        .checks
        .named(&script.name)
        .is_some_and(|check| check.replay_passed());
    let result = logged.or(replayed.then_some(ScriptResult::Passed))?;
    if result == ScriptResult::Passed {
        return reversed(facts, track, "passes");
    }
    let failed = script_result(facts, &script.name, result);
    failing(track, format!("{} {failed}", script.name), None)
}

fn interface(facts: &Facts, track: &Track) -> Option<Obstacle> {
    let link = facts.network.interfaces.as_ref()?.named(&track.name)?;
    let Some(fix) = bring_up(facts, link) else {
        return reversed(facts, track, "is up");
    };
    failing(
        track,
        format!("the tracked interface {} is down", track.name),
        Some(fix),
    )
}

fn process(facts: &Facts, track: &Track) -> Option<Obstacle> {
    let mut absent = facts.daemon.process.absent_processes.iter();
    let absent = absent.find(|absent| *absent.tracker == *track.name)?;
    let fix = Fix::new().say(format!(
        "start {}, or correct the name after `process`",
        absent.program
    ));
    failing(
        track,
        format!("too few processes are named {}", absent.program),
        Some(fix),
    )
}

fn file(facts: &Facts, config: &Config, track: &Track) -> Option<Obstacle> {
    let mut files = config.tracked_files.iter();
    let tracked = files.find(|file| *file.name == *track.name)?;
    let path = &tracked.path.as_ref()?.value;
    let number = i64::from(file_value(facts, tracked)?.value);
    let weight = track.weight.value;
    let product = number.saturating_mul(weight.signed().into());
    let is_fault = weight.faults(number == 0) || product <= FAULT_PRODUCT;
    let on_host = fixes::host_path(facts, path);
    is_fault.then(|| Obstacle {
        words: format!("the tracked file {} holds {number}", path.display()),
        place: (&track.line).into(),
        fix: Some(
            Fix::new()
                .say("if the node is no longer meant to stay out:")
                .run(format!("echo {} >{on_host}", u8::from(number == 0))),
        ),
        is_in_config: false,
    })
}

/// A failure is the fault, unless `reverse` turns that round.
fn failing(track: &Track, words: String, fix: Option<Fix>) -> Option<Obstacle> {
    (!track.weight.value.reverse).then(|| Obstacle {
        words: format!("{words}, and its weight is 0"),
        place: (&track.line).into(),
        fix,
        is_in_config: false,
    })
}

fn reversed(facts: &Facts, track: &Track, is_well: &str) -> Option<Obstacle> {
    let line = &track.weight.line;
    track.weight.value.reverse.then(|| Obstacle {
        words: format!(
            "{} {is_well}, which `weight 0 reverse` counts as a fault",
            track.name
        ),
        place: Span::marked(line, "reverse"),
        fix: Some(fixes::substitute(line, " reverse", "").then(fixes::reload(facts))),
        is_in_config: true,
    })
}

fn unexplained(facts: &Facts, config: &Config, instance: &Instance) -> Fix {
    let run = facts.log.run();
    let mut guards = config
        .scripts
        .iter()
        .filter(|script| instance.is_guarded_by(&script.name));
    if guards.any(|script| {
        run.verdict(script)
            .is_some_and(|(result, _)| result != ScriptResult::Passed)
    }) {
        return "make the script pass; `apicheck explain --run` shows why it fails".into();
    }
    let fix = Fix::new()
        .say("a restart makes keepalived look at everything anew, and log what it misses:");
    fix.then(fixes::start(facts))
}
