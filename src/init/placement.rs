//! Where the program, its state and its log are, on the host or in keepalived's static pod.

use std::path::{Path, PathBuf};

use super::remarks::Remarks;
use crate::keepalived::vet::changeable_part;
use crate::node::inventory::Inventory;
use crate::node::manifest;
use crate::node::profile::{ApicheckProgram, CheckPlan, PROGRAM_HOME, Route};
use crate::node::root::{Root, file_name};
use crate::node::source::Sources;
use crate::node::view::{Sight, View};

const STATE: &str = "/run/apicheck";
/// The files that make [`STATE`] at boot.
const PACKAGED_TMPFILES: &str = "/usr/lib/tmpfiles.d/apicheck.conf";
const LOCAL_TMPFILES: &str = "/etc/tmpfiles.d/apicheck.conf";
/// A container has no /dev/log, so its log is the standard error of its first process.
pub(super) const POD_LOG: &str = "/proc/1/fd/2";
/// Where the packages and Ansible roles of node_exporter put its textfile directory.
const TEXTFILE_DIRECTORIES: [&str; 3] = [
    "/var/lib/prometheus/node-exporter",
    "/var/lib/node_exporter/textfile_collector",
    "/var/lib/node_exporter",
];

/// The static pod that runs keepalived.
struct Pod {
    manifest: PathBuf,
    /// What its container sees.
    view: View,
}

/// Adds the options for state and logs, and gives the program's path.
pub(super) fn choose(
    root: &Root,
    inventory: &Inventory,
    program: &ApicheckProgram,
    plan: &mut CheckPlan,
    remarks: &mut Remarks,
) -> String {
    let pod = keepalived_pod(root, inventory);
    let program = program_path(root, program, pod.is_some(), remarks);
    let signs = [STATE, PACKAGED_TMPFILES, LOCAL_TMPFILES];
    if pod.is_some() || signs.iter().any(|path| root.exists(Path::new(path))) {
        let name = match plan.route {
            Route::ApiServer => "apiserver",
            _ => "balancer",
        };
        plan.add("--state-file", &format!("{STATE}/{name}.state"));
    } else {
        remarks.add_with(
            &format!("Every failed check will be logged. To log only changes and reminders, create {STATE} and run init again"),
            &format!("echo 'd {STATE} 0755 root root -' >{LOCAL_TMPFILES}; systemd-tmpfiles --create apicheck.conf"),
        );
    }
    let mut directories = TEXTFILE_DIRECTORIES.into_iter().map(Path::new);
    let textfiles = directories.find(|directory| root.exists(directory));
    if let Some(directory) = textfiles {
        let file = format!("{}/apicheck.prom", directory.display());
        plan.add("--metrics-file", &file);
    }
    if let Some(pod) = pod {
        plan.add("--log-file", POD_LOG);
        remarks.add(missing_mounts(&pod, &program, &plan.files, textfiles));
    } else {
        let files = [&program].into_iter().chain(&plan.files);
        let files: Vec<String> = files.map(|file| file.display().to_string()).collect();
        remarks.add(format!(
            "If keepalived will run as a static pod, add --log-file {POD_LOG} to each command, and \
             mount these files in the pod: {}",
            files.join(", ")
        ));
    }
    program.display().to_string()
}

/// The installed program, or else a copy that keepalived would agree to run where it is.
fn program_path(
    root: &Root,
    program: &ApicheckProgram,
    is_for_pod: bool,
    remarks: &mut Remarks,
) -> PathBuf {
    if program.is_at_home {
        return PROGRAM_HOME.into();
    }
    if let Some(other) = program.others.iter().find(|path| is_safe(root, path))
        && !is_for_pod
    {
        let remark = format!(
            "If SELinux is enforcing on this node, it will not let {} connect. In that case, install \
             the program with this command and run init again",
            other.display()
        );
        remarks.add_with(&remark, &program.install_command());
        return other.clone();
    }
    remarks.add_with("First install the program", &program.install_command());
    PROGRAM_HOME.into()
}

/// Whether only root can replace it, and a unit's sandbox leaves it in sight.
fn is_safe(root: &Root, path: &Path) -> bool {
    changeable_part(root, path).is_none()
        && !path.starts_with("/root")
        && !path.starts_with("/home")
}

fn keepalived_pod(root: &Root, inventory: &Inventory) -> Option<Pod> {
    inventory.manifests.iter().find_map(|path| {
        let pod = manifest::parse(&Sources::default().read_yaml(root, path).unwrap_or_default());
        let mut containers = pod.containers.iter();
        let named = containers.find(|container| container.name.contains("keepalived"));
        let is_own_file = file_name(path).contains("keepalived");
        let container = named.or(pod.containers.first().filter(|_| is_own_file))?;
        Some(Pod {
            manifest: path.clone(),
            view: View::container(root, container.mounts.clone()),
        })
    })
}

/// A remark with the mounts that the pod lacks. Files are mounted singly: their directory has CA keys.
fn missing_mounts(
    pod: &Pod,
    program: &Path,
    files: &[PathBuf],
    textfiles: Option<&Path>,
) -> String {
    let written: Vec<&Path> = [Path::new(STATE)].into_iter().chain(textfiles).collect();
    // Each path that the check opens, and the `type` of its `hostPath`.
    let mut needed = vec![(program, "Directory")];
    needed.extend(files.iter().map(|file| (file.as_path(), "File")));
    needed.extend(written.iter().map(|&path| (path, "DirectoryOrCreate")));

    let (mut mounts, mut volumes) = (String::new(), String::new());
    for (index, (used, kind)) in needed.into_iter().enumerate() {
        if pod.view.see(used) != Sight::At(used.to_owned()) {
            // The program is mounted with its directory.
            let path = used.parent().filter(|_| used == program).unwrap_or(used);
            let (is_read_only, path) = (!written.contains(&path), path.display());
            let entry = format!("\n    - {{name: apicheck-{index}");
            mounts += &format!("{entry}, mountPath: \"{path}\", readOnly: {is_read_only}}}");
            volumes += &format!("{entry}, hostPath: {{path: \"{path}\", type: {kind}}}}}");
        }
    }
    let manifest = pod.manifest.display();
    if mounts.is_empty() {
        return format!(
            "keepalived is a static pod, and {manifest} mounts all that the check needs."
        );
    }
    format!(
        "keepalived is a static pod. In {manifest}, add to its volumeMounts:{mounts}\n\
         and to the volumes:{volumes}"
    )
}
