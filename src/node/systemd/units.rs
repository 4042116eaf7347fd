//! Where units and their drop-ins are, and whether they start at boot.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::Version;
use super::command::Specifiers;
use super::lines::{self, Directive, Section};
use super::service::{MAX_ENVIRONMENT_FILES, Service};
use crate::node::glob::{Budget, Matches};
use crate::node::problem::{Mistake, Unread};
use crate::node::root::{Root, file_name};
use crate::node::source::{MAX_FILE, Sources, Traced};

/// Where systemd looks for units, the strongest first.
const SEARCH_PATH: [&str; 13] = [
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/etc/systemd/system.attached",
    "/run/systemd/system",
    "/run/systemd/system.attached",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
];
/// The most entries that are listed from those directories and their subdirectories.
pub(crate) const MAX_ENTRIES: usize = 20_000;
/// The most units that are loaded.
pub const MAX_UNITS: usize = 100;
/// The most that the commands and variables of all units may expand to.
const MAX_EXPANDED: usize = 512 << 10;
/// The work allowed for one `EnvironmentFile=` with wildcards.
const GLOB_BUDGET: usize = 1 << 20;
/// The directives by which one unit starts another.
const PULLS: [&str; 4] = ["Wants", "Requires", "BindsTo", "Upholds"];

/// Whether a unit starts at boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Boot {
    /// It is enabled, or a unit that is enabled pulls it in.
    Starts,
    /// It is enabled under /run, which a reboot empties.
    UntilReboot,
    /// Nothing starts it.
    Disabled,
    /// It cannot be started at all.
    Masked,
}

/// A unit with its drop-ins.
#[derive(Debug, Clone)]
pub struct Unit {
    /// The full name, such as `etcd.service`.
    pub name: String,
    /// The main file, as opposed to the drop-ins.
    pub(crate) path: PathBuf,
    /// Its directives, the drop-ins' last.
    pub(crate) directives: Vec<Directive>,
    /// What it runs.
    pub service: Service,
    /// Whether it starts at boot.
    pub(crate) boot: Boot,
}

impl Unit {
    /// The directives with this key in this section.
    pub(crate) fn find(&self, section: Section, key: &str) -> Vec<&Directive> {
        let directives = self.directives.iter();
        directives
            .filter(|found| found.section == section && *found.key == *key)
            .collect()
    }

    /// Whether it has the `[Install]` section that `systemctl enable` needs.
    pub(crate) fn is_installable(&self) -> bool {
        ["WantedBy", "RequiredBy"]
            .iter()
            .any(|key| !self.find(Section::Install, key).is_empty())
    }

    fn pulls(&self, name: &str) -> bool {
        let directives = PULLS.iter().flat_map(|key| self.find(Section::Unit, key));
        let mut names = directives.flat_map(|directive| directive.value.split_ascii_whitespace());
        names.any(|pulled| pulled == name)
    }
}

/// The services and targets whose name or main file has one of `words` in it.
pub fn load(root: &Root, words: &[&str], sources: &mut Sources) -> Vec<Unit> {
    let tree = Tree::list(root);
    let mentions = |text: &str| words.iter().any(|word| text.contains(word));
    let mut units: Vec<Unit> = Vec::new();
    let mut room = MAX_EXPANDED;
    for entry in tree.entries.iter().chain(&tree.nested) {
        let name = file_name(entry);
        let is_unit = name.ends_with(".service") || name.ends_with(".target");
        if !is_unit || name.contains("@.") || units.iter().any(|unit| unit.name == name) {
            continue;
        }
        let is_relevant = mentions(name) || {
            let bytes = root.read(entry, MAX_FILE).unwrap_or_default();
            mentions(&String::from_utf8_lossy(&bytes))
        };
        if is_relevant
            && units.len() < MAX_UNITS
            && let Some(mut unit) = tree.load(name, sources)
        {
            match room.checked_sub(unit.service.size()) {
                Some(left) => room = left,
                None => unit.service = Service::past_limit(name, "expanded arguments"),
            }
            units.push(unit);
        }
    }
    let mut starting: Vec<usize> = (0..units.len())
        .filter(|&at| units[at].boot == Boot::Starts)
        .collect();
    while let Some(puller) = starting.pop() {
        for at in 0..units.len() {
            let is_off = matches!(units[at].boot, Boot::Disabled | Boot::UntilReboot);
            if is_off && units[puller].pulls(&units[at].name) {
                units[at].boot = Boot::Starts;
                starting.push(at);
            }
        }
    }
    units
}

/// The search path, listed once.
struct Tree<'a> {
    root: &'a Root,
    version: Version,
    host: Option<String>,
    entries: Vec<PathBuf>,
    /// The entries of its `.d`, `.wants` and `.requires` directories.
    nested: Vec<PathBuf>,
}

impl<'a> Tree<'a> {
    fn list(root: &'a Root) -> Self {
        let (mut entries, mut nested) = (Vec::new(), Vec::new());
        for dir in SEARCH_PATH {
            entries.extend(root.list(Path::new(dir)).unwrap_or_default());
        }
        entries.truncate(MAX_ENTRIES);
        for entry in &entries {
            if nested.len() < MAX_ENTRIES && has_suffix(entry, &[".d", ".wants", ".requires"]) {
                nested.extend(root.list(entry).unwrap_or_default());
            }
        }
        nested.truncate(MAX_ENTRIES);
        let host = root.read(Path::new("/etc/hostname"), 256).ok();
        Self {
            root,
            version: Version::installed(root),
            host: host.map(|host| String::from_utf8_lossy(&host).trim().to_owned()),
            entries,
            nested,
        }
    }

    fn load(&self, name: &str, sources: &mut Sources) -> Option<Unit> {
        let (stem, suffix) = name.rsplit_once('.')?;
        let template = stem
            .split_once('@')
            .map(|(prefix, _)| format!("{prefix}@.{suffix}"));
        let named = |name: &str| self.entries.iter().find(|path| file_name(path) == name);
        let path = named(name).or_else(|| named(template.as_deref()?))?;
        let mut unit = Unit {
            name: name.to_owned(),
            path: path.clone(),
            directives: Vec::new(),
            service: Service::default(),
            boot: Boot::Masked,
        };
        if self.is_masked(path) {
            return Some(unit);
        }
        let real = self.root.resolve(path).ok()?;
        let is_alias = file_name(&real) != file_name(path) && named(file_name(&real)).is_some();
        if is_alias {
            return None;
        }
        self.read(path, self.version.follows_include(), &mut unit, sources);
        for drop_in in self.drop_ins(name, template.as_deref()) {
            self.read(drop_in, false, &mut unit, sources);
        }
        let mut problems = std::mem::take(&mut unit.service.problems);
        if unit.service.unread.is_empty() {
            let host = self.host.as_deref();
            let specifiers = Specifiers { unit: name, host };
            let mut read = |pattern: &Path| self.read_all(pattern, sources);
            unit.service = Service::new(&unit.directives, specifiers, self.version, &mut read);
            problems.append(std::mem::take(&mut unit.service.problems));
            if unit.service.argv.is_empty() && problems.all().is_empty() {
                let last = unit.find(Section::Service, "ExecStart").pop();
                let at = last.map_or_else(Traced::default, |directive| directive.key.clone());
                problems.add(Mistake::NoCommand, &at, &at, &[]);
            }
            unit.service.problems = problems;
        }
        unit.boot = self.boot(name);
        Some(unit)
    }

    /// Adds the directives of one file to a unit. Only its main file may include another.
    fn read(&self, path: &Path, may_include: bool, unit: &mut Unit, sources: &mut Sources) {
        let file = match sources.read(self.root, path) {
            Ok(file) if unit.service.problems.refuses_utf16(&file) => return,
            Ok(file) => file,
            Err(error) => return unit.service.unread.push(Unread::new(path, &error)),
        };
        for directive in lines::parse(&file, self.version, &mut unit.service.problems) {
            let (value, problems) = (&directive.value, &mut unit.service.problems);
            let included = || path.with_file_name("").join(&**value);
            if *directive.key != *lines::INCLUDE {
                unit.directives.push(directive);
            } else if !may_include {
                problems.add(Mistake::IgnoredInclude, value, value, &[]);
            } else if self.root.exists(&included()) {
                self.read(&included(), false, unit, sources);
            } else {
                problems.add(Mistake::MissingInclude, value, value, &[]);
            }
        }
    }

    /// In order of file name. Of two with one name, the stronger directory's hides the other.
    fn drop_ins(&self, name: &str, template: Option<&str>) -> Vec<&PathBuf> {
        let suffix = name.rsplit('.').next().unwrap_or(name);
        let applies = |path: &Path, to_all: bool| {
            let dir = path.parent().map_or("", file_name).strip_suffix(".d");
            let prefix = dir.and_then(|dir| dir.strip_suffix(suffix)?.strip_suffix('.'));
            if to_all {
                return dir == Some(suffix);
            }
            dir == Some(name)
                || (dir.is_some() && dir == template)
                || prefix.is_some_and(|prefix| prefix.ends_with('-') && name.starts_with(prefix))
        };
        let mut by_name = BTreeMap::new();
        for to_all in [false, true] {
            for top in SEARCH_PATH {
                // In reverse byte order, a longer prefix comes before a shorter one.
                for path in self.nested.iter().rev() {
                    if applies(path, to_all) && path.starts_with(top) {
                        by_name.entry(file_name(path)).or_insert(path);
                    }
                }
            }
        }
        by_name.retain(|name, path| {
            name.ends_with(".conf") && !name.starts_with('.') && !self.is_masked(path)
        });
        by_name.into_values().collect()
    }

    fn boot(&self, name: &str) -> Boot {
        let mut boot = Boot::Disabled;
        for link in &self.nested {
            let wanted = link.parent().is_some_and(|dir| !has_suffix(dir, &[".d"]));
            if wanted
                && file_name(link) == name
                && self.root.read_link(link).is_ok()
                && !self.is_masked(link)
            {
                if !link.starts_with("/run") || link.starts_with("/run/systemd/generator") {
                    return Boot::Starts;
                }
                boot = Boot::UntilReboot;
            }
        }
        boot
    }

    fn is_masked(&self, path: &Path) -> bool {
        let (link, file) = (self.root.read_link(path), self.root.metadata(path));
        link.is_ok_and(|target| target.ends_with("dev/null"))
            || file.is_ok_and(|file| file.len() == 0 && file.is_file())
    }

    fn read_all(&self, pattern: &Path, sources: &mut Sources) -> io::Result<Vec<Traced>> {
        let mut matches = Matches::default();
        let searched = matches.add(self.root, pattern, &mut Budget(GLOB_BUDGET));
        if searched.is_err() || matches.paths.len() > MAX_ENVIRONMENT_FILES {
            return Err(io::Error::other("it matches too many files"));
        } else if matches.denied.is_some() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let read = |path: &PathBuf| sources.read(self.root, path);
        matches.paths.iter().map(read).collect()
    }
}

fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    let name = file_name(path);
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}
