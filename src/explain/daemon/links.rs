//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link, same_line};
use crate::explain::causes::{daemon, wire};
use crate::explain::daemon::rules::config_rejected::{self, CONFIG_REJECTED};
use crate::explain::daemon::rules::config_syntax;
use crate::explain::daemon::rules::instance_fault::INSTANCE_FAULT;
use crate::explain::daemon::rules::interface_unusable::INTERFACE_UNUSABLE;
use crate::explain::daemon::rules::keepalived_down::KEEPALIVED_DOWN;
use crate::explain::service::rules::unit_not_enabled::UNIT_NOT_ENABLED;

pub(crate) const LINKS: &[Link] = &[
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
        effects: &[KEEPALIVED_DOWN],
        when: config_rejected::is_fatal,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[KEEPALIVED_DOWN],
        when: daemon::lacks_interface,
        fold: Fold::DropFix,
    },
    Link {
        causes: &[INTERFACE_UNUSABLE],
        effects: &[KEEPALIVED_DOWN],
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
        causes: daemon::SCRIPT_FAILURES,
        effects: &[INSTANCE_FAULT],
        when: daemon::decides_for_it,
        fold: Fold::DropFix,
    },
];
