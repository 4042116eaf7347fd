//! Builds the two contexts that a script is replayed in.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, io};

use super::attempt::root_of;
use super::difference::Difference;
use crate::explain::model::Node;
use crate::explain::model::sandbox::{foreign_namespace, status_number};
use crate::explain::scripts::observe::selinux::type_of;
use crate::keepalived::identity::ScriptIdentity;
use crate::sys;
use crate::sys::spawn::{Context, Domain, Ids, Isolation, Sandbox};

/// keepalived's context, as nearly as it may be reproduced, and the caller's.
#[derive(Debug)]
pub(crate) struct Contexts {
    /// What keepalived gives the script.
    pub(crate) keepalived: Context,
    /// What the caller's shell would give it.
    pub(crate) shell: Context,
    pub(crate) gaps: Vec<Gap>,
    is_container: bool,
}

/// A part of keepalived's context that was not reproduced.
#[derive(Debug)]
pub(crate) enum Gap {
    /// Only root can become the script's user.
    User,
    /// Only root can drop supplementary groups.
    Groups,
    /// Only root can see and join the daemon's environment and namespaces.
    Namespaces,
    /// The kernel refused this SELinux domain or AppArmor profile.
    Refused { name: String, error: io::Error },
    /// An AppArmor profile goes by the file, and the configured apicheck is not the one that runs.
    OtherExecutable { profile: String },
}

impl Contexts {
    pub(super) fn new(node: &Node, identity: &ScriptIdentity, domain: Option<Domain>) -> Self {
        let inherited = node.installation.context(node.config());
        let caller = sys::identity::Identity::current();
        let is_root = caller.uid == 0;
        let runner = (node.installation.daemon.as_ref()).map(|daemon| daemon.runner());
        let mut keepalived = Context {
            ids: is_root.then(|| Ids {
                uid: identity.uid,
                gid: identity.gid,
                groups: identity.groups.clone(),
            }),
            environment: inherited.environment,
            cwd: inherited.cwd,
            umask: inherited.umask,
            terminal: false,
            network: match runner {
                Some(runner) => foreign_namespace(runner, "net"),
                None => (inherited.net_namespace).map(|name| Path::new("/run/netns").join(name)),
            },
            sandbox: Sandbox {
                selinux: domain,
                ..node.sandbox.limits.clone()
            },
            isolation: Isolation::None,
        };
        let mut gaps = Vec::new();
        if !is_root {
            if caller.uid != identity.uid {
                gaps.push(Gap::User);
            } else if caller.groups.iter().any(|gid| *gid != identity.gid) {
                gaps.push(Gap::Groups);
            }
            let is_hidden = runner.is_some_and(|runner| runner.shares_namespace("net").is_none());
            if is_hidden || keepalived.network.is_some() || keepalived.sandbox.root.is_some() {
                gaps.push(Gap::Namespaces);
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
            gaps,
            is_container: node.sandbox.is_container,
        }
    }

    /// Whether `keepalived` has the right user and namespaces, which takes root.
    pub(crate) fn is_faithful(&self) -> bool {
        !(self.gaps.iter()).any(|gap| matches!(gap, Gap::User | Gap::Namespaces))
    }

    /// Whether a run may read or reach more than the check does, if that `is_confined` by SELinux.
    pub(super) fn gives_more_rights(&self, is_confined: bool) -> bool {
        // Outside its domain is where a check that is not confined runs under keepalived too.
        let is_domain =
            |gap: &Gap| matches!(gap, Gap::Refused { name, .. } if type_of(name).is_some());
        is_confined && self.keepalived.sandbox.selinux.is_none() || !self.gaps.iter().all(is_domain)
    }

    pub(super) fn has_security_module(&self) -> bool {
        let sandbox = &self.keepalived.sandbox;
        sandbox.selinux.is_some() || sandbox.apparmor.is_some()
    }

    /// Goes on without the domain or profile that the kernel refused.
    pub(super) fn leave_security_module(&mut self, error: io::Error) {
        let sandbox = &mut self.keepalived.sandbox;
        let domain = sandbox.selinux.take().map(|domain| domain.context);
        let name = domain.or(sandbox.apparmor.take()).unwrap_or_default();
        self.gaps.push(Gap::Refused { name, error });
    }

    /// All that can be taken from the caller's context, or from a login of the script's own user.
    pub(super) fn differences(&self, node: &Node, identity: &ScriptIdentity) -> Vec<Difference> {
        let groups = node.installation.accounts.login_groups(&identity.user);
        Difference::between(&self.keepalived, &self.shell, &groups, self.is_container)
    }

    /// keepalived's context, made like the caller's in these respects.
    pub(super) fn with(&self, differences: &[Difference]) -> Context {
        let mut context = self.keepalived.clone();
        for difference in differences {
            difference.apply(&mut context, &self.shell);
        }
        if !self.is_callers_own(&context) {
            for difference in differences {
                difference.withhold_secret(&mut context, &self.shell);
            }
        }
        // The caller's directory need not exist in a container.
        if context.sandbox.root.is_some() && !root_of(&context).exists(&context.cwd) {
            context.cwd.clone_from(&self.keepalived.cwd);
        }
        context
    }

    /// Whether nobody can read the environment of a process in `context` but the caller.
    fn is_callers_own(&self, context: &Context) -> bool {
        let uid = |context: &Context| context.ids.as_ref().map(|ids| ids.uid);
        let is_contained =
            |kind| (context.sandbox.namespaces.iter()).any(|file| file.ends_with(kind));
        // A container that shares the host's processes still runs its image's own shell.
        let is_inside = self.is_container && context.sandbox.root.is_some();
        uid(context) == uid(&self.shell)
            && !is_inside
            && !is_contained("pid")
            && !is_contained("user")
    }
}

fn shell(ids: Option<Ids>) -> Context {
    let word = |(name, value): (OsString, OsString)| [name, value].join(OsStr::new("="));
    let umask = status_number(Path::new("/proc/self/status"), "Umask", 8);
    Context {
        ids,
        environment: env::vars_os().map(word).collect(),
        cwd: env::current_dir().unwrap_or_else(|_| "/".into()),
        umask: umask.map_or(0o22, |umask| umask as u32),
        // Even if `explain` was started without one: the shell that the script was tested in had one.
        terminal: true,
        ..Context::bare()
    }
}
