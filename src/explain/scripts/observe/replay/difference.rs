//! The ways in which the caller's context differs from keepalived's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::format::secret::is_secret_variable;
use crate::sys::spawn::Context;

/// What a secret variable holds in a run that another user could look into.
const WITHHELD: &str = "withheld-by-apicheck";

/// One thing that can be taken from the caller's context into keepalived's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Difference {
    /// A supplementary group.
    Group(u32),
    Umask,
    Terminal,
    /// A directory that only the caller's `PATH` has.
    PathEntry(PathBuf),
    /// A variable that only one side has, or that has another value.
    Variable(OsString),
    Cwd,
    NoNewPrivileges,
    /// A capability that keepalived's bounding set lacks, by its number.
    Capability(u32),
    /// The network filters of the unit's control group.
    Cgroup,
    AppArmor,
    Selinux,
    /// The network namespace.
    Network,
    /// The other namespaces of a daemon that is not in a container.
    Namespaces,
    /// All that a container takes away but the network.
    Container,
    /// The user, with its groups.
    User,
}

impl Difference {
    /// Every difference, the smallest remedies first: a group that would do is blamed, not the user.
    ///
    /// `login_groups` are those that the script's user would have in a shell of its own.
    pub(super) fn between(
        keepalived: &Context,
        shell: &Context,
        login_groups: &[u32],
        is_container: bool,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        let mut add = |differs: bool, difference| {
            if differs && !all.contains(&difference) {
                all.push(difference);
            }
        };
        let ids = keepalived.ids.as_ref().zip(shell.ids.as_ref());
        if let Some((theirs, own)) = ids {
            let mut groups = login_groups.to_vec();
            if theirs.uid == own.uid {
                groups.push(own.gid);
                groups.extend(&own.groups);
            }
            for gid in groups {
                let has = theirs.gid == gid || theirs.groups.contains(&gid);
                add(!has, Self::Group(gid));
            }
        }
        add(keepalived.umask != shell.umask, Self::Umask);
        add(keepalived.terminal != shell.terminal, Self::Terminal);
        let theirs = search_path(keepalived);
        // With no `PATH` at all a shell has a default, which one directory would replace.
        if !theirs.is_empty() {
            for directory in search_path(shell) {
                add(!theirs.contains(&directory), Self::PathEntry(directory));
            }
        }
        for word in shell.environment.iter().chain(&keepalived.environment) {
            let name = name_of(word);
            let differs = variable(keepalived, name) != variable(shell, name);
            add(differs, Self::Variable(name.to_owned()));
        }
        // After the variables: with no `HOME`, kubectl happens to look in the current directory.
        add(keepalived.cwd != shell.cwd, Self::Cwd);
        let sandbox = &keepalived.sandbox;
        if !is_container {
            add(sandbox.no_new_privileges, Self::NoNewPrivileges);
            for number in 0..u64::BITS {
                let is_withheld = sandbox.withheld >> number & 1 == 1;
                add(is_withheld, Self::Capability(number));
            }
            add(sandbox.cgroup.is_some(), Self::Cgroup);
            add(sandbox.apparmor.is_some(), Self::AppArmor);
            add(sandbox.selinux.is_some(), Self::Selinux);
        }
        add(keepalived.network != shell.network, Self::Network);
        if is_container {
            add(*sandbox != shell.sandbox, Self::Container);
        } else {
            add(!sandbox.namespaces.is_empty(), Self::Namespaces);
        }
        let is_other_user = ids.is_some_and(|(theirs, own)| theirs.uid != own.uid);
        add(is_other_user, Self::User);
        all
    }

    /// apicheck takes nothing from its environment, directory or terminal.
    pub(super) fn affects_apicheck(&self) -> bool {
        use Difference::{Cwd, PathEntry, Terminal, Umask, Variable};
        !matches!(self, Umask | Terminal | PathEntry(_) | Variable(_) | Cwd)
    }

    /// Whether it can decide where a connection leads, or whether one is allowed.
    pub(super) fn affects_connections(&self) -> bool {
        use Difference::{AppArmor, Cgroup, Network, Selinux};
        matches!(self, Network | Cgroup | AppArmor | Selinux)
    }

    /// Whether it brings a variable of the caller's that may hold a secret.
    pub(crate) fn is_secret(&self, shell: &Context) -> bool {
        let Self::Variable(name) = self else {
            return false;
        };
        variable(shell, name).is_some_and(|value| {
            let value = value.to_string_lossy();
            let name = name.to_string_lossy().to_ascii_uppercase();
            let is_url = value.contains("://") || name.ends_with("_PROXY");
            let has_password =
                is_url && value.contains('@') || name.ends_with("_USER") && value.contains(':');
            has_password || is_secret_variable(&name)
        })
    }

    /// Whether a run may need it only so that it can be trusted with the caller's secrets.
    pub(super) fn lets_secrets_in(&self) -> bool {
        matches!(self, Self::User | Self::Container)
    }

    /// Makes `context` like `shell` in this one respect.
    pub(super) fn apply(&self, context: &mut Context, shell: &Context) {
        let sandbox = &mut context.sandbox;
        match self {
            Self::Group(gid) => context.ids.iter_mut().for_each(|ids| ids.groups.push(*gid)),
            Self::Umask => context.umask = shell.umask,
            Self::Terminal => context.terminal = shell.terminal,
            Self::PathEntry(directory) => {
                let name = OsStr::new("PATH");
                let old = variable(context, name).unwrap_or_default();
                let path = [directory.as_os_str(), old].join(OsStr::new(":"));
                set(context, name, Some(&path));
            }
            Self::Variable(name) => set(context, name, variable(shell, name)),
            Self::Cwd => context.cwd.clone_from(&shell.cwd),
            Self::NoNewPrivileges => sandbox.no_new_privileges = false,
            Self::Capability(number) => sandbox.withheld &= !(1 << number),
            Self::Cgroup => sandbox.cgroup = None,
            Self::AppArmor => sandbox.apparmor = None,
            Self::Selinux => sandbox.selinux = None,
            Self::Network => context.network.clone_from(&shell.network),
            Self::Namespaces => (sandbox.namespaces, sandbox.root) = (Vec::new(), None),
            Self::Container => sandbox.clone_from(&shell.sandbox),
            Self::User => {
                if let Some((ids, own)) = context.ids.as_mut().zip(shell.ids.as_ref()) {
                    (ids.uid, ids.gid) = (own.uid, own.gid);
                    ids.groups.extend(&own.groups);
                }
            }
        }
    }

    /// If this brought a secret, puts a stand-in there. A script that only wants it set still passes.
    pub(super) fn withhold_secret(&self, context: &mut Context, shell: &Context) {
        if let Self::Variable(name) = self
            && self.is_secret(shell)
        {
            set(context, name, Some(OsStr::new(WITHHELD)));
        }
    }
}

/// The value of a variable in a context.
pub(crate) fn variable<'a>(context: &'a Context, name: &OsStr) -> Option<&'a OsStr> {
    let word = (context.environment.iter()).find(|word| name_of(word) == name)?;
    let value = word.as_bytes().get(name.len() + 1..).unwrap_or_default();
    Some(OsStr::from_bytes(value))
}

/// The directories of a context's `PATH`.
pub(super) fn search_path(context: &Context) -> Vec<PathBuf> {
    let path = variable(context, OsStr::new("PATH"));
    path.map_or_else(Vec::new, |path| std::env::split_paths(path).collect())
}

fn set(context: &mut Context, name: &OsStr, value: Option<&OsStr>) {
    context.environment.retain(|word| name_of(word) != name);
    let word = value.map(|value| [name, value].join(OsStr::new("=")));
    context.environment.extend(word);
}

fn name_of(word: &OsStr) -> &OsStr {
    let mut parts = word.as_bytes().split(|byte| *byte == b'=');
    OsStr::from_bytes(parts.next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::spawn::Ids;

    fn context(uid: u32, environment: &[&str]) -> Context {
        let (gid, groups) = (uid, vec![uid]);
        Context {
            ids: Some(Ids { uid, gid, groups }),
            environment: environment.iter().map(OsString::from).collect(),
            ..Context::bare()
        }
    }

    #[test]
    fn variables_differ_in_both_directions_and_the_user_comes_last() {
        let mut keepalived = context(997, &["PATH=/bin", "PROXY=a", "LANG=C"]);
        let shell = context(0, &["LANG=C", "HOME=/root", "PATH=/opt=1"]);
        let differences = Difference::between(&keepalived, &shell, &[50, 997], false);
        let mut expected = vec![
            Difference::Group(50),
            Difference::PathEntry("/opt=1".into()),
        ];
        expected.extend(["HOME", "PATH", "PROXY"].map(|name| Difference::Variable(name.into())));
        expected.push(Difference::User);
        assert_eq!(differences, expected);
        for difference in differences {
            difference.apply(&mut keepalived, &shell);
        }
        assert_eq!(keepalived.environment, shell.environment);
        assert_eq!(keepalived.ids.unwrap().uid, 0);
    }
}
