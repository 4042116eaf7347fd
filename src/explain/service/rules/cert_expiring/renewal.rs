//! How each certificate is renewed.

use std::mem::discriminant;
use std::path::Path;

use super::kubeconfig;
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::credentials::CertificateRole;
use crate::explain::service::observe::certificates::{CertificatePlace, SeenCertificate};
use crate::explain::service::rules::endpoints;
use crate::format::text::{shell_path, shell_word};
use crate::format::x509::Certificate;
use crate::node::distribution::Distribution;
use crate::node::kubeconfigs::{ClientConfig, Owner, ROTATED};
use crate::node::profile::{CLIENT_CERTIFICATE, Profile};
use crate::report::state::EXPIRY_NOTICE;

const KUBEADM_DIRECTORY: &str = "/etc/kubernetes";
/// The files in that directory that `kubeadm certs renew` knows, each with its name there.
const RENEWABLE: [(&str, &str); 11] = [
    ("admin.conf", "admin.conf"),
    ("super-admin.conf", "super-admin.conf"),
    ("controller-manager.conf", "controller-manager.conf"),
    ("scheduler.conf", "scheduler.conf"),
    ("pki/apiserver.crt", "apiserver"),
    ("pki/apiserver-etcd-client.crt", "apiserver-etcd-client"),
    (
        "pki/apiserver-kubelet-client.crt",
        "apiserver-kubelet-client",
    ),
    ("pki/front-proxy-client.crt", "front-proxy-client"),
    ("pki/etcd/server.crt", "etcd-server"),
    ("pki/etcd/peer.crt", "etcd-peer"),
    ("pki/etcd/healthcheck-client.crt", "etcd-healthcheck-client"),
];

#[derive(Clone, Copy)]
pub(super) enum Renewal<'a> {
    /// It is not valid yet.
    CorrectClock,
    RotateCa,
    /// The distribution renews its certificates when this unit starts.
    Restart(&'static str),
    /// `kubeadm certs renew` with this name.
    Kubeadm(&'static str),
    Kubelet(&'a ClientConfig),
    /// It is the client certificate that `init` makes.
    Init(&'a Profile),
    /// A server shows it, and no file here holds it.
    OnItsServer,
    Sign,
}

impl<'a> Renewal<'a> {
    /// `all` are the places of one certificate.
    pub(super) fn of(facts: &'a Facts, all: &[&SeenCertificate], now: u64) -> Self {
        let first = all[0];
        let config = kubeconfig(facts, first);
        let kubeadm_name = all.iter().find_map(|seen| {
            let file = seen.place.file()?.strip_prefix(KUBEADM_DIRECTORY).ok()?;
            let found = RENEWABLE.iter().find(|(path, _)| file == Path::new(path));
            found.map(|(_, name)| *name)
        });
        let is_embedded = config.is_none_or(|config| config.certificate_file.is_none());
        match (&first.place, distribution_unit(facts), kubeadm_name, config) {
            _ if now < first.not_before => Self::CorrectClock,
            _ if first.usage == CertificateRole::Ca => Self::RotateCa,
            (CertificatePlace::Check(name), ..) if first.usage == CertificateRole::Client => {
                of_check(facts, name)
            }
            (_, Some(unit), ..) => Self::Restart(unit),
            (place, ..) if place.file().is_none() => Self::OnItsServer,
            (_, _, Some(name), _) if facts.inventory.has_kubeadm_ca && is_embedded => {
                Self::Kubeadm(name)
            }
            (.., Some(config)) if config.owner == Owner::Kubelet => Self::Kubelet(config),
            _ => Self::Sign,
        }
    }

    pub(super) fn shares_fix_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Kubelet(one), Self::Kubelet(other)) => one.path == other.path,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

fn distribution_unit(facts: &Facts) -> Option<&'static str> {
    match facts.inventory.apiserver.as_ref()?.distribution {
        Distribution::K3s => Some("k3s"),
        Distribution::Rke2 => Some("rke2-server"),
        Distribution::K0s => Some("k0scontroller"),
        Distribution::Kubeadm | Distribution::MicroK8s | Distribution::Binary => None,
    }
}

fn of_check<'a>(facts: &'a Facts, name: &str) -> Renewal<'a> {
    let check = facts.scripts.checks.named(name);
    let file = check.and_then(|check| check.probe.as_ref()?.credentials.cert.as_deref());
    let is_inits = file == Some(Path::new(CLIENT_CERTIFICATE));
    match &facts.profile {
        Some(profile) if is_inits && profile.identity.can_sign() => Renewal::Init(profile),
        _ => Renewal::Sign,
    }
}

/// The steps for one group.
pub(super) fn fix(facts: &Facts, group: &[Renewal], now: u64) -> Fix {
    match group[0] {
        Renewal::CorrectClock => "correct this node's clock, or the clock of the host that signed it".into(),
        Renewal::RotateCa => "rotate the CA, which `kubeadm certs renew` does not do".into(),
        Renewal::Restart(unit) => Fix::new()
            .say("on one server at a time, restart the service, which renews its certificates:")
            .run(format!("systemctl restart {unit}")),
        Renewal::Kubeadm(_) => with_kubeadm(group),
        Renewal::Kubelet(config) => renew_kubelet(facts, config, now),
        Renewal::Init(profile) => Fix::new()
            .say("renew it. This is safe while keepalived runs:")
            .then(fixes::run_all(&profile.identity.certificate_commands())),
        Renewal::OnItsServer => "run `apicheck explain` on the node that serves it. If its file is already \
            renewed, restart the server. On kubeadm, `kubeadm certs renew all` renews it".into(),
        Renewal::Sign => "sign a new certificate with the same CA, and restart what uses it. A check needs no restart".into(),
    }
}

fn with_kubeadm(group: &[Renewal]) -> Fix {
    let mut fix = Fix::new().say("run this here, and look at the other control-plane nodes too:");
    let (mut needs_restart, mut has_copies) = (false, false);
    for renewal in group {
        if let Renewal::Kubeadm(name) = *renewal {
            fix = fix.run(format!("kubeadm certs renew {name}"));
            has_copies |= name.ends_with("admin.conf");
            // The apiserver loads a new serving certificate by itself.
            needs_restart |= name != "apiserver" && !name.ends_with("admin.conf");
        }
    }
    if needs_restart {
        fix = fix.say("then restart the pods that use them, on one node at a time");
    }
    if has_copies {
        fix = fix.say("replace any copy, such as ~/.kube/config");
    }
    fix
}

/// `kubeadm certs renew` leaves the kubelet's out, since the kubelet is meant to rotate it.
fn renew_kubelet(facts: &Facts, config: &ClientConfig, now: u64) -> Fix {
    let file = shell_path(&config.path);
    let is_current = |rotated: &Certificate| rotated.not_after >= now + EXPIRY_NOTICE;
    if config.certificate_file.is_none() && config.rotated.as_ref().is_some_and(is_current) {
        return Fix::new()
            .say("the kubelet has rotated its certificate, and this file still holds the old one. Point it at the new one:")
            .run(format!("sed -i '/^ *client-/s#-data.*#: {ROTATED}#' {file}"))
            .then(endpoints::restart_kubelet(facts));
    }
    reissue_kubelet(facts, config).unwrap_or_else(|| {
        "sign a new client certificate for the kubelet where the CA's key is, or join this node again".into()
    })
}

fn reissue_kubelet(facts: &Facts, config: &ClientConfig) -> Option<Fix> {
    let subject = config.certificate.as_ref()?.subject.to_string();
    let (_, name) = subject.split_once("CN=system:node:")?;
    let node = name.split([',', ' ']).next()?;
    let is_kubeadms = config.path == Path::new(KUBEADM_DIRECTORY).join("kubelet.conf");
    if !is_kubeadms || !facts.inventory.has_kubeadm_ca {
        return None;
    }
    let (aside, target) = (format!("{KUBEADM_DIRECTORY}/reissued"), &config.target);
    // Newer releases point the kubelet at this node's own apiserver.
    let profile = facts.profile.as_ref();
    let port = profile.and_then(Profile::apiserver_port);
    let port = port.unwrap_or(target.port());
    // Told no address, kubeadm would look for a default route.
    let flag = profile.and_then(|profile| profile.server.flags.value("advertise-address"));
    let has_address = target.ip().is_some_and(|ip| !ip.is_loopback());
    let advertised = flag.or(has_address.then(|| target.host()));
    let mut fix = Fix::new()
        .say("`kubeadm certs renew` leaves this file out. Write it again:")
        .run(format!(
            "kubeadm init phase kubeconfig kubelet --kubeconfig-dir {aside} --kubernetes-version \"$(kubeadm version -o short)\" --node-name {} --control-plane-endpoint {} --apiserver-bind-port {port}{}",
            shell_word(node),
            shell_word(&target.authority()),
            advertised.map(|address| format!(" --apiserver-advertise-address {}", shell_word(address))).unwrap_or_default(),
        ))
        .run(format!("mv {aside}/kubelet.conf {KUBEADM_DIRECTORY} && rmdir {aside}"));
    if config.rotated.is_some() {
        fix = fix.run(format!("mv {ROTATED} {ROTATED}.old"));
    }
    Some(fix.then(endpoints::restart_kubelet(facts)))
}
