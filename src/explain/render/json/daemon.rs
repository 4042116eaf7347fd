//! The member `keepalived`.

use serde_json::Value;

use super::path;
use crate::explain::facts::Facts;
use crate::format::json::object;
use crate::keepalived::installation::VersionSource;

pub(super) fn keepalived(facts: &Facts) -> Value {
    let installation = &facts.installation;
    let source = match installation.version_source {
        VersionSource::Given => "given",
        VersionSource::Running => "running",
        VersionSource::Installed => "installed",
        VersionSource::Assumed => "assumed",
    };
    let pid = installation.daemon.as_ref().map(|daemon| daemon.parent.pid);
    object(vec![
        ("version", installation.version().to_string().into()),
        ("version_source", source.into()),
        ("config", path(&installation.config_path)),
        ("pid", pid.into()),
    ])
}
