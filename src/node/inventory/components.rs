//! Finds the components of the control plane among a node's units, manifests and processes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Inventory;
use crate::format::text::decode;
use crate::node::component::{Component, Setup, Starter};
use crate::node::flags::{Flags, MAX_FLAGS};
use crate::node::launch::{self, Launch};
use crate::node::manifest::{self, Pod};
use crate::node::problem::{Misreadings, Mistake, Unread};
use crate::node::process::Process;
use crate::node::role::Role;
use crate::node::root::{Root, file_name};
use crate::node::settings;
use crate::node::source::{MAX_FILE, Traced};
use crate::node::systemd::environment::Variable;
use crate::node::systemd::units::{Boot, Unit};
use crate::node::view::View;

/// The most components that are kept, and the most files read from a directory of manifests.
const MAX_COMPONENTS: usize = 64;

impl Inventory {
    fn add(&mut self, component: Component) {
        if self.components.len() < MAX_COMPONENTS {
            self.components.push(component);
            let rank = |it: &Component| (it.role as u8, it.boot() != Boot::Starts);
            self.components.sort_by_key(rank);
        }
    }

    pub(super) fn add_unit(&mut self, root: &Root, unit: Arc<Unit>) {
        self.units.push(unit.clone());
        let (name, service) = (&unit.name, &unit.service);
        let launch = launch::identify(&service.argv);
        let by_name = || Role::named(name.strip_suffix(".service")?);
        let Some(role) = launch.as_ref().map(|launch| launch.role).or_else(by_name) else {
            if service.argv.is_empty() && (name.contains("kube") || name.contains("etcd")) {
                // What could not be read may have been a component.
                self.unread.extend_from_slice(&service.unread);
            }
            return;
        };
        let view = if service.has_own_files || launch.is_none() {
            View::hidden(root)
        } else {
            View::whole(root, &service.directory)
        };
        let problems = service.problems.clone();
        let mut component = self.component(role, launch, &service.variables, view, problems);
        component.configured.flags.is_partial |= !service.unread.is_empty();
        self.unread.extend_from_slice(&service.unread);
        component.starter = Starter::Unit(unit);
        self.add(component);
    }

    pub(super) fn add_manifests(&mut self, root: &Root) {
        let mut pods: HashMap<String, PathBuf> = HashMap::new();
        for place in self.manifest_places() {
            let paths = match root.list(&place) {
                Ok(paths) => paths,
                Err(error) if error.kind() == ErrorKind::NotADirectory => vec![place],
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => {
                    self.unread.push(Unread::new(&place, &error));
                    continue;
                }
            };
            // The kubelet reads every file that is not hidden, an editor's backup included.
            let is_visible = |path: &&PathBuf| !file_name(path).starts_with('.');
            for path in paths.iter().filter(is_visible).take(MAX_COMPONENTS) {
                self.manifests.push(path.clone());
                let Some(pod) = self.read_pod(root, path) else {
                    continue;
                };
                match pods.get(&*pod.name).filter(|_| !pod.name.is_empty()) {
                    Some(first) => self.note_twin(first, path, &pod.name),
                    None => {
                        pods.insert(pod.name.to_string(), path.clone());
                        self.add_pod(root, path, pod);
                    }
                }
            }
        }
    }

    fn read_pod(&mut self, root: &Root, path: &Path) -> Option<Pod> {
        let mentions = |text: &str| Role::ALL.iter().any(|role| text.contains(role.name()));
        let bytes = root.read(path, MAX_FILE).unwrap_or_default();
        let is_directory = root.metadata(path).is_ok_and(|entry| entry.is_dir());
        if is_directory || !(mentions(file_name(path)) || mentions(&decode(&bytes))) {
            return None;
        }
        match self.sources.read_yaml(root, path) {
            Ok(file) => return Some(manifest::parse(&file)),
            Err(error) => self.unread.push(Unread::new(path, &error)),
        }
        None
    }

    fn note_twin(&mut self, first: &PathBuf, second: &Path, name: &Traced) {
        let mut components = self.components.iter_mut();
        if let Some(component) = components.find(|it| it.file() == Some(first)) {
            let kind = Mistake::SamePod([first.clone(), second.to_owned()]);
            component.problems.add(kind, name, name, &[]);
        }
    }

    fn add_pod(&mut self, root: &Root, path: &Path, mut pod: Pod) {
        let starter = |container: &str| Starter::Manifest {
            path: path.to_owned(),
            pod: pod.name.to_string(),
            container: container.to_owned(),
        };
        for container in &pod.containers {
            let by_name = Role::named(&container.name);
            let launch = launch::identify(&container.argv).or_else(|| {
                let role = by_name.filter(|_| container.uses_entry_point)?;
                let arguments = container.argv.clone();
                Some(Launch { role, arguments })
            });
            let Some(role) = launch.as_ref().map(|launch| launch.role).or(by_name) else {
                continue;
            };
            let view = View::container(root, container.mounts.clone());
            let problems = std::mem::take(&mut pod.problems);
            let mut component = self.component(role, launch, &container.variables, view, problems);
            if container.is_cut {
                component.configured.flags.is_partial = true;
                let unread = Unread::past_limit(path, "arguments or variables");
                self.unread.push(unread);
            }
            component.starter = starter(&container.name);
            self.add(component);
        }
        // Of a manifest that cannot be read, only the file's name says what it is.
        let stem = file_name(path).split('.').next().and_then(Role::named);
        if let Some(role) = stem.filter(|_| pod.containers.is_empty()) {
            let mut problems = pod.problems;
            if problems.all().is_empty() {
                problems.add(Mistake::NoContainer, &pod.name, &pod.name, &[]);
            }
            let mut component = self.component(role, None, &[], View::hidden(root), problems);
            component.starter = starter(role.name());
            self.add(component);
        }
    }

    /// Gives each process in this role to the component that it is, or to a new one.
    pub(super) fn claim(&mut self, root: &Root, processes: &[(Process, Launch)], role: Role) {
        let mut unclaimed = Vec::new();
        for (process, launch) in processes.iter().filter(|(_, launch)| launch.role == role) {
            unclaimed.push(self.of_process(root, process, launch.clone()));
        }
        for must_agree in [true, false] {
            for component in &mut self.components {
                let is_free = component.process.is_none() && component.boot() != Boot::Masked;
                let fits = |it: &Component| !must_agree || it.flags().agree_with(component.flags());
                if component.role == role
                    && is_free
                    && let Some(at) = unclaimed.iter().position(fits)
                {
                    let found = unclaimed.remove(at);
                    let knows_more = !found.flags().is_partial && !must_agree;
                    component.process = found.process;
                    component.running = knows_more.then_some(found.configured);
                }
            }
        }
        for component in unclaimed {
            self.add(component);
        }
    }

    fn of_process(&mut self, root: &Root, process: &Process, launch: Launch) -> Component {
        let directory = std::fs::read_link(process.entry("cwd")).unwrap_or_else(|_| "/".into());
        let view = match process.shares_namespace("mnt") {
            Some(true) => View::whole(root, directory),
            Some(false) => View::whole(&process.root(), directory),
            None => View::hidden(root),
        };
        let environment = (launch.role == Role::Etcd).then(|| process.environment());
        let words = traced(environment.iter().flatten().flatten());
        let variables: Vec<_> = words.iter().filter_map(Variable::assigned_by).collect();
        let (role, problems) = (launch.role, Misreadings::default());
        let mut component = self.component(role, Some(launch), &variables, view, problems);
        component.configured.flags.is_partial |= matches!(environment, Some(Err(_)));
        // It has read its configuration file already, so a mistake there now says nothing of it.
        component.problems = Misreadings::default();
        component.process = Some(process.clone());
        component
    }

    /// A component with all its settings, whose starter and process are still to be filled in.
    fn component(
        &mut self,
        role: Role,
        launch: Option<Launch>,
        variables: &[Variable],
        view: View,
        mut problems: Misreadings,
    ) -> Component {
        let arguments = launch.as_ref().map_or(&[][..], |launch| &launch.arguments);
        let mut flags = Flags::parse(role, arguments);
        flags.is_partial |= launch.is_none();
        settings::merge(role, &mut flags, variables, &mut problems, |path| {
            let outside = view.outside(path);
            match outside.and_then(|outside| self.sources.read_yaml(&view.root, &outside)) {
                Ok(file) => return Some(file),
                // This is left to the check of the option that names the file.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => self.unread.push(Unread::new(path, &error)),
            }
            None
        });
        if flags.all().len() == MAX_FLAGS {
            let unread = Unread::past_limit(role.name(), "settings");
            self.unread.push(unread);
        }
        Component {
            role,
            starter: Starter::Unknown,
            configured: Setup { flags, view },
            problems,
            process: None,
            running: None,
        }
    }
}

/// A pod of some application may run an etcd too, but not in the node's network.
pub(super) fn components_among(processes: &[Process]) -> Vec<(Process, Launch)> {
    let mut found = Vec::new();
    for process in processes {
        let is_likely = process.name.contains("kube") || process.name == "etcd";
        if is_likely && process.name != "kube-log-runner" && process.shares_network() {
            let argv = traced(process.argv().iter().flatten());
            found.extend(launch::identify(&argv).map(|launch| (process.clone(), launch)));
        }
    }
    found.truncate(MAX_COMPONENTS);
    found
}

fn traced<'a>(words: impl Iterator<Item = &'a OsString>) -> Vec<Traced> {
    let words = words.take(2 * MAX_FLAGS);
    words
        .map(|word| Traced::unplaced(&word.to_string_lossy()))
        .collect()
}
