//! The faults, and how each is done to real servers.

use apicheck::reason::Reason;

use super::Rig;

pub struct Fault {
    pub name: &'static str,
    /// The verdict that apicheck's documentation promises.
    pub documented: Reason,
    /// Whether the node can still serve clients, so that passing is the right verdict.
    pub harmless: bool,
    /// A check has named the cause if its output has this.
    pub word: &'static str,
    /// It looks like other faults from outside, so a check can at best list it among them.
    pub ambiguous: bool,
    /// It takes a restart of the apiserver, during which the VIP moves anyway.
    pub needs_restart: bool,
    pub inject: fn(&mut Rig),
    pub heal: fn(&mut Rig),
}

const USUAL: Fault = Fault {
    name: "",
    documented: Reason::Ok,
    harmless: false,
    word: "",
    ambiguous: false,
    needs_restart: false,
    inject: |_| {},
    heal: |rig| rig.start_apiserver(&[]),
};

const ISSUE_EXPIRED: &str = "
    cd /etc/kubernetes/pki
    echo subjectAltName=DNS:kubernetes >names
    openssl req -new -key apiserver.key -subj /CN=kube-apiserver |
    openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 1 -days 0 -extfile names -out expired.crt
";

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "apiserver killed",
        documented: Reason::Refused,
        word: "nothing listens",
        inject: |rig| rig.apiserver.kill(),
        ..USUAL
    },
    Fault {
        name: "apiserver frozen",
        documented: Reason::TlsTimeout,
        word: "frozen",
        ambiguous: true,
        inject: |rig| rig.apiserver.freeze(),
        heal: |rig| rig.apiserver.thaw(),
        ..USUAL
    },
    Fault {
        name: "apiserver draining",
        documented: Reason::ShuttingDown,
        word: "shutting",
        inject: |rig| rig.apiserver.drain(),
        ..USUAL
    },
    Fault {
        name: "apiserver started with a bad etcd URL",
        documented: Reason::TlsTimeout,
        word: "etcd",
        ambiguous: true,
        inject: |rig| rig.start_apiserver(&["--etcd-servers=http:///127.0.0.1:2379"]),
        ..USUAL
    },
    Fault {
        name: "etcd killed",
        documented: Reason::EtcdUnavailable,
        word: "etcd",
        inject: |rig| rig.etcd.kill(),
        heal: |rig| rig.etcd.restart(),
        ..USUAL
    },
    Fault {
        name: "etcd frozen",
        documented: Reason::EtcdUnavailable,
        word: "etcd",
        inject: |rig| rig.etcd.freeze(),
        heal: |rig| rig.etcd.thaw(),
        ..USUAL
    },
    Fault {
        name: "firewall drops port 6443",
        documented: Reason::ConnectTimeout,
        word: "firewall",
        ambiguous: true,
        inject: |rig| rig.node.drop_packets_to(6443),
        heal: |rig| rig.node.clear_firewall(),
        ..USUAL
    },
    Fault {
        name: "serving certificate expired",
        documented: Reason::TlsExpired,
        word: "expired",
        needs_restart: true,
        inject: |rig| {
            rig.node.sh(ISSUE_EXPIRED);
            rig.start_apiserver(&["--tls-cert-file=/etc/kubernetes/pki/expired.crt"]);
            rig.node.wait_ready();
        },
        ..USUAL
    },
    Fault {
        name: "healthy, anonymous access off",
        documented: Reason::Unauthorized,
        harmless: true,
        word: "unauthorized",
        needs_restart: true,
        inject: |rig| {
            rig.start_apiserver(&["--anonymous-auth=false"]);
            rig.node.wait_ready();
        },
        ..USUAL
    },
    // /readyz hides this one. It comes last, since the alarm outlives a restart.
    Fault {
        name: "etcd full",
        word: "space",
        needs_restart: true,
        inject: |rig| {
            rig.etcd.kill();
            let tiny = rig.node.etcd_command(&["--quota-backend-bytes=1"]);
            rig.etcd = rig.node.spawn(tiny);
            // The apiserver's next lease renewal raises the alarm.
            rig.etcd.wait_until("etcd's alarm", || {
                rig.node.is_ready() && !rig.node.etcd_is_healthy() && rig.node.is_ready()
            });
        },
        heal: |_| {},
        ..USUAL
    },
];
