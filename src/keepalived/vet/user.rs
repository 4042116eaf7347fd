//! Chooses who runs a script, as keepalived does when it loads one.

use super::{Fault, Vetted, Vetting};
use crate::keepalived::config::{Config, Script};
use crate::keepalived::identity::{Chosen, DEFAULT_USER, ScriptIdentity, UnknownAccount};
use crate::keepalived::installation::Installation;

impl Vetted {
    pub(super) fn choose_identity(
        &mut self,
        script: &Script,
        node: &Installation,
        config: &Config,
    ) -> Option<ScriptIdentity> {
        let insists = node.version().insists_on_user();
        let mut candidates = Vec::new();
        if let Some(user) = &script.user {
            if !insists && user.line.is_above(script.command_line()) {
                self.fault(Fault::UserForgotten(user.line.clone()), Vetting::Runs);
            } else {
                candidates.push((user, Chosen::User(user.line.clone())));
            }
        }
        if let Some(user) = &config.script_user
            && (insists || !script.line.is_above(&user.line))
        {
            let needs_it = candidates.is_empty()
                && config.script_security.is_some()
                && node.accounts.users_known()
                && node.accounts.user(DEFAULT_USER).is_none();
            if needs_it
                && script.line.is_above(&user.line)
                && node.version().forgets_user_at_reload()
            {
                self.fault(Fault::UserSetBelow(user.line.clone()), Vetting::Runs);
            }
            candidates.push((user, Chosen::ScriptUser(user.line.clone())));
        }
        let accounts = &node.accounts;
        for (setting, chosen) in candidates {
            let unknown = match ScriptIdentity::of(node, &setting.value, chosen) {
                Ok(identity) => return Some(identity),
                Err(unknown) => unknown,
            };
            let (name, is_listed) = match &unknown {
                UnknownAccount::User(name) => (name, accounts.users_known()),
                UnknownAccount::Group(name) => (name, accounts.groups_known()),
            };
            if !is_listed || accounts.has_directory {
                self.fault(Fault::UnseenAccount(name.clone()), Vetting::Unknown);
                return None;
            }
            let fault = Fault::NoAccount(setting.line.clone(), unknown);
            if insists {
                self.fault(fault, Vetting::Dropped);
                return None;
            }
            self.fault(fault, Vetting::Runs);
        }
        let identity = ScriptIdentity::unconfigured(node);
        if identity.chosen != Chosen::Root || !insists || config.script_security.is_none() {
            return Some(identity);
        }
        let unseen = Fault::UnseenAccount(DEFAULT_USER.to_owned());
        if accounts.users_known() {
            self.fault(Fault::NoDefaultUser, Vetting::Dropped);
        } else {
            self.fault(unseen, Vetting::Unknown);
        }
        None
    }
}
