//! The real servers, started as kubeadm or a distribution would start them.
//!
//! A flag given to etcd or kube-apiserver replaces the default of the same name.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::programs::{chosen_keepalived_package, old_apiserver};
use crate::{Daemon, KEEPALIVED_CONF, Node, program, program_release};

const ETCD_FLAGS: &[&str] = &[
    "--data-dir=/var/lib/etcd",
    "--listen-client-urls=https://127.0.0.1:2379",
    "--advertise-client-urls=https://127.0.0.1:2379",
    "--listen-peer-urls=http://127.0.0.1:2380",
    "--listen-metrics-urls=http://127.0.0.1:2381",
    "--cert-file=/etc/kubernetes/pki/etcd/server.crt",
    "--key-file=/etc/kubernetes/pki/etcd/server.key",
    "--trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt",
    "--client-cert-auth=true",
];

const APISERVER_FLAGS: &[&str] = &[
    "--etcd-servers=https://127.0.0.1:2379",
    "--etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt",
    "--etcd-certfile=/etc/kubernetes/pki/apiserver-etcd-client.crt",
    "--etcd-keyfile=/etc/kubernetes/pki/apiserver-etcd-client.key",
    "--authorization-mode=Node,RBAC",
    "--client-ca-file=/etc/kubernetes/pki/ca.crt",
    "--tls-cert-file=/etc/kubernetes/pki/apiserver.crt",
    "--tls-private-key-file=/etc/kubernetes/pki/apiserver.key",
    "--service-cluster-ip-range=10.96.0.0/12",
    "--service-account-key-file=/etc/kubernetes/pki/sa.pub",
    "--service-account-signing-key-file=/etc/kubernetes/pki/sa.key",
    "--service-account-issuer=https://kubernetes.default.svc",
];

impl Node {
    /// Starts a one-member etcd 3.5 with kubeadm's certificates and ports, and waits for its health.
    pub fn etcd(&self, flags: &[&str]) -> Daemon {
        let mut etcd = self.spawn(self.etcd_command(flags));
        etcd.wait_until("etcd to be healthy", || self.etcd_is_healthy());
        etcd
    }

    /// What etcd's own `/health` says.
    pub fn etcd_is_healthy(&self) -> bool {
        self.curl(&["http://127.0.0.1:2381/health"])
    }

    /// What [`Self::etcd`] runs, to [`Self::spawn`] one that may never be healthy.
    pub fn etcd_command(&self, flags: &[&str]) -> Command {
        self.server_command(&program("etcd"), ETCD_FLAGS, flags)
    }

    /// [`Self::etcd_command`] for release 3.4.
    pub fn old_etcd_command(&self, flags: &[&str]) -> Command {
        self.server_command(&program_release("etcd", "3.4"), ETCD_FLAGS, flags)
    }

    /// Starts kube-apiserver on port 6443 against the local etcd, and waits until it is ready.
    pub fn apiserver(&self, flags: &[&str]) -> Daemon {
        let mut apiserver = self.spawn(self.apiserver_command(flags));
        apiserver.wait_until("kube-apiserver to be ready", || self.is_ready());
        apiserver
    }

    /// What [`Self::apiserver`] runs, to [`Self::spawn`] one that may never be ready.
    pub fn apiserver_command(&self, flags: &[&str]) -> Command {
        self.apiserver_release(&program("kube-apiserver"), flags)
    }

    /// [`Self::apiserver_command`] for release 1.18.
    pub fn old_apiserver_command(&self, flags: &[&str]) -> Command {
        self.apiserver_release(&old_apiserver(), &[flags, &["--insecure-port=0"]].concat())
    }

    /// Whether port 6443 answers `/readyz` with 200, on loopback or on the node's address.
    /// curl decides, not the binary under test.
    pub fn is_ready(&self) -> bool {
        let identity = "/etc/kubernetes/pki/apiserver-kubelet-client";
        let (cert, key) = (format!("{identity}.crt"), format!("{identity}.key"));
        let mut hosts = ["127.0.0.1".to_owned(), self.address()].into_iter();
        hosts
            .find(|host| self.listens(host, 6443))
            .is_some_and(|host| {
                let url = format!("https://{host}:6443/readyz");
                self.curl(&["--insecure", "--cert", &cert, "--key", &key, &url])
            })
    }

    /// Waits for [`Self::is_ready`].
    #[track_caller]
    pub fn wait_ready(&self) {
        self.wait_for("kube-apiserver to be ready", || self.is_ready());
    }

    /// Starts haproxy with this config, and waits until it listens on `port`.
    pub fn haproxy(&self, config: &str, port: u16) -> Daemon {
        let path = "/etc/haproxy/haproxy.cfg";
        self.write(path, config);
        let mut command = Command::new(program("haproxy"));
        command.args(["-db", "-f", path]);
        let mut haproxy = self.spawn(command);
        haproxy.wait_until("haproxy to listen", || self.listens("127.0.0.1", port));
        haproxy
    }

    /// Writes [`KEEPALIVED_CONF`] and starts [`Self::keepalived_command`], without waiting.
    pub fn keepalived(&self, config: &str) -> Daemon {
        self.write(KEEPALIVED_CONF, config);
        self.spawn(self.keepalived_command())
    }

    /// keepalived as systemd starts it: in the foreground, logging to syslog, with only `PATH`.
    pub fn keepalived_command(&self) -> Command {
        let mut command = Command::new(program("keepalived"));
        command.arg("--dont-fork").env_clear().env(
            "PATH",
            "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        );
        command
    }

    /// Debian's keepalived 2.3 does not start without the list of its build options.
    pub(crate) fn install_keepalived_build_options(&self) {
        let path = "etc/keepalived/keepalived.config-opts";
        if let Some(package) = chosen_keepalived_package()
            && let Ok(options) = fs::read(package.join(path))
        {
            self.write(&format!("/{path}"), options);
        }
    }

    fn apiserver_release(&self, program: &Path, flags: &[&str]) -> Command {
        let advertise = format!("--advertise-address={}", self.address());
        self.server_command(program, &[APISERVER_FLAGS, &[&advertise]].concat(), flags)
    }

    fn server_command(&self, program: &Path, defaults: &[&str], flags: &[&str]) -> Command {
        self.install_pki();
        let same_name = |a: &str, b: &str| a.split('=').next() == b.split('=').next();
        let kept = defaults
            .iter()
            .filter(|default| !flags.iter().any(|flag| same_name(flag, default)));
        let mut command = Command::new(program);
        command.env_clear().args(kept).args(flags);
        command
    }

    fn listens(&self, host: &str, port: u16) -> bool {
        self.in_network(|| TcpStream::connect((host, port)).is_ok())
    }

    fn curl(&self, arguments: &[&str]) -> bool {
        let mut curl = Command::new(program("curl"));
        curl.env_clear().args(["-q", "--fail", "--max-time", "5"]);
        self.run(curl.args(arguments)).code == 0
    }
}
