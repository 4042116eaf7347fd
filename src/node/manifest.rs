//! Static-pod manifests: each container's command, variables and view of the host's files.

use std::path::PathBuf;

use super::problem::{Misreadings, Mistake};
use super::source::{Traced, UNKNOWN, UNKNOWN_TEXT};
use super::systemd::environment::{Variable, lookup};
use super::systemd::words::name_length;
use crate::format::yaml::{self, Node};

/// The most containers that are read from a pod.
pub const MAX_CONTAINERS: usize = 16;
/// The most items that are read from a list of arguments, variables, mounts or volumes.
pub(crate) const MAX_ITEMS: usize = 500;
/// The most bytes that a container's arguments and variables may expand to.
pub(crate) const MAX_EXPANDED: usize = 32 << 10;
/// How far past the previous word the next word of a scalar is sought.
const LOOK_AHEAD: usize = 200;

/// A pod, as far as it could be read.
#[derive(Debug, Clone, Default)]
pub struct Pod {
    pub(crate) name: Traced,
    /// `spec.containers`, up to [`MAX_CONTAINERS`].
    pub containers: Vec<Container>,
    /// Why the kubelet would refuse it.
    pub problems: Misreadings,
}

/// One container.
#[derive(Debug, Clone, Default)]
pub struct Container {
    pub(crate) name: String,
    /// `command`, then `args`, expanded.
    pub argv: Vec<Traced>,
    /// Whether `command` is absent, so that the image says what gets the arguments.
    pub(crate) uses_entry_point: bool,
    /// Whether its arguments or variables are past a limit.
    pub(crate) is_cut: bool,
    /// `env`, in order.
    pub(crate) variables: Vec<Variable>,
    /// `volumeMounts`, each with the volume that it names.
    pub(crate) mounts: Vec<VolumeMount>,
}

/// A path in a container, and what is mounted on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct VolumeMount {
    pub(crate) inside: PathBuf,
    /// The path on the host; `None` for any other kind of volume.
    pub(crate) host: Option<PathBuf>,
}

/// A YAML file whose scalars can be traced back to their text.
#[derive(Debug)]
pub(crate) struct Document<'a> {
    file: &'a Traced,
    lines: Vec<&'a str>,
    pub(crate) top: Node,
}

impl<'a> Document<'a> {
    /// Reads a file; `None`, and a problem, if it is not YAML.
    pub(crate) fn parse(file: &'a Traced, problems: &mut Misreadings) -> Option<Self> {
        if problems.refuses_utf16(file) {
            return None;
        }
        let text = file.trim_start_matches('\u{feff}');
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        match yaml::parse(text) {
            Ok(top) => Some(Self { file, lines, top }),
            Err(error) => {
                // The parser blames a tab on the line before it.
                let is_tabbed = |line: &&&str| line.trim_start_matches(' ').starts_with('\t');
                let blamed = lines.get(error.line.saturating_sub(1)).or(lines.last());
                let line = lines.get(error.line).filter(is_tabbed).or(blamed);
                let kind = Mistake::Yaml(error.problem);
                problems.add(kind, file, line.unwrap_or(&text), &[]);
                None
            }
        }
    }

    /// A scalar with its places. A word that escapes have changed is placed only roughly.
    pub(crate) fn trace(&self, node: &Node) -> Option<Traced> {
        let (text, line) = (node.as_str()?, self.line(node));
        if let Some(at) = line.rfind(text) {
            return Some(self.file.part(&line[at..at + text.len()]));
        }
        let mut rest = &self.file[self.file.offset(line)..];
        let mut traced = Traced::default();
        for piece in text.split_inclusive([' ', '\n']) {
            let word = piece.trim_end_matches([' ', '\n']);
            let mut ends = (0..=rest.len().min(word.len() + LOOK_AHEAD)).rev();
            let window = ends.find_map(|end| rest.get(..end)).unwrap_or(rest);
            let mut unplaced = piece;
            if let Some(at) = window.find(word) {
                traced.append_part(self.file, &rest[at..at + word.len()]);
                (rest, unplaced) = (&rest[at + word.len()..], &piece[word.len()..]);
            }
            traced.append(&Traced::at(unplaced, self.file.span(&rest[..0]).roughly()));
        }
        Some(traced)
    }

    /// The scalar under `key`, traced.
    pub(crate) fn get(&self, map: &Node, key: &str) -> Option<Traced> {
        self.trace(map.get(key)?)
    }

    fn line(&self, node: &Node) -> &'a str {
        let line = self.lines.get(node.line.saturating_sub(1));
        line.map_or(&self.file[..0], |line| line)
    }
}

/// Reads a manifest. One that is not a pod has no containers.
pub fn parse(file: &Traced) -> Pod {
    let mut pod = Pod::default();
    let Some(document) = Document::parse(file, &mut pod.problems) else {
        return pod;
    };
    let metadata = document.top.get("metadata");
    let name = metadata.and_then(|metadata| document.get(metadata, "name"));
    pod.name = name.unwrap_or_default();
    if let Some(spec) = document.top.get("spec") {
        for node in items(spec, "containers").iter().take(MAX_CONTAINERS) {
            let mut container = container(&document, node, &mut pod.problems);
            let mounts = items(node, "volumeMounts").iter();
            let read = |mount| read_mount(&document, mount, spec, &mut pod.problems);
            container.mounts = mounts.filter_map(read).collect();
            pod.containers.push(container);
        }
    }
    pod
}

fn items<'a>(map: &'a Node, key: &str) -> &'a [Node] {
    let items = map.get(key).map_or(&[][..], Node::items);
    &items[..items.len().min(MAX_ITEMS)]
}

fn container(document: &Document<'_>, node: &Node, problems: &mut Misreadings) -> Container {
    let mut container = Container {
        name: node.text("name").unwrap_or("").to_owned(),
        uses_entry_point: items(node, "command").is_empty(),
        ..Container::default()
    };
    let mut room = MAX_EXPANDED;
    let mut read = |node: Option<&Node>, variables: &[Variable]| {
        let node = node.filter(|node| spend(node.as_str().map_or(0, str::len), &mut room));
        match node.and_then(|node| document.trace(node)) {
            Some(text) => expand(&text, variables, &mut room),
            None => Traced::unplaced(UNKNOWN_TEXT),
        }
    };
    for entry in items(node, "env") {
        let name = read(entry.get("name"), &[]);
        let value = match (entry.get("value"), entry.get("valueFrom")) {
            (None, None) => Traced::default(),
            (value, _) => read(value, &container.variables),
        };
        container.variables.push(Variable::new(name, value));
    }
    for item in items(node, "command").iter().chain(items(node, "args")) {
        if item.as_str().is_some() {
            container.argv.push(read(Some(item), &container.variables));
        } else if !item.entries().is_empty() || !item.items().is_empty() {
            let line = document.line(item).trim();
            match line.find(": ") {
                Some(at) => {
                    problems.replace(Mistake::NotString, document.file, &line[at..at + 2], "=")
                }
                None => problems.add(Mistake::NotString, document.file, line, &[]),
            }
            container.argv.push(read(None, &[]));
        }
    }
    let is_long = |key| node.get(key).map_or(0, |list| list.items().len()) > MAX_ITEMS;
    container.is_cut = room == 0 || ["command", "args", "env"].into_iter().any(is_long);
    container
}

/// Takes `length` bytes from `room`, or else all that is left.
fn spend(length: usize, room: &mut usize) -> bool {
    *room = room.saturating_sub(length);
    *room > 0
}

/// Replaces `$(NAME)` as the kubelet does: `$$` is `$`, and an unset name stays as written.
fn expand(text: &Traced, variables: &[Variable], room: &mut usize) -> Traced {
    let mut expanded = Traced::default();
    let mut rest: &str = text;
    while let Some(at) = rest.find('$') {
        expanded.append_part(text, &rest[..at]);
        let (dollar, after) = rest[at..].split_at(1);
        let reference = after.strip_prefix('(').and_then(|inner| {
            let (name, after) = inner.split_at(name_length(inner));
            Some((after.strip_prefix(')')?, lookup(variables, name)?))
        });
        match reference {
            Some((_, value)) if !spend(value.len(), room) => {
                expanded.push(UNKNOWN, text.span(dollar).roughly());
            }
            Some((_, value)) => expanded.append(value),
            None => expanded.append_part(text, dollar),
        }
        rest = reference.map_or(after.strip_prefix('$').unwrap_or(after), |(after, _)| after);
    }
    expanded.append_part(text, rest);

    expanded
}

fn read_mount(
    document: &Document<'_>,
    mount: &Node,
    spec: &Node,
    problems: &mut Misreadings,
) -> Option<VolumeMount> {
    let mut volumes = items(spec, "volumes").iter();
    let volume = volumes.find(|volume| volume.text("name") == mount.text("name"));
    if volume.is_none() {
        let name = document.get(mount, "name")?;
        problems.add(Mistake::NoVolume, &name, &name, &[]);
    }
    let host = volume.and_then(|volume| volume.get("hostPath")?.text("path"));
    let mut host = host.map(PathBuf::from);
    if let (Some(host), Some(below)) = (&mut host, mount.text("subPath")) {
        host.push(below);
    }
    let inside = mount.text("mountPath")?.into();
    Some(VolumeMount { inside, host })
}
