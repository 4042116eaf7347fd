//! Which finding explains which.

use super::{clients, control_plane, daemon, wire};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Kind, Severity, Subject};
use crate::explain::rules::adverts_blocked::ADVERTS_BLOCKED;
use crate::explain::rules::balancer_down::BALANCER_DOWN;
use crate::explain::rules::balancer_no_backend::BALANCER_NO_BACKEND;
use crate::explain::rules::cert_expiring::CERT_EXPIRING;
use crate::explain::rules::check_fails::CHECK_FAILS;
use crate::explain::rules::component_down::COMPONENT_DOWN;
use crate::explain::rules::config_rejected::{self, CONFIG_REJECTED};
use crate::explain::rules::csr_pending::CSR_PENDING;
use crate::explain::rules::endpoint_mismatch::ENDPOINT_MISMATCH;
use crate::explain::rules::etcd_unhealthy::ETCD_UNHEALTHY;
use crate::explain::rules::flag_invalid::FLAG_INVALID;
use crate::explain::rules::instance_fault::INSTANCE_FAULT;
use crate::explain::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::rules::keepalived_down::KEEPALIVED_DOWN;
use crate::explain::rules::no_failover::NO_FAILOVER;
use crate::explain::rules::peer_mismatch::PEER_MISMATCH;
use crate::explain::rules::port_taken::PORT_TAKEN;
use crate::explain::rules::script_false_healthy::SCRIPT_FALSE_HEALTHY;
use crate::explain::rules::split_brain::SPLIT_BRAIN;
use crate::explain::rules::unit_not_enabled::UNIT_NOT_ENABLED;
use crate::explain::rules::unit_syntax::UNIT_SYNTAX;
use crate::explain::rules::vip_conflict::VIP_CONFLICT;
use crate::explain::rules::vip_flapping::VIP_FLAPPING;
use crate::explain::rules::vip_leftover::VIP_LEFTOVER;
use crate::explain::rules::vip_misplaced::VIP_MISPLACED;
use crate::explain::rules::vip_not_in_cert::VIP_NOT_IN_CERT;
use crate::explain::rules::vip_unheld::VIP_UNHELD;
use crate::explain::rules::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::rules::vrid_collision::VRID_COLLISION;
use crate::explain::rules::{
    check_fails, check_stale, config_syntax, instance_unguarded, reload_needed,
    script_arguments_lost, script_loading, script_not_tracked, script_shell_syntax,
    selinux_confined,
};
use crate::explain::rules::{no_failover, peer_mismatch};

/// What explains what. An effect goes under the first cause of the first link that fits it.
pub(super) const LINKS: &[Link] = &[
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
        causes: &[INTERFACE_UNUSABLE],
        effects: &[CHECK_FAILS, ETCD_UNHEALTHY],
        when: control_plane::needs_loopback,
        fold: Fold::DropFix,
    },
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

pub(super) struct Link {
    pub(super) causes: &'static [&'static Kind],
    pub(super) effects: &'static [&'static Kind],
    pub(super) when: fn(cause: &Finding, effect: &Finding, &Facts) -> bool,
    pub(super) fold: Fold,
}

/// What becomes of an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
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
