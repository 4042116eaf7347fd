//! The programs that keepalived runs when something happens: `notify_master` and its like.

use super::model::{Account, Script};
use super::problem::Problems;
use super::script_block::command_words;
use super::statement::Statement;

/// The keywords that take `COMMAND [USER [GROUP]]`.
pub(super) const KEYWORDS: &str = "notify notify_master notify_backup notify_fault notify_stop \
    notify_deleted notify_master_rx_lower_pri notify_fifo_script vrrp_notify_fifo_script \
    lvs_notify_fifo_script startup_script shutdown_script";

/// A line that names a program for keepalived to run. Nothing depends on its exit code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hook {
    pub(crate) owner: HookOwner,
    /// Its `name` is the keyword. Only its line, command, user and lost words are set.
    pub(crate) script: Script,
}

/// The block that a hook stands in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum HookOwner {
    Global,
    Instance(String),
    SyncGroup(String),
}

impl Hook {
    /// `None` if the line names no program.
    pub(super) fn read(
        owner: HookOwner,
        line: &Statement,
        problems: &mut Problems,
    ) -> Option<Self> {
        let Some((command, rest)) = command_words(line) else {
            problems.report(line.open_quote());
            return None;
        };
        let mut rest = rest.into_iter();
        let mut script = Script::new(line.keyword, line.line);
        script.command = Some(line.setting(command?));
        script.user = rest.next().map(|user| {
            let group = rest.next();
            line.setting(Account { user, group })
        });
        script.lost_words = rest.reduce(|all, word| format!("{all} {word}"));
        Some(Self { owner, script })
    }
}
