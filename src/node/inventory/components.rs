//! Finds the components of the control plane among a node's units, manifests and processes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Inventory;
use crate::format::text::decode;
use crate::node::component::{Component, Setup, Starter};
use crate::node::flags::{Flags, MAX_FLAGS};
use crate::node::launch::{self, Launch};
use crate::node::manifest::{self, Container, Pod};
use crate::node::problem::{Misreadings, Mistake, Unread};
use crate::node::process::Process;
use crate::node::role::Role;
use crate::node::root::{Root, file_name};
use crate::node::settings::Merger;
use crate::node::source::{MAX_FILE, Traced};
use crate::node::systemd::environment::Variable;
use crate::node::systemd::units::{Boot, Unit};
use crate::node::view::View;

/// The most components that are kept, and the most files read from a directory of manifests.
const MAX_COMPONENTS: usize = 64;

impl Inventory {
    fn add(
        &mut self,
        role: Role,
        starter: Starter,
        configured: Setup,
        problems: Misreadings,
    ) -> Option<&mut Component> {
        let component = Component {
            role,
            starter,
            configured,
            problems,
            process: None,
            running: None,
        };
        let rank = |component: &Component| (component.role as u8, component.boot() != Boot::Starts);
        let at = self
            .components
            .partition_point(|other| rank(other) <= rank(&component));
        (self.components.len() < MAX_COMPONENTS).then(|| {
            self.components.insert(at, component);
            &mut self.components[at]
        })
    }

    pub(super) fn add_unit(&mut self, root: &Root, unit: &Unit) {
        let launch = launch::identify(&unit.service.argv);
        let by_name = || Role::named(unit.name.strip_suffix(".service")?);
        let Some(role) = launch.as_ref().map(|launch| launch.role).or_else(by_name) else {
            if unit.service.argv.is_empty()
                && (unit.name.contains("kube") || unit.name.contains("etcd"))
            {
                // What could not be read may have been a component.
                self.unread.extend_from_slice(&unit.service.unread);
            }
            return;
        };
        let installable = unit.is_installable();
        let mut service = unit.service.clone();
        let view = if service.has_own_files || launch.is_none() {
            View::hidden(root)
        } else {
            View::whole(root, service.directory)
        };
        let mut setup = self.setup(
            role,
            launch,
            &service.variables,
            view,
            &mut service.problems,
        );
        setup.flags.is_partial |= !service.unread.is_empty();
        setup.program = service.argv.into_iter().next();
        self.unread.append(&mut service.unread);
        let starter = Starter::Unit {
            name: unit.name.clone(),
            path: unit.path.clone(),
            boot: unit.boot,
            installable,
        };
        self.add(role, starter, setup, service.problems);
    }

    pub(super) fn add_manifests(&mut self, root: &Root) {
        let mut pods: Vec<(String, PathBuf)> = Vec::new();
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
            let visible = paths.iter().filter(|path| is_visible(path));
            for path in visible.take(MAX_COMPONENTS) {
                self.manifests.push(path.clone());
                let Some(pod) = self.read_pod(root, path) else {
                    continue;
                };
                match pods
                    .iter()
                    .find(|(name, _)| !name.is_empty() && **name == *pod.name)
                {
                    Some((_, first)) => self.note_twin(first, path, &pod.name),
                    None => {
                        pods.push((pod.name.to_string(), path.clone()));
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
        if let Some(component) = self
            .components
            .iter_mut()
            .find(|component| component.file() == Some(first))
        {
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
            let launch = launch_of(container);
            if let Some(role) = launch
                .as_ref()
                .map(|launch| launch.role)
                .or(Role::named(&container.name))
            {
                let view = View::container(root, container.mounts.clone());
                let mut problems = std::mem::take(&mut pod.problems);
                let mut setup = self.setup(role, launch, &container.variables, view, &mut problems);
                if container.is_cut {
                    setup.flags.is_partial = true;
                    self.unread
                        .push(Unread::past_limit(path, "arguments or variables"));
                }
                self.add(role, starter(&container.name), setup, problems);
            }
        }
        // Of a manifest that cannot be read, only the file's name says what it is.
        let stem = file_name(path).split('.').next().and_then(Role::named);
        if let Some(role) = stem
            && pod.containers.is_empty()
        {
            let mut problems = std::mem::take(&mut pod.problems);
            if problems.all().is_empty() {
                problems.add(Mistake::NoContainer, &pod.name, &pod.name, &[]);
            }
            let setup = self.setup(role, None, &[], View::hidden(root), &mut problems);
            self.add(role, starter(role.name()), setup, problems);
        }
    }

    /// Gives each process in this role to the component that it is, or to a new one.
    pub(super) fn claim(
        &mut self,
        root: &Root,
        processes: &mut Vec<(Process, Launch)>,
        role: Role,
    ) {
        let mut setups = Vec::new();
        for (process, launch) in processes.extract_if(.., |(_, launch)| launch.role == role) {
            let setup = self.process_setup(root, &process, launch);
            setups.push(Some((process, setup)));
        }
        for must_agree in [true, false] {
            for component in self
                .components
                .iter_mut()
                .filter(|found| found.role == role)
            {
                let agrees = |setup: &Setup| setup.flags.agree_with(&component.configured.flags);
                let matches = |(_, setup): &mut (Process, Setup)| !must_agree || agrees(setup);
                if component.process.is_some() || component.boot() == Boot::Masked {
                    continue;
                }
                if let Some((process, setup)) =
                    setups.iter_mut().find_map(|slot| slot.take_if(matches))
                {
                    let knows_more = !setup.flags.is_partial && !must_agree;
                    component.process = Some(process);
                    component.running = knows_more.then_some(setup);
                }
            }
        }
        for (process, setup) in setups.into_iter().flatten() {
            if let Some(component) = self.add(role, Starter::Unknown, setup, Misreadings::default())
            {
                component.process = Some(process);
            }
        }
    }

    fn process_setup(&mut self, root: &Root, process: &Process, launch: Launch) -> Setup {
        let directory = std::fs::read_link(process.entry("cwd")).unwrap_or_else(|_| "/".into());
        let view = match process.shares_namespace("mnt") {
            Some(true) => View::whole(root, directory),
            Some(false) => View::whole(&process.root(), directory),
            None => View::hidden(root),
        };
        let environment = (launch.role == Role::Etcd).then(|| process.environment());
        let mut variables = Vec::new();
        for word in traced(environment.iter().flatten().flatten()) {
            if let Some((name, value)) = word.split_once('=') {
                variables.push(Variable::new(word.part(name), word.part(value)));
            }
        }
        let mut setup = self.setup(
            launch.role,
            Some(launch),
            &variables,
            view,
            &mut Misreadings::default(),
        );
        setup.flags.is_partial |= matches!(environment, Some(Err(_)));
        setup
    }

    fn setup(
        &mut self,
        role: Role,
        launch: Option<Launch>,
        variables: &[Variable],
        view: View,
        problems: &mut Misreadings,
    ) -> Setup {
        let mut flags = Flags::parse(
            role,
            launch.as_ref().map_or(&[], |launch| &launch.arguments),
        );
        flags.is_partial |= launch.is_none();
        let mut merger = Merger {
            view: &view,
            sources: &mut self.sources,
            problems,
            unread: &mut self.unread,
        };
        let flags = merger.merge(role, flags, variables);
        if flags.all().len() == MAX_FLAGS {
            self.unread
                .push(Unread::past_limit(role.name(), "settings"));
        }
        Setup {
            program: None,
            flags,
            view,
        }
    }
}

fn launch_of(container: &Container) -> Option<Launch> {
    launch::identify(&container.argv).or_else(|| {
        if !container.uses_entry_point {
            return None;
        }
        let role = Role::named(&container.name)?;
        let arguments = container.argv.clone();
        Some(Launch { role, arguments })
    })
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

/// The kubelet reads every file that is not hidden, an editor's backup included.
fn is_visible(path: &Path) -> bool {
    !file_name(path).starts_with('.')
}
