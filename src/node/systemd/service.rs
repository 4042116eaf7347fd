//! A service's directives, applied in order: the command and the variables that it starts with.

use std::io;
use std::path::{Path, PathBuf};

use super::Version;
use super::command::{self, ExecLine, Expander, Specifiers};
use super::environment::{self, Variable};
use super::lines::{Directive, Section};
use super::words::{self, Rules, Split, is_name};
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
        let signs = directives
            .iter()
            .flat_map(|directive| directive.value.matches('%'));
        if signs.count() > MAX_SPECIFIERS {
            return Self::past_limit(specifiers.unit, "specifiers");
        }
        let mut service = Self::default();
        // An empty value resets a list, so only what follows the last such counts.
        let current = |key: &str| -> Vec<&Directive> {
            let mut found = Vec::new();
            for directive in directives {
                if directive.section == Section::Service && *directive.key == *key {
                    found.push(directive);
                    if directive.value.is_empty() {
                        found.clear();
                    }
                }
            }
            found
        };
        let last = |key: &str| current(key).last().map_or("", |directive| &directive.value);
        service.directory = Path::new("/").join(last("WorkingDirectory").trim_start_matches('-'));
        let mounts = [
            "RootDirectory",
            "RootImage",
            "BindPaths",
            "BindReadOnlyPaths",
        ];
        service.has_own_files = mounts.iter().any(|key| !last(key).is_empty());

        for directive in current("Environment") {
            service.assign(&directive.value, specifiers, version);
        }
        let files = current("EnvironmentFile");
        if files.len() > MAX_ENVIRONMENT_FILES {
            service
                .unread
                .push(Unread::past_limit(specifiers.unit, "environment files"));
        }
        for directive in files.iter().take(MAX_ENVIRONMENT_FILES) {
            service.include(&directive.value, specifiers, version, read);
        }
        if service.variables.len() > MAX_VARIABLES {
            service.variables.truncate(MAX_VARIABLES);
            service.variables.shrink_to_fit();
            service
                .unread
                .push(Unread::past_limit(specifiers.unit, "variables"));
        }
        for directive in current("UnsetEnvironment") {
            for name in directive.value.split_ascii_whitespace() {
                service.variables.retain(|variable| *variable.name != *name);
            }
        }
        let command = service.command(&current("ExecStart"), specifiers, version, last("Type"));
        service.expand(&command, specifiers.unit);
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
        let values = self
            .variables
            .iter()
            .filter_map(|variable| variable.value.as_ref());
        self.argv
            .iter()
            .chain(values)
            .map(|text| text.len() + 16)
            .sum()
    }

    fn assign(&mut self, value: &Traced, specifiers: Specifiers<'_>, version: Version) {
        let Split { words, stop } =
            words::split_quoting(value, Rules::Assignments, version.quoting());
        let mut noted = false;
        for word in &words {
            let Some(text) = specifiers.resolve(&word.text, &mut self.problems) else {
                continue;
            };
            match text.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => self
                    .variables
                    .push(Variable::new(text.part(name), text.part(value))),
                None if std::mem::replace(&mut noted, true) => {}
                None if text.starts_with('-') && !value.contains(['"', '\'']) => {
                    let quotes = [value.edit(&value[..0], "\""), value.edit_after(value, "\"")];
                    self.problems
                        .add(Mistake::UnquotedEnvironment, value, word.raw, &quotes);
                }
                None => self
                    .problems
                    .add(Mistake::BadEnvironment, value, word.raw, &[]),
            }
        }
        match stop {
            Some(at @ "\\") => self.problems.add(Mistake::BadEnvironment, value, at, &[]),
            Some(at) => self.problems.add(
                Mistake::OpenQuote,
                value,
                at,
                &[value.edit_after(value, at)],
            ),
            None => {}
        }
    }

    fn include(
        &mut self,
        value: &Traced,
        specifiers: Specifiers<'_>,
        version: Version,
        read: &mut ReadFiles<'_>,
    ) {
        let Some(value) = specifiers.resolve(value, &mut self.problems) else {
            return;
        };
        let path = value.strip_prefix('-').unwrap_or(&value);
        if !path.starts_with('/') {
            let bare = path.trim_matches(['"', '\'']);
            let unquoted = [value.edit(path, bare)];
            let edits = if bare.starts_with(['/', '-']) {
                &unquoted[..]
            } else {
                &[]
            };
            return self
                .problems
                .add(Mistake::RelativePath, &value, path, edits);
        }
        let files = if value.is_known() {
            read(Path::new(path))
        } else {
            Err(io::Error::other("its name depends on the running system"))
        };
        match files {
            Ok(files) if files.is_empty() => match path.find(" #") {
                Some(at) => self
                    .problems
                    .replace(Mistake::Comment, &value, &path[at..], ""),
                None if value.starts_with('-') => {}
                None => self.problems.add(Mistake::MissingFile, &value, path, &[]),
            },
            Ok(files) => {
                for file in &files {
                    if !self.problems.refuses_utf16(file) {
                        self.variables.extend(environment::parse(file, version));
                    }
                }
            }
            Err(error) => self.unread.push(Unread::new(Path::new(path), &error)),
        }
    }

    fn command(
        &mut self,
        starts: &[&Directive],
        specifiers: Specifiers<'_>,
        version: Version,
        kind: &str,
    ) -> ExecLine {
        let mut first = None;
        for Directive { key, value, .. } in starts {
            for (index, command) in
                command::parse(value, specifiers, version.quoting(), &mut self.problems)
                    .into_iter()
                    .enumerate()
            {
                if first.is_none() {
                    first = Some(command);
                } else if kind != "oneshot" {
                    let reset = [key.edit(&key[..0], "ExecStart=\n")];
                    let edits = if index == 0 { &reset[..] } else { &[] };
                    self.problems.add(Mistake::SecondCommand, key, key, edits);
                }
            }
        }
        first.unwrap_or_default()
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
