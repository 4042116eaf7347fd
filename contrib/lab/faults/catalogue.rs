//! The faults, and how each is done to real servers.

use super::Rig;

pub struct Fault {
    pub name: &'static str,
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
    harmless: false,
    word: "",
    ambiguous: false,
    needs_restart: false,
    inject: |_| {},
    heal: |rig| rig.start_apiserver(&[]),
};

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "apiserver killed",
        word: "nothing listens",
        inject: |rig| rig.apiserver.kill(),
        ..USUAL
    },
    Fault {
        name: "apiserver frozen",
        word: "frozen",
        ambiguous: true,
        inject: |rig| rig.apiserver.freeze(),
        heal: |rig| rig.apiserver.thaw(),
        ..USUAL
    },
    Fault {
        name: "apiserver draining",
        word: "shutting",
        inject: |rig| rig.apiserver.drain(),
        ..USUAL
    },
    Fault {
        name: "apiserver started with a bad etcd URL",
        word: "etcd",
        ambiguous: true,
        inject: |rig| rig.start_apiserver(&["--etcd-servers=http:///127.0.0.1:2379"]),
        ..USUAL
    },
    Fault {
        name: "etcd killed",
        word: "etcd",
        inject: |rig| rig.etcd.kill(),
        heal: |rig| rig.etcd.restart(),
        ..USUAL
    },
    Fault {
        name: "etcd frozen",
        word: "etcd",
        inject: |rig| rig.etcd.freeze(),
        heal: |rig| rig.etcd.thaw(),
        ..USUAL
    },
    Fault {
        name: "firewall drops port 6443",
        word: "firewall",
        inject: |rig| rig.node.drop_packets_to(6443),
        heal: |rig| rig.node.clear_firewall(),
        ..USUAL
    },
    Fault {
        name: "serving certificate expired",
        word: "expired",
        needs_restart: true,
        inject: |rig| {
            rig.node.sh("cd /etc/kubernetes/pki
                 openssl x509 -in apiserver.crt -CA ca.crt -CAkey ca.key -days 0 -out expired.crt");
            rig.start_apiserver(&["--tls-cert-file=/etc/kubernetes/pki/expired.crt"]);
            rig.node.wait_ready();
        },
        ..USUAL
    },
    Fault {
        name: "healthy, anonymous access off",
        harmless: true,
        word: "unauthorized",
        needs_restart: true,
        inject: |rig| {
            rig.start_apiserver(&["--anonymous-auth=false"]);
            rig.node.wait_ready();
        },
        ..USUAL
    },
    // Last, since the alarm outlives a restart.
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
