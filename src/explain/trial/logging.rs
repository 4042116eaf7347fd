//! Whether an apicheck that fails under keepalived can tell anyone why.

use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use crate::explain::check::Check;
use crate::explain::finding::{Finding, FindingId, Severity};
use crate::keepalived::identity::Identity;
use crate::keepalived::vet::{Entry, WRITE};
use crate::node::root::Root;
use crate::report::Output;

/// Names for a script's own output, which keepalived discards.
const DISCARDED: [&str; 5] = [
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd",
    "/proc/self",
];

/// The finding for a check none of whose sinks works. It writes to none of them.
pub fn unreachable(root: &Root, check: &Check, output: &Output) -> Option<Finding> {
    let identity = &check.identity;
    let mut obstacles = Vec::new();
    if output.no_record {
        obstacles.push("--no-record turns all logging off".to_owned());
    } else {
        let mut blocked = |path: &Path, obstacle: Option<String>| {
            obstacle.map(|it| obstacles.push(format!("{} {it}", path.display())))
        };
        let socket = output
            .syslog_socket
            .as_deref()
            .unwrap_or(Path::new("/dev/log"));
        blocked(socket, socket_obstacle(root, socket, identity))?;
        if let Some(file) = &output.log_file {
            blocked(file, file_obstacle(root, file, identity))?;
        }
    }
    let fix = match (output.no_record, root.is_host(), identity.uid) {
        (true, ..) => "remove --no-record, which is for trying a command by hand",
        (_, true, _) => {
            "start journald or a syslog daemon, or add --log-file with a file that it can write"
        }
        (_, false, 0) => "mount /dev/log into the container, or add --log-file /proc/1/fd/2",
        (_, false, _) => "mount /dev/log into the container",
    };
    let message = format!("{} has nowhere to log why it fails", check.name());
    let mut finding = check.finding(FindingId::LogUnreachable, Severity::Warning, message);
    finding.evidence = obstacles;
    Some(finding.fix(fix))
}

fn socket_obstacle(root: &Root, path: &Path, identity: &Identity) -> Option<String> {
    if root
        .metadata(path)
        .is_ok_and(|it| !it.file_type().is_socket())
    {
        return Some("is not a socket".to_owned());
    }
    let connected = UnixDatagram::unbound().and_then(|it| it.connect(root.locate(path)?));
    match connected {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Some("has no listener".to_owned())
        }
        _ => obstacle(root, path, identity),
    }
}

fn file_obstacle(root: &Root, path: &Path, identity: &Identity) -> Option<String> {
    if DISCARDED.iter().any(|name| path.starts_with(name)) {
        return Some("is /dev/null under keepalived".to_owned());
    }
    if path.starts_with("/proc") {
        return (identity.uid != 0).then(|| format!("is closed to {}", identity.user));
    }
    creation_obstacle(root, path, identity)
}

/// What keeps `identity` from making a file or directory, or from writing to it if it is there.
pub fn creation_obstacle(root: &Root, path: &Path, identity: &Identity) -> Option<String> {
    if root.exists(path) {
        return obstacle(root, path, identity);
    }
    let parent = path.parent()?;
    let obstacle = obstacle(root, parent, identity)?;
    Some(format!(
        "cannot be made, as {} {obstacle}",
        parent.display()
    ))
}

/// What keeps `identity` from writing to a file or directory, as words that follow its name.
fn obstacle(root: &Root, path: &Path, identity: &Identity) -> Option<String> {
    match root.metadata(path) {
        Ok(metadata) if Entry::new(path, &metadata).allows(identity, WRITE) => None,
        Ok(_) => Some(format!("cannot be written by {}", identity.user)),
        // What we may not see is not known to be absent.
        Err(error) => (error.kind() == ErrorKind::NotFound).then(|| "does not exist".to_owned()),
    }
}
