//! Looks at the systemd unit that starts keepalived.

use std::path::Path;

use super::{Node, Scope};
use crate::format::text::base_name;
use crate::node::journal;
use crate::node::systemd::units::{Boot, Unit};

/// A bundle without this directory does not show what is enabled.
const ENABLED_UNITS: &str = "/etc/systemd/system/multi-user.target.wants";

#[derive(Debug)]
pub(crate) struct KeepalivedUnit {
    pub(crate) name: String,
    /// Whether a running systemd says that the unit has failed.
    pub(crate) has_failed: bool,
}

/// `None` if there is no unit, or something else starts keepalived: a pod, a supervisor or a person.
pub(crate) fn observe(node: &Node) -> Option<KeepalivedUnit> {
    if matches!(node.scope(), Scope::Lint | Scope::Command) {
        return None;
    }
    let units = node.inventory.units.iter();
    let found = units.filter(|unit| starts_keepalived(unit));
    let daemon = node.installation.daemon.as_ref();
    let running_in = daemon.and_then(|daemon| daemon.parent.unit());
    let is_running = |unit: &Unit| Some(&unit.name) == running_in.as_ref();
    let unit = found.max_by_key(|unit| (is_running(unit), unit.boot == Boot::Starts))?;
    let is_idle = match daemon {
        Some(_) => {
            !is_running(unit) && (unit.boot == Boot::Disabled || !node.installation.root.is_host())
        }
        None => unit.boot != Boot::Starts && node.inventory.manifest_of("keepalived").is_some(),
    };
    let is_unseen = !node.is_live()
        && unit.boot == Boot::Disabled
        && !node.root.exists(Path::new(ENABLED_UNITS));
    if is_idle || is_unseen {
        return None;
    }
    Some(KeepalivedUnit {
        has_failed: node.is_live() && daemon.is_none() && has_failed(&unit.name),
        name: unit.name.clone(),
    })
}

fn starts_keepalived(unit: &Unit) -> bool {
    let program = unit.service.argv.first();
    unit.name == "keepalived.service"
        || program.is_some_and(|program| base_name(program) == "keepalived")
}

fn has_failed(unit: &str) -> bool {
    let is_booted = Path::new("/run/systemd/system").is_dir();
    is_booted && journal::run_tool("systemctl", &["is-failed", "--quiet", "--", unit]).is_some()
}
