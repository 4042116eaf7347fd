//! Whether keepalived runs a script, and as what.
//!
//! `file` repeats the checks that keepalived makes at load. `exec` predicts what the kernel does
//! afterwards, which keepalived never checks.

mod exec;
mod file;
mod ownership;
mod shebang;
mod tree;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub(crate) use exec::ExecFault;
pub(crate) use ownership::{changeable_part, closed_parts};
pub(crate) use shebang::Shebang;
use tree::Tree;
pub(crate) use tree::{Entry, READ, WRITE};

use super::command::Command;
use super::config::{Config, Ignored, Instance, Line, Script};
use super::identity::{Chosen, DEFAULT_USER, Identity, UnknownAccount};
use super::installation::Installation;

/// What becomes of a script when keepalived loads the configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It runs every interval.
    Runs,
    /// Nothing tracks it, so it is never started.
    Untracked,
    /// keepalived refuses it at load, and carries on without it.
    Dropped,
    /// It is started, and `execve` fails.
    ExecFails,
    /// A file or account that decides this is out of our sight.
    Unknown,
}

impl Outcome {
    /// The value of the JSON member `fate`.
    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Untracked => "untracked",
            Self::Dropped => "dropped",
            Self::ExecFails => "exec-fails",
            Self::Unknown => "unknown",
        }
    }
}

/// Something that keeps a script from running as its author meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The block has no `script` line, or an empty one.
    NoCommand,
    /// A quote inside the command is never closed.
    OpenQuote,
    /// This line names an account that does not exist.
    NoAccount(Line, UnknownAccount),
    /// Script security is on, and nothing says who runs the script.
    NoDefaultUser,
    /// `user` stands on this line above `script`, which resets it.
    UserForgotten(Line),
    /// `script_user` stands on this line below the script, so a reload finds no user for it.
    UserSetBelow(Line),
    /// No directory of this `PATH` has this name.
    NotInPath {
        /// The first word of the command.
        name: String,
        /// The directories that were searched.
        path: String,
    },
    /// The program is named without this, its path, and its user is one that the search fails for.
    Unsearchable(PathBuf),
    /// The file that this shell is told to run is not there.
    MissingOperand(PathBuf),
    /// This link is started under its target's name, which makes it another program.
    NameLost(PathBuf),
    /// The file is not there.
    Missing {
        /// The file, made absolute.
        path: PathBuf,
        /// Its first component that is absent, or is a link to nothing.
        absent: PathBuf,
    },
    /// The script's user may not search this directory.
    Unreachable(Entry),
    /// The script's user may not execute this, or it is no regular file.
    NotExecutable(Entry),
    /// Someone other than root can change these parts of the path.
    Insecure(Vec<Entry>),
    /// This directory of the path is a link, which 2.3 and later refuse for root.
    LinkedDirectory(PathBuf),
    /// keepalived accepts the file, and it cannot be started.
    Exec(ExecFault),
    /// This file may be fine, and is out of our sight.
    UnseenFile(PathBuf),
    /// This account may exist, and is out of our sight.
    UnseenAccount(String),
}

/// A fault, with the outcome that it alone would bring.
#[derive(Debug, Clone)]
pub(crate) struct Defect {
    pub(crate) fault: Fault,
    pub(crate) outcome: Outcome,
}

/// A script or a command, as keepalived would run it.
#[derive(Debug, Clone)]
pub(crate) struct Vetted {
    /// The `vrrp_script` block; `None` for a command that no config holds.
    pub(crate) script: Option<Script>,
    /// The command as it is written.
    pub(crate) operand: OsString,
    pub(crate) outcome: Outcome,
    /// What is executed; `None` if the block has no usable `script` line.
    pub(crate) command: Option<Command>,
    /// Who runs it; `None` if the account is unknown.
    pub(crate) identity: Option<Identity>,
    /// The file that the command starts, without links, if it was found.
    pub(crate) file: Option<PathBuf>,
    pub(crate) defects: Vec<Defect>,
}

/// Vets every script of a configuration, in order.
pub(crate) fn vet(installation: &Installation, config: &Config) -> Vec<Vetted> {
    let tree = Tree::new(installation, Some(config));
    // 1.x starts a script whose weight an owner then ignores.
    let starts_idle = installation.version().uses_shell();
    let tracks = config.instances.iter().flat_map(Instance::script_tracks);
    let tracks = tracks.filter(|track| match track.ignored {
        None => true,
        Some(why) => starts_idle && why == Ignored::Owner,
    });
    let vet_one = |script: &Script| {
        let operand = script.command.as_ref().map(|command| command.value.clone());
        let mut vetted = Vetted::new(Some(script.clone()), operand.unwrap_or_default());
        vetted.identity = vetted.choose_identity(script, installation, config);
        vetted.find_command(&tree);
        vetted.outcome = if config.fatal_problem().is_some() {
            Outcome::Dropped
        } else if !tracks.clone().any(|track| *track.name == script.name) {
            Outcome::Untracked
        } else {
            vetted.gravest_outcome()
        };
        vetted
    };
    config.scripts.iter().map(vet_one).collect()
}

/// Vets a command that is about to be tried as `identity`.
///
/// Trying it shows why a file cannot be found or entered, so only the faults that are keepalived's
/// own are kept. The command changes only where keepalived would hand its file to a shell.
pub(crate) fn vet_command(
    installation: &Installation,
    command: Command,
    identity: Identity,
) -> Vetted {
    let tree = Tree::new(installation, None);
    let operand = match &command {
        Command::Exec { argv, .. } => argv.join(OsStr::new(" ")),
        Command::Shell(text) => text.clone(),
    };
    let mut vetted = Vetted::new(None, operand);
    vetted.identity = Some(identity);
    match &command {
        Command::Exec { argv, .. } => vetted.find_program(&tree, argv.clone()),
        Command::Shell(_) => vetted.find_command(&tree),
    }
    let needs_shell = matches!(vetted.command, Some(Command::Shell(_)));
    vetted.command = Some(match &command {
        Command::Exec { argv, .. } if needs_shell && command.apicheck_arguments().is_none() => {
            Command::shell_line(argv)
        }
        _ => command,
    });
    vetted.defects.retain(|defect| {
        matches!(
            defect.fault,
            Fault::Exec(_) | Fault::NameLost(_) | Fault::Unsearchable(_)
        )
    });
    vetted
}

impl Vetted {
    fn new(script: Option<Script>, operand: OsString) -> Self {
        Self {
            script,
            operand,
            outcome: Outcome::Runs,
            command: None,
            identity: None,
            file: None,
            defects: Vec::new(),
        }
    }

    /// Whether keepalived cannot start it and takes that for success. A shell would report it.
    pub(crate) fn always_passes(&self) -> bool {
        let has_shell = matches!(self.command, Some(Command::Shell(_)));
        self.defects.iter().any(|defect| {
            let is_before_shell = matches!(defect.fault, Fault::Exec(ExecFault::NoCapability(_)));
            defect.outcome == Outcome::ExecFails && (!has_shell || is_before_shell)
        })
    }

    /// Whether keepalived starts another program than the one that is named, such as `killall5`.
    pub(crate) fn is_mistaken(&self) -> bool {
        let mut defects = self.defects.iter();
        defects.any(|defect| matches!(defect.fault, Fault::NameLost(_)))
    }

    fn gravest_outcome(&self) -> Outcome {
        let is_brought =
            |outcome: &Outcome| self.defects.iter().any(|defect| defect.outcome == *outcome);
        let gravest_first = [Outcome::Dropped, Outcome::ExecFails, Outcome::Unknown];
        gravest_first
            .into_iter()
            .find(is_brought)
            .unwrap_or(Outcome::Runs)
    }

    fn choose_identity(
        &mut self,
        script: &Script,
        node: &Installation,
        config: &Config,
    ) -> Option<Identity> {
        let insists = node.version().insists_on_user();
        let mut candidates = Vec::new();
        if let Some(user) = &script.user {
            if !insists && user.line.is_above(script.command_line()) {
                self.fault(Fault::UserForgotten(user.line.clone()), Outcome::Runs);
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
                self.fault(Fault::UserSetBelow(user.line.clone()), Outcome::Runs);
            }
            candidates.push((user, Chosen::ScriptUser(user.line.clone())));
        }
        let accounts = &node.accounts;
        for (setting, chosen) in candidates {
            let unknown = match Identity::of(node, &setting.value, chosen) {
                Ok(identity) => return Some(identity),
                Err(unknown) => unknown,
            };
            let (name, is_listed) = match &unknown {
                UnknownAccount::User(name) => (name, accounts.users_known()),
                UnknownAccount::Group(name) => (name, accounts.groups_known()),
            };
            if !is_listed || accounts.has_directory {
                self.fault(Fault::UnseenAccount(name.clone()), Outcome::Unknown);
                return None;
            }
            let fault = Fault::NoAccount(setting.line.clone(), unknown);
            if insists {
                self.fault(fault, Outcome::Dropped);
                return None;
            }
            self.fault(fault, Outcome::Runs);
        }
        let identity = Identity::unconfigured(node);
        if identity.chosen != Chosen::Root || !insists || config.script_security.is_none() {
            return Some(identity);
        }
        if accounts.users_known() {
            self.fault(Fault::NoDefaultUser, Outcome::Dropped);
        } else {
            self.fault(
                Fault::UnseenAccount(DEFAULT_USER.to_owned()),
                Outcome::Unknown,
            );
        }
        None
    }

    fn fault(&mut self, fault: Fault, outcome: Outcome) {
        self.defects.push(Defect { fault, outcome });
    }
}
