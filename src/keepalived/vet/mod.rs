//! Whether keepalived runs a script, and as what.
//!
//! `file` repeats the checks that keepalived makes at load. `exec` predicts what the kernel does
//! afterwards, which keepalived never checks.

mod exec;
mod file;
mod tree;

use std::path::PathBuf;

pub use exec::ExecFault;
use tree::Tree;
pub use tree::{Entry, WRITE};

use super::command::Command;
use super::config::{Config, Ignored, Instance, Line, Script};
use super::identity::{Chosen, Identity, UnknownAccount};
use super::installation::Installation;

/// What becomes of a script when keepalived loads the configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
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
    /// Its name in JSON.
    pub fn id(self) -> &'static str {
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
pub enum Fault {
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
    /// Someone other than root can change this part of the path.
    Insecure(Entry),
    /// This directory of the path is a link, which 2.3 and later refuse for root.
    LinkedDirectory(PathBuf),
    /// keepalived accepts the file, and it cannot be started.
    Exec(ExecFault),
    /// This file may be fine, and is out of our sight.
    UnseenFile(PathBuf),
    /// This account may exist, and is out of our sight.
    UnseenAccount(String),
}

/// A script, as keepalived would run it.
#[derive(Debug, Clone)]
pub struct Vetted {
    /// Its block.
    pub script: Script,
    /// Whether it runs.
    pub outcome: Outcome,
    /// What is executed; `None` if the block has no usable `script` line.
    pub command: Option<Command>,
    /// Who runs it; `None` if the account is unknown.
    pub identity: Option<Identity>,
    /// The file that the command starts, without links, if it was found.
    pub file: Option<PathBuf>,
    /// What is wrong with it, each with the outcome that it alone would bring.
    pub faults: Vec<(Fault, Outcome)>,
}

/// Vets every script of a configuration, in order.
pub fn vet(installation: &Installation, config: &Config) -> Vec<Vetted> {
    let tree = Tree::new(installation, config);
    let tracks = config.instances.iter().flat_map(Instance::script_tracks);
    // 1.x starts a script whose weight an owner then ignores.
    let idly = (installation.version().uses_shell()).then_some(Ignored::Owner);
    let tracks = tracks.filter(|track| track.ignored.is_none() || track.ignored == idly);
    let vet_one = |script: &Script| {
        let mut vetted = Vetted {
            script: script.clone(),
            outcome: Outcome::Runs,
            command: None,
            identity: None,
            file: None,
            faults: Vec::new(),
        };
        vetted.identity = vetted.choose_identity(installation, config);
        vetted.find_command(&tree, config);
        let brought = |outcome: &Outcome| vetted.faults.iter().any(|fault| fault.1 == *outcome);
        let gravest = [Outcome::Dropped, Outcome::ExecFails, Outcome::Unknown];
        vetted.outcome = if config.fatal_problem().is_some() {
            Outcome::Dropped
        } else if !tracks.clone().any(|track| *track.name == script.name) {
            Outcome::Untracked
        } else {
            gravest.into_iter().find(brought).unwrap_or(Outcome::Runs)
        };
        vetted
    };
    config.scripts.iter().map(vet_one).collect()
}

impl Vetted {
    /// Whether keepalived cannot start it and takes that for success. A shell would report it.
    pub fn always_passes(&self) -> bool {
        let is_before_shell =
            |it: &(Fault, Outcome)| matches!(it.0, Fault::Exec(ExecFault::NoCapability(_)));
        let has_shell = matches!(self.command, Some(Command::Shell(_)));
        let fails = self.faults.iter().any(|it| it.1 == Outcome::ExecFails);
        fails && (!has_shell || self.faults.iter().any(is_before_shell))
    }

    /// Whether keepalived starts another program than the one that is named, such as `killall5`.
    pub fn is_mistaken(&self) -> bool {
        (self.faults.iter()).any(|it| matches!(it.0, Fault::NameLost(_)))
    }

    fn choose_identity(&mut self, node: &Installation, config: &Config) -> Option<Identity> {
        let insists = node.version().insists_on_user();
        let script = self.script.clone();
        let mut own = script.user.as_ref();
        if let (false, Some(user), Some(command)) = (insists, own, &script.command)
            && user.line.is_above(&command.line)
        {
            self.fault(Fault::UserForgotten(user.line.clone()), Outcome::Runs);
            own = None;
        }
        let global =
            (config.script_user.as_ref()).filter(|it| insists || !script.line.is_above(&it.line));
        let own = own.map(|it| (it, Chosen::User(it.line.clone())));
        let global = global.map(|it| (it, Chosen::ScriptUser(it.line.clone())));
        let accounts = &node.accounts;
        for (setting, chosen) in own.into_iter().chain(global) {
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
        match accounts.users_known() {
            true => self.fault(Fault::NoDefaultUser, Outcome::Dropped),
            false => {
                let name = super::identity::DEFAULT_USER.to_owned();
                self.fault(Fault::UnseenAccount(name), Outcome::Unknown);
            }
        }
        None
    }

    fn fault(&mut self, fault: Fault, outcome: Outcome) {
        self.faults.push((fault, outcome));
    }
}
