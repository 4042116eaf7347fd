//! Looks at the keepalived process: whether it has loaded the config that is examined.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::explain::facts::Facts;
use crate::keepalived::config::Config;
use crate::keepalived::installation::Installation;

/// A process's start time is known only this well.
const START_ERROR: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(crate) struct DaemonFacts {
    /// When the daemon last loaded its config, as far as can be seen.
    pub(crate) loaded_at: Option<SystemTime>,
    pub(crate) edit: Option<Edit>,
}

/// A change to the config after the daemon loaded it.
#[derive(Debug)]
pub(crate) struct Edit {
    pub(crate) file: PathBuf,
    pub(crate) time: SystemTime,
    /// Whether the daemon's own copy shows the difference. Before 2.2 a reload leaves no trace.
    pub(crate) is_certain: bool,
}

pub(super) fn observe(facts: &Facts) -> DaemonFacts {
    let installation = &facts.installation;
    let Some(load) = installation
        .daemon
        .as_ref()
        .and_then(|daemon| daemon.last_load())
    else {
        return DaemonFacts::default();
    };
    let loaded = load
        .text
        .and_then(|text| Config::parse(&text, &installation.dialect).ok());
    let config = facts.config();
    DaemonFacts {
        loaded_at: Some(load.time),
        edit: config.and_then(|config| edit(installation, config, loaded.as_ref(), load.time)),
    }
}

fn edit(
    installation: &Installation,
    config: &Config,
    loaded: Option<&Config>,
    loaded_at: SystemTime,
) -> Option<Edit> {
    let mut paths: Vec<&Path> = config.files.iter().map(PathBuf::as_path).collect();
    let since = match loaded {
        Some(loaded) if loaded.digest == config.digest => return None,
        Some(_) => {
            // A file that is gone shows only in its directory's time.
            paths.extend(config.files.iter().filter_map(|file| file.parent()));
            loaded_at
        }
        None => loaded_at + START_ERROR,
    };
    paths.into_iter().find_map(|path| {
        let time = changed_at(&installation.root.metadata(path).ok()?)?;
        (time > since).then(|| Edit {
            file: path.to_owned(),
            time,
            is_certain: loaded.is_some(),
        })
    })
}

/// The inode's time, which `mv` and `cp -p` cannot set back.
fn changed_at(file: &Metadata) -> Option<SystemTime> {
    let since = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
    UNIX_EPOCH.checked_add(since)
}
