//! The distributions that build the apiserver's options themselves, from settings of their own.

use std::path::{Path, PathBuf};

use super::{ApiServer, Distribution, set};
use crate::format::text::decode;
use crate::format::yaml::{self, Node};
use crate::node::flags::Flags;
use crate::node::inventory::Inventory;
use crate::node::role::Role;
use crate::node::root::{Root, file_name};
use crate::node::source::{MAX_FILE, Traced};
use crate::node::systemd::environment::{Variable, lookup};
use crate::node::systemd::units::Boot;
use crate::node::systemd::words::{self, Rules};

const SNAP_DATA: &str = "/var/snap/microk8s/current";

/// Each distribution with the unit of its servers.
const UNITS: [(Distribution, &str); 4] = [
    (Distribution::Rke2, "rke2-server.service"),
    (Distribution::K3s, "k3s.service"),
    (Distribution::K0s, "k0scontroller.service"),
    (
        Distribution::MicroK8s,
        "snap.microk8s.daemon-kubelite.service",
    ),
];

/// The names of the distributions' units.
pub(crate) fn units() -> [&'static str; 4] {
    UNITS.map(|(_, unit)| unit)
}

/// The distribution whose unit is enabled, or else the first that has left any sign.
pub(super) fn find(root: &Root, inventory: &Inventory) -> Option<ApiServer> {
    let mut best = None;
    for (distribution, name) in UNITS {
        // Where it keeps its settings and its data.
        let paths = match distribution {
            Distribution::Rke2 => ["/etc/rancher/rke2", "/var/lib/rancher/rke2/server"],
            Distribution::K3s => ["/etc/rancher/k3s", "/var/lib/rancher/k3s/server"],
            Distribution::K0s => ["/etc/k0s", "/var/lib/k0s"],
            _ => [SNAP_DATA, "/snap/microk8s"],
        };
        let unit = inventory.unit(name);
        let is_enabled = unit.is_some_and(|unit| unit.boot == Boot::Starts);
        let is_there = unit.is_some() || paths.iter().any(|path| root.exists(Path::new(path)));
        if is_enabled || (is_there && best.is_none()) {
            best = Some((distribution, unit));
        }
    }
    let (distribution, unit) = best?;
    let mut server = ApiServer::assumed(distribution, root);
    server.source = unit.map(|unit| unit.path.display().to_string());
    let options = Flags::parse(Role::ApiServer, unit.map_or(&[], |unit| &unit.service.argv));
    let variables = unit.map_or(&[][..], |unit| &unit.service.variables);
    match distribution {
        Distribution::K3s => rancher(&mut server, "k3s", &options, variables),
        Distribution::Rke2 => rancher(&mut server, "rke2", &options, variables),
        Distribution::K0s => k0s(&mut server, &options),
        _ => microk8s(&mut server),
    }
    Some(server)
}

/// Settings come from variables, then `config.yaml`, then its drop-ins, then the command line.
fn rancher(server: &mut ApiServer, program: &str, options: &Flags, variables: &[Variable]) {
    let default = format!("/etc/rancher/{program}/config.yaml");
    let variable = |suffix: &str| {
        let name = format!("{}_{suffix}", program.to_ascii_uppercase());
        Some(&**lookup(variables, &name)?).filter(|value| !value.is_empty())
    };
    // For this one setting, the variable overrides the option.
    let main = variable("CONFIG_FILE").or(config_option(options));
    let main = main.unwrap_or(&default);
    let drop_ins = server.view.root.list(Path::new(&format!("{main}.d")));
    let mut files = drop_ins.unwrap_or_default();
    files.retain(|path| file_name(path).ends_with(".yaml") || file_name(path).ends_with(".yml"));
    let mut settings = Flags::default();
    if let Some(directory) = variable("DATA_DIR") {
        set(&mut settings, "data-dir", directory);
    }
    for path in [PathBuf::from(main)].iter().chain(&files) {
        let top = read_yaml(server, path);
        for (key, value) in top.as_ref().map_or(&[][..], Node::entries) {
            let key = key.as_str().unwrap_or("");
            // A later file replaces a list, unless its key ends in `+`.
            if !key.ends_with('+') {
                settings.remove(key);
            }
            let name = key.trim_end_matches('+');
            let values = value.items().iter().chain([value]).filter_map(Node::as_str);
            values.for_each(|value| set(&mut settings, name, value));
        }
    }
    for flag in options.all() {
        set(&mut settings, &flag.name, &flag.value);
    }
    let default = format!("/var/lib/rancher/{program}");
    let data = settings.value("data-dir").or(settings.value("d"));
    let data = data.unwrap_or(&default);
    server.set("anonymous-auth", "false");
    for (name, file) in [
        ("client-ca-file", "client-ca"),
        ("kubelet-certificate-authority", "server-ca"),
        ("tls-cert-file", "serving-kube-apiserver"),
    ] {
        server.set(name, &format!("{data}/server/tls/{file}.crt"));
    }
    for extra in settings.named("kube-apiserver-arg") {
        let extra = extra.value.trim_start_matches('-');
        let (name, value) = extra.split_once('=').unwrap_or((extra, "true"));
        server.set(name, value);
    }
    // Clients of k3s meet its own listener, which hands them to the apiserver in the same process.
    // RKE2's `bind-address` is only its supervisor's: the apiserver binds every address.
    if server.distribution == Distribution::K3s {
        server.set("bind-address", settings.value("bind-address").unwrap_or(""));
        let port = settings.value("https-listen-port");
        server.set("secure-port", port.unwrap_or(""));
    }
}

fn config_option(options: &Flags) -> Option<&str> {
    options.value("config").or(options.value("c"))
}

fn k0s(server: &mut ApiServer, options: &Flags) {
    let data = options.value("data-dir").unwrap_or("/var/lib/k0s");
    server.set("anonymous-auth", "false");
    server.set("client-ca-file", &format!("{data}/pki/ca.crt"));
    server.set("tls-cert-file", &format!("{data}/pki/server.crt"));
    let path = config_option(options).unwrap_or("/etc/k0s/k0s.yaml");
    let top = read_yaml(server, Path::new(path));
    let Some(api) = top.as_ref().and_then(|top| top.get("spec")?.get("api")) else {
        return;
    };
    server.set("secure-port", api.text("port").unwrap_or(""));
    if api.text("onlyBindToAddress") == Some("true") {
        server.set("bind-address", api.text("address").unwrap_or(""));
    }
    for (name, value) in api.get("extraArgs").map_or(&[][..], Node::entries) {
        server.set(name.as_str().unwrap_or(""), value.as_str().unwrap_or(""));
    }
}

/// MicroK8s keeps the apiserver's options in a file, a shell's words with `#` comments.
fn microk8s(server: &mut ApiServer) {
    server.set("secure-port", "16443");
    server.set("authorization-mode", "AlwaysAllow");
    server.set("client-ca-file", &format!("{SNAP_DATA}/certs/ca.crt"));
    server.set("tls-cert-file", &format!("{SNAP_DATA}/certs/server.crt"));
    let text = read(server, &Path::new(SNAP_DATA).join("args/kube-apiserver")).unwrap_or_default();
    let mut arguments = Vec::new();
    let text = text.replace("${SNAP_DATA}", SNAP_DATA);
    for line in text.replace("$SNAP_DATA", SNAP_DATA).lines() {
        if !line.trim_start().starts_with('#') {
            let line = Traced::unplaced(line);
            let words = words::split(&line, Rules::Shell).words;
            arguments.extend(words.into_iter().map(|word| word.text));
        }
    }
    for flag in Flags::parse(Role::ApiServer, &arguments).all() {
        server.set(&flag.name, &flag.value);
    }
}

/// A file that exists and cannot be used leaves the options partial.
fn read(server: &mut ApiServer, path: &Path) -> Option<String> {
    match server.view.root.read(path, MAX_FILE) {
        Ok(bytes) => {
            server.source = Some(path.display().to_string());
            return Some(decode(&bytes));
        }
        Err(error) => server.flags.is_partial |= error.kind() != std::io::ErrorKind::NotFound,
    }
    None
}

fn read_yaml(server: &mut ApiServer, path: &Path) -> Option<Node> {
    let top = yaml::parse(&read(server, path)?).ok();
    server.flags.is_partial |= top.is_none();
    top
}
