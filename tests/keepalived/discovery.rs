//! What is learnt of keepalived from a node's files.

use std::path::Path;

use apicheck::keepalived::installation::VersionSource;
use apicheck::keepalived::version::Version;

use crate::bundle::{Bundle, CONFIG};

#[test]
fn the_version_comes_from_the_executable_then_the_package_database() {
    let bundle = Bundle::empty();
    let known = || {
        let node = bundle.installation();
        (node.version(), node.version_source, node.has_libmagic)
    };
    assert_eq!(known(), (Version::NEWEST, VersionSource::Assumed, None));
    let status = "Package: a\nVersion: 9.9\n\nPackage: keepalived\nVersion: 1:2.0.19-2\n";
    bundle.write("/var/lib/dpkg/status", status);
    assert_eq!(known(), (Version(2, 0, 19), VersionSource::Installed, None));
    let executable = "magic_open\0Keepalived v%s\0Keepalived v1.3.5 (03/19,2017)\0";
    bundle.write("/usr/sbin/keepalived", executable);
    assert_eq!(
        known(),
        (Version(1, 3, 5), VersionSource::Installed, Some(true))
    );
}

#[test]
fn the_service_file_can_name_the_config_and_the_id() {
    let bundle = Bundle::new();
    bundle.write("/etc/hostname", "cp2.example.org\n");
    assert_eq!(bundle.installation().config_path, Path::new(CONFIG));
    assert_eq!(bundle.installation().dialect.config_id.unwrap(), "cp2");
    let options = "# -f /old.conf\nKEEPALIVED_OPTIONS=\"-D -f /srv/k.conf -i main -u 022\"\n";
    bundle.write("/etc/sysconfig/keepalived", options);
    let node = bundle.installation();
    assert_eq!(node.config_path, Path::new("/srv/k.conf"));
    assert_eq!(node.context(None).umask, 0o22);
    assert_eq!(node.dialect.config_id.unwrap(), "main");
}

#[test]
fn a_source_build_prefers_its_own_prefix() {
    let local = "/usr/local/etc/keepalived/keepalived.conf";
    let bundle = Bundle::new();
    bundle.write(CONFIG, "");
    bundle.write(local, "");
    assert_eq!(bundle.installation().config_path, Path::new(CONFIG));
    let executable = format!("Keepalived v2.3.1 (1)\0{local}\0");
    bundle.write("/usr/local/sbin/keepalived", executable);
    assert_eq!(bundle.installation().config_path, Path::new(local));
}
