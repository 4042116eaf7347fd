//! Codes 10, 11 and 13, and files that are no files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use apicheck::sys::identity::uid;
use apicheck_support::{Run, Sandbox};

use crate::{Cluster, refusing, sandbox};

fn with_ca(sandbox: &Sandbox, ca: &str) -> Run {
    sandbox.check(&["--url", &refusing(), "--ca", ca])
}

#[test]
fn a_missing_file_names_its_first_absent_part() {
    let sandbox = sandbox();
    symlink("gone/ca.crt", sandbox.path("link")).unwrap();
    sandbox.file("plain", "");
    for (name, evidence) in [
        ("ca.crt", "though its directory does".to_owned()),
        ("a/b/ca.crt", format!("there is no {}\"", sandbox.path("a"))),
        (
            "link",
            format!("broken link: there is no {}", sandbox.path("gone")),
        ),
        ("plain/ca.crt", "plain is not a directory".to_owned()),
    ] {
        let path = sandbox.path(name);
        with_ca(&sandbox, &path).fails(10, "file-missing", &[&path, &evidence]);
    }
}

#[test]
fn a_denied_file_names_what_blocks_it() {
    let mut cluster = Cluster::new();
    let (owner, user) = (uid(), if uid() == 0 { 65534 } else { uid() });
    // That user may not be able to reach the build directory.
    let copy = cluster.path("apicheck");
    let install = Command::new("install")
        .args([&cluster.binary, &copy])
        .status();
    assert!(install.unwrap().success());
    cluster.sandbox.binary = copy;
    fs::create_dir(cluster.path("pki")).unwrap();
    let inner = cluster.file("pki/ca.crt", "");

    for (file, obstacle, mode) in [
        (&inner, cluster.path("pki"), 0o600),
        (&cluster.ca, cluster.ca.clone(), 0o200),
    ] {
        fs::set_permissions(&obstacle, Permissions::from_mode(mode)).unwrap();
        let mut command = cluster.command(&["--url", &refusing(), "--ca", file]);
        let run = cluster.start(command.uid(user)).finish();
        fs::set_permissions(&obstacle, Permissions::from_mode(0o700)).unwrap();
        let blocks = format!("denied: {obstacle} has owner {owner}:");
        let (mode, we) = (
            format!("mode {mode:04o}"),
            format!("runs as uid {user} gid"),
        );
        run.fails(11, "file-denied", &[&blocks, &mode, &we, " groups"]);
    }
}

#[test]
fn a_directory_or_an_endless_device_is_invalid() {
    let sandbox = sandbox();
    with_ca(&sandbox, &sandbox.path("")).fails(12, "file-invalid", &["Is a directory"]);
    with_ca(&sandbox, "/dev/zero").fails(12, "file-invalid", &["limit of 2 MiB"]);
}

#[test]
fn a_relative_path_is_refused_with_the_one_probably_meant() {
    let cluster = Cluster::new();
    let mut command = cluster.command(&["--url", &refusing(), "--ca", "./ca.crt"]);
    let run = cluster
        .start(command.current_dir(cluster.path("")))
        .finish();
    run.fails(
        13,
        "path-relative",
        &[&format!("write --ca {}", cluster.ca)],
    );

    for (option, path, meant) in [
        ("--ca", "absent.crt", "/etc/kubernetes/pki/absent.crt"),
        ("--ca", "pki/absent.crt", "/etc/kubernetes/pki/absent.crt"),
        ("--key", "etc/x/absent.key", "meant /etc/x/absent.key"),
        ("--kubeconfig", "~/.kube/config", "/.kube/config"),
        ("--state-file", "absent.state", "/run/apicheck/absent.state"),
        ("--log-file", "absent.log", "/var/log/absent.log"),
    ] {
        let run = cluster.check(&["--url", &refusing(), option, path]);
        run.fails(13, "path-relative", &[option, meant]);
    }
}
