//! The catalogue of verdicts: exit code, id, meaning and advice.
//!
//! Codes 1 to 3 and 126 upward stay unused, so that "status 1" always means some other program
//! and because keepalived 1.2.24 takes 2 and 3 for its own fatal errors.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! catalogue {
    ($($name:ident = $code:literal, $id:literal, $meaning:literal, $advice:literal;)*) => {
        /// Why the check exited as it did.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Reason {
            $(#[doc = $meaning] $name = $code,)*
        }

        impl Reason {
            /// Every reason, by rising code.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name in logs, metrics and `--tolerate`.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id,)* }
            }

            /// What happened, in a sentence or two.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$name => $meaning,)* }
            }

            /// What to do about it.
            pub fn advice(self) -> &'static str {
                match self { $(Self::$name => $advice,)* }
            }
        }
    };
}

catalogue! {
    Ok = 0, "ok",
    "Every target answered with a 2xx status.",
    "Nothing to do.";

    FileMissing = 10, "file-missing",
    "A certificate, key, token or kubeconfig file does not exist.",
    "The log line names the first part of the path that is absent. Correct the path; if keepalived \
     runs in a container, mount the file there. Before `kubeadm init` or `join` has made the \
     certificates this is expected.";

    FileDenied = 11, "file-denied",
    "The user that runs the check may not read one of its files.",
    "The log line names the directory or file that denies access, with its owner and mode. \
     keepalived drops \
     supplementary groups, so set `user NAME GROUP` in the vrrp_script block or use a copy that this \
     user can read. If the modes allow it, suspect SELinux.";

    FileInvalid = 12, "file-invalid",
    "A file does not hold what its option needs.",
    "The log line says what the file holds instead. Certificates and keys must be PEM, keys \
     unencrypted, and a key must belong to its certificate.";

    PathRelative = 13, "path-relative",
    "An option names a file by a relative path.",
    "keepalived's working directory is not your shell's, and it expands neither `~` nor `$HOME`. \
     Write the absolute path; the log line suggests one.";

    ClientCertExpired = 14, "client-cert-expired",
    "The server rejected the check, whose client certificate has expired or is not yet valid.",
    "Renew the certificate, or correct this node's clock. The apiserver does not fall back to \
     anonymous access, so it may well be healthy.";

    Dns = 20, "dns",
    "The URL's host name did not resolve, or not in time.",
    "Put an IP address in `--url` and the name in `--server-name`. A check that needs DNS fails on \
     every node at once when DNS does.";

    Refused = 21, "refused",
    "Nothing listens on the target's address and port, or a firewall rejects the connection.",
    "The log line says where the port listens on this node, if it does. Move `--url` there only if \
     clients go there too. If it listens nowhere, `apicheck explain` looks for the cause.";

    Unreachable = 22, "unreachable",
    "This node has no route to the target's address, or has run out of ports or file descriptors.",
    "Check the address, and the route to it in keepalived's network namespace. The log line says if \
     this node has run out of something.";

    ConnectDenied = 23, "connect-denied",
    "This node forbade the connection: SELinux, a route or a firewall rule.",
    "Under SELinux, install apicheck as /usr/libexec/keepalived/apicheck and run `restorecon` on it, \
     or allow the one port with `semanage port -a -t http_port_t -p tcp PORT`. Otherwise look at `ip route` and the output \
     chain of the firewall.";

    ConnectTimeout = 24, "connect-timeout",
    "The TCP connection got no answer in time.",
    "A firewall drops the packets, the address is not on this network, or the server has stopped \
     accepting connections. Look at the firewall rules for that port.";

    TlsUntrusted = 30, "tls-untrusted",
    "The server's certificate was not signed by a CA that the check trusts and that may sign it.",
    "Give `--ca` the cluster's CA (kubeadm: /etc/kubernetes/pki/ca.crt), not etcd's or the front \
     proxy's. Every kubeadm CA is named `kubernetes`, so equal names do not mean the same CA.";

    TlsName = 31, "tls-name",
    "The server's certificate is trusted, but is not for the name that the check asked for.",
    "Reissue the certificate with the missing name. If no client connects by that name, pass one \
     from the log line as `--server-name`.";

    TlsExpired = 32, "tls-expired",
    "The server's certificate, or its CA's, has expired or is not yet valid.",
    "If this node's clock is right, renew the certificate (kubeadm: `kubeadm certs renew apiserver`) \
     and restart the apiserver. Every other client is failing in the same way.";

    TlsProtocol = 33, "tls-protocol",
    "The peer does not speak TLS, sent a fatal alert, or has a kind of certificate that apicheck \
     cannot verify.",
    "The log line names the feature. apicheck speaks TLS 1.2 and 1.3, and verifies X.509 v3 \
     certificates with RSA keys of 2,048 bits or more, P-256, P-384 or Ed25519. A balancer's plain \
     monitor port needs an http:// URL.";

    TlsTimeout = 34, "tls-timeout",
    "TCP connected, but the TLS handshake did not finish in time.",
    "The apiserver is starting, is frozen, or cannot reach etcd as it starts, in which case it exits \
     after about 20 s. If it lasts, run `apicheck explain`.";

    Closed = 35, "closed",
    "The peer accepted the connection and closed it without answering.",
    "A TCP balancer does this when none of its backends is up, and so does a server that is exiting. \
     Look at the apiservers behind that port.";

    ClientCertRejected = 36, "client-cert-rejected",
    "The server sent a TLS alert about the check's client certificate, or about the lack of one.",
    "Pass `--cert` and `--key` signed by a CA that this server trusts. kube-apiserver answers 401 \
     instead, so the peer is probably etcd or a proxy.";

    Unauthorized = 40, "unauthorized",
    "401: the server is up but did not accept the check's identity, so its health is unknown.",
    "With anonymous access off, pass a client certificate signed by the cluster's client CA; it needs \
     no groups. `apicheck init` prints how to make one. The apiserver's log says why it refused a \
     certificate or token.";

    Forbidden = 41, "forbidden",
    "403: the server does not let the check's user read this path.",
    "This is normal for a few seconds while the apiserver starts. If it lasts, probe exactly /readyz, \
     and pass a client certificate or restore the system:public-info-viewer ClusterRoleBinding.";

    NotReady = 42, "not-ready",
    "5xx: the server says that it is not ready.",
    "The log line names each failing check. `poststarthook` checks fail for some seconds after a \
     start; for anything that lasts, run `apicheck explain`.";

    ShuttingDown = 43, "shutting-down",
    "The apiserver was told to stop and is draining its connections.",
    "The VIP should move now, before the port closes. If the stop was not planned, look for a changed \
     manifest or a failing liveness probe in the kubelet's log.";

    EtcdUnavailable = 44, "etcd-unavailable",
    "The apiserver runs but gets no answer from etcd.",
    "Look at etcd, not at the apiserver: is it running, and has it a quorum? `apicheck explain` asks \
     each endpoint.";

    Overloaded = 45, "overloaded",
    "429: the server is turning requests away under load.",
    "Find the source of the load. `--tolerate overloaded` keeps the VIP in place, but does not \
     help the clients. With API Priority and Fairness on, health probes are exempt.";

    ResponseTimeout = 46, "response-timeout",
    "The request was sent, but the whole reply did not arrive in time.",
    "The server is short of CPU, memory or disk, or is stuck. If it is only slow, raise `--timeout`, \
     keeping it below keepalived's `timeout`.";

    HttpStatus = 47, "http-status",
    "The reply's status was none of 2xx, 401, 403, 429 and 5xx.",
    "Check the scheme, port and path in `--url`. Redirects are not followed.";

    BadResponse = 48, "bad-response",
    "The reply was not HTTP, was cut short, or was over the size limit.",
    "Check that `--url` names a health endpoint, and what listens on that port.";

    Killed = 50, "killed",
    "A signal, normally keepalived's SIGTERM, arrived before the verdict.",
    "keepalived's `timeout`, which defaults to `interval`, is shorter than `--timeout`. Raise \
     `timeout` or lower `--timeout`, so that apicheck has time to name the cause.";

    Deadline = 51, "deadline",
    "Time ran out outside the network: a file blocked, or this node did not run the check in time.",
    "Keep the check's files on a local disk. The log line names the file that blocked.";

    Usage = 64, "usage",
    "The command line is wrong.",
    "The log line names the argument. In keepalived.conf the whole command goes inside one pair of \
     double quotes, or keepalived drops the arguments.";

    Internal = 70, "internal",
    "apicheck hit a bug of its own. The server's health is unknown.",
    "Report the log line together with the output of `apicheck --version`.";
}

impl Reason {
    /// The exit code.
    pub fn code(self) -> u8 {
        self as u8
    }

    /// The reason with this id, or with this code in decimal.
    pub(crate) fn find(name: &str) -> Option<Self> {
        let code = name.parse().ok();
        let mut all = Self::ALL.iter().copied();
        all.find(|reason| reason.id() == name || Some(reason.code()) == code)
    }

    /// Whether `--tolerate` accepts it. From 50 up the fault is the check's own.
    pub(crate) fn is_tolerable(self) -> bool {
        (1..50).contains(&self.code())
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Self::find(&id).ok_or_else(|| de::Error::custom("unknown reason"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_and_ids_never_change() {
        let pairs = Reason::ALL
            .iter()
            .map(|reason| format!("{} {}", reason.code(), reason.id()));
        assert_eq!(
            pairs.collect::<Vec<_>>().join(", "),
            "0 ok, 10 file-missing, 11 file-denied, 12 file-invalid, 13 path-relative, \
             14 client-cert-expired, 20 dns, 21 refused, 22 unreachable, 23 connect-denied, \
             24 connect-timeout, 30 tls-untrusted, 31 tls-name, 32 tls-expired, 33 tls-protocol, \
             34 tls-timeout, 35 closed, 36 client-cert-rejected, 40 unauthorized, 41 forbidden, \
             42 not-ready, 43 shutting-down, 44 etcd-unavailable, 45 overloaded, \
             46 response-timeout, 47 http-status, 48 bad-response, 50 killed, 51 deadline, \
             64 usage, 70 internal"
        );
    }

    #[test]
    fn a_reason_is_found_by_code_or_id() {
        assert_eq!(Reason::find("21"), Some(Reason::Refused));
        assert_eq!(Reason::find("refused"), Some(Reason::Refused));
        assert_eq!(Reason::find("1"), None);
    }
}
