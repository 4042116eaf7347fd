//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link, same_subject};
use crate::explain::causes::{daemon, wire};
use crate::explain::daemon::rules::config_rejected::{self, CONFIG_REJECTED};
use crate::explain::daemon::rules::instance_fault::INSTANCE_FAULT;
use crate::explain::daemon::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::daemon::rules::keepalived_down::KEEPALIVED_DOWN;
use crate::explain::vrrp::rules::adverts_blocked::ADVERTS_BLOCKED;
use crate::explain::vrrp::rules::peer_mismatch;
use crate::explain::vrrp::rules::peer_mismatch::PEER_MISMATCH;
use crate::explain::vrrp::rules::split_brain::SPLIT_BRAIN;
use crate::explain::vrrp::rules::vip_conflict::VIP_CONFLICT;
use crate::explain::vrrp::rules::vip_flapping::VIP_FLAPPING;
use crate::explain::vrrp::rules::vip_leftover::VIP_LEFTOVER;
use crate::explain::vrrp::rules::vip_unheld::VIP_UNHELD;
use crate::explain::vrrp::rules::vrid_collision::VRID_COLLISION;

pub(crate) const LINKS: &[Link] = &[
    Link {
        causes: &[CONFIG_REJECTED],
        effects: &[PEER_MISMATCH, SPLIT_BRAIN],
        when: config_rejected::is_about_its_instance,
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
        causes: &[INTERFACE_UNUSABLE],
        effects: &[VIP_LEFTOVER],
        when: daemon::would_lose_its_address,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[KEEPALIVED_DOWN],
        effects: &[VIP_LEFTOVER, VIP_UNHELD, ADVERTS_BLOCKED],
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
        effects: &[VIP_FLAPPING],
        when: daemon::decides_for_it,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[ADVERTS_BLOCKED, PEER_MISMATCH, SPLIT_BRAIN, VIP_UNHELD],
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
];
