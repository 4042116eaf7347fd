//! Which user and groups run a script, and why.

use std::fmt;

use super::config::{Account, Config, Line};
use super::installation::Installation;

/// The account that keepalived prefers to root, if it exists.
pub(crate) const DEFAULT_USER: &str = "keepalived_script";

/// The credentials of a running script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ScriptIdentity {
    pub(crate) user: String,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// The supplementary groups, which are never those of `/etc/group`.
    pub(crate) groups: Vec<u32>,
    /// Why it is this user.
    pub(crate) chosen: Chosen,
}

/// The rule that picked a script's user. It displays as a clause that follows "because".
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Chosen {
    /// `user` in the script's block.
    User(Line),
    /// `script_user` in `global_defs`.
    ScriptUser(Line),
    /// Neither is set, and the account [`DEFAULT_USER`] exists.
    DefaultAccount,
    /// Neither is set, and no default account applies.
    Root,
    /// The caller named it.
    Asked,
}

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(line) => write!(f, "`user` at {line} says so"),
            Self::ScriptUser(line) => write!(f, "`script_user` at {line} says so"),
            Self::DefaultAccount => write!(
                f,
                "no `user` or `script_user` is set and the account `{DEFAULT_USER}` exists"
            ),
            Self::Root => f.write_str("no `user` or `script_user` is set"),
            Self::Asked => f.write_str("--user says so"),
        }
    }
}

/// An account that the databases lack.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum UnknownAccount {
    /// Not in `/etc/passwd`.
    User(String),
    /// Not in `/etc/group`.
    Group(String),
}

impl fmt::Display for UnknownAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "/etc/passwd has no user `{name}`"),
            Self::Group(name) => write!(f, "/etc/group has no group `{name}`"),
        }
    }
}

impl ScriptIdentity {
    /// Who would run a script that sets `user` to this name, or that sets none.
    pub(crate) fn for_command(
        installation: &Installation,
        config: Option<&Config>,
        user: Option<&str>,
    ) -> Result<Self, UnknownAccount> {
        if let Some(user) = user {
            return Self::of(installation, &named(user), Chosen::Asked);
        }
        if let Some(setting) = config.and_then(|config| config.script_user.as_ref()) {
            let chosen = Chosen::ScriptUser(setting.line.clone());
            return Self::of(installation, &setting.value, chosen);
        }
        Ok(Self::unconfigured(installation))
    }

    /// Who runs a script when the configuration names nobody.
    pub(super) fn unconfigured(installation: &Installation) -> Self {
        let account = named(DEFAULT_USER);
        Self::of(installation, &account, Chosen::DefaultAccount).unwrap_or_else(|_| {
            let daemon = installation.daemon.as_ref();
            let id = |field| daemon.and_then(|daemon| daemon.ids(field).first().copied());
            let (uid, gid) = (id("Uid").unwrap_or(0), id("Gid").unwrap_or(0));
            let user = installation.accounts.user_name(uid);
            Self::new(installation, user, uid, gid, Chosen::Root)
        })
    }

    pub(super) fn of(
        installation: &Installation,
        account: &Account,
        chosen: Chosen,
    ) -> Result<Self, UnknownAccount> {
        let accounts = &installation.accounts;
        let (user, ids) = (account.user.clone(), accounts.user(&account.user));
        let (uid, mut gid) = ids.ok_or_else(|| UnknownAccount::User(user.clone()))?;
        if let Some(name) = &account.group {
            gid = (accounts.gid(name)).ok_or_else(|| UnknownAccount::Group(name.clone()))?;
        }
        Ok(Self::new(installation, user, uid, gid, chosen))
    }

    fn new(installation: &Installation, user: String, uid: u32, gid: u32, chosen: Chosen) -> Self {
        let inherits = gid == 0 && installation.version().keeps_root_groups();
        let groups = match &installation.daemon {
            Some(daemon) if inherits => daemon.ids("Groups"),
            _ => vec![gid],
        };
        Self {
            user,
            uid,
            gid,
            groups,
            chosen,
        }
    }
}

fn named(user: &str) -> Account {
    Account {
        user: user.to_owned(),
        group: None,
    }
}
