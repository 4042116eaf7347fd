//! A sound binary install, and slips that break it. The end-to-end tests give the same files to
//! the real programs.

pub const APISERVER_UNIT: File = File {
    path: "/etc/systemd/system/kube-apiserver.service",
    text: include_str!("node/kube-apiserver.service"),
};
pub const APISERVER_VARIABLES: File = File {
    path: "/etc/kubernetes/apiserver",
    text: include_str!("node/apiserver"),
};
pub const ETCD_UNIT: File = File {
    path: "/etc/systemd/system/etcd.service",
    text: include_str!("node/etcd.service"),
};
pub const ETCD_VARIABLES: File = File {
    path: "/etc/etcd/etcd.conf",
    text: include_str!("node/etcd.conf"),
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
pub struct Slip {
    pub file: File,
    pub right: &'static str,
    pub wrong: &'static str,
    /// The finding's id, a colon and a space, and part of its message.
    pub finding: &'static str,
}

impl File {
    /// The text with the first `right` replaced.
    pub fn with(self, right: &str, wrong: &str) -> String {
        assert!(self.text.contains(right), "{right} is not in {}", self.path);
        self.text.replacen(right, wrong, 1)
    }
}

impl Slip {
    pub fn text(self) -> String {
        self.file.with(self.right, self.wrong)
    }
}

const fn slip(file: File, right: &'static str, wrong: &'static str, finding: &'static str) -> Slip {
    Slip {
        file,
        right,
        wrong,
        finding,
    }
}

#[rustfmt::skip]
pub const APISERVER_SLIPS: &[Slip] = &[
    slip(APISERVER_VARIABLES, "http://", "http:///", "flag-invalid: has no host"),
    slip(APISERVER_VARIABLES, "http://", "http//", "flag-invalid: does not start with"),
    slip(APISERVER_VARIABLES, ":2379", "", "flag-invalid: has no port"),
    slip(APISERVER_VARIABLES, "--auth", "-auth", "flag-invalid: two plain dashes"),
    slip(APISERVER_VARIABLES, "--auth", "\u{2013}auth", "flag-invalid: two plain dashes"),
    slip(APISERVER_VARIABLES, "--auth", "auth", "flag-invalid: two plain dashes"),
    slip(APISERVER_VARIABLES, "KUBE_ETCD", "export KUBE_ETCD", "unit-syntax: no `export`"),
    slip(APISERVER_VARIABLES, "2379\"", "2379\" # local", "unit-syntax: no `#` here"),
    slip(APISERVER_VARIABLES, "2379\"", "2379", "unit-syntax: not closed"),
    slip(APISERVER_UNIT, "true \\", "true \\ ", "unit-syntax: white space after a backslash"),
    slip(APISERVER_UNIT, "true \\", "true \\\\", "unit-syntax: two backslashes"),
    slip(APISERVER_VARIABLES, "RBAC,", "RBAC, ", "flag-invalid: cuts a value"),
    slip(APISERVER_VARIABLES, "servers=", "servers= ", "flag-invalid: cuts a value"),
    slip(APISERVER_UNIT, "true \\", "true", "unit-syntax: has no backslash"),
    slip(APISERVER_UNIT, "true \\", "true # for CNI \\", "unit-syntax: no `#` here"),
    slip(APISERVER_UNIT, "true \\", "true \\ # for CNI", "unit-syntax: no `#` here"),
    slip(APISERVER_UNIT, "default.svc", "default.svc \\", "unit-syntax: the next directive"),
    slip(APISERVER_UNIT, "$KUBE_NET ", "${KUBE_NET} ", "unit-syntax: as one argument"),
    slip(APISERVER_UNIT, "${PKI}", "$PKI", "unit-syntax: does not expand"),
    slip(APISERVER_UNIT, "EnvironmentFile=/", "EnviromentFile=/", "unit-syntax: no directive"),
    slip(APISERVER_UNIT, "privileged=true", "privileged true", "flag-invalid: only after `=`"),
    slip(APISERVER_UNIT, "192.0.2.11", "192.0.2.11:6443", "flag-invalid: not an IP address"),
    slip(APISERVER_UNIT, "apiserver.crt", "apiserver.cert", "flag-invalid: does not exist"),
    slip(APISERVER_UNIT, "apiserver.crt", "apiserver.key", "flag-invalid: private key, not"),
    slip(APISERVER_UNIT, "apiserver.key", "sa.key", "flag-invalid: is not the key of"),
    slip(APISERVER_UNIT, "/ca.crt", "/ca.crtt", "flag-invalid: does not exist"),
];

#[rustfmt::skip]
pub const ETCD_SLIPS: &[Slip] = &[
    slip(ETCD_UNIT, "=cp1=https://127.0.0.1:2380", "=cp1", "flag-invalid: NAME=URL"),
    slip(ETCD_UNIT, "=cp1=https", "=https", "flag-invalid: NAME=URL"),
    slip(ETCD_UNIT, "=cp1=https://", "=cp1=", "flag-invalid: has no scheme"),
    slip(ETCD_UNIT, "=cp1=", "=etcd1=", "flag-invalid: has no member `cp1`"),
    slip(ETCD_UNIT, "cp1=https://127.0.0.1", "cp1=https://127.0.0.2", "flag-invalid: it advertises"),
    slip(ETCD_UNIT, "peer.key", "ca.key", "flag-invalid: is not the key of"),
    slip(ETCD_VARIABLES, "2379\"", "2379/\"", "flag-invalid: has a path"),
    slip(ETCD_VARIABLES, "2379\"", "2379,\"", "flag-invalid: a comma too many"),
    slip(ETCD_VARIABLES, "\"https://127.0.0.1:2380\"", "\"'https://127.0.0.1:2380'\"", "flag-invalid: its quotes"),
    slip(ETCD_VARIABLES, "=http://127.0.0.1:2379", "=http://127.0.0.1", "flag-invalid: has no port"),
];
