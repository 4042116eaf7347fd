//! The shipped hook, run by keepalived.service under an enforcing policy.

use apicheck_lab::{KEEPALIVED_CONF, Machine, VIP, shipped};

/// Makes `eth0` a bridge to the hosts `client` and `heir`, each a network namespace.
const NETWORK: &str = r#"modprobe -a bridge veth tcp_diag
ip link delete eth0
ip link add eth0 up type bridge
ip address add 192.0.2.11/24 dev eth0
for host in heir:12 client:19; do
    name=${host%:*}
    ip netns add "$name"
    ip link add "$name" up master eth0 type veth peer name eth0 netns "$name"
    ip -n "$name" address add "192.0.2.${host#*:}/24" dev eth0
    ip -n "$name" link set eth0 up
done"#;

#[test]
fn stopping_keepalived_resets_an_idle_client_under_selinux() {
    let machine = Machine::selinux();
    machine.sh(NETWORK);
    // Debian's unit signals every process that appears during a stop. The package prevents that.
    if std::env::var_os("APICHECK_DEB").is_none() {
        machine.override_keepalived_unit("KillMode=mixed");
    }
    machine.write(KEEPALIVED_CONF, shipped("direct/keepalived.conf"));
    machine.restart_keepalived();
    machine.wait_for("the VIP", || machine.holds_vip());

    machine.write(
        "/run/idle.sh",
        format!("exec 3<>/dev/tcp/{VIP}/6443; cat <&3"),
    );
    machine.sh("ip netns exec client setsid -f bash /run/idle.sh >/run/idle.log 2>&1 </dev/null");
    let connections = || machine.sh(&format!("ss -Htn state established src {VIP}"));
    machine.wait_for("the connection", || !connections().is_empty());

    // The heir has the VIP a moment early, and the client knows that, as after an announcement.
    machine.sh(&format!(
        "ip -n heir address add {VIP}/24 dev eth0
         ip -n client neighbour replace {VIP} dev eth0 \
             lladdr $(ip -n heir -brief link show eth0 | awk '{{ print $3 }}')
         systemctl stop keepalived"
    ));
    machine.wait_for("the reset", || {
        machine.read("/run/idle.log").contains("reset by peer")
    });
    let line = machine.wait_for_journal("ended=1 ");
    assert!(line.contains("OK action=notify exit=0"), "{line}");
    assert_eq!(connections(), "");
    assert_eq!(machine.sh("getenforce"), "Enforcing\n");
    assert_eq!(machine.denials(), [""; 0]);
}
