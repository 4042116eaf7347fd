//! What a guest is given by each run of the tests: the time, the package and certificates.

use std::env;
use std::fs;
use std::process::Command;
use std::time::SystemTime;

use apicheck_support::Authority;

use super::install_script;
use super::qemu::Qemu;
use crate::{APICHECK, CA, VIP, binary};

/// While SELinux enforces, dpkg insists on a domain for its scripts that the small policy lacks.
const INSTALL_PACKAGE: &str = "set -e
    if selinuxenabled; then setenforce 0; fi
    dpkg --install /root/apicheck.deb
    if selinuxenabled; then setenforce 1; fi";

pub(super) fn provision(guest: &mut Qemu) {
    let now = humantime::format_rfc3339(SystemTime::now());
    guest.run(&format!("date --set={now}"), &[]).success();
    install_package(guest);
    let authority = Authority::new("kubernetes");
    let names = ["kubernetes", "cp1", "192.0.2.11", VIP];
    let server = authority.issue("kube-apiserver", &names, -1..365);
    for (path, mode, pem) in [
        (CA, 0o644, authority.pem()),
        (
            "/etc/kubernetes/pki/apiserver.crt",
            0o644,
            server.certificate,
        ),
        ("/etc/kubernetes/pki/apiserver.key", 0o600, server.key),
    ] {
        install(guest, path, mode, pem.as_bytes());
    }
    let start = "restorecon -R /etc/kubernetes /usr/libexec/keepalived && systemctl start stand-in";
    guest.run(start, &[]).success();
}

/// Installs `$APICHECK_DEB`, or else puts the binary under test where the package would.
fn install_package(guest: &mut Qemu) {
    if let Some(package) = env::var_os("APICHECK_DEB") {
        let package = fs::read(package).expect("$APICHECK_DEB");
        install(guest, "/root/apicheck.deb", 0o644, &package);
        guest.run(INSTALL_PACKAGE, &[]).success();
        return;
    }
    install(guest, APICHECK, 0o755, &stripped_binary());
    let packaged = |name| {
        let path = format!(
            "{}/../../contrib/package/{name}",
            env!("CARGO_MANIFEST_DIR")
        );
        fs::read_to_string(path).expect(name)
    };
    let tmpfiles = packaged("tmpfiles.conf");
    install(
        guest,
        "/usr/lib/tmpfiles.d/apicheck.conf",
        0o644,
        tmpfiles.as_bytes(),
    );
    for unit in ["apicheck-explain.service", "apicheck-explain.timer"] {
        let path = format!("/usr/lib/systemd/system/{unit}");
        install(guest, &path, 0o644, packaged(unit).as_bytes());
    }
    let link = "ln -s ../libexec/keepalived/apicheck /usr/bin/apicheck";
    guest.run(link, &[]).success();
    guest.run(&packaged("after-install.sh"), &[]).success();
}

fn stripped_binary() -> Vec<u8> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let copy = directory.path().join("apicheck");
    let mut strip = Command::new("strip");
    let status = strip.arg("-o").arg(&copy).arg(binary()).status();
    assert!(status.expect("strip, from binutils").success());
    fs::read(copy).expect("the stripped binary")
}

fn install(guest: &mut Qemu, path: &str, mode: u32, contents: &[u8]) {
    guest.run(&install_script(path, mode), contents).success();
}
