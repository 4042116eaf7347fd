//! The one place that folds effects under their causes, and puts the causes in order.

mod clients;
mod control_plane;
mod daemon;
mod wire;

use super::facts::Facts;
use super::findings::{Basis, Finding, Harm, Kind, Severity, Subject};
use super::rules::adverts_blocked::ADVERTS_BLOCKED;
use super::rules::balancer_down::BALANCER_DOWN;
use super::rules::balancer_no_backend::BALANCER_NO_BACKEND;
use super::rules::cert_expiring::CERT_EXPIRING;
use super::rules::check_fails::CHECK_FAILS;
use super::rules::component_down::COMPONENT_DOWN;
use super::rules::config_rejected::{self, CONFIG_REJECTED};
use super::rules::csr_pending::CSR_PENDING;
use super::rules::endpoint_mismatch::ENDPOINT_MISMATCH;
use super::rules::etcd_unhealthy::ETCD_UNHEALTHY;
use super::rules::flag_invalid::FLAG_INVALID;
use super::rules::instance_fault::INSTANCE_FAULT;
use super::rules::interface_unusable::INTERFACE_UNUSABLE;
use super::rules::keepalived_down::KEEPALIVED_DOWN;
use super::rules::no_failover::NO_FAILOVER;
use super::rules::peer_mismatch::PEER_MISMATCH;
use super::rules::port_taken::PORT_TAKEN;
use super::rules::script_false_healthy::SCRIPT_FALSE_HEALTHY;
use super::rules::split_brain::SPLIT_BRAIN;
use super::rules::unit_not_enabled::UNIT_NOT_ENABLED;
use super::rules::unit_syntax::UNIT_SYNTAX;
use super::rules::vip_conflict::VIP_CONFLICT;
use super::rules::vip_flapping::VIP_FLAPPING;
use super::rules::vip_leftover::VIP_LEFTOVER;
use super::rules::vip_misplaced::VIP_MISPLACED;
use super::rules::vip_not_in_cert::VIP_NOT_IN_CERT;
use super::rules::vip_unheld::VIP_UNHELD;
use super::rules::vip_unreachable::VIP_UNREACHABLE;
use super::rules::vrid_collision::VRID_COLLISION;
use super::rules::{
    check_fails, check_stale, config_syntax, instance_unguarded, reload_needed,
    script_arguments_lost, script_loading, script_not_tracked, script_shell_syntax,
    selinux_confined,
};
use super::rules::{no_failover, peer_mismatch};

/// What explains what. An effect goes under the first cause of the first link that fits it.
const LINKS: &[Link] = &[
    // keepalived's config and its scripts.
    Link {
        causes: &[config_syntax::CONFIG_SYNTAX],
        effects: &[script_not_tracked::SCRIPT_NOT_TRACKED],
        when: script_not_tracked::lost_by_syntax,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[script_not_tracked::SCRIPT_NOT_TRACKED],
        effects: &[instance_unguarded::INSTANCE_UNGUARDED],
        when: script_not_tracked::is_idle,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[
            script_shell_syntax::SCRIPT_SHELL_SYNTAX,
            script_arguments_lost::SCRIPT_ARGUMENTS_LOST,
        ],
        effects: &[script_loading::SCRIPT_MISSING],
        when: |cause, effect, _| {
            cause.subject == effect.subject && cause.severity == Severity::Error
        },
        fold: Fold::KeepFix,
    },
    Link {
        causes: &[CONFIG_REJECTED],
        effects: &[config_syntax::CONFIG_SYNTAX],
        when: same_line,
        fold: Fold::Merge,
    },
    Link {
        causes: &[config_syntax::CONFIG_SYNTAX],
        effects: &[CONFIG_REJECTED],
        when: config_rejected::lost_by_syntax,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[CONFIG_REJECTED],
        when: config_rejected::is_for_an_interface,
        fold: Fold::Merge,
    },
    Link {
        causes: &[CONFIG_REJECTED],
        effects: &[PEER_MISMATCH, SPLIT_BRAIN],
        when: config_rejected::is_about_its_instance,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[CONFIG_REJECTED],
        effects: &[KEEPALIVED_DOWN],
        when: config_rejected::is_fatal,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[PEER_MISMATCH],
        effects: &[PEER_MISMATCH],
        when: peer_mismatch::is_seen_in_files,
        fold: Fold::Merge,
    },
    Link {
        causes: &[PEER_MISMATCH],
        effects: &[SPLIT_BRAIN, ADVERTS_BLOCKED, VRID_COLLISION],
        when: peer_mismatch::is_seen_in_files,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[PEER_MISMATCH],
        effects: &[no_failover::NO_FAILOVER],
        when: peer_mismatch::leaves_no_peer,
        fold: Fold::DropFix,
    },
    // The replay.
    Link {
        causes: &[
            script_arguments_lost::SCRIPT_ARGUMENTS_LOST,
            script_shell_syntax::SCRIPT_SHELL_SYNTAX,
        ],
        effects: &[CHECK_FAILS],
        when: |cause, effect, facts| {
            cause.subject == effect.subject && !check_fails::got_to_server(effect, facts)
        },
        fold: Fold::DropFix,
    },
    Link {
        causes: &[selinux_confined::SELINUX_CONFINED],
        effects: &[CHECK_FAILS],
        when: |cause, effect, _| {
            cause.subject == effect.subject && cause.severity == Severity::Error
        },
        fold: Fold::DropFix,
    },
    Link {
        causes: &[reload_needed::RELOAD_NEEDED],
        effects: &[check_stale::CHECK_STALE],
        when: |_, effect, _| check_stale::is_not_run(effect),
        fold: Fold::DropFix,
    },
    // The daemon.
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[KEEPALIVED_DOWN],
        when: daemon::lacks_interface,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[KEEPALIVED_DOWN, VIP_LEFTOVER],
        when: daemon::would_lose_its_address,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[INSTANCE_FAULT],
        when: wire::share_interface,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[config_syntax::CONFIG_SYNTAX],
        effects: &[KEEPALIVED_DOWN],
        when: |_, _, facts| {
            facts
                .config()
                .is_some_and(|config| config.fatal_problem().is_some())
        },
        fold: Fold::DropFix,
    },
    Link {
        causes: &[UNIT_NOT_ENABLED],
        effects: &[KEEPALIVED_DOWN],
        when: daemon::was_not_started,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[KEEPALIVED_DOWN],
        effects: &[
            VIP_LEFTOVER,
            VIP_UNHELD,
            ADVERTS_BLOCKED,
            check_stale::CHECK_STALE,
        ],
        when: |_, _, facts| facts.daemon_has_run() || facts.installation.daemon.is_some(),
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INSTANCE_FAULT],
        effects: &[VIP_UNHELD],
        when: same_subject,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[VIP_LEFTOVER],
        effects: &[SPLIT_BRAIN, ADVERTS_BLOCKED, VIP_CONFLICT],
        when: daemon::is_of_its_vip,
        fold: Fold::DropFix,
    },
    Link {
        causes: daemon::SCRIPT_FAILURES,
        effects: &[INSTANCE_FAULT, VIP_FLAPPING],
        when: daemon::decides_for_it,
        fold: Fold::DropFix,
    },
    // The VIP and the wire.
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[
            ADVERTS_BLOCKED,
            PEER_MISMATCH,
            SPLIT_BRAIN,
            VIP_UNHELD,
            VIP_MISPLACED,
        ],
        when: wire::share_interface,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[ADVERTS_BLOCKED],
        effects: &[ADVERTS_BLOCKED],
        // One filter drops the adverts of every instance.
        when: |cause, effect, _| cause.message == effect.message && cause.fix == effect.fix,
        fold: Fold::Merge,
    },
    Link {
        causes: &[ADVERTS_BLOCKED],
        effects: &[ADVERTS_BLOCKED],
        // IPv4, IPv6 and AH each need a rule of their own.
        when: |cause, effect, _| cause.message == effect.message,
        fold: Fold::KeepFix,
    },
    Link {
        causes: &[PEER_MISMATCH, ADVERTS_BLOCKED, VRID_COLLISION],
        effects: &[SPLIT_BRAIN],
        when: same_subject,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[
            SPLIT_BRAIN,
            VIP_UNHELD,
            VIP_CONFLICT,
            VIP_MISPLACED,
            VIP_UNREACHABLE,
            VRID_COLLISION,
            INTERFACE_UNUSABLE,
        ],
        effects: &[VIP_UNREACHABLE],
        when: |cause, effect, facts| {
            let is_a_probe =
                cause.kind == VIP_UNREACHABLE && !matches!(cause.subject, Subject::Instance(_));
            !is_a_probe && wire::spoils_its_vip(cause, effect, facts)
        },
        fold: Fold::DropFix,
    },
    Link {
        causes: &[VIP_MISPLACED, PEER_MISMATCH],
        effects: &[VIP_NOT_IN_CERT],
        when: wire::is_at_its_address,
        fold: Fold::DropFix,
    },
    // The clients' path.
    Link {
        causes: &[BALANCER_DOWN, BALANCER_NO_BACKEND],
        effects: &[CHECK_FAILS],
        when: clients::fails_its_check,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[BALANCER_DOWN, BALANCER_NO_BACKEND],
        effects: &[VIP_UNREACHABLE],
        when: clients::closes_endpoint,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN, ETCD_UNHEALTHY],
        effects: &[BALANCER_NO_BACKEND, VIP_UNREACHABLE],
        when: clients::leaves_no_server,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[CHECK_FAILS, KEEPALIVED_DOWN, INSTANCE_FAULT],
        effects: &[VIP_UNREACHABLE],
        when: clients::keeps_node_out,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[
            SCRIPT_FALSE_HEALTHY,
            NO_FAILOVER,
            script_not_tracked::SCRIPT_NOT_TRACKED,
            script_loading::SCRIPT_MISSING,
            script_loading::SCRIPT_NOT_EXECUTABLE,
            script_loading::SCRIPT_INSECURE,
            script_loading::SCRIPT_USER,
            instance_unguarded::INSTANCE_UNGUARDED,
        ],
        effects: &[VIP_UNREACHABLE],
        when: clients::keeps_vip_here,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[VIP_MISPLACED, PEER_MISMATCH],
        effects: &[ENDPOINT_MISMATCH, VIP_UNREACHABLE],
        when: clients::misses_clients_address,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[ENDPOINT_MISMATCH],
        effects: &[VIP_NOT_IN_CERT],
        when: clients::misses_clients_address,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[FLAG_INVALID],
        effects: &[CERT_EXPIRING],
        when: clients::is_the_served_file,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[FLAG_INVALID],
        effects: &[CERT_EXPIRING],
        when: clients::expired_with_the_server,
        fold: Fold::KeepFix,
    },
    Link {
        causes: &[CERT_EXPIRING],
        effects: &[CERT_EXPIRING],
        when: clients::is_one_certificate,
        fold: Fold::Merge,
    },
    Link {
        causes: &[CERT_EXPIRING],
        effects: &[CERT_EXPIRING],
        when: clients::is_its_client_certificate,
        fold: Fold::Merge,
    },
    Link {
        causes: &[CERT_EXPIRING],
        effects: &[CHECK_FAILS],
        when: clients::expiry_fails_check,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[CERT_EXPIRING],
        effects: &[COMPONENT_DOWN],
        when: clients::stops_kubelet,
        fold: Fold::DropFix,
    },
    // The control plane.
    Link {
        causes: &[UNIT_SYNTAX, FLAG_INVALID],
        effects: &[COMPONENT_DOWN],
        when: control_plane::stops_it,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[PORT_TAKEN],
        effects: &[COMPONENT_DOWN],
        when: same_subject,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[UNIT_NOT_ENABLED],
        effects: &[COMPONENT_DOWN],
        when: control_plane::was_not_started,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[ETCD_UNHEALTHY, COMPONENT_DOWN],
        effects: &[COMPONENT_DOWN],
        when: control_plane::depends_on_it,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN],
        effects: &[COMPONENT_DOWN],
        when: control_plane::runs_its_pod,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[UNIT_SYNTAX, FLAG_INVALID],
        effects: &[COMPONENT_DOWN],
        when: control_plane::may_stop_it,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN],
        effects: &[ETCD_UNHEALTHY],
        when: control_plane::serves_endpoint,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[FLAG_INVALID],
        effects: &[ETCD_UNHEALTHY],
        when: control_plane::spoils_handshake,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN],
        effects: &[CSR_PENDING],
        when: control_plane::would_serve_requests,
        fold: Fold::KeepFix,
    },
    Link {
        causes: &[COMPONENT_DOWN],
        effects: &[CHECK_FAILS],
        when: control_plane::apiserver_is_down,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[FLAG_INVALID, ETCD_UNHEALTHY],
        effects: &[CHECK_FAILS],
        when: control_plane::apiserver_stalls,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[ETCD_UNHEALTHY],
        effects: &[CHECK_FAILS],
        when: control_plane::override_is_out,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[FLAG_INVALID],
        effects: &[CHECK_FAILS],
        when: control_plane::serves_expired,
        fold: Fold::DropFix,
    },
];

struct Link {
    causes: &'static [&'static Kind],
    effects: &'static [&'static Kind],
    when: fn(cause: &Finding, effect: &Finding, &Facts) -> bool,
    fold: Fold,
}

/// What becomes of an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fold {
    /// It is shown under its cause, with a fix of its own.
    KeepFix,
    /// It is shown under its cause, whose fix cures both.
    DropFix,
    /// It is the same fault seen another way, so its evidence joins the cause's.
    Merge,
}

fn same_line(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    let (Some(one), Some(other)) = (&cause.place, &effect.place) else {
        return false;
    };
    one.file == other.file && one.line.is_some() && one.line == other.line
}

fn same_subject(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    cause.subject == effect.subject
}

/// The root causes with their effects under them: the gravest first, then what is broken now.
pub(super) fn fold(found: Vec<Finding>, facts: &Facts) -> Vec<Finding> {
    let mut parents = vec![None; found.len()];
    for effect in 0..found.len() {
        parents[effect] = cause_of(effect, &found, &parents, facts);
    }
    let mut left: Vec<_> = found.into_iter().map(Some).collect();
    let roots = (0..left.len()).filter(|&index| parents[index].is_none());
    let mut roots: Vec<_> = roots
        .filter_map(|root| gather(root, &mut left, &parents))
        .collect();
    sort(&mut roots);
    roots
}

pub(super) fn sort(roots: &mut [Finding]) {
    roots.sort_by_cached_key(|root| (root.gravest(), soonest(root), root.effects.is_empty()));
}

#[derive(Debug, Clone, Copy)]
struct Parent {
    index: usize,
    fold: Fold,
}

fn cause_of(
    effect: usize,
    found: &[Finding],
    parents: &[Option<Parent>],
    facts: &Facts,
) -> Option<Parent> {
    let closes_circle = |cause: usize| {
        let mut chain = std::iter::successors(Some(cause), |&at| Some(parents[at]?.index));
        chain.any(|at| at == effect)
    };
    let mut links = LINKS
        .iter()
        .filter(|link| link.effects.contains(&found[effect].kind));
    links.find_map(|link| {
        let index = (0..found.len()).find(|&cause| {
            link.causes.contains(&found[cause].kind)
                && (link.when)(&found[cause], &found[effect], facts)
                && !closes_circle(cause)
        })?;
        let fold = link.fold;
        Some(Parent { index, fold })
    })
}

/// Takes a finding out of `left`, with all that it causes.
fn gather(
    index: usize,
    left: &mut [Option<Finding>],
    parents: &[Option<Parent>],
) -> Option<Finding> {
    let mut cause = left[index].take()?;
    for (child, parent) in parents.iter().enumerate() {
        if let Some(parent) = parent
            && parent.index == index
            && let Some(effect) = gather(child, left, parents)
        {
            attach(&mut cause, effect, parent.fold);
        }
    }
    Some(cause)
}

fn attach(cause: &mut Finding, mut effect: Finding, fold: Fold) {
    if fold == Fold::Merge {
        cause.severity = cause.severity.min(effect.severity);
        cause.harm = cause.harm.min(effect.harm);
        if effect.basis == Basis::Observed {
            cause.basis = Basis::Observed;
        }
        effect
            .evidence
            .retain(|line| !cause.evidence.contains(line));
        cause.evidence.append(&mut effect.evidence);
        cause.effects.append(&mut effect.effects);
        return;
    }
    if effect.severity == Severity::Error && cause.severity != Severity::Error {
        // What might have been harmless is now the likeliest cause of an error.
        cause.severity = Severity::Error;
        cause.basis = Basis::Inferred;
    }
    if fold == Fold::DropFix {
        drop_fixes(&mut effect);
    }
    cause.effects.push(effect);
}

fn drop_fixes(finding: &mut Finding) {
    finding.fix = None;
    finding.effects.iter_mut().for_each(drop_fixes);
}

fn soonest(cause: &Finding) -> Harm {
    cause
        .effects
        .iter()
        .map(soonest)
        .fold(cause.harm, Harm::min)
}
