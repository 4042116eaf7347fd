//! Whether the running keepalived has loaded the config that is on disk.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Node;
use crate::keepalived::config::Config;
use crate::keepalived::installation::Installation;
use crate::keepalived::log::Event;

/// A process's start time is known only this well.
const START_ERROR: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(crate) struct Load {
    /// When the daemon last loaded its config, as far as can be seen.
    pub(crate) loaded_at: Option<SystemTime>,
    pub(crate) edit: Option<UnloadedEdit>,
    /// The daemon's own copy of what it loaded, if the file on disk says something else.
    pub(crate) outdated: Option<Vec<u8>>,
}

/// A change to the config after the daemon loaded it.
#[derive(Debug)]
pub(crate) struct UnloadedEdit {
    pub(crate) file: PathBuf,
    pub(crate) time: SystemTime,
    /// Whether the daemon's own copy of the config, or its log, shows that no reload followed.
    pub(crate) is_certain: bool,
}

pub(crate) fn observe(node: &Node) -> Load {
    let installation = &node.installation;
    let daemon = installation.daemon.as_ref();
    let Some(load) = daemon.and_then(|daemon| daemon.last_load()) else {
        return Load::default();
    };
    let Some(config) = node.config() else {
        return Load {
            outdated: load.text,
            ..Load::default()
        };
    };
    let text = load.text.as_ref();
    let loaded = text.and_then(|text| Config::parse(text, &installation.dialect).ok());
    let run = node.log.run();
    let mut entries = run.entries.iter();
    let reload = entries.rfind(|entry| entry.event == Event::Reloading);
    let loaded_at = match (&loaded, reload) {
        // The log has whole seconds, so an edit in the second of a reload counts as loaded.
        (None, Some(reload)) => UNIX_EPOCH + Duration::from_secs(reload.time + 1),
        _ => load.time,
    };
    let mut edit = edit(installation, config, loaded.as_ref(), loaded_at);
    if let Some(edit) = &mut edit {
        // `chmod` and `restorecon` leave the daemon with the config that it should have.
        edit.is_certain |= run.is_whole && !has_only_new_mode(node, &edit.file, loaded_at);
    }
    Load {
        loaded_at: Some(loaded_at),
        outdated: load.text.filter(|_| edit.is_some()),
        edit,
    }
}

fn edit(
    installation: &Installation,
    config: &Config,
    loaded: Option<&Config>,
    loaded_at: SystemTime,
) -> Option<UnloadedEdit> {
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
        (time > since).then(|| UnloadedEdit {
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

/// Whether a file's inode changed after `since`, while its content is older.
fn has_only_new_mode(node: &Node, file: &Path, since: SystemTime) -> bool {
    node.installation.root.metadata(file).is_ok_and(|file| {
        changed_at(&file).is_some_and(|changed| changed > since)
            && file.modified().is_ok_and(|modified| modified <= since)
            && !file.created().is_ok_and(|created| created > since)
    })
}
