//! `keepalived/static-pod` under a real kubelet and containerd.

use apicheck_lab::{CA, KEEPALIVED_CONF, Machine, shipped};

const CONTAINERD: &str = r#"version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
"#;

/// With no cluster to join, it runs the static pods and nothing else.
const KUBELET: &str = "apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
";

const START: &str = "
    systemctl --quiet disable keepalived
    rm /usr/sbin/keepalived /lib/systemd/system/keepalived.service
    rmdir /run/apicheck
    systemctl start containerd
    for image in /opt/images/*; do ctr --namespace k8s.io images import $image; done
    systemd-run --unit kubelet kubelet --config /etc/kubernetes/kubelet.yaml --node-ip 192.0.2.11";

#[test]
fn the_static_pod_checks_logs_and_is_explained_from_the_host() {
    let machine = Machine::apparmor();
    start_pod(&machine);
    wait_for_pod_log(&machine, "VRRP_Script(apicheck) succeeded");
    machine.wait_for("the VIP", || machine.holds_vip());
    let report = machine.explain(&[]);
    report.assert_errors(&[]);
    assert_eq!(report.json["keepalived"]["version_source"], "running");
    assert_eq!(report.replay()["passed"], true, "{:#}", report.json);

    machine.sh("touch /run/unready");
    wait_for_pod_log(&machine, "reason=etcd-unavailable");
    wait_for_pod_log(&machine, "Changing effective priority from 103 to 83");
    let state = machine.read("/run/apicheck/apiserver.state");
    assert!(state.contains("etcd-unavailable"), "{state}");
    let report = machine.explain(&[]);
    report.find("check-fails").says(&["etcd"]);

    machine.sh("rm /run/unready");
    wait_for_pod_log(&machine, "RECOVERED");
    assert_eq!(machine.journal("-t apicheck"), "");
    assert_eq!(machine.denials(), [""; 0]);
    machine.sh(&format!("apicheck --ca {CA}"));
}

/// Follows the shipped files' instructions on a node that has no keepalived of its own.
fn start_pod(machine: &Machine) {
    let manifest = shipped("static-pod/keepalived.yaml");
    let image = manifest.lines().find(|line| line.contains(" image: "));
    machine.write(
        "/etc/kubernetes/manifests/keepalived.yaml",
        manifest.replace(image.unwrap(), "      image: localhost/keepalived:test"),
    );
    machine.write(KEEPALIVED_CONF, shipped("static-pod/keepalived.conf"));
    machine.write("/etc/containerd/config.toml", CONTAINERD);
    machine.write("/etc/kubernetes/kubelet.yaml", KUBELET);
    machine.sh(START);
}

#[track_caller]
fn wait_for_pod_log(machine: &Machine, text: &str) {
    machine.wait_for(&format!("`{text}` in the pod's log"), || {
        let log = machine.run("cat /var/log/pods/kube-system_keepalived-*/keepalived/*.log");
        log.stdout.contains(text)
    });
}
