//! Builds the two contexts that a script is replayed in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::difference::Difference;
use crate::explain::finding::Findings;
use crate::keepalived::identity::Identity;
use crate::keepalived::installation::{Installation, RunContext};
use crate::node::process::Process;
use crate::node::root::Root;
use crate::sys;
use crate::sys::spawn::{Context, Ids, Sandbox};

/// The user namespace is last, because joining it gives up the right to join the others.
const SANDBOX_NAMESPACES: [&str; 6] = ["cgroup", "ipc", "uts", "pid", "mnt", "user"];

/// keepalived's context, as nearly as we may reproduce it, and the caller's.
#[derive(Debug, Clone)]
pub struct Contexts {
    /// What keepalived gives the script.
    pub keepalived: Context,
    /// What the caller's shell would give it.
    pub shell: Context,
    /// Whether `keepalived` has the right user and namespaces, which takes root.
    pub faithful: bool,
}

impl Contexts {
    /// The contexts for a script of this identity. What cannot be reproduced is noted as skipped.
    pub fn new(
        installation: &Installation,
        inherited: &RunContext,
        identity: &Identity,
        findings: &mut Findings,
    ) -> Self {
        let caller = sys::identity::Identity::current();
        let is_root = caller.uid == 0;
        let runner = installation.daemon.as_ref().map(|daemon| daemon.runner());
        let named_network = inherited.net_namespace.as_ref();
        let mut keepalived = Context {
            ids: is_root.then(|| Ids {
                uid: identity.uid,
                gid: identity.gid,
                groups: identity.groups.clone(),
            }),
            environment: inherited.environment.clone(),
            cwd: inherited.cwd.clone(),
            umask: inherited.umask,
            terminal: false,
            network: match runner {
                Some(runner) => foreign(runner, "net"),
                None => named_network.map(|name| Path::new("/run/netns").join(name)),
            },
            sandbox: runner.map_or_else(Sandbox::default, |it| sandbox(it, installation)),
        };
        let mut faithful = true;
        if !is_root {
            let mut skip = |what| findings.skip(what, "that takes root; run this with sudo");
            if caller.uid != identity.uid {
                faithful = false;
                skip(format!("replay as {}", identity.user));
            } else if caller.groups.iter().any(|gid| *gid != identity.gid) {
                skip("replay without your supplementary groups".to_owned());
            }
            let is_hidden = runner.is_some_and(|it| it.shares_namespace("net").is_none());
            if is_hidden || keepalived.network.is_some() || keepalived.sandbox.root.is_some() {
                faithful = false;
                skip("replay with the daemon's environment and namespaces".to_owned());
            }
            (keepalived.network, keepalived.sandbox) = (None, Sandbox::default());
        }
        let shell = shell(is_root.then_some(Ids {
            uid: caller.uid,
            gid: caller.gid,
            groups: caller.groups,
        }));
        Self {
            keepalived,
            shell,
            faithful,
        }
    }

    /// keepalived's context, made like the caller's in these respects.
    pub(super) fn with(&self, differences: &[Difference]) -> Context {
        let mut context = self.keepalived.clone();
        for difference in differences {
            difference.apply(&mut context, &self.shell);
        }
        // The caller's directory need not exist in a container.
        let root = context.sandbox.root.clone().map(Root::at);
        if root.is_some_and(|root| !root.exists(&context.cwd)) {
            context.cwd.clone_from(&self.keepalived.cwd);
        }
        context
    }
}

fn shell(ids: Option<Ids>) -> Context {
    let word = |(mut name, value): (OsString, _)| {
        name.push("=");
        name.push(value);
        name
    };
    let umask = status(Path::new("/proc/self/status"), "Umask:", 8);
    Context {
        ids,
        environment: env::vars_os().map(word).collect(),
        cwd: env::current_dir().unwrap_or_else(|_| "/".into()),
        umask: umask.map_or(0o22, |umask| umask as u32),
        // Even if we were started without one: the shell that the script was tested in had one.
        terminal: true,
        network: None,
        sandbox: Sandbox::default(),
    }
}

fn sandbox(runner: &Process, installation: &Installation) -> Sandbox {
    let has_own_files = !installation.root.is_host() || foreign(runner, "mnt").is_some();
    let bounding = |file: &Path| status(file, "CapBnd:", 16);
    let ours = bounding(Path::new("/proc/self/status")).unwrap_or_default();
    let namespaces = SANDBOX_NAMESPACES.iter();
    Sandbox {
        namespaces: namespaces
            .filter_map(|kind| foreign(runner, kind))
            .collect(),
        root: has_own_files.then(|| runner.entry("root")),
        withheld: ours & !bounding(&runner.entry("status")).unwrap_or(ours),
        ..Sandbox::default()
    }
}

/// The file of a process's namespace, if that is not ours.
fn foreign(process: &Process, kind: &str) -> Option<PathBuf> {
    (!process.shares_namespace(kind)?).then(|| process.entry("ns").join(kind))
}

fn status(file: &Path, field: &str, radix: u32) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    u64::from_str_radix(value.trim(), radix).ok()
}
