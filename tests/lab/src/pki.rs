//! kubeadm's certificates and kubeconfigs.

use std::process::Command;
use std::sync::OnceLock;

use crate::{Node, VIP, program};

/// The cluster's CA certificate, on a node that has [`Node::install_pki`]'s files.
pub const CA: &str = "/etc/kubernetes/pki/ca.crt";

impl Node {
    /// Fills `/etc/kubernetes` with kubeadm's `pki/` and `*.conf`, unless it has a CA already.
    /// Starting etcd or kube-apiserver does this.
    ///
    /// Keys are slow to make, so all nodes get the same files: those of `cp1`, with [`VIP`] as
    /// the control-plane endpoint, and with `cp2` and `cp3` in the apiserver's certificate.
    pub fn install_pki(&self) {
        static ARCHIVE: OnceLock<String> = OnceLock::new();
        if self.path(CA).exists() {
            return;
        }
        let archive = ARCHIVE.get_or_init(|| {
            let names = "--apiserver-cert-extra-sans=cp2,cp3,192.0.2.12,192.0.2.13";
            let first = Node::new();
            first.kubeadm_phase(&["certs", "all", names]);
            first.kubeadm_phase(&["kubeconfig", "all"]);
            first.sh("cd /etc/kubernetes; tar -c pki *.conf | base64")
        });
        let unpack = "install -d /etc/kubernetes; base64 -d | tar -xC /etc/kubernetes";
        self.feed(Command::new("sh").args(["-ec", unpack]), archive.as_bytes())
            .success();
    }

    /// Signs a client certificate for `subject`, such as `/O=team/CN=probe`, with the cluster's
    /// CA. It goes to `STEM.crt` and its key, mode 0600, to `STEM.key`. With `days` negative, it
    /// has already expired.
    pub fn issue_client_certificate(&self, stem: &str, subject: &str, days: i32) {
        self.install_pki();
        self.sh(&format!(
            "mkdir -p \"$(dirname {stem})\"
             openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                 -keyout {stem}.key -subj '{subject}' |
             openssl x509 -req -CA {CA} -CAkey /etc/kubernetes/pki/ca.key -set_serial $$ \
                 -days {days} -out {stem}.crt"
        ));
    }

    /// Runs kubectl against the local apiserver, with every privilege, and returns its output.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.args([
            "--kubeconfig=/etc/kubernetes/super-admin.conf",
            "--server=https://127.0.0.1:6443",
            "--tls-server-name=kubernetes",
            "--cache-dir=/run/lab/kubectl",
        ]);
        self.run(kubectl.args(arguments)).success()
    }

    fn kubeadm_phase(&self, phase: &[&str]) {
        let kubeadm = program("kubeadm");
        // Told no version, kubeadm would try to look the newest one up.
        let version = self.run(Command::new(&kubeadm).args(["version", "--output=short"]));
        let mut command = Command::new(kubeadm);
        command.args(["init", "phase"]).args(phase).args([
            format!("--kubernetes-version={}", version.success().trim()),
            format!("--control-plane-endpoint={VIP}:6443"),
            "--apiserver-advertise-address=192.0.2.11".to_owned(),
        ]);
        self.run(&mut command).success();
    }
}
