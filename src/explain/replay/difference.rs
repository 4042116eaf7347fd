//! The ways in which the caller's context differs from keepalived's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::explain::render::mask::is_secret_variable;
use crate::sys::spawn::Context;

/// One thing that can be taken from the caller's context into keepalived's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Difference {
    /// A supplementary group.
    Group(u32),
    /// The working directory.
    Cwd,
    /// The umask.
    Umask,
    /// Having a terminal.
    Terminal,
    /// A directory that only the caller's `PATH` has.
    PathEntry(PathBuf),
    /// A variable that only one side has, or that has another value.
    Variable(OsString),
    /// The network namespace.
    Network,
    /// The other namespaces, the root directory and the capabilities.
    Sandbox,
    /// The user, with its groups.
    User,
}

impl Difference {
    /// Every difference, the smallest remedies first: a group that would do is blamed, not the user.
    ///
    /// `login_groups` are those that the script's user would have in a shell of its own.
    pub fn between(keepalived: &Context, shell: &Context, login_groups: &[u32]) -> Vec<Self> {
        let mut all = Vec::new();
        let mut add = |differs: bool, difference| {
            if differs && !all.contains(&difference) {
                all.push(difference);
            }
        };
        let ids = keepalived.ids.as_ref().zip(shell.ids.as_ref());
        if let Some((theirs, ours)) = ids {
            let own = [&[ours.gid], &ours.groups[..]].concat();
            let own = if theirs.uid == ours.uid {
                &own[..]
            } else {
                &[]
            };
            for gid in login_groups.iter().chain(own) {
                let has = theirs.gid == *gid || theirs.groups.contains(gid);
                add(!has, Self::Group(*gid));
            }
        }
        add(keepalived.umask != shell.umask, Self::Umask);
        add(keepalived.terminal != shell.terminal, Self::Terminal);
        let theirs = search_path(keepalived);
        // With no `PATH` at all a shell has a default, which one directory would replace.
        for directory in search_path(shell)
            .into_iter()
            .filter(|_| !theirs.is_empty())
        {
            add(!theirs.contains(&directory), Self::PathEntry(directory));
        }
        for word in shell.environment.iter().chain(&keepalived.environment) {
            let name = split(word).0;
            let differs = variable(keepalived, name) != variable(shell, name);
            add(differs, Self::Variable(name.to_owned()));
        }
        // After the variables: with no `HOME`, kubectl happens to look in the current directory.
        add(keepalived.cwd != shell.cwd, Self::Cwd);
        add(keepalived.network != shell.network, Self::Network);
        add(keepalived.sandbox != shell.sandbox, Self::Sandbox);
        add(ids.is_some_and(|(a, b)| a.uid != b.uid), Self::User);
        all
    }

    /// Whether it is a variable that may hold a secret.
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Variable(name) if is_secret_variable(&name.to_string_lossy()))
    }

    /// Makes `context` like `shell` in this one respect.
    pub fn apply(&self, context: &mut Context, shell: &Context) {
        match self {
            Self::Group(gid) => context.ids.iter_mut().for_each(|ids| ids.groups.push(*gid)),
            Self::Cwd => context.cwd.clone_from(&shell.cwd),
            Self::Umask => context.umask = shell.umask,
            Self::Terminal => context.terminal = shell.terminal,
            Self::PathEntry(directory) => {
                let mut words = context.environment.iter_mut();
                if let Some(word) = words.find(|word| split(word).0 == "PATH") {
                    let parts = [
                        "PATH=".as_ref(),
                        directory.as_os_str(),
                        ":".as_ref(),
                        split(word).1,
                    ];
                    *word = parts.join(OsStr::new(""));
                }
            }
            Self::Variable(name) => {
                context.environment.retain(|word| split(word).0 != name);
                let word = shell.environment.iter().find(|word| split(word).0 == name);
                context.environment.extend(word.cloned());
            }
            Self::Network => context.network.clone_from(&shell.network),
            Self::Sandbox => context.sandbox.clone_from(&shell.sandbox),
            Self::User => {
                if let Some((ids, ours)) = context.ids.as_mut().zip(shell.ids.as_ref()) {
                    (ids.uid, ids.gid) = (ours.uid, ours.gid);
                    ids.groups.extend(&ours.groups);
                }
            }
        }
    }
}

/// The value of a variable in a context.
pub fn variable<'a>(context: &'a Context, name: &OsStr) -> Option<&'a OsStr> {
    let mut pairs = context.environment.iter().map(|word| split(word));
    pairs.find(|pair| pair.0 == name).map(|pair| pair.1)
}

/// The directories of a context's `PATH`.
pub fn search_path(context: &Context) -> Vec<PathBuf> {
    let path = variable(context, OsStr::new("PATH"));
    path.map_or_else(Vec::new, |path| std::env::split_paths(path).collect())
}

fn split(word: &OsStr) -> (&OsStr, &OsStr) {
    let mut parts = word.as_bytes().splitn(2, |byte| *byte == b'=');
    let mut next = || OsStr::from_bytes(parts.next().unwrap_or_default());
    (next(), next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::spawn::{Ids, Sandbox};

    fn context(uid: u32, environment: &[&str]) -> Context {
        Context {
            ids: Some(Ids {
                uid,
                gid: uid,
                groups: vec![uid],
            }),
            environment: environment.iter().map(OsString::from).collect(),
            cwd: "/".into(),
            umask: 0o22,
            terminal: false,
            network: None,
            sandbox: Sandbox::default(),
        }
    }

    #[test]
    fn variables_differ_in_both_directions_and_the_user_comes_last() {
        let mut keepalived = context(997, &["PATH=/bin", "PROXY=a", "LANG=C"]);
        let shell = context(0, &["LANG=C", "HOME=/root", "PATH=/opt=1"]);
        let differences = Difference::between(&keepalived, &shell, &[50, 997]);
        let variable = |name: &str| Difference::Variable(name.into());
        assert_eq!(
            differences,
            [
                Difference::Group(50),
                Difference::PathEntry("/opt=1".into()),
                variable("HOME"),
                variable("PATH"),
                variable("PROXY"),
                Difference::User
            ]
        );
        for difference in differences {
            difference.apply(&mut keepalived, &shell);
        }
        assert_eq!(keepalived.environment, shell.environment);
        assert_eq!(keepalived.ids.unwrap().uid, 0);
    }
}
