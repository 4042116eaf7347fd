//! A node's files in a directory.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use apicheck_support::{Authority, Pair};
use tempfile::TempDir;

use crate::report::Report;
use crate::slips::FILES;

pub struct Bundle(TempDir);

impl Bundle {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// kubeadm's certificates and keys, and nothing else.
    pub fn with_pki() -> Self {
        let (bundle, ca) = (Self::empty(), Authority::new("kubernetes"));
        let stems = "ca front-proxy-ca front-proxy-client apiserver apiserver-etcd-client \
                     apiserver-kubelet-client etcd/ca etcd/peer etcd/server sa";
        for stem in stems.split(' ') {
            bundle.write_pair(stem, &ca.server());
        }
        let public = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
        bundle.write("/etc/kubernetes/pki/sa.pub", public);
        bundle
    }

    /// The sound binary install of [`FILES`].
    pub fn binary_install() -> Self {
        let bundle = Self::with_pki();
        for file in FILES {
            bundle.write(file.path, file.text);
        }
        bundle.enable("etcd");
        bundle.enable("kube-apiserver");
        bundle
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let path = self.0.path().join(&path[1..]);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn write_pair(&self, stem: &str, pair: &Pair) {
        self.write(
            &format!("/etc/kubernetes/pki/{stem}.crt"),
            &pair.certificate,
        );
        self.write(&format!("/etc/kubernetes/pki/{stem}.key"), &pair.key);
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.path(path)).unwrap();
    }

    /// Writes a unit that is not enabled.
    pub fn unit(&self, name: &str, service: &str) {
        let text = format!("[Service]\n{service}\n[Install]\nWantedBy=multi-user.target\n");
        self.write(&format!("/etc/systemd/system/{name}.service"), text);
    }

    pub fn enable(&self, name: &str) {
        let link = format!("/etc/systemd/system/multi-user.target.wants/{name}.service");
        self.link(&link, &format!("/etc/systemd/system/{name}.service"));
    }

    /// The text that `explain` prints with these options.
    pub fn output(&self, options: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_apicheck"));
        command.args(["explain", "--root"]).arg(self.0.path());
        let output = command.args(options).output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 65 | 66)),
            "{output:?}"
        );
        let stdout = String::from_utf8(output.stdout).unwrap();
        stdout.replace(self.0.path().to_str().unwrap(), "ROOT")
    }

    pub fn explain(&self) -> Report {
        Report::parse(&self.output(&["--json"]))
    }
}
