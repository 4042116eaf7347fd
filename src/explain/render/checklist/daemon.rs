//! The row for keepalived itself.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::keepalived::installation::VersionSource;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    let installation = &facts.installation;
    let mut detail = installation.version().to_string();
    detail += match installation.version_source {
        VersionSource::Given => " (given)",
        VersionSource::Assumed => " (assumed)",
        VersionSource::Running | VersionSource::Installed => "",
    };
    let mut seen = Mark::Neutral;
    if let Some(daemon) = &installation.daemon {
        seen = Mark::Sound;
        detail += &format!(", running as pid {}", daemon.parent.pid);
        if !installation.root.is_host() {
            detail += " with its own file system";
        }
    } else if facts.is_live() {
        detail += ", not running";
        if facts.settings.keepalived.config.is_some() {
            detail += " with this config";
        }
        detail += "; systemd's environment is assumed";
    }
    checklist.summary(&Subject::Daemon, seen, "keepalived", detail);
}
