//! A service's directives, applied in order: the command and the variables that it starts with.

use std::io;
use std::path::{Path, PathBuf};

use super::Version;
use super::command::{self, ExecLine, Expander, Specifiers};
use super::environment::{self, Variable};
use super::lines::{Directive, Section};
use super::words::{self, Rules};
use crate::node::flags::MAX_FLAGS;
use crate::node::problem::{Misreading, Misreadings, Mistake, Unread};
use crate::node::source::Traced;

/// The most assignments that are read for one service.
const MAX_VARIABLES: usize = 1000;
/// The most environment files that are read for one service.
pub(crate) const MAX_ENVIRONMENT_FILES: usize = 64;

/// The most words of a command that are kept: a name and a value for each setting.
const MAX_ARGUMENTS: usize = 2 * MAX_FLAGS;
/// The most `%` signs in a service. Each may stand for a name of 255 bytes.
const MAX_SPECIFIERS: usize = 1000;

/// The directives that give a service other files than the host's.
const MOUNTS: [&str; 4] = [
    "RootDirectory",
    "RootImage",
    "BindPaths",
    "BindReadOnlyPaths",
];

/// Reads the files that a path with wildcards names: none, if nothing matches.
pub(crate) type ReadFiles<'a> = dyn FnMut(&Path) -> io::Result<Vec<Traced>> + 'a;

/// What systemd would run.
#[derive(Debug, Clone, Default)]
pub struct Service {
    /// The program and its arguments, expanded; empty if there is no usable command.
    pub argv: Vec<Traced>,
    /// Every assignment in order, so that the last of a name counts.
    pub variables: Vec<Variable>,
    /// Where relative paths start.
    pub(crate) directory: PathBuf,
    /// Whether it sees other files than the host does.
    pub(crate) has_own_files: bool,
    /// What systemd would misread.
    pub problems: Misreadings,
    /// The environment files that exist and could not be read.
    pub(crate) unread: Vec<Unread>,
}

impl Service {
    /// Applies the directives of a unit and then of its drop-ins.
    pub fn new(
        directives: &[Directive],
        specifiers: Specifiers<'_>,
        version: Version,
        read: &mut ReadFiles<'_>,
    ) -> Self {
        let signs = directives.iter().flat_map(|it| it.value.matches('%'));
        if signs.count() > MAX_SPECIFIERS {
            return Self::past_limit(specifiers.unit, "specifiers");
        }
        let current = |key| current(directives, key);
        let last = |key| current(key).last().map_or("", |directive| &directive.value);
        let mut service = Self {
            directory: Path::new("/").join(last("WorkingDirectory").trim_start_matches('-')),
            has_own_files: MOUNTS.iter().any(|key| !last(key).is_empty()),
            ..Self::default()
        };
        let past_limit = |what| Unread::past_limit(specifiers.unit, what);
        for directive in current("Environment") {
            service.assign(&directive.value, specifiers, version);
        }
        let files = current("EnvironmentFile");
        if files.len() > MAX_ENVIRONMENT_FILES {
            service.unread.push(past_limit("environment files"));
        }
        for directive in files.iter().take(MAX_ENVIRONMENT_FILES) {
            if let Some(value) = specifiers.resolve(&directive.value, &mut service.problems) {
                service.include(&value, version, read);
            }
        }
        if service.variables.len() > MAX_VARIABLES {
            service.variables.truncate(MAX_VARIABLES);
            service.variables.shrink_to_fit();
            service.unread.push(past_limit("variables"));
        }
        for directive in current("UnsetEnvironment") {
            for name in directive.value.split_ascii_whitespace() {
                service.variables.retain(|variable| *variable.name != *name);
            }
        }
        let (mut first, is_oneshot) = (None, last("Type") == "oneshot");
        for Directive { key, value, .. } in current("ExecStart") {
            let problems = &mut service.problems;
            let commands = command::parse(value, specifiers, version.quoting(), problems);
            for (index, command) in commands.into_iter().enumerate() {
                if first.is_none() {
                    first = Some(command);
                } else if !is_oneshot {
                    let reset = (index == 0).then(|| key.edit(&key[..0], "ExecStart=\n"));
                    problems.add(Mistake::SecondCommand, key, key, reset.as_slice());
                }
            }
        }
        service.expand(&first.unwrap_or_default(), specifiers.unit);
        service
    }

    /// A service of which nothing is known, because it has too many of `what`.
    pub(super) fn past_limit(unit: &str, what: &str) -> Self {
        let unread = vec![Unread::past_limit(unit, what)];
        Self {
            unread,
            ..Self::default()
        }
    }

    /// The bytes of its arguments and variables, with an allowance for each.
    pub(super) fn size(&self) -> usize {
        let values = self.variables.iter().flat_map(|variable| &variable.value);
        let texts = self.argv.iter().chain(values);
        texts.map(|text| text.len() + 16).sum()
    }

    fn assign(&mut self, value: &Traced, specifiers: Specifiers<'_>, version: Version) {
        let split = words::split_quoting(value, Rules::Assignments, version.quoting());
        let (problems, mut noted) = (&mut self.problems, false);
        for word in &split.words {
            let Some(text) = specifiers.resolve(&word.text, problems) else {
                continue;
            };
            match Variable::assigned_by(&text) {
                Some(variable) => self.variables.push(variable),
                None if std::mem::replace(&mut noted, true) => {}
                None if text.starts_with('-') && !value.contains(['"', '\'']) => {
                    let quotes = [value.edit(&value[..0], "\""), value.edit_after(value, "\"")];
                    problems.add(Mistake::UnquotedEnvironment, value, word.raw, &quotes);
                }
                None => problems.add(Mistake::BadEnvironment, value, word.raw, &[]),
            }
        }
        match split.stop {
            Some(at @ "\\") => problems.add(Mistake::BadEnvironment, value, at, &[]),
            Some(at) => problems.add(
                Mistake::OpenQuote,
                value,
                at,
                &[value.edit_after(value, at)],
            ),
            None => {}
        }
    }

    fn include(&mut self, value: &Traced, version: Version, read: &mut ReadFiles<'_>) {
        let (problems, path) = (&mut self.problems, value.strip_prefix('-').unwrap_or(value));
        if !path.starts_with('/') {
            let bare = path.trim_matches(['"', '\'']);
            let unquoted = bare.starts_with(['/', '-']).then(|| value.edit(path, bare));
            return problems.add(Mistake::RelativePath, value, path, unquoted.as_slice());
        }
        let files = if value.is_known() {
            read(Path::new(path))
        } else {
            Err(io::Error::other("its name depends on the running system"))
        };
        match files {
            Ok(files) if files.is_empty() => match path.find(" #") {
                Some(at) => problems.replace(Mistake::Comment, value, &path[at..], ""),
                None if value.starts_with('-') => {}
                None => problems.add(Mistake::MissingFile, value, path, &[]),
            },
            Ok(files) => {
                for file in files.iter().filter(|file| !problems.refuses_utf16(file)) {
                    self.variables.extend(environment::parse(file, version));
                }
            }
            Err(error) => self.unread.push(Unread::new(Path::new(path), &error)),
        }
    }

    fn expand(&mut self, command: &ExecLine, unit: &str) {
        let mut expander = Expander::new(&self.variables, !self.unread.is_empty());
        self.argv = expander.expand(command, &mut self.problems);
        if expander.is_cut || self.argv.len() > MAX_ARGUMENTS {
            self.argv.truncate(MAX_ARGUMENTS);
            self.argv.shrink_to_fit();
            self.unread
                .push(Unread::past_limit(unit, "expanded arguments"));
        }
        let used = expander.used;
        for (variable, used) in self.variables.iter_mut().zip(used) {
            // etcd reads its own variables, and an open quote swallows other variables too.
            let spreads = |problem: &Misreading| {
                matches!(problem.kind, Mistake::OpenQuote | Mistake::NotUtf8)
            };
            if used
                || variable.name.starts_with("ETCD_")
                || variable.problems.all().iter().any(spreads)
            {
                self.problems.append(std::mem::take(&mut variable.problems));
            }
        }
    }
}

/// The service's directives with this key. An empty value resets a list, so only later ones count.
fn current<'a>(directives: &'a [Directive], key: &str) -> Vec<&'a Directive> {
    let is_named = |it: &&Directive| it.section == Section::Service && *it.key == *key;
    let mut found: Vec<_> = directives.iter().filter(is_named).collect();
    let reset = found.iter().rposition(|it| it.value.is_empty());
    found.split_off(reset.map_or(0, |at| at + 1))
}
