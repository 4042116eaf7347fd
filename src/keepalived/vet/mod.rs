//! Whether keepalived runs a script, and as what.
//!
//! `file` repeats the checks that keepalived makes at load. `exec` predicts what the kernel does
//! afterwards, which keepalived never checks.

mod exec;
mod file;
mod ownership;
mod shebang;
mod tree;
mod user;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub(crate) use exec::ExecFault;
pub(crate) use ownership::{changeable_part, closed_parts, free_name};
pub(crate) use shebang::Shebang;
use tree::Tree;
pub(crate) use tree::{READ, TreeEntry, WRITE};

use super::command::KernelCommand;
use super::config::{Config, HookOwner, Ignored, Instance, Line, Script};
use super::identity::{ScriptIdentity, UnknownAccount};
use super::installation::Installation;
use super::mounts;

/// Where a script may be moved to, the first choice first.
const SCRIPT_DIRECTORIES: [&str; 2] = ["/etc/keepalived", "/usr/libexec/keepalived"];

/// What becomes of a script when keepalived loads the configuration.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Vetting {
    /// It runs every interval.
    #[default]
    Runs,
    /// Nothing tracks it, so it is never started.
    Untracked,
    /// keepalived refuses it at load, and carries on without it.
    Dropped,
    /// It is started, and `execve` fails.
    ExecFails,
    /// A file or account that decides this is out of sight.
    Unknown,
}

impl Vetting {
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
    NotInPath { name: String, path: String },
    /// The program is named without this, its path, and its user is one that the search fails for.
    Unsearchable(PathBuf),
    /// The file that this shell is told to run is not there.
    MissingOperand {
        path: PathBuf,
        similar: Option<PathBuf>,
    },
    /// This link is started under its target's name, which makes it another program.
    NameLost(PathBuf),
    /// The file is not there.
    Missing {
        /// The file, made absolute.
        path: PathBuf,
        /// Its first component that is absent, or is a link to nothing.
        absent: PathBuf,
        /// Whether that component is such a link.
        is_link: bool,
        /// A file beside it that has nearly its name.
        similar: Option<PathBuf>,
    },
    /// The script's user may not search this directory.
    Unreachable(TreeEntry),
    /// The script's user may not execute this, or it is no regular file.
    NotExecutable(TreeEntry),
    /// Someone other than root can change these parts of the path.
    Insecure(Vec<TreeEntry>),
    /// This directory of the path is a link, which 2.3 and later refuse for root.
    LinkedDirectory { link: PathBuf, target: PathBuf },
    /// keepalived accepts the file, and it cannot be started.
    Exec(ExecFault),
    /// This file may be fine, and is out of sight.
    UnseenFile(PathBuf),
    /// This account may exist, and is out of sight.
    UnseenAccount(String),
}

/// A fault, with the outcome that it alone would bring.
#[derive(Debug, Clone)]
pub(crate) struct Defect {
    pub(crate) fault: Fault,
    pub(crate) outcome: Vetting,
}

/// A script or a command, as keepalived would run it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Vetted {
    /// The `vrrp_script` block; `None` for a command that no config holds.
    pub(crate) script: Option<Script>,
    /// The command as it is written.
    pub(crate) operand: OsString,
    pub(crate) outcome: Vetting,
    /// What is executed; `None` if the block has no usable `script` line.
    pub(crate) command: Option<KernelCommand>,
    /// Who runs it; `None` if the account is unknown.
    pub(crate) identity: Option<ScriptIdentity>,
    /// The file that the command starts, without links, if it was found.
    pub(crate) file: Option<PathBuf>,
    pub(crate) defects: Vec<Defect>,
    /// For a file with a defect: a free name in a directory that is fit for scripts.
    pub(crate) safe_place: Option<PathBuf>,
    /// For a file with a defect: the host's name for each part of its path, where that is another.
    host_paths: Vec<(PathBuf, PathBuf)>,
}

/// A notify script, or another hook.
#[derive(Debug, Clone)]
pub(crate) struct VettedHook {
    pub(crate) owner: HookOwner,
    /// Its script's name is the hook's keyword.
    pub(crate) vetted: Vetted,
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
        let mut vetted = Vetted::of(script, &tree, config);
        if config.fatal_problem().is_some() {
            vetted.outcome = Vetting::Dropped;
        } else if !tracks.clone().any(|track| *track.name == script.name) {
            vetted.outcome = Vetting::Untracked;
        }
        vetted
    };
    config.scripts.iter().map(vet_one).collect()
}

/// Vets every hook of a configuration, in order.
pub(crate) fn vet_hooks(installation: &Installation, config: &Config) -> Vec<VettedHook> {
    let tree = Tree::new(installation, Some(config));
    let hooks = config.hooks.iter().map(|hook| VettedHook {
        owner: hook.owner.clone(),
        vetted: Vetted::of(&hook.script, &tree, config),
    });
    hooks.collect()
}

/// Vets a command that is about to be tried as `identity`.
///
/// Trying it shows why a file cannot be found or entered, so only the faults that are keepalived's
/// own are kept. The command changes only where keepalived would hand its file to a shell.
pub(crate) fn vet_command(
    installation: &Installation,
    mut command: KernelCommand,
    identity: ScriptIdentity,
) -> Vetted {
    use Fault::{Exec, NameLost, Unsearchable};
    let tree = Tree::new(installation, None);
    let mut vetted = Vetted {
        identity: Some(identity),
        ..Vetted::default()
    };
    match &command {
        KernelCommand::Exec { argv, .. } => {
            vetted.operand = argv.join(OsStr::new(" "));
            vetted.find_program(&tree, argv.clone());
            let needs_shell = matches!(vetted.command, Some(KernelCommand::Shell(_)));
            if needs_shell && command.apicheck_arguments().is_none() {
                command = KernelCommand::shell_line(argv);
            }
        }
        KernelCommand::Shell(text) => {
            vetted.operand = text.clone();
            vetted.find_command(&tree);
        }
    }
    vetted.command = Some(command);
    let is_kept = |fault: &Fault| matches!(fault, Exec(_) | NameLost(_) | Unsearchable(_));
    vetted.defects.retain(|defect| is_kept(&defect.fault));
    vetted.prepare_remedies(installation);
    vetted
}

impl Vetted {
    fn of(script: &Script, tree: &Tree, config: &Config) -> Self {
        let operand = script.command.as_ref().map(|command| command.value.clone());
        let mut vetted = Self {
            script: Some(script.clone()),
            operand: operand.unwrap_or_default(),
            ..Self::default()
        };
        vetted.identity = vetted.choose_identity(script, tree.node, config);
        vetted.find_command(tree);
        let is_brought = |outcome: &_| vetted.defects.iter().any(|one| one.outcome == *outcome);
        let mut gravest_first =
            [Vetting::Dropped, Vetting::ExecFails, Vetting::Unknown].into_iter();
        vetted.outcome = gravest_first.find(is_brought).unwrap_or(Vetting::Runs);
        vetted.prepare_remedies(tree.node);
        vetted
    }

    /// Finds what a fix must know about the file.
    fn prepare_remedies(&mut self, node: &Installation) {
        let (Some(file), Some(who), Some(command)) = (&self.file, &self.identity, &self.command)
        else {
            return;
        };
        if self.defects.is_empty() {
            return;
        }
        if node.daemon.is_none() || node.root.is_host() {
            let is_fit = |place: &PathBuf| {
                !place.starts_with(file.parent().unwrap_or(file))
                    && closed_parts(&node.root, place, who, READ).is_empty()
                    && (node.offline || changeable_part(&node.root, place).is_none())
            };
            let places = SCRIPT_DIRECTORIES.map(|directory| free_name(&node.root, directory, file));
            self.safe_place = places.into_iter().flatten().find(is_fit);
            return;
        }
        let written = command.file();
        let parts = file.ancestors().chain(written.ancestors());
        let pairs = parts.map(|part| (part.to_owned(), mounts::on_host(node, part)));
        self.host_paths = pairs.collect();
    }

    /// The name by which a shell on the host reaches the file, or a directory above it.
    pub(crate) fn on_host<'a>(&'a self, path: &'a Path) -> &'a Path {
        let known = self.host_paths.iter().find(|(inside, _)| inside == path);
        known.map_or(path, |(_, on_host)| on_host)
    }

    pub(crate) fn name(&self) -> &str {
        (self.script.as_ref()).map_or("the command", |script| &script.name)
    }

    /// Its name as a message shows it.
    pub(crate) fn label(&self) -> String {
        match self.script {
            Some(_) => format!("`{}`", self.name()),
            None => self.name().to_owned(),
        }
    }

    /// Whether reading the file has shown why it cannot be started.
    pub(crate) fn cannot_start(&self) -> bool {
        (self.defects.iter()).any(|defect| matches!(defect.fault, Fault::Exec(_)))
    }

    /// Whether keepalived cannot start it and takes that for success. A shell would report it.
    pub(crate) fn always_passes(&self) -> bool {
        let has_shell = matches!(self.command, Some(KernelCommand::Shell(_)));
        self.defects.iter().any(|defect| {
            let is_before_shell = matches!(defect.fault, Fault::Exec(ExecFault::NoCapability(_)));
            defect.outcome == Vetting::ExecFails && (!has_shell || is_before_shell)
        })
    }

    /// The link that keepalived starts as another program, such as `killall5`.
    pub(crate) fn lost_name(&self) -> Option<&Path> {
        self.defects.iter().find_map(|defect| match &defect.fault {
            Fault::NameLost(link) => Some(link.as_path()),
            _ => None,
        })
    }

    fn fault(&mut self, fault: Fault, outcome: Vetting) {
        self.defects.push(Defect { fault, outcome });
    }
}
