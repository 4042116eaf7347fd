//! Which hooks of an instance can run `apicheck notify`. keepalived allows one program for each.

use super::command::is_apicheck;
use super::config::{Hook, HookOwner};
use super::version::Version;

/// The hooks that run when an instance gives up its addresses. In keepalived 1, the one `notify`
/// for all states takes no arguments of its own, and is not run at a stop.
pub(crate) const HOOKS: [&str; 3] = ["notify_backup", "notify_fault", "notify_stop"];

/// Where `apicheck notify` goes, so that it displaces no other program.
pub(crate) struct Places {
    /// The hooks that can name it. Some may do so already.
    pub(crate) free: Vec<&'static str>,
    /// The hooks whose scripts have to run it.
    pub(crate) busy: Vec<&'static str>,
}

impl Places {
    pub(crate) fn among(hooks: &[Hook], instance: &str, version: Version) -> Self {
        let owner = HookOwner::Instance(instance.to_owned());
        let is_taken = |keyword: &&str| {
            let mut others = hooks.iter().filter(|hook| !runs_notify(hook));
            others.any(|hook| hook.owner == owner && hook.script.name == *keyword)
        };
        let (mut busy, mut free): (Vec<_>, Vec<_>) = HOOKS.into_iter().partition(is_taken);
        if !busy.is_empty() && !is_taken(&"notify") && !version.uses_shell() {
            (busy, free) = (Vec::new(), vec!["notify"]);
        }
        Self { free, busy }
    }
}

/// Whether the hook's command is `apicheck notify`.
pub(crate) fn runs_notify(hook: &Hook) -> bool {
    let command = hook.script.command.as_ref();
    let command = command.and_then(|command| command.value.to_str());
    let words: Vec<&str> = command.unwrap_or_default().split_whitespace().collect();
    matches!(words[..], [program, "notify", ..] if is_apicheck(program.as_ref()))
}
