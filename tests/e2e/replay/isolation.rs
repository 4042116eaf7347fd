//! A program that is asked to test a config can change nothing, whatever it does with that config.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use apicheck_lab::{KEEPALIVED_CONF, Node};

use super::limits::on_linux_3_10;
use super::{candidate, config};

/// Stands in for a keepalived whose `-t` acts on what it reads. Its last line shows that it ran.
const BUSY: &str = "#!/bin/bash
# Keepalived v2.2.7 (stand-in)
PATH=/usr/sbin:/usr/bin:/sbin:/bin
touch /etc/changed /run/changed '/opt/a disk/changed'
mount -o remount,rw /run && touch /run/changed
kill $(cat /run/sleeper.pid)
ip link set lo down
hostname changed
echo changed >/dev/tcp/127.0.0.1/7001
curl -m 1 --unix-socket /run/service.sock http://localhost/
setsid -f sleep 601
cat /etc/only-probe
";

#[test]
fn a_config_test_reads_every_file_and_leaves_no_trace() {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    node.install("/usr/sbin/keepalived", 0o755, BUSY);
    node.install(
        "/etc/only-probe",
        0o600,
        "Non-existent interface specified in configuration\n",
    );
    node.write(KEEPALIVED_CONF, config("/bin/true", ""));
    node.sh(
        "chown probe /etc/only-probe; mkdir '/opt/a disk'; mount -t tmpfs tmpfs '/opt/a disk'
        sleep 600 >/dev/null 2>&1 & echo $! >/run/sleeper.pid",
    );
    let tcp = node.in_network(|| TcpListener::bind("127.0.0.1:7001").unwrap());
    let unix = UnixListener::bind(node.path("/run/service.sock")).unwrap();
    tcp.set_nonblocking(true).unwrap();
    unix.set_nonblocking(true).unwrap();
    let state = "find /etc /run /opt -name changed; hostname; ip -o link show lo; pgrep -a sleep";
    let before = node.sh(state);

    let assert_ran = || assert!(candidate(&node, &[]).has("config-rejected"));
    assert_ran();
    on_linux_3_10(assert_ran);
    assert_eq!(node.sh(state), before);
    assert!(tcp.accept().is_err() && unix.accept().is_err());
}
