//! A check's shell script: the parser, and the walk that follows its status.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::assert_line_exists;
use crate::explain::report;

const CONFIG: &str = "vrrp_script chk {\nscript /etc/keepalived/check.sh\nweight -20\n}\n\
    vrrp_instance api {\ninterface eth0\nvirtual_router_id 51\n\
    virtual_ipaddress {\n192.0.2.100\n}\ntrack_script {\nchk\n}\n}\n";

/// Whatever the script holds, there is a report, and the lines of the script that it cites exist.
pub fn shell(input: &[u8]) {
    let root = tempfile::tempdir().expect("a scratch directory");
    let directory = root.path().join("etc/keepalived");
    fs::create_dir_all(&directory).expect("a directory");
    fs::write(directory.join("keepalived.conf"), CONFIG).expect("a config");
    fs::write(directory.join("check.sh"), input).expect("a script");
    fs::set_permissions(directory.join("check.sh"), Permissions::from_mode(0o755)).expect("a mode");
    let report = report(root.path(), false);
    let places = report
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--> "));
    for line in places.filter_map(|place| place.strip_prefix("/etc/keepalived/check.sh:")) {
        assert_line_exists(line.parse().expect("a line number"), input);
    }
}
