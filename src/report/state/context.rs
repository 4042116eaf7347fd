//! What the check really ran as, for `explain` to hold against what it predicts.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::parent_id;

use serde::{Deserialize, Serialize};

use crate::sys::identity::Identity;

/// The namespaces that change what a path or an address means.
const NAMESPACES: [&str; 2] = ["mnt", "net"];

/// The identity, namespaces and parent of a run.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Context {
    /// The user, groups and label.
    pub identity: Identity,
    /// The namespaces, as /proc shows them: `net:[4026531840]`.
    pub namespaces: Vec<String>,
    /// The process that started the run.
    pub parent_pid: u32,
    /// The parent's name; empty if /proc does not say.
    pub(crate) parent_name: String,
}

impl Context {
    /// The context of this process.
    pub(crate) fn current() -> Self {
        let namespace = |kind| {
            let link = fs::read_link(format!("/proc/self/ns/{kind}")).ok()?;
            link.into_os_string().into_string().ok()
        };
        let parent_pid = parent_id();
        let mut name = [0; 64];
        let length = File::open(format!("/proc/{parent_pid}/comm"))
            .and_then(|mut file| file.read(&mut name))
            .unwrap_or(0);
        let mut identity = Identity::current();
        // A user may be in 65,536 groups, and the state file has a limit.
        identity.groups.truncate(256);
        Self {
            identity,
            namespaces: NAMESPACES.into_iter().filter_map(namespace).collect(),
            parent_pid,
            parent_name: String::from_utf8_lossy(&name[..length]).trim_end().into(),
        }
    }
}

/// A [`Context`] as the state file has it: flat, and in alphabetical order.
#[derive(Serialize, Deserialize)]
struct Stored {
    gid: u32,
    groups: Vec<u32>,
    namespaces: Vec<String>,
    parent_name: String,
    parent_pid: u32,
    selinux: Option<String>,
    uid: u32,
}

impl From<Stored> for Context {
    fn from(stored: Stored) -> Self {
        Self {
            identity: Identity {
                uid: stored.uid,
                gid: stored.gid,
                groups: stored.groups,
                selinux: stored.selinux,
            },
            namespaces: stored.namespaces,
            parent_pid: stored.parent_pid,
            parent_name: stored.parent_name,
        }
    }
}

impl From<Context> for Stored {
    fn from(context: Context) -> Self {
        Self {
            gid: context.identity.gid,
            groups: context.identity.groups,
            namespaces: context.namespaces,
            parent_name: context.parent_name,
            parent_pid: context.parent_pid,
            selinux: context.identity.selinux,
            uid: context.identity.uid,
        }
    }
}
