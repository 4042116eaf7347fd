//! A sound binary install, and typos that break it. The end-to-end tests give the same files to
//! the real programs.
#![allow(missing_docs)]

use crate::{Authority, FakeRoot};

pub const APISERVER_UNIT: File = File {
    path: "/etc/systemd/system/kube-apiserver.service",
    text: include_str!("kube-apiserver.service"),
};
pub const APISERVER_VARIABLES: File = File {
    path: "/etc/kubernetes/apiserver",
    text: include_str!("apiserver"),
};
pub const ETCD_UNIT: File = File {
    path: "/etc/systemd/system/etcd.service",
    text: include_str!("etcd.service"),
};
pub const ETCD_VARIABLES: File = File {
    path: "/etc/etcd/etcd.conf",
    text: include_str!("etcd.conf"),
};
pub const FILES: [File; 4] = [
    APISERVER_UNIT,
    APISERVER_VARIABLES,
    ETCD_UNIT,
    ETCD_VARIABLES,
];

#[derive(Debug, Clone, Copy)]
pub struct File {
    pub path: &'static str,
    pub text: &'static str,
}

/// One change to one line, whose printed fix gives the sound file back.
#[derive(Debug, Clone, Copy)]
pub struct Typo {
    pub file: File,
    pub right: &'static str,
    pub wrong: &'static str,
    /// The finding's id, a colon and a space, and part of its message.
    pub finding: &'static str,
}

impl FakeRoot {
    /// kubeadm's certificates and keys, and nothing else.
    pub fn with_pki() -> Self {
        let (root, ca) = (Self::empty(), Authority::new("kubernetes"));
        let stems = "ca front-proxy-ca front-proxy-client apiserver apiserver-etcd-client \
                     apiserver-kubelet-client etcd/ca etcd/peer etcd/server sa";
        for stem in stems.split(' ') {
            root.write_pair(stem, &ca.server());
        }
        let public = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
        root.write("/etc/kubernetes/pki/sa.pub", public);
        root
    }

    /// The sound binary install of [`FILES`].
    pub fn binary_install() -> Self {
        let root = Self::with_pki();
        for file in FILES {
            root.write(file.path, file.text);
        }
        root.enable("etcd");
        root.enable("kube-apiserver");
        root
    }
}

impl File {
    /// The text with the first `right` replaced.
    pub fn with(self, right: &str, wrong: &str) -> String {
        assert!(self.text.contains(right), "{right} is not in {}", self.path);
        self.text.replacen(right, wrong, 1)
    }
}

impl Typo {
    pub fn text(self) -> String {
        self.file.with(self.right, self.wrong)
    }
}

const fn typo(file: File, right: &'static str, wrong: &'static str, finding: &'static str) -> Typo {
    Typo {
        file,
        right,
        wrong,
        finding,
    }
}

#[rustfmt::skip]
pub const APISERVER_TYPOS: &[Typo] = &[
    typo(APISERVER_VARIABLES, "http://", "http:///", "flag-invalid: has no host"),
    typo(APISERVER_VARIABLES, "http://", "http//", "flag-invalid: does not start with"),
    typo(APISERVER_VARIABLES, ":2379", "", "flag-invalid: has no port"),
    typo(APISERVER_VARIABLES, "--auth", "-auth", "flag-invalid: two plain dashes"),
    typo(APISERVER_VARIABLES, "--auth", "\u{2013}auth", "flag-invalid: two plain dashes"),
    typo(APISERVER_VARIABLES, "--auth", "auth", "flag-invalid: two plain dashes"),
    typo(APISERVER_VARIABLES, "KUBE_ETCD", "export KUBE_ETCD", "unit-syntax: `export` or a byte order mark"),
    typo(APISERVER_VARIABLES, "2379\"", "2379\" # local", "unit-syntax: `#` does not start a comment"),
    typo(APISERVER_VARIABLES, "2379\"", "2379", "unit-syntax: not closed"),
    typo(APISERVER_UNIT, "true \\", "true \\ ", "unit-syntax: white space after a backslash"),
    typo(APISERVER_UNIT, "true \\", "true \\\\", "unit-syntax: two backslashes"),
    typo(APISERVER_VARIABLES, "RBAC,", "RBAC, ", "flag-invalid: cuts a value"),
    typo(APISERVER_VARIABLES, "servers=", "servers= ", "flag-invalid: cuts a value"),
    typo(APISERVER_UNIT, "true \\", "true", "unit-syntax: has no backslash"),
    typo(APISERVER_UNIT, "true \\", "true # for CNI \\", "unit-syntax: `#` does not start a comment"),
    typo(APISERVER_UNIT, "true \\", "true \\ # for CNI", "unit-syntax: `#` does not start a comment"),
    typo(APISERVER_UNIT, "default.svc", "default.svc \\", "unit-syntax: the next directive"),
    typo(APISERVER_UNIT, "$KUBE_NET ", "${KUBE_NET} ", "unit-syntax: as one argument"),
    typo(APISERVER_UNIT, "${PKI}", "$PKI", "unit-syntax: does not expand"),
    typo(APISERVER_UNIT, "EnvironmentFile=/", "EnviromentFile=/", "unit-syntax: no directive"),
    typo(APISERVER_UNIT, "privileged=true", "privileged true", "flag-invalid: only after `=`"),
    typo(APISERVER_UNIT, "192.0.2.11", "192.0.2.11:6443", "flag-invalid: not an IP address"),
    typo(APISERVER_UNIT, "apiserver.crt", "apiserver.cert", "flag-invalid: does not exist"),
    typo(APISERVER_UNIT, "apiserver.crt", "apiserver.key", "flag-invalid: private key, not"),
    typo(APISERVER_UNIT, "apiserver.key", "sa.key", "flag-invalid: is not the key of"),
    typo(APISERVER_UNIT, "/ca.crt", "/ca.crtt", "flag-invalid: does not exist"),
];

#[rustfmt::skip]
pub const ETCD_TYPOS: &[Typo] = &[
    typo(ETCD_UNIT, "=cp1=https://127.0.0.1:2380", "=cp1", "flag-invalid: NAME=URL"),
    typo(ETCD_UNIT, "=cp1=https", "=https", "flag-invalid: NAME=URL"),
    typo(ETCD_UNIT, "=cp1=https://", "=cp1=", "flag-invalid: has no scheme"),
    typo(ETCD_UNIT, "=cp1=", "=etcd1=", "flag-invalid: has no member `cp1`"),
    typo(ETCD_UNIT, "cp1=https://127.0.0.1", "cp1=https://127.0.0.2", "flag-invalid: it advertises"),
    typo(ETCD_UNIT, "peer.key", "ca.key", "flag-invalid: is not the key of"),
    typo(ETCD_VARIABLES, "2379\"", "2379/\"", "flag-invalid: has a path"),
    typo(ETCD_VARIABLES, "2379\"", "2379,\"", "flag-invalid: a comma too many"),
    typo(ETCD_VARIABLES, "\"https://127.0.0.1:2380\"", "\"'https://127.0.0.1:2380'\"", "flag-invalid: its quotes"),
    typo(ETCD_VARIABLES, "=http://127.0.0.1:2379", "=http://127.0.0.1", "flag-invalid: has no port"),
];
