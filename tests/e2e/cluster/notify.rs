//! `apicheck notify`, judged by clients on another host that sit idle on real connections.

use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use apicheck_lab::{APICHECK, Daemon, Network, Node, Signal, VIP};

const VIP6: &str = "2001:db8::100";
const PORT: u16 = 6443;
/// What firewalld does, on a host that offers this port.
const FIREWALL: &str = "nft 'add table inet lab
    add chain inet lab input { type filter hook input priority 0; policy drop; }
    add rule inet lab input ct state established,related accept
    add rule inet lab input meta l4proto { icmpv6, 112 } accept
    add rule inet lab input ct state invalid drop
    add rule inet lab input iif lo accept
    add rule inet lab input tcp dport 6443 ct state new accept'";

/// Two nodes and a client, each with an IPv6 address too. `old` listens on every address.
struct Scene {
    old: Node,
    new: Node,
    client: Node,
    listener: TcpListener,
}

/// Both ends of an idle connection.
struct Connection {
    client: TcpStream,
    server: TcpStream,
}

impl Scene {
    fn new() -> Self {
        let network = Network::new();
        let [old, new, client] = [1, 2, 9].map(|number| {
            let node = network.node(number);
            node.sh(&format!(
                "ip address add 2001:db8::{number}/64 dev eth0 nodad"
            ));
            node
        });
        let listener = old.in_network(|| TcpListener::bind(("::", PORT)).unwrap());
        Self {
            old,
            new,
            client,
            listener,
        }
    }

    /// A scene without keepalived, in which `old` has both VIPs.
    fn by_hand() -> Self {
        let scene = Self::new();
        set_vips(&scene.old, "add");
        scene
    }

    fn move_by_hand(&self) {
        set_vips(&self.old, "del");
        set_vips(&self.new, "add");
        self.client.sh("ip neighbour flush all");
    }

    fn connect(&self, from: &Node, address: &str) -> Connection {
        let address: IpAddr = address.parse().unwrap();
        let client = from.wait_for_some("a connection", || {
            from.in_network(|| TcpStream::connect((address, PORT)).ok())
        });
        let server = self.listener.accept().unwrap().0;
        let mut connection = Connection { client, server };
        connection.assert_works();
        connection
    }

    /// Starts keepalived with the shipped config and this VIP, and waits until `old` holds it.
    fn keepaliveds(&self, kind: &str, vip: &str) -> [Daemon; 2] {
        let daemons = [&self.old, &self.new].map(|node| {
            let config = node.adopt_shipped_config(kind);
            let script = config
                .lines()
                .find(|line| line.contains(" script \""))
                .unwrap();
            let config = config.replace(script, "    script \"/usr/bin/test ! -e /run/unready\"");
            let prefix = if vip == VIP6 { 64 } else { 24 };
            let config = config.replace(&format!("{VIP}/24"), &format!("{VIP}/{prefix}"));
            node.keepalived(&config.replace(VIP, vip))
        });
        let holds = |node: &Node| node.sh("ip address").contains(&format!(" {vip}/"));
        self.old
            .wait_for("the VIP", || holds(&self.old) && !holds(&self.new));
        self.new.wait_for_syslog("VRRP_Script(apicheck) succeeded");
        daemons
    }
}

impl Connection {
    #[track_caller]
    fn assert_works(&mut self) {
        self.client.write_all(b"?").unwrap();
        assert_eq!(read(&mut self.server), Ok(1));
        self.server.write_all(b"!").unwrap();
        assert_eq!(read(&mut self.client), Ok(1));
    }

    #[track_caller]
    fn assert_client_is_reset(&mut self) {
        assert_eq!(read(&mut self.client), Err(ErrorKind::ConnectionReset));
    }
}

fn read(stream: &mut TcpStream) -> Result<usize, ErrorKind> {
    let patience = Duration::from_secs(30);
    stream.set_read_timeout(Some(patience)).unwrap();
    stream.read(&mut [0]).map_err(|error| error.kind())
}

fn set_vips(node: &Node, verb: &str) {
    node.sh(&format!(
        "ip address {verb} {VIP}/24 dev eth0; ip address {verb} {VIP6}/64 dev eth0 nodad"
    ));
}

/// The hook for both VIPs, behind these words.
fn hook(before: &[&str]) -> Command {
    let words = [before, &[APICHECK, "notify", "--vip", VIP, VIP6]].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}

#[test]
fn a_failing_check_resets_idle_clients_behind_firewalls() {
    for (kind, vip) in [("direct", VIP), ("direct", VIP6), ("unicast", VIP)] {
        let scene = Scene::new();
        for node in [&scene.old, &scene.new, &scene.client] {
            node.sh(FIREWALL);
        }
        let _keepaliveds = scene.keepaliveds(kind, vip);
        let mut connections = [(); 3].map(|()| scene.connect(&scene.client, vip));
        let mut local = scene.connect(&scene.old, vip);

        scene.old.write("/run/unready", "");
        for connection in &mut connections {
            connection.assert_client_is_reset();
            assert!(read(&mut connection.server).is_err_and(|kind| kind != ErrorKind::WouldBlock));
        }
        assert!(read(&mut local.client).is_err_and(|kind| kind != ErrorKind::WouldBlock));
        let line = scene.old.wait_for_syslog("clients were told to reconnect");
        assert!(line.contains("OK action=notify exit=0"), "{line}");
    }
}

#[test]
fn stopping_keepalived_resets_idle_clients() {
    let scene = Scene::new();
    let [mut keepalived, _other] = scene.keepaliveds("direct", VIP);
    let mut connection = scene.connect(&scene.client, VIP);
    keepalived.stop();
    connection.assert_client_is_reset();
    scene.old.wait_for_syslog("ended=1 ");
}

#[test]
fn only_connections_to_a_lost_vip_are_touched() {
    let scene = Scene::by_hand();
    let addresses = [VIP, VIP6, "192.0.2.11", "2001:db8::1"];
    let mut connections = addresses.map(|address| scene.connect(&scene.client, address));
    scene
        .old
        .sh("echo 1024 30000 >/proc/sys/net/ipv4/ip_local_port_range");
    let elsewhere = scene
        .client
        .in_network(|| TcpListener::bind("0.0.0.0:2379").unwrap());
    scene
        .old
        .sh(&format!("ip route add 192.0.2.19 dev eth0 src {VIP}"));
    let outgoing = scene
        .old
        .in_network(|| TcpStream::connect("192.0.2.19:2379").unwrap());
    assert_eq!(elsewhere.accept().unwrap().1.ip().to_string(), VIP);

    let line = scene.old.run(&mut hook(&[])).success();
    assert!(
        line.contains("ended=0 msg=\"this node holds the VIP"),
        "{line}"
    );
    connections.iter_mut().for_each(Connection::assert_works);

    scene.move_by_hand();
    let as_master = ["INSTANCE", "api", "MASTER", "103"];
    let line = scene.old.run(hook(&[]).args(as_master)).success();
    assert!(line.contains("ended=0 "), "{line}");

    // A server that shuts down closes its listener first.
    drop(scene.listener);
    let line = scene.old.run(&mut hook(&[])).success();
    assert!(line.contains("ended=2 "), "{line}");
    let (lost, kept) = connections.split_at_mut(2);
    lost.iter_mut().for_each(Connection::assert_client_is_reset);
    kept.iter_mut().for_each(Connection::assert_works);
    assert!(outgoing.take_error().unwrap().is_none());
}

#[test]
fn it_changes_nothing_on_the_node_and_never_claims_the_vip_even_when_killed() {
    let scene = Scene::by_hand();
    let mut connection = scene.connect(&scene.client, VIP);
    set_vips(&scene.old, "del");
    scene.old.sh(&format!(
        "ip neighbour flush all
         nft 'add table arp lab
              add chain arp lab output {{ type filter hook output priority 0; }}
              add rule arp lab output arp saddr ip {VIP} counter'"
    ));
    let settings = "ip -4 route show table all; ip -4 rule; ip -4 address; nft list ruleset";
    let before = scene.old.sh(settings);
    assert!(before.contains("counter packets 0 "), "{before}");

    // Nobody has the VIP, so the client's answer to the prompt makes it ask who has.
    scene.client.sh("ip neighbour flush all");
    let killed = scene.old.spawn(hook(&[]));
    let neighbour = || scene.client.sh(&format!("ip neighbour show {VIP}"));
    scene
        .client
        .wait_for("the client to ask", || !neighbour().is_empty());
    assert_eq!(scene.old.sh(settings), before);
    killed.signal(Signal::SIGKILL);
    assert_eq!(scene.old.sh(settings), before);
    assert!(!neighbour().contains("lladdr"), "{}", neighbour());

    set_vips(&scene.new, "add");
    scene.old.run(&mut hook(&[])).success();
    connection.assert_client_is_reset();
    assert_eq!(scene.old.sh(settings), before);
}

#[test]
fn clients_are_reset_even_where_sockets_cannot_be_destroyed() {
    let scene = Scene::by_hand();
    scene.client.sh(FIREWALL);
    let mut connections = [VIP, VIP6].map(|vip| scene.connect(&scene.client, vip));
    scene.move_by_hand();
    let output = scene
        .old
        .run(&mut hook(&["setpriv", "--bounding-set=-net_admin"]));
    assert_eq!(output.code, 0, "{output}");
    assert!(output.stderr.starts_with("WARN action=notify"), "{output}");
    assert!(
        output.stderr.contains("stay until they time out"),
        "{output}"
    );
    connections
        .iter_mut()
        .for_each(Connection::assert_client_is_reset);
}

#[test]
fn without_the_right_to_send_it_fails_and_says_what_it_needs() {
    let scene = Scene::by_hand();
    let _connection = scene.connect(&scene.client, VIP);
    scene.move_by_hand();
    let output = scene
        .old
        .run(&mut hook(&["setpriv", "--bounding-set=-all"]));
    assert_eq!(output.code, 71, "{output}");
    let line = scene.old.wait_for_syslog("FAIL action=notify exit=71");
    assert!(line.contains("NET_RAW"), "{line}");
}

#[test]
fn tied_backups_end_with_one_holder_which_the_client_reaches() {
    let network = Network::new();
    let [first, second, third, client] = [1, 2, 3, 9].map(|number| network.node(number));
    let [mut holder, _second, _third] = [&first, &second, &third].map(|node| {
        let config = node.adopt_shipped_config("direct");
        node.keepalived(&config.replace("priority 101", "priority 102"))
    });
    let nodes = [&first, &second, &third];
    apicheck_lab::wait_for_vip(&first, &nodes);
    let _listeners = nodes.map(|node| node.in_network(|| TcpListener::bind(("::", PORT)).unwrap()));
    let connects = || client.in_network(|| TcpStream::connect((VIP, PORT)).is_ok());
    assert!(connects());

    holder.stop();
    client.wait_for("the client to know the one holder", || {
        let holders: Vec<_> = nodes.iter().filter(|node| node.holds(VIP)).collect();
        let [holder] = holders[..] else { return false };
        let hardware = holder.read("/sys/class/net/eth0/address");
        client
            .sh(&format!("ip neighbour show {VIP}"))
            .contains(hardware.trim())
    });
    assert!(connects());
}

#[test]
fn draining_a_backup_leaves_the_holder_and_its_clients_alone() {
    for kind in ["direct", "unicast"] {
        let scene = Scene::new();
        let [_holder, mut backup] = scene.keepaliveds(kind, VIP);
        let mut connection = scene.connect(&scene.client, VIP);
        scene.new.clear_syslog();
        scene.new.write("/run/unready", "");
        scene.new.wait_for_syslog("VRRP_Script(apicheck) failed");
        backup.stop();
        scene.new.sh("rm /run/unready");
        backup.restart();
        scene.new.wait_for_syslog("VRRP_Script(apicheck) succeeded");
        // Longer than a backup waits for an advert.
        thread::sleep(Duration::from_millis(1500));
        let log = scene.new.syslog().join("\n");
        assert!(!log.contains("Entering MASTER"), "{log}");
        connection.assert_works();
    }
}

#[test]
fn hundreds_of_clients_are_all_reset() {
    let scene = Scene::by_hand();
    let connect = |_| {
        let client = TcpStream::connect((VIP, PORT)).unwrap();
        let server = scene.listener.accept().unwrap().0;
        Connection { client, server }
    };
    let mut connections: Vec<_> = scene.client.in_network(|| (0..300).map(connect).collect());
    scene.move_by_hand();
    let line = scene.old.run(&mut hook(&[])).success();
    assert!(line.contains("ended=300 "), "{line}");
    connections
        .iter_mut()
        .for_each(Connection::assert_client_is_reset);
    assert_eq!(scene.old.sh(&format!("ss -Htn src {VIP}")), "");
}

#[test]
fn a_closed_connection_does_not_shield_a_later_one_with_the_same_port() {
    let scene = Scene::by_hand();
    scene
        .client
        .sh("echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range");
    let Connection { mut client, server } = scene.connect(&scene.client, VIP);
    drop(server);
    assert_eq!(read(&mut client), Ok(0));
    drop(client);
    scene.old.wait_for("TIME-WAIT", || {
        !scene.old.sh("ss -Htn state time-wait").is_empty()
    });
    scene.move_by_hand();
    scene.old.run(&mut hook(&[])).success();

    let listener = scene
        .new
        .in_network(|| TcpListener::bind(("::", PORT)).unwrap());
    let client = scene
        .client
        .in_network(|| TcpStream::connect((VIP, PORT)).unwrap());
    let server = listener.accept().unwrap().0;
    set_vips(&scene.new, "del");
    set_vips(&scene.old, "add");
    scene.client.sh("ip neighbour flush all");
    scene.new.run(&mut hook(&[])).success();
    Connection { client, server }.assert_client_is_reset();
}

#[test]
fn no_prompt_is_sent_once_the_vip_is_back() {
    let scene = Scene::by_hand();
    let _connection = scene.connect(&scene.client, VIP);
    set_vips(&scene.old, "del");
    let mut running = scene.old.spawn(hook(&[]));
    scene
        .old
        .wait_for("the line", || running.log().contains("ended=1 "));
    set_vips(&scene.old, "add");
    scene.old.sh("nft 'add table inet lab
        add chain inet lab output { type filter hook output priority 0; }
        add rule inet lab output tcp flags == syn | ack counter'");
    running.wait();
    let rules = scene.old.sh("nft list ruleset");
    assert!(rules.contains("counter packets 0 "), "{rules}");
}
