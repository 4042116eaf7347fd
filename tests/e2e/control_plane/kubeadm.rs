//! The manifests that the real kubeadm writes.

use apicheck_lab::{Node, program};

use super::{explain, node};

const MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";

fn kubeadm_node() -> Node {
    let (node, kubeadm) = (node(), program("kubeadm"));
    node.sh(&format!(
        "kubeadm={}
         cat >/tmp/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: 192.0.2.11}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $($kubeadm version --output=short)
END
         $kubeadm init phase control-plane all --config /tmp/kubeadm.yaml
         $kubeadm init phase etcd local --config /tmp/kubeadm.yaml",
        kubeadm.display()
    ));
    node
}

#[test]
fn kubeadms_manifests_give_no_finding_until_one_has_a_typo() {
    let node = kubeadm_node();
    let offline = || node.explain(&["--root", "/"]);
    let report = offline();
    assert!(
        !report.assert_chains(&[]).to_string().contains("--root; if"),
        "{report}"
    );
    let text = node.apicheck(&["explain", "--root", "/"]).stdout;
    let all = "no fault in etcd, apiserver, controller-manager, scheduler";
    assert!(text.contains(all), "{text}");

    let sound = node.read(MANIFEST);
    let broken = sound.replace("=https://127.0.0.1:2379", "=https:///127.0.0.1:2379");
    node.write(MANIFEST, &broken);
    assert_eq!(
        offline()
            .find_saying("flag-invalid: no host")
            .corrected(&broken),
        sound
    );
}

#[test]
fn a_manifest_that_is_gone_is_the_cause_of_the_failing_check() {
    let node = kubeadm_node();
    node.sh(&format!("rm {MANIFEST}"));
    let report = explain(&node);
    let cause = report.find("component-down: kube-apiserver has no manifest");
    let mut effects = cause.effects.clone();
    effects.sort();
    assert_eq!(
        effects,
        ["check-fails", "component-down", "component-down"],
        "{report}"
    );

    // Without that certificate this is some other node, which happens to run a scheduler.
    node.sh("rm /etc/kubernetes/pki/apiserver.crt");
    let report = explain(&node);
    assert!(!report.to_string().contains("has no manifest"), "{report}");
}

#[test]
fn dead_pods_fold_under_etcd_which_has_its_last_words() {
    let node = kubeadm_node();
    let said = node.run(&mut node.etcd_command(&["--data-dir=/dev/null/data", "--logger=zap"]));
    let log: String = said
        .stderr
        .lines()
        .map(|line| format!("2026-01-01T00:00:00Z stderr F {line}\n"))
        .collect();
    node.write("/var/log/pods/kube-system_etcd-cp1_0f/etcd/3.log", log);
    let report = explain(&node);
    let down = "component-down > etcd-unhealthy > component-down > ";
    let chains =
        ["check-fails", "component-down", "component-down"].map(|last| format!("{down}{last}"));
    assert_eq!(report.chains(), chains, "{report}");
    report
        .find_saying("component-down: etcd is not running")
        .assert_evidence("/dev/null/data");
}
