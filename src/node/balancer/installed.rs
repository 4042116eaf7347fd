//! The haproxy and nginx services of a node: how each is started, and what its files say.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Balancer, Layout, Pool, haproxy, nginx, read_text};
use crate::format::span::Line;
use crate::node::hosts::look_up;
use crate::node::inventory::Inventory;
use crate::node::process::Process;
use crate::node::root::{Root, file_name};
use crate::node::systemd::units::Unit;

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
    pub(crate) unit: Option<Arc<Unit>>,
    /// The static pod that runs it.
    pub(crate) manifest: Option<PathBuf>,
    /// The `NAME=value` words that it gets, to which a config may refer.
    pub(crate) environment: Vec<OsString>,
    layout: Layout,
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
            let is_there = |file: &PathBuf| file.is_absolute() && root.exists(file);
            service.files.retain(is_there);
            let is_stated = !service.files.is_empty();
            let is_known = found.iter().any(|(_, other)| other.name == name);
            if !root.exists(usual) && (is_known || process.is_none() && !is_stated) {
                continue;
            }
            if !is_stated {
                service.files.push(usual.to_owned());
                // Red Hat's unit adds this directory.
                let more = usual.with_file_name("conf.d");
                if program == "haproxy" && root.exists(&more) {
                    service.files.push(more);
                }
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
        let of_unit =
            variables.filter_map(|it| Some(format!("{}={}", it.name, it.value.as_ref()?)));
        let of_process = process
            .filter(|process| program == "haproxy" && is_run_by_root(process, name))
            .and_then(|process| process.environment().ok());
        let environment = of_process.unwrap_or_else(|| of_unit.map(Into::into).collect());
        let stated = unit.iter().flat_map(|unit| &unit.service.argv);
        // A container's paths are not the node's.
        let argv = process
            .filter(|process| !process.is_in_container())
            .and_then(|process| process.argv().ok())
            .unwrap_or_else(|| stated.map(|word| OsString::from(&**word)).collect());
        Self {
            program,
            name,
            files: named_files(program, &argv),
            unit: unit.cloned(),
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
        for listener in &mut self.layout.listeners {
            if let Some(name) = &listener.name {
                listener.address = look_up(&hosts, name);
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
    let values = pairs.map(|pair| &pair[1]);
    values.chain(rest).map(PathBuf::from).collect()
}
