//! The whole of `explain --root`: every reader of a node's files, the judging and the rendering.

use std::fs;

use apicheck::cli::explain::{Options, Question, Settings};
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

/// Whatever the files hold, there is a report, and nothing in it can drive a terminal.
pub fn explain(input: &[u8]) {
    let root = tempfile::tempdir().expect("a scratch directory");
    for (name, contents) in FILES.iter().zip(input.split(|&byte| byte == 0)) {
        let path = root.path().join(name);
        fs::create_dir_all(path.with_file_name("")).expect("a directory");
        fs::write(path, contents).expect("a file");
    }
    let mut settings = Settings::default();
    settings.keepalived.root = Some(root.path().into());
    for json in [false, true] {
        let question = Question::Diagnosis(settings.clone());
        let (report, code) =
            explain::answer(Options { question, json }, explain::Screen::default())
                .expect("a report");
        assert!(matches!(code, 65 | 66), "exit {code}: {report}");
        assert!(!report.contains("is a mount hung?"), "{report}");
        let is_unsafe = |c: char| c.is_control() && c != '\n';
        assert!(!report.contains(is_unsafe), "{report:?}");
    }
}
