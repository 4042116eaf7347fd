//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link};
use crate::explain::causes::{clients, wire};
use crate::explain::daemon::rules::instance_fault::INSTANCE_FAULT;
use crate::explain::daemon::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::daemon::rules::keepalived_down::KEEPALIVED_DOWN;
use crate::explain::findings::Subject;
use crate::explain::path::rules::vip_misplaced::VIP_MISPLACED;
use crate::explain::path::rules::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::scripts::rules::check_fails::CHECK_FAILS;
use crate::explain::scripts::rules::script_false_healthy::SCRIPT_FALSE_HEALTHY;
use crate::explain::scripts::rules::{instance_unguarded, script_loading, script_not_tracked};
use crate::explain::service::rules::balancer_down::BALANCER_DOWN;
use crate::explain::service::rules::balancer_no_backend::BALANCER_NO_BACKEND;
use crate::explain::service::rules::component_down::COMPONENT_DOWN;
use crate::explain::service::rules::etcd_unhealthy::ETCD_UNHEALTHY;
use crate::explain::standby::rules::no_failover::NO_FAILOVER;
use crate::explain::vrrp::rules::peer_mismatch::PEER_MISMATCH;
use crate::explain::vrrp::rules::split_brain::SPLIT_BRAIN;
use crate::explain::vrrp::rules::vip_conflict::VIP_CONFLICT;
use crate::explain::vrrp::rules::vip_unheld::VIP_UNHELD;
use crate::explain::vrrp::rules::vrid_collision::VRID_COLLISION;

pub(crate) const LINKS: &[Link] = &[
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[VIP_MISPLACED],
        when: wire::share_interface,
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
        causes: &[BALANCER_DOWN, BALANCER_NO_BACKEND],
        effects: &[VIP_UNREACHABLE],
        when: clients::closes_endpoint,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[COMPONENT_DOWN, ETCD_UNHEALTHY],
        effects: &[VIP_UNREACHABLE],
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
        effects: &[VIP_UNREACHABLE],
        when: clients::misses_clients_address,
        fold: Fold::DropFix,
    },
];
