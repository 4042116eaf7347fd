//! The part of the demo that needs root: two nodes, keepalived and a VIP.

use std::fs;
use std::process::Command;
use std::time::Instant;

use apicheck_lab::{APICHECK, Network, Node, VIP, program, wait_for_vip};

use super::heading;

const SCRIPT: &str = "/etc/keepalived/check-apiserver.sh";

pub fn run() {
    heading("Starting two nodes in namespaces, with keepalived/direct/keepalived.conf");
    let network = Network::new();
    let nodes @ [first, second] = [&network.node(1), &network.node(2)];
    let _etcds = nodes.map(|node| node.etcd(&[]));
    let [mut apiserver, _other] = nodes.map(|node| node.apiserver(&[]));
    let [mut keepalived, _other] =
        nodes.map(|node| node.keepalived(&node.adopt_shipped_config("direct")));
    wait_for_vip(first, &nodes);
    println!("cp1 holds {VIP}.");

    heading("Killing cp1's apiserver");
    apiserver.kill();
    show_move(second, first, &nodes);

    heading("Starting it again");
    apiserver.restart();
    show_move(first, first, &nodes);

    split_brain(first, second);

    keepalived.stop();
    passes_only_in_the_shell(first);
}

fn split_brain(master: &Node, backup: &Node) {
    heading("Turning on a firewall on cp2 that does not know of VRRP");
    backup.drop_packets("input", "ip protocol 112");
    backup.wait_for("a second holder", || backup.holds(VIP));
    println!("cp1 and cp2 both hold {VIP}, and every check passes.\n");
    backup.sh(&format!("ln -sf {APICHECK} /usr/bin/apicheck"));
    let explanation = show_shell(backup, "apicheck explain", 65);
    assert!(explanation.contains("adverts-blocked") && explanation.contains("split-brain"));

    let mut lines = explanation.lines().map(str::trim);
    let fix = lines.find(|line| line.starts_with("nft ")).expect("a fix");
    println!();
    show_shell(backup, fix, 0);
    wait_for_vip(master, &[master, backup]);
    println!("cp1 alone holds {VIP} again.");
}

/// Waits for `holder` to get the VIP, then prints what `logger` logged meanwhile.
fn show_move(holder: &Node, logger: &Node, nodes: &[&Node]) {
    let start = Instant::now();
    logger.clear_syslog();
    wait_for_vip(holder, nodes);
    let seconds = start.elapsed().as_secs_f64();
    logger.wait_for_syslog("Entering");
    let lines = logger.syslog();
    let news = lines.iter().filter(|line| !line.ends_with("discarding"));
    news.for_each(|line| show_syslog(line));
    println!("{} holds {VIP}, {seconds:.0} s later.", holder.name());
}

/// Prints a line from its tag on.
fn show_syslog(line: &str) {
    let (header, message) = line.split_once(": ").expect("a tag");
    let tag = header.rsplit(['>', ' ']).next().unwrap_or_default();
    println!("{tag}: {message}");
}

fn passes_only_in_the_shell(node: &Node) {
    heading("Now cp1 has an ordinary script instead, and its apiserver is healthy");
    let kubectl = fs::read(program("kubectl")).expect("kubectl");
    node.install("/usr/bin/kubectl", 0o755, kubectl);
    node.sh(&format!(
        "ln -sf {APICHECK} /usr/bin/apicheck
         mount -t tmpfs -o mode=700 tmpfs /root
         mkdir /root/.kube
         sed s/{VIP}/{}/ /etc/kubernetes/super-admin.conf >/root/.kube/config",
        node.address()
    ));
    let script = "#!/bin/sh\nkubectl get --raw /readyz >/dev/null && echo success!\n";
    node.install(SCRIPT, 0o755, script);
    let config = node.adopt_shipped_config("direct");
    let command = config.split('"').nth(1).expect("a quoted command");
    let config = config
        .replace(command, SCRIPT)
        .replace(" apicheck {", " check_apiserver {")
        .replace(" apicheck\n", " check_apiserver\n");
    node.clear_syslog();
    let _keepalived = node.keepalived(&config);

    show_shell(node, &format!("cat {SCRIPT}"), 0);
    show_shell(node, SCRIPT, 0);
    println!("\nBut keepalived says:");
    show_syslog(&node.wait_for_syslog("exited with status 1"));
    println!();
    let explanation = show_shell(node, "apicheck explain --run", 65);
    assert!(explanation.contains("differs-env"));
}

/// Prints a command and its output, as in root's login shell.
fn show_shell(node: &Node, line: &str, code: i32) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("{line} 2>&1")])
        .current_dir("/root")
        .env_clear();
    shell.envs([
        ("HOME", "/root"),
        ("LANG", "C.UTF-8"),
        ("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"),
        ("USER", "root"),
    ]);
    let output = node.run(&mut shell);
    assert_eq!(output.code, code, "{output}");
    print!("root@{}:~# {line}\n{}", node.name(), output.stdout);
    output.stdout
}
