//! The whole of `explain --root`: every reader of a node's files, the judging and the rendering.

use std::fs;
use std::path::Path;

use apicheck::cli::explain::{ExplainOptions, ExplainSettings, Form};
use apicheck::explain;

/// The node's files. The input holds them in this order, with a NUL between two.
const FILES: [&str; 6] = [
    "etc/keepalived/keepalived.conf",
    "etc/kubernetes/manifests/kube-apiserver.yaml",
    "etc/systemd/system/etcd.service",
    "etc/etcd/etcd.conf",
    "etc/haproxy/haproxy.cfg",
    "etc/passwd",
];
const LOGS: [&str; 2] = [
    "var/log/syslog",
    "var/log/pods/kube-system_keepalived-cp1_1/keepalived/0.log",
];
/// The config whose names the seeds of `log` use.
const CONFIG: &str = "vrrp_script chk {\nscript /bin/true\n}\n\
    vrrp_instance api {\ninterface eth0\nvirtual_router_id 51\n\
    virtual_ipaddress {\n192.0.2.100\n}\ntrack_script {\nchk\n}\n}\n";

/// Whatever the files hold, there is a report, and nothing in it can drive a terminal.
pub fn explain(input: &[u8]) {
    report_on(FILES.into_iter().zip(input.split(|&byte| byte == 0)));
}

/// The same for keepalived's log: syslog's lines and, after a NUL, a container's.
pub fn log(input: &[u8]) {
    let logs = LOGS.into_iter().zip(input.split(|&byte| byte == 0));
    report_on(logs.chain([(FILES[0], CONFIG.as_bytes())]));
}

fn report_on<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) {
    let root = tempfile::tempdir().expect("a scratch directory");
    for (name, contents) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.with_file_name("")).expect("a directory");
        fs::write(path, contents).expect("a file");
    }
    for json in [false, true] {
        report(root.path(), json);
    }
}

/// The report on a node's files, which must come in time and be safe to print.
pub(crate) fn report(root: &Path, json: bool) -> String {
    let mut settings = ExplainSettings::default();
    settings.keepalived.root = Some(root.into());
    let question = Form::Diagnosis(settings);
    let (report, code) = explain::answer(
        ExplainOptions { question, json },
        explain::Screen::default(),
    )
    .expect("a report");
    assert!(matches!(code, 65 | 66), "exit {code}: {report}");
    let unwrapped = report.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(!unwrapped.contains("is a mount hung?"), "{report}");
    let is_unsafe = |c: char| c.is_control() && c != '\n';
    assert!(!report.contains(is_unsafe), "{report:?}");
    report
}
