//! The round trip: what `init` prints passes `explain`, and moves the VIP under real keepalived.

mod balancers;
mod certificate;
#[path = "../../init/printed.rs"]
mod printed;

use std::process::Command;

use apicheck_lab::{APICHECK, Daemon, Network, Node, VIP, program, shipped, wait_for_vip};

use self::printed::Printed;

const PKI: &str = "/etc/kubernetes/pki";

/// Runs `init`, and the commands that it prints for a certificate.
fn init(node: &Node) -> Printed {
    node.sh("mkdir -p /run/apicheck");
    let output = node.apicheck(&["init"]);
    let printed = Printed {
        remarks: output.stderr.clone(),
        block: output.success(),
    };
    if printed.remarks.contains("Make one") {
        node.sh(&printed.to_paste("Make one"));
    }
    printed
}

/// Starts keepalived with the block beside a peer that checks nothing, and has `explain` prove it.
/// Then `fault` must move the VIP, with `reason` in syslog.
fn round_trip(
    network: &Network,
    node: &Node,
    printed: &Printed,
    fault: impl FnOnce(),
    reason: &str,
) {
    let (peer, config) = (network.node(2), printed.config(150));
    let _ours = node.keepalived(&config);
    let _theirs = peer.keepalived(&printed.config(100).replace("    apicheck\n", ""));
    wait_for_vip(node, &[node, &peer]);
    node.wait_for_syslog("VRRP_Script(apicheck) succeeded");
    let report = node.wait_for_some("explain to pass", || {
        let output = node.apicheck(&["explain"]);
        (output.code == 0).then_some(output.stdout)
    });
    let is_vip_closed = printed.remarks.contains("does not answer on the VIP");
    assert_eq!(
        report.contains("warning[vip-unreachable]"),
        is_vip_closed,
        "{report}"
    );
    assert_eq!(
        report.matches("warning[").count(),
        usize::from(is_vip_closed),
        "{report}"
    );
    fault();
    wait_for_vip(&peer, &[node, &peer]);
    node.wait_for_syslog(reason);
}

/// The lab's apiserver under another name, as the distributions that embed it show no process of its own.
fn embedded_apiserver(node: &Node, flags: &[&str]) -> Daemon {
    let real = node.apiserver_command(flags);
    node.sh(&format!(
        "ln -s {} /usr/local/bin/embedded",
        program("kube-apiserver").display()
    ));
    let mut command = Command::new("/usr/local/bin/embedded");
    command.env_clear().args(real.get_args());
    node.spawn(command)
}

/// Whether the printed check passes.
fn passes(node: &Node, printed: &Printed) -> bool {
    let command = format!("{APICHECK} {}", printed.options());
    node.run(Command::new("sh").args(["-c", &command])).code == 0
}

#[test]
fn kubeadms_apiserver_is_checked_anonymously_until_it_refuses_that() {
    let network = Network::new();
    let node = network.node(1);
    let before = init(&node);
    let _etcd = node.etcd(&[]);
    let mut apiserver = node.apiserver(&[]);
    let printed = init(&node);
    assert_eq!(printed.block, before.block);

    node.kubectl(&["delete", "clusterrolebinding", "system:public-info-viewer"]);
    node.wait_for("anonymous probes to be refused", || {
        !passes(&node, &printed)
    });
    assert!(passes(&node, &init(&node)));
    node.kubectl(&[
        "create",
        "clusterrolebinding",
        "back",
        "--clusterrole=system:public-info-viewer",
        "--user=system:anonymous",
    ]);

    round_trip(
        &network,
        &node,
        &printed,
        || apiserver.kill(),
        "reason=refused",
    );
}

#[test]
fn a_dead_apiserver_is_noticed_behind_a_balancer_on_loopback() {
    let network = Network::new();
    let (node, other) = (network.node(1), network.node(3));
    let _others = (other.etcd(&[]), other.apiserver(&[]));
    let _etcd = node.etcd(&[]);
    let config = shipped("haproxy/haproxy.cfg").replace("bind :8443", "bind 127.0.0.1:6443");
    let mut apiserver = node.apiserver(&["--anonymous-auth=false", "--bind-address=192.0.2.11"]);
    let _balancer = node.haproxy(&config, 6443);
    node.sh(&format!("sed -i s/{VIP}/127.0.0.1/ /etc/kubernetes/*.conf"));
    let printed = init(&node);
    assert!(
        printed
            .options()
            .starts_with("--url https://192.0.2.11:6443/readyz")
    );

    let mut kubectl = Command::new(program("kubectl"));
    kubectl.args([
        "--server=https://192.0.2.11:6443",
        "--cache-dir=/run/lab/kubectl",
        "get",
        "secrets",
    ]);
    kubectl.args([
        "--client-certificate=/etc/apicheck/client.crt",
        "--client-key=/etc/apicheck/client.key",
    ]);
    let refusal = node
        .run(kubectl.arg(format!("--certificate-authority={PKI}/ca.crt")))
        .stderr;
    assert!(
        refusal.contains("User \"apicheck\" cannot list"),
        "{refusal}"
    );

    round_trip(
        &network,
        &node,
        &printed,
        || apiserver.kill(),
        "reason=refused",
    );
    let through = ["--ca", "/etc/kubernetes/pki/ca.crt"];
    node.wait_for("loopback to hide the fault", || {
        node.apicheck(&through).code == 0
    });
}

#[test]
fn a_layout_with_two_cas_in_a_private_directory_works_as_k3s_has_it() {
    let network = Network::new();
    let node = network.node(1);
    let _etcd = node.etcd(&[]);
    let tls = "/var/lib/rancher/k3s/server/tls";
    node.sh(&format!(
        "install -d -m 700 {tls}; cd {PKI}
         cp ca.crt {tls}/server-ca.crt; cp apiserver.crt {tls}/serving-kube-apiserver.crt
         cp front-proxy-ca.crt {tls}/client-ca.crt; cp front-proxy-ca.key {tls}/client-ca.key"
    ));
    let apiserver = embedded_apiserver(
        &node,
        &[
            "--anonymous-auth=false",
            &format!("--client-ca-file={tls}/client-ca.crt"),
        ],
    );
    let printed = init(&node);
    assert!(printed.remarks.contains("runs k3s"), "{}", printed.remarks);
    node.wait_for("the check to pass", || passes(&node, &printed));
    round_trip(
        &network,
        &node,
        &printed,
        || apiserver.freeze(),
        "reason=tls-timeout",
    );
}

#[test]
fn always_allow_on_another_port_works_as_microk8s_has_it() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let flags = ["--secure-port=16443", "--authorization-mode=AlwaysAllow"];
    node.write(
        "/var/snap/microk8s/current/args/kube-apiserver",
        flags.join("\n"),
    );
    node.sh(&format!(
        "cd /var/snap/microk8s/current; cp -r {PKI} certs; cp certs/apiserver.crt certs/server.crt"
    ));
    let _apiserver = embedded_apiserver(&node, &flags);
    let printed = init(&node);
    node.wait_for("the check to pass", || passes(&node, &printed));
    let anonymous = ["--url", "https://127.0.0.1:16443", "--insecure"];
    assert_eq!(node.apicheck(&anonymous).code, 40);
}

#[test]
fn a_balancer_host_is_checked_with_and_without_a_monitor() {
    let network = Network::new();
    let (node, server) = (network.node(1), network.node(3));
    let _servers = (server.etcd(&[]), server.apiserver(&[]));
    // One apiserver stands for all three.
    let config = shipped("haproxy/haproxy.cfg")
        .replace(&node.address(), &server.address())
        .replace("192.0.2.12", &server.address());
    let bare = &config[..config.find("frontend monitor").unwrap()];
    let haproxy = node.haproxy(bare, 8443);
    let through = init(&node);
    node.wait_for("the check to pass", || passes(&node, &through));
    drop(haproxy);
    assert!(!passes(&node, &through));

    let monitor = through.to_paste("A monitor is better");
    let mut haproxy = node.haproxy(&format!("{bare}{monitor}"), 8443);
    let printed = init(&node);
    assert!(!printed.block.contains(VIP) && printed.options().contains(":8404/"));
    round_trip(
        &network,
        &node,
        &printed,
        || haproxy.kill(),
        "reason=refused",
    );
}
