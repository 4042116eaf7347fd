//! The check's own credentials, against a real apiserver that has anonymous access off.

use apicheck_lab::{CA, Cluster, KEEPALIVED_CONF};

use super::Scene;

rows! {
    "credential-overprivileged" => fix(the_check_uses_admin_conf),
    "check-fails: unauthorized" => fix(the_check_has_no_credential_and_other_options),
    "cert-expiring: client" => fix(the_checks_certificate_has_five_days_left),
}

fn checking_with(options: &str, cluster: Cluster) -> Scene {
    cluster.edit_configs(&format!("--ca {CA}"), options);
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk) succeeded");
    Scene::in_cluster(cluster, 0).afterwards(|scene| {
        let passes = || scene.explain(&["--json"]).report().replay()["passed"] == true;
        scene.node().wait_for("the check to pass", passes);
    })
}

fn closed_cluster() -> Cluster {
    Cluster::with_apiservers(1, &["--anonymous-auth=false"])
}

fn the_check_uses_admin_conf() -> Scene {
    checking_with("--kubeconfig /etc/kubernetes/admin.conf", closed_cluster())
}

fn the_check_has_no_credential_and_other_options() -> Scene {
    let cluster = closed_cluster();
    cluster.edit_configs("--timeout 9s", "--timeout 9s --state-file /run/chk.state");
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk) failed");
    Scene::in_cluster(cluster, 0).afterwards(|scene| {
        let config = scene.node().read(KEEPALIVED_CONF);
        assert!(
            config.contains(" --timeout 9s --state-file /run/chk.state"),
            "{config}"
        );
        scene.node().wait_for_syslog("VRRP_Script(chk) succeeded");
    })
}

fn the_checks_certificate_has_five_days_left() -> Scene {
    let (cluster, stem) = (closed_cluster(), "/etc/apicheck/client");
    cluster.nodes[0].issue_client_certificate(stem, "/CN=apicheck", 5);
    checking_with(
        &format!("--ca {CA} --cert {stem}.crt --key {stem}.key"),
        cluster,
    )
}
