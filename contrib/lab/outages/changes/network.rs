//! Changes to links, addresses, routes and kernel settings.

use apicheck_lab::{FAR_SUBNET, GATEWAY, VIP};

use super::{ADD_SIDE, Action, Draw, NEAR_CLIENT, UNUSED};

const STRANGE_MAC: &str = "02:00:00:00:00:77";

/// Settings under `net.ipv4.conf.INTERFACE`, and their values.
const INTERFACE_SETTINGS: &[(&str, &[&str])] = &[
    ("accept_local", &["1"]),
    ("accept_redirects", &["0"]),
    ("arp_accept", &["1"]),
    ("arp_announce", &["1", "2"]),
    ("arp_filter", &["1"]),
    ("arp_ignore", &["1", "2", "3", "8"]),
    ("arp_notify", &["1"]),
    ("drop_gratuitous_arp", &["1"]),
    ("drop_unicast_in_l2_multicast", &["1"]),
    ("forwarding", &["1"]),
    ("promote_secondaries", &["0", "1"]),
    ("proxy_arp", &["1"]),
    ("rp_filter", &["1", "2"]),
];

/// Settings under `net`, and their values.
const OTHER_SETTINGS: &[(&str, &[&str])] = &[
    ("core.somaxconn", &["1", "32768"]),
    ("ipv4.icmp_echo_ignore_all", &["1"]),
    ("ipv4.ip_default_ttl", &["1", "2", "128"]),
    (
        "ipv4.ip_local_port_range",
        &["'1024 65000'", "'40000 40001'"],
    ),
    ("ipv4.ip_no_pmtu_disc", &["1"]),
    ("ipv4.ip_nonlocal_bind", &["1"]),
    ("ipv4.tcp_mtu_probing", &["1", "2"]),
    ("ipv4.tcp_syncookies", &["0", "2"]),
    ("ipv4.tcp_timestamps", &["0"]),
    ("ipv6.conf.all.disable_ipv6", &["1"]),
];

pub(super) fn link(draw: &mut Draw<'_>) -> Action {
    let port = draw.name();
    let mtu = format!(
        "mtu {}",
        draw.pick(&["1000", "1280", "1400", "1450", "9000"])
    );
    match draw.random.u8(..8) {
        0..=2 => {
            let address = format!("address {STRANGE_MAC}");
            let setting = draw.pick(&[
                &mtu,
                &mtu,
                &address,
                "allmulticast on",
                "arp off",
                "down",
                "down; ip link set eth0 up",
                "multicast off",
                "promisc on",
                "txqueuelen 10",
            ]);
            Action::Run(format!("ip link set eth0 {setting}"))
        }
        3 => Action::Run(draw.pick(&[
            ADD_SIDE,
            "ip link add br0 up type bridge; ip link set eth0 master br0",
            "ip link add flannel.1 up type vxlan id 1 dev eth0 dstport 8472",
            "ip link add guest0 link eth0 up type macvlan mode bridge",
            "ip link set lo down",
            "tc qdisc add dev eth0 root pfifo limit 0",
            "tc qdisc add dev eth0 root pfifo limit 1000",
        ])),
        4 => Action::SetPort(format!("link set {port} {mtu}")),
        5 => {
            let setting = draw.pick(&[
                "down",
                "nomaster",
                "type bridge_slave bcast_flood off",
                "type bridge_slave flood off",
                "type bridge_slave learning off",
                "type bridge_slave mcast_flood off",
            ]);
            Action::SetPort(format!("link set {port} {setting}"))
        }
        _ => {
            let (direction, matching) = if draw.random.bool() {
                ("oifname", super::filters::arriving(draw))
            } else {
                ("iifname", super::filters::leaving(draw))
            };
            Action::DropFrames(format!("{direction} {port} {matching}"))
        }
    }
}

pub(super) fn address(draw: &mut Draw<'_>) -> Action {
    let (own, peer) = (draw.own_address(), draw.peer_address());
    let prefix = draw.pick(&["16", "24", "24", "26", "32"]);
    match draw.random.u8(..8) {
        0..=4 => {
            let address = draw.pick(&[
                UNUSED,
                VIP,
                GATEWAY,
                NEAR_CLIENT,
                peer,
                "198.51.100.2",
                "198.51.100.19",
                "10.244.0.1",
                "172.17.0.1",
            ]);
            let device = draw.pick(&["eth0", "lo", "side0", "side0"]);
            let add = format!("ip address replace {address}/{prefix} dev {device}");
            Action::Run(with_side(&add))
        }
        5 => {
            let address = draw.pick(&[own, own, UNUSED, "10.0.0.11"]);
            Action::Run(format!(
                "ip address delete {own}/24 dev eth0; ip address add {address}/{prefix} dev eth0; \
                 ip route replace default via {GATEWAY} dev eth0 onlink"
            ))
        }
        6 => Action::Run(format!("ip address flush to {}", draw.pick(&[own, VIP]))),
        _ => Action::AddHost(draw.pick(&[VIP, VIP, own, UNUSED])),
    }
}

pub(super) fn route(draw: &mut Draw<'_>) -> Action {
    let (own, peer) = (draw.own_address(), draw.peer_address());
    let destination = draw.pick(&[
        "default",
        "default",
        FAR_SUBNET,
        FAR_SUBNET,
        "198.51.0.0/16",
        "198.51.100.128/25",
        NEAR_CLIENT,
        GATEWAY,
        peer,
        "192.0.2.0/25",
        "10.244.1.0/24",
        "224.0.0.0/4",
    ]);
    let route = match draw.random.u8(..4) {
        0 => format!("{} {destination}", draw.pick(&["blackhole", "unreachable"])),
        1 => format!("{destination} dev {}", draw.pick(&["eth0", "side0"])),
        _ => {
            let hop = draw.pick(&[GATEWAY, UNUSED, UNUSED, peer]);
            let option = draw.pick(&["", "", " metric 100", " mtu 1200"]);
            format!("{destination} via {hop}{option}")
        }
    };
    let command = match draw.random.u8(..8) {
        0..=3 => format!("ip route replace {route}"),
        4 | 5 => {
            let selector = draw.pick(&[
                "from all",
                &format!("from {VIP}"),
                &format!("from {own}"),
                &format!("ipproto tcp sport {}", draw.site.port()),
                "from 10.244.0.0/16",
                "fwmark 0x200",
            ]);
            format!("ip route add {route} table 100; ip rule add {selector} lookup 100")
        }
        6 => format!("ip route flush {}", draw.pick(&["default", "192.0.2.0/24"])),
        _ => {
            let host = draw.pick(&[GATEWAY, NEAR_CLIENT, peer, UNUSED]);
            format!("ip neighbour replace {host} dev eth0 lladdr {STRANGE_MAC}")
        }
    };
    Action::Run(with_side(&command))
}

pub(super) fn sysctl(draw: &mut Draw<'_>) -> Action {
    let index = draw
        .random
        .usize(..INTERFACE_SETTINGS.len() + OTHER_SETTINGS.len());
    let (name, values) = match INTERFACE_SETTINGS.get(index) {
        Some(&(name, values)) => {
            let interface = draw.pick(&["all", "eth0"]);
            (format!("ipv4.conf.{interface}.{name}"), values)
        }
        None => {
            let (name, values) = OTHER_SETTINGS[index - INTERFACE_SETTINGS.len()];
            (name.to_owned(), values)
        }
    };
    Action::Run(format!("sysctl net.{name}={}", draw.pick(values)))
}

/// Makes `side0` first, if the command uses it.
fn with_side(command: &str) -> String {
    if command.contains("side0") {
        format!("{ADD_SIDE}; {command}")
    } else {
        command.to_owned()
    }
}
