//! What is learnt of keepalived from a node's files.

use apicheck_support::Basis;

use crate::bundle::{Bundle, CHECK, CONFIG, config};

/// A member of the report's `keepalived`.
fn known(bundle: &Bundle, member: &str) -> String {
    let value = &bundle.report().json["keepalived"][member];
    value.as_str().unwrap().to_owned()
}

#[test]
fn the_version_comes_from_the_executable_then_the_package_database() {
    let bundle = Bundle::empty();
    let version = || ["version", "version_source"].map(|member| known(&bundle, member));
    assert_eq!(version(), ["2.4.3", "assumed"]);
    let status = "Package: a\nVersion: 9.9\n\nPackage: keepalived\nVersion: 1:2.0.19-2\n";
    bundle.write("/var/lib/dpkg/status", status);
    assert_eq!(version(), ["2.0.19", "installed"]);
    let executable = "magic_open\0Keepalived v%s\0Keepalived v1.3.5 (03/19,2017)\0";
    bundle.write("/usr/sbin/keepalived", executable);
    assert_eq!(version(), ["1.3.5", "installed"]);
}

#[test]
fn only_the_executable_shows_whether_a_build_has_libmagic() {
    let bundle = Bundle::empty();
    bundle.install(CHECK, 0o755, "exit 1\n");
    let text = config(CHECK, "");
    let basis = || bundle.finds(&text, "error script-exec-fails:2", &[]).basis;
    assert_eq!(basis(), Basis::Inferred);
    let status = "Package: keepalived\nVersion: 1:2.0.19-2\n";
    bundle.write("/var/lib/dpkg/status", status);
    assert_eq!(basis(), Basis::Inferred);
    bundle.write("/usr/sbin/keepalived", "Keepalived v2.0.19 (1)\0");
    assert_eq!(basis(), Basis::Observed);
    bundle.write(
        "/usr/sbin/keepalived",
        "magic_open\0Keepalived v2.0.19 (1)\0",
    );
    bundle.finds_nothing(&text);
}

#[test]
fn the_service_file_can_name_the_config_and_the_id() {
    let bundle = Bundle::new();
    let text = config(CHECK, "@cp2 interval 4\n@main interval 5");
    bundle.write("/etc/hostname", "cp2.example.org\n");
    let script = &bundle.examine(&text).json["scripts"][0];
    assert_eq!(known(&bundle, "config"), CONFIG);
    assert_eq!(script["interval_ms"], 4000);

    let options = "# -f /old.conf\nKEEPALIVED_OPTIONS=\"-D -f /srv/k.conf -i main -u 022\"\n";
    bundle.write("/etc/sysconfig/keepalived", options);
    bundle.write("/srv/k.conf", text);
    let script = &bundle.report().json["scripts"][0];
    assert_eq!(known(&bundle, "config"), "/srv/k.conf");
    assert_eq!(script["umask"], "0022");
    assert_eq!(script["interval_ms"], 5000);
}

#[test]
fn a_source_build_prefers_its_own_prefix() {
    let local = "/usr/local/etc/keepalived/keepalived.conf";
    let bundle = Bundle::new();
    bundle.write(CONFIG, "");
    bundle.write(local, "");
    assert_eq!(known(&bundle, "config"), CONFIG);
    let executable = format!("Keepalived v2.3.1 (1)\0{local}\0");
    bundle.write("/usr/local/sbin/keepalived", executable);
    assert_eq!(known(&bundle, "config"), local);
}
