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

/// What a distribution leaves on a server.
struct Sign {
    distribution: Distribution,
    unit: &'static str,
    /// Where it keeps its settings and its data.
    paths: [&'static str; 2],
}

const SIGNS: [Sign; 4] = [
    Sign {
        distribution: Distribution::Rke2,
        unit: "rke2-server.service",
        paths: ["/etc/rancher/rke2", "/var/lib/rancher/rke2/server"],
    },
    Sign {
        distribution: Distribution::K3s,
        unit: "k3s.service",
        paths: ["/etc/rancher/k3s", "/var/lib/rancher/k3s/server"],
    },
    Sign {
        distribution: Distribution::K0s,
        unit: "k0scontroller.service",
        paths: ["/etc/k0s", "/var/lib/k0s"],
    },
    Sign {
        distribution: Distribution::MicroK8s,
        unit: "snap.microk8s.daemon-kubelite.service",
        paths: [SNAP_DATA, "/snap/microk8s"],
    },
];

/// The names of the distributions' units.
pub(crate) fn units() -> [&'static str; 4] {
    SIGNS.map(|sign| sign.unit)
}

/// The distribution whose unit is enabled, or else the first that has left any sign.
pub(super) fn find(root: &Root, inventory: &Inventory) -> Option<ApiServer> {
    let mut best = None;
    for Sign {
        distribution,
        unit: name,
        paths,
    } in SIGNS
    {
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
        lookup(variables, &name)
            .map(|value| &**value)
            .filter(|value| !value.is_empty())
    };
    // For this one setting, the variable overrides the option.
    let main = variable("CONFIG_FILE")
        .or(options.value("config"))
        .or(options.value("c"))
        .unwrap_or(&default);
    let drop_ins = server.view.root.list(Path::new(&format!("{main}.d")));
    let mut files = drop_ins.unwrap_or_default();
    files.retain(|path| {
        [".yaml", ".yml"]
            .iter()
            .any(|ending| file_name(path).ends_with(ending))
    });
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
    let data = settings
        .value("data-dir")
        .or(settings.value("d"))
        .unwrap_or(&default);
    server.set("anonymous-auth", "false");
    for (name, file) in [
        ("client-ca-file", "client-ca"),
        ("kubelet-certificate-authority", "server-ca"),
        ("tls-cert-file", "serving-kube-apiserver"),
    ] {
        server.set(name, &format!("{data}/server/tls/{file}.crt"));
    }
    for extra in settings
        .all()
        .iter()
        .filter(|flag| flag.name == "kube-apiserver-arg")
    {
        let extra = extra.value.trim_start_matches('-');
        let (name, value) = extra.split_once('=').unwrap_or((extra, "true"));
        server.set(name, value);
    }
    // Clients of k3s meet its own listener, which hands them to the apiserver in the same process.
    // RKE2's `bind-address` is only its supervisor's: the apiserver binds every address.
    if server.distribution == Distribution::K3s {
        server.set("bind-address", settings.value("bind-address").unwrap_or(""));
        server.set(
            "secure-port",
            settings.value("https-listen-port").unwrap_or(""),
        );
    }
}

fn k0s(server: &mut ApiServer, options: &Flags) {
    let data = options.value("data-dir").unwrap_or("/var/lib/k0s");
    server.set("anonymous-auth", "false");
    server.set("client-ca-file", &format!("{data}/pki/ca.crt"));
    server.set("tls-cert-file", &format!("{data}/pki/server.crt"));
    let path = options
        .value("config")
        .or(options.value("c"))
        .unwrap_or("/etc/k0s/k0s.yaml");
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
    for line in text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        let line = line
            .replace("${SNAP_DATA}", SNAP_DATA)
            .replace("$SNAP_DATA", SNAP_DATA);
        let line = Traced::unplaced(&line);
        arguments.extend(
            words::split(&line, Rules::Shell)
                .words
                .into_iter()
                .map(|word| word.text),
        );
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
