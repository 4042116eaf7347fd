//! `reload-needed`: whether the daemon runs the configuration that was examined.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Subject;
use crate::explain::finding::{Finding, FindingId, Findings, Place, Severity};
use crate::format::time::{seconds, timestamp};
use crate::keepalived::config::Config;

/// A process's start time is known only this well.
const START_ERROR: Duration = Duration::from_millis(50);

pub fn examine(subject: &Subject, findings: &mut Findings) {
    let node = subject.installation;
    for pid in &node.other_daemons {
        let what = format!("the keepalived with pid {pid}");
        findings.skip(what, "several are running; choose one with --config");
    }
    let Some(load) = node.daemon.as_ref().and_then(|daemon| daemon.last_load()) else {
        return;
    };
    let loaded = (load.text.as_ref()).and_then(|text| Config::parse(text, &node.dialect).ok());
    if (loaded.as_ref()).is_some_and(|loaded| loaded.digest == subject.config.digest) {
        return;
    }
    let since = load.time + loaded.as_ref().map_or(START_ERROR, |_| Duration::ZERO);
    let files = subject.config.files.iter().map(|file| file.as_path());
    // A file that is gone shows only in its directory's time.
    let directories = files
        .clone()
        .filter_map(Path::parent)
        .filter(|_| loaded.is_some());
    let changed = files.chain(directories).find_map(|path| {
        let time = changed_at(&node.root.metadata(path).ok()?)?;
        (time > since).then_some((path, time))
    });
    let Some((path, time)) = changed else {
        return;
    };
    let (time, then) = (timestamp(seconds(time)), timestamp(seconds(load.time)));
    let new = |severity, message| Finding::new(FindingId::ReloadNeeded, severity, message);
    let finding = match loaded {
        Some(_) => new(
            Severity::Warning,
            "keepalived is running an older config than this one",
        )
        .evidence(format!(
            "changed at {time}; the daemon's own copy is from {then}"
        )),
        None => new(
            Severity::Note,
            "the config has changed since keepalived started",
        )
        .evidence(format!("changed at {time}; keepalived started at {then}"))
        .evidence("if it has been reloaded since, all is well: that cannot be seen from here")
        .inferred(),
    };
    findings.add(finding.fix("systemctl reload keepalived").at(Place {
        file: path.to_owned(),
        line: None,
        source: None,
        mark: None,
    }));
}

/// The inode's time, which `mv` and `cp -p` cannot set back.
fn changed_at(file: &std::fs::Metadata) -> Option<SystemTime> {
    let since = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
    UNIX_EPOCH.checked_add(since)
}
