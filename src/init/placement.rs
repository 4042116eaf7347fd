//! Where the program, its state and its log are, on the host or in keepalived's static pod.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Draft;
use crate::cli::init::Layer;
use crate::format::text::shell_word;
use crate::node::inventory::{Inventory, MAX_COMPONENTS};
use crate::node::manifest;
use crate::node::root::{Root, file_name};
use crate::node::source::Sources;
use crate::node::view::{Sight, View};

/// Where SELinux lets keepalived run a program unconfined, and where the packages put it.
const HOME: &str = "/usr/libexec/keepalived/apicheck";
const ELSEWHERE: [&str; 2] = ["/usr/bin/apicheck", "/usr/local/bin/apicheck"];
const STATE: &str = "/run/apicheck";
/// What makes [`STATE`] at boot.
const TMPFILES: [&str; 2] = [
    "/usr/lib/tmpfiles.d/apicheck.conf",
    "/etc/tmpfiles.d/apicheck.conf",
];

/// Adds the options for state and logs, and gives the program's path.
pub fn choose(draft: &mut Draft, layer: Layer, inventory: &Inventory) -> String {
    let pod = keepalived_pod(&draft.root, inventory);
    let program = program(draft, pod.is_some());
    let exists = |path: &&str| draft.root.exists(Path::new(path));
    if pod.is_some() || exists(&STATE) || TMPFILES.iter().any(exists) {
        let name = if layer == Layer::Balancer {
            "balancer"
        } else {
            "apiserver"
        };
        draft.option("--state-file", &format!("{STATE}/{name}.state"));
    } else {
        draft.remark(format!(
            "every failure will be logged. For a dozen lines an outage, make {STATE} and run init again:
    echo 'd {STATE} 0755 root root -' >{}; systemd-tmpfiles --create apicheck.conf",
            TMPFILES[1]
        ));
    }
    match pod {
        Some((manifest, view)) => {
            // A container has no /dev/log.
            draft.option("--log-file", "/proc/1/fd/2");
            note_mounts(draft, &manifest, &view, &program);
        }
        None => {
            let files: String = draft
                .files
                .iter()
                .map(|file| format!(", {}", file.display()))
                .collect();
            draft.remark(format!(
                "if keepalived is to be a static pod, add --log-file /proc/1/fd/2 and mount {}{files}",
                program.display()
            ));
        }
    }
    program.display().to_string()
}

/// The installed program, or else this one if keepalived would agree to run it where it is.
fn program(draft: &mut Draft, is_for_pod: bool) -> PathBuf {
    let own = std::env::current_exe().ok().filter(|_| draft.live);
    let source = own.as_ref().map_or("apicheck".to_owned(), |it| {
        shell_word(&it.to_string_lossy())
    });
    let install = format!("\n    install -D -m 0755 {source} {HOME}");
    if draft.root.exists(Path::new(HOME)) {
        return HOME.into();
    }
    let mut others = ELSEWHERE.map(PathBuf::from).into_iter().chain(own);
    match others.find(|path| !is_for_pod && is_safe(&draft.root, path)) {
        Some(path) => {
            draft.remark(format!(
                "SELinux, where it is enforced, confines {}; there, install it and run init again:{install}",
                path.display()
            ));
            path
        }
        None => {
            draft.remark(format!("install the program first:{install}"));
            HOME.into()
        }
    }
}

/// Whether only root can replace it, and a unit's sandbox leaves it in sight.
fn is_safe(root: &Root, path: &Path) -> bool {
    let is_roots = |path: &Path| {
        root.metadata(path)
            .is_ok_and(|it| it.uid() == 0 && it.mode() & 0o022 == 0)
    };
    path.ancestors().all(is_roots) && !path.starts_with("/root") && !path.starts_with("/home")
}

/// The manifest that runs keepalived, and what its container sees.
fn keepalived_pod(root: &Root, inventory: &Inventory) -> Option<(PathBuf, View)> {
    let places = inventory.manifest_places();
    let paths = places
        .iter()
        .flat_map(|place| root.list(place).unwrap_or_default());
    for path in paths
        .filter(|path| !file_name(path).starts_with('.'))
        .take(MAX_COMPONENTS)
    {
        let pod = manifest::parse(&Sources::default().read(root, &path).unwrap_or_default());
        let is_named = file_name(&path).contains("keepalived");
        let containers = &pod.containers;
        let container = containers.iter().find(|it| it.name.contains("keepalived"));
        if let Some(container) = container.or(containers.first().filter(|_| is_named)) {
            return Some((path, View::container(root, container.mounts.clone())));
        }
    }
    None
}

/// Prints the mounts that the pod lacks. Files are mounted singly: their directory has CA keys.
fn note_mounts(draft: &mut Draft, manifest: &Path, view: &View, program: &Path) {
    let mut needed = vec![(program.parent().unwrap_or(program), "Directory")];
    needed.extend(draft.files.iter().map(|file| (&**file, "File")));
    needed.push((Path::new(STATE), "DirectoryOrCreate"));
    let (mut mounts, mut volumes) = (String::new(), String::new());
    for (index, (path, kind)) in needed.into_iter().enumerate() {
        let seen = if index == 0 { program } else { path };
        if view.see(seen) != Sight::At(seen.to_owned()) {
            let (is_read_only, path) = (path != Path::new(STATE), path.display());
            let _ = write!(
                mounts,
                "\n    - {{name: apicheck-{index}, mountPath: \"{path}\", readOnly: {is_read_only}}}"
            );
            let _ = write!(
                volumes,
                "\n    - {{name: apicheck-{index}, hostPath: {{path: \"{path}\", type: {kind}}}}}"
            );
        }
    }
    let manifest = manifest.display();
    draft.remark(match mounts.is_empty() {
        true => format!("keepalived is a static pod, and {manifest} mounts all that the check needs"),
        false => format!("keepalived is a static pod. In {manifest}, add to its volumeMounts:{mounts}\nand to the volumes:{volumes}"),
    });
}
