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
];
