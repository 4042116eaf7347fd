//! How a balancer is started on this node, and from which file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::explain::facts::Facts;
use crate::network::namespace::Namespace;
use crate::node::balancer::{Balancer, CONFIGS};
use crate::node::process::Process;
use crate::node::root::file_name;
use crate::node::source::Sources;
use crate::node::systemd::units::{self, Boot};

#[derive(Debug, Clone)]
pub(crate) struct Service {
    /// `haproxy` or `nginx`.
    pub(crate) program: &'static str,
    /// What its unit and its process are called, such as kubeasz's `l4lb`.
    pub(crate) name: String,
    /// Its configuration files and directories, the main one first.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) unit: Option<BalancerUnit>,
    /// The static pod that runs it.
    pub(crate) manifest: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub(crate) struct BalancerUnit {
    pub(crate) path: PathBuf,
    pub(crate) boot: Boot,
    pub(crate) installable: bool,
    pub(super) argv: Vec<OsString>,
    /// `NAME=value` words, to which a config may refer.
    pub(super) environment: Vec<OsString>,
}

/// A balancer's processes in keepalived's network.
#[derive(Debug, Clone)]
pub(crate) struct Running {
    pub(crate) oldest: Process,
    /// The ids of those that a signal has stopped.
    pub(crate) frozen: Vec<u32>,
    /// The systemd service that it belongs to.
    pub(crate) unit: Option<String>,
    pub(crate) is_in_container: bool,
}

impl Service {
    /// One for each balancer that has a config or a process, those that run first.
    pub(super) fn all(facts: &Facts) -> Vec<Self> {
        let (processes, mut found) = (Process::all(), Vec::<Self>::new());
        for (program, file) in CONFIGS {
            let file = Path::new(file);
            let name = file_name(file).split('.').next().unwrap_or(program);
            let process = processes.iter().find(|process| is_called(process, name));
            let is_known = found.iter().any(|service| service.name == name);
            if facts.root.exists(file) || process.is_some() && !is_known {
                found.push(Self::of(facts, program, name, file, process));
            }
        }
        found.sort_by_cached_key(|service| service.running(facts).is_none());
        found
    }

    fn of(
        facts: &Facts,
        program: &'static str,
        name: &str,
        usual: &Path,
        process: Option<&Process>,
    ) -> Self {
        let unit = units::named(
            &facts.root,
            &format!("{name}.service"),
            &mut Sources::default(),
        );
        let unit = unit.map(|unit| BalancerUnit {
            installable: unit.is_installable(),
            argv: unit
                .service
                .argv
                .iter()
                .map(|word| OsString::from(&**word))
                .collect(),
            environment: (unit.service.variables.iter())
                .filter_map(|variable| {
                    Some(format!("{}={}", &*variable.name, &**variable.value.as_ref()?).into())
                })
                .collect(),
            path: unit.path,
            boot: unit.boot,
        });
        let mut manifests = facts.inventory.manifest_files(&facts.root).into_iter();
        let manifest = manifests.find(|path| file_name(path).contains(name));
        // A container's paths are not the node's.
        let running = process.filter(|process| !is_in_container(process));
        let argv = running.and_then(|process| process.argv().ok());
        let argv = argv
            .or_else(|| Some(unit.as_ref()?.argv.clone()))
            .unwrap_or_default();
        let mut files = named_files(program, &argv);
        files.retain(|file| file.is_absolute() && facts.root.exists(file));
        if files.is_empty() {
            files.push(usual.to_owned());
        }
        Self {
            program,
            name: name.to_owned(),
            files,
            unit,
            manifest,
        }
    }

    /// Its apiservers: those on their usual ports, or else whatever is behind the clients' port.
    pub(super) fn read_config(&self, facts: &Facts, port: Option<u16>) -> Option<Balancer> {
        let (root, file) = (&facts.root, self.files.first()?);
        Balancer::read(root, self.program, file)
            .or_else(|| Balancer::read_behind(root, self.program, file, port?))
    }

    pub(super) fn running(&self, facts: &Facts) -> Option<Running> {
        let mut processes = Process::all();
        let is_own_network = facts.network.namespace == Namespace::Own;
        processes
            .retain(|process| self.is_named(process) && process.shares_network() == is_own_network);
        let oldest = processes.first()?.clone();
        let frozen = processes.iter().filter(|process| process.state == 'T');
        Some(Running {
            frozen: frozen.map(|process| process.pid).collect(),
            unit: oldest.unit(),
            is_in_container: is_in_container(&oldest),
            oldest,
        })
    }

    pub(super) fn is_named(&self, process: &Process) -> bool {
        is_called(process, &self.name) || is_called(process, self.program)
    }
}

fn is_called(process: &Process, name: &str) -> bool {
    process.name.starts_with(name) && !process.name.contains("export")
        || name == "nginx" && process.name == "openresty"
}

/// A unit's sandbox has a mount namespace too, but the node's own `/etc`.
fn is_in_container(process: &Process) -> bool {
    process.has_own("/etc")
}

/// The values of haproxy's `-f` or nginx's `-c`. nginx rewrites its arguments as one title.
fn named_files(program: &str, argv: &[OsString]) -> Vec<PathBuf> {
    let option = if program == "haproxy" { "-f" } else { "-c" };
    let line = argv.join(" ".as_ref());
    let line = line.to_string_lossy();
    let words: Vec<&str> = line.split_whitespace().collect();
    let pairs = words.windows(2).filter(|pair| pair[0] == option);
    pairs.map(|pair| pair[1].into()).collect()
}
