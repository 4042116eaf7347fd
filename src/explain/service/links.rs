//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link, same_subject};
use crate::explain::causes::{clients, control_plane, wire};
use crate::explain::daemon::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::path::rules::vip_misplaced::VIP_MISPLACED;
use crate::explain::scripts::rules::cert_expiring::CERT_EXPIRING;
use crate::explain::service::rules::balancer_no_backend::BALANCER_NO_BACKEND;
use crate::explain::service::rules::component_down::COMPONENT_DOWN;
use crate::explain::service::rules::csr_pending::CSR_PENDING;
use crate::explain::service::rules::endpoint_mismatch::ENDPOINT_MISMATCH;
use crate::explain::service::rules::etcd_unhealthy::ETCD_UNHEALTHY;
use crate::explain::service::rules::flag_invalid::FLAG_INVALID;
use crate::explain::service::rules::port_taken::PORT_TAKEN;
use crate::explain::service::rules::unit_not_enabled::UNIT_NOT_ENABLED;
use crate::explain::service::rules::unit_syntax::UNIT_SYNTAX;
use crate::explain::service::rules::vip_not_in_cert::VIP_NOT_IN_CERT;
use crate::explain::vrrp::rules::peer_mismatch::PEER_MISMATCH;

pub(crate) const LINKS: &[Link] = &[
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[ETCD_UNHEALTHY],
        when: control_plane::needs_loopback,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[VIP_MISPLACED, PEER_MISMATCH],
        effects: &[VIP_NOT_IN_CERT],
        when: wire::is_at_its_address,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN, ETCD_UNHEALTHY],
        effects: &[BALANCER_NO_BACKEND],
        when: clients::leaves_no_server,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[VIP_MISPLACED, PEER_MISMATCH],
        effects: &[ENDPOINT_MISMATCH],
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
        causes: &[CERT_EXPIRING],
        effects: &[COMPONENT_DOWN],
        when: clients::stops_kubelet,
        fold: Fold::DropFix,
    },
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
];
