//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link};
use crate::explain::causes::{clients, control_plane};
use crate::explain::daemon::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::findings::Severity;
use crate::explain::scripts::rules::cert_expiring::CERT_EXPIRING;
use crate::explain::scripts::rules::check_fails::CHECK_FAILS;
use crate::explain::scripts::rules::{
    check_fails, script_arguments_lost, script_shell_syntax, selinux_confined,
};
use crate::explain::service::rules::balancer_down::BALANCER_DOWN;
use crate::explain::service::rules::balancer_no_backend::BALANCER_NO_BACKEND;
use crate::explain::service::rules::component_down::COMPONENT_DOWN;
use crate::explain::service::rules::etcd_unhealthy::ETCD_UNHEALTHY;
use crate::explain::service::rules::flag_invalid::FLAG_INVALID;

pub(crate) const LINKS: &[Link] = &[
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[CHECK_FAILS],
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
        causes: &[BALANCER_DOWN, BALANCER_NO_BACKEND],
        effects: &[CHECK_FAILS],
        when: clients::fails_its_check,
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
