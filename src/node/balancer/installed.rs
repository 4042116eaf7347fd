//! The haproxy and nginx services of a node: how each is started, and what its files say.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Balancer, Layout, Pool, haproxy, nginx, read_text};
use crate::format::span::Line;
use crate::node::hosts::look_up;
use crate::node::inventory::Inventory;
use crate::node::process::Process;
use crate::node::root::{Root, file_name};
use crate::node::systemd::units::Boot;

/// Each program with a usual place of its main file, which also gives the service its name.
const CONFIGS: [(&str, &str); 5] = [
    ("haproxy", "/etc/haproxy/haproxy.cfg"),
    ("haproxy", "/usr/local/etc/haproxy/haproxy.cfg"),
    ("nginx", "/etc/nginx/nginx.conf"),
    // kubeasz's builds of nginx: the external balancer, and the one on every node's loopback.
    ("nginx", "/etc/l4lb/conf/l4lb.conf"),
    ("nginx", "/etc/kube-lb/conf/kube-lb.conf"),
];

/// A balancer that is installed, whatever it balances.
#[derive(Debug, Clone)]
pub(crate) struct BalancerService {
    /// `haproxy` or `nginx`.
    pub(crate) program: &'static str,
    /// What its unit and its process are called, such as kubeasz's `l4lb`.
    pub(crate) name: &'static str,
    /// Its configuration files and directories. There is at least one.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) unit: Option<BalancerUnit>,
    /// The static pod that runs it.
    pub(crate) manifest: Option<PathBuf>,
    /// The `NAME=value` words that it gets, to which a config may refer.
    pub(crate) environment: Vec<OsString>,
    layout: Layout,
}

#[derive(Debug, Clone)]
pub(crate) struct BalancerUnit {
    pub(crate) path: PathBuf,
    pub(crate) boot: Boot,
    pub(crate) installable: bool,
    pub(crate) argv: Vec<OsString>,
}

impl BalancerService {
    /// One for each balancer that has a config or a process, those that run first.
    pub(crate) fn all(root: &Root, inventory: &Inventory, processes: &[Process]) -> Vec<Self> {
        let mut found: Vec<(bool, Self)> = Vec::new();
        for (program, usual) in CONFIGS {
            let usual = Path::new(usual);
            let name = file_name(usual).split('.').next().unwrap_or(program);
            let named = processes.iter().filter(|process| is_called(process, name));
            let process = named.min_by_key(|process| !process.shares_network());
            let mut service = Self::started_by(program, name, inventory, process);
            service
                .files
                .retain(|file| file.is_absolute() && root.exists(file));
            let is_stated = !service.files.is_empty();
            let is_known = found.iter().any(|(_, other)| other.name == name);
            if !root.exists(usual) && (is_known || process.is_none() && !is_stated) {
                continue;
            }
            if !is_stated {
                service.files.push(usual.to_owned());
                // Red Hat's unit adds this directory.
                let more = usual.with_file_name("conf.d");
                service
                    .files
                    .extend((program == "haproxy" && root.exists(&more)).then_some(more));
            }
            service.read_files(root);
            found.push((process.is_none(), service));
        }
        found.sort_by_key(|(is_idle, _)| *is_idle);
        found.into_iter().map(|(_, service)| service).collect()
    }

    fn started_by(
        program: &'static str,
        name: &'static str,
        inventory: &Inventory,
        process: Option<&Process>,
    ) -> Self {
        let unit = inventory.unit(&format!("{name}.service"));
        let variables = unit.iter().flat_map(|unit| &unit.service.variables);
        let of_unit = variables.filter_map(|variable| {
            Some(format!("{}={}", &*variable.name, &**variable.value.as_ref()?).into())
        });
        let of_process = process
            .filter(|process| program == "haproxy" && is_run_by_root(process, name))
            .and_then(|process| process.environment().ok());
        let environment = of_process.unwrap_or_else(|| of_unit.collect());
        let unit = unit.map(|unit| BalancerUnit {
            path: unit.path.clone(),
            boot: unit.boot,
            installable: unit.is_installable(),
            argv: unit
                .service
                .argv
                .iter()
                .map(|word| OsString::from(&**word))
                .collect(),
        });
        // A container's paths are not the node's.
        let argv = process
            .filter(|process| !process.is_in_container())
            .and_then(|process| process.argv().ok())
            .or_else(|| Some(unit.as_ref()?.argv.clone()));
        Self {
            program,
            name,
            files: named_files(program, &argv.unwrap_or_default()),
            unit,
            manifest: inventory.manifest_of(name).map(Path::to_owned),
            environment,
            layout: Layout::default(),
        }
    }

    fn read_files(&mut self, root: &Root) {
        self.layout = match self.program {
            "haproxy" => haproxy::read(root, &self.files, &self.environment),
            _ => nginx::read(root, &self.files[0]),
        };
        let hosts = read_text(root, Path::new("/etc/hosts")).unwrap_or_default();
        for front in &mut self.layout.fronts {
            if let Some(name) = &front.listener.name {
                front.listener.address = look_up(&hosts, name);
            }
        }
    }

    /// Its listeners and pools, if two or more apiservers are behind it.
    pub(crate) fn over_apiservers(&self) -> Option<Balancer> {
        self.layout.select(self, None, Pool::has_apiservers)
    }

    /// Its listeners on `port`, if any servers are behind them.
    pub(crate) fn behind(&self, port: u16) -> Option<Balancer> {
        self.layout
            .select(self, Some(port), |pool| !pool.servers.is_empty())
    }

    /// The first statement about an address that could not be understood.
    pub(crate) fn unknown_line(&self) -> Option<&Line> {
        self.layout.unknown.as_ref()
    }

    pub(crate) fn is_named(&self, process: &Process) -> bool {
        is_called(process, self.name) || is_called(process, self.program)
    }
}

fn is_called(process: &Process, name: &str) -> bool {
    process.name.starts_with(name) && !process.name.contains("export")
        || name == "nginx" && process.name == "openresty"
}

/// Any user can give a process this name, and any variables.
fn is_run_by_root(process: &Process, name: &str) -> bool {
    let program = process.entry("exe").read_link().unwrap_or_default();
    file_name(&program).trim_end_matches(" (deleted)") == name
        && (process.status("Uid")).is_some_and(|ids| ids.starts_with("0\t"))
}

/// The values of haproxy's `-f` or nginx's `-c`. nginx rewrites its arguments as one title.
fn named_files(program: &str, argv: &[OsString]) -> Vec<PathBuf> {
    let option = if program == "haproxy" { "-f" } else { "-c" };
    let line = argv.join(" ".as_ref());
    let line = line.to_string_lossy();
    let words: Vec<&str> = line.split_whitespace().collect();
    let pairs = words.windows(2).filter(|pair| pair[0] == option);
    // haproxy takes every word after `--` for a file.
    let rest = words.iter().skip_while(|word| **word != "--").skip(1);
    pairs
        .map(|pair| &pair[1])
        .chain(rest)
        .map(PathBuf::from)
        .collect()
}
