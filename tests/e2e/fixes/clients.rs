//! The clients' path: endpoints, certificates and balancers.

use apicheck_lab::{CA, Cluster, KEEPALIVED_CONF, Node, VIP};

use apicheck_support::Host;

use super::Scene;
use crate::clients::{
    ADMIN_CONF, HAPROXY_CFG, NGINX_CONF, behind_nginx, check_by_process, explain, kubeadm_cluster,
    put_client_certificate, put_serving_certificate,
};

const ADMINISTRATOR: &str = "/O=kubeadm:cluster-admins/CN=kubernetes-admin";

rows! {
    "balancer-down: is not running" => outage(haproxy_is_dead),
    "balancer-down: is frozen" => outage(haproxy_is_frozen),
    "balancer-down" => outage(haproxy_is_dead_beside_a_parked_manifest),
    "balancer-down: bind the VIP" => outage(haproxy_binds_the_vip_without_nonlocal_bind),
    "balancer-down: haproxy rejects" => outage(haproxys_config_has_a_typo),
    "balancer-down: cannot bind port" => outage(another_program_has_haproxys_port),
    "balancer-down: nginx is not running" => outage(nginx_is_dead),
    "balancer-down: nginx rejects" => outage(nginxs_config_has_a_typo),
    "balancer-no-backend: no ready" => outage(haproxys_health_check_lacks_tls),
    "balancer-no-backend: no ready" => outage(haproxys_health_check_lacks_an_identity),
    "balancer-no-backend: no ready" => outage(every_apiserver_drains),
    "balancer-no-backend: sends clients" => fix(haproxy_checks_by_tcp_and_one_apiserver_fails),
    "balancer-settings: idle for 20s" => fix(haproxy_cuts_idle_connections),
    "balancer-settings: keeps clients" => fix(haproxy_leaves_clients_on_a_failed_apiserver),
    "endpoint-mismatch: use port" => outage(haproxy_listens_on_another_port),
    "endpoint-mismatch: use port" => outage(the_kubeconfig_has_another_port),
    "endpoint-mismatch: does not listen on the VIP" => outage(haproxy_binds_the_nodes_own_address),
    "endpoint-mismatch: does not listen on the VIP" => outage(nginx_listens_on_ipv6_alone),
    "endpoint-mismatch: not the VIP" => outage(the_vip_is_mistyped_on_every_node),
    "endpoint-mismatch: not the VIP" => fix(the_kubeconfig_names_the_first_node),
    "vip-unreachable: does not resolve" => outage(the_endpoints_name_is_unknown),
    "vip-unreachable: does not answer" => outage(a_firewall_drops_the_vips_port),
    "vip-not-in-cert" => outage(the_certificate_lacks_the_vip),
    "cert-expiring: certificates expired" => outage(the_certificates_expire_together),
    "cert-expiring: admin.conf" => outage(admin_conf_has_expired),
    "cert-expiring: kubelet.conf" => outage(kubelet_conf_has_expired),
    "cert-expiring: kubelet.conf" => fix(kubelet_conf_has_expired_on_another_port),
    "cert-expiring: kubelet.conf" => fix(kubelet_conf_holds_its_first_certificate),
}

/// Two apiservers behind `cp1`'s haproxy, and keepalived on `cp1` alone.
fn one_balancer(prepare: impl Fn(&Node)) -> Cluster {
    let cluster = Cluster::new(2).behind_haproxy();
    let node = &cluster.nodes[0];
    prepare(node);
    node.systemctl("start keepalived");
    node.wait_for("the VIP", || node.holds(VIP));
    cluster
}

fn with_haproxy_edit(old: &str, new: &str) -> Scene {
    let cluster = one_balancer(|node| {
        node.edit(HAPROXY_CFG, old, new);
        node.systemctl("stop haproxy");
        node.paste("systemctl start haproxy || true");
    });
    Scene::in_cluster(cluster, 0)
}

/// Whether curl on the node gets `/readyz` from the server in its admin.conf.
fn kubeconfig_works(scene: &Scene) -> bool {
    let server = format!("$(sed -n 's/ *server: //p' {ADMIN_CONF})");
    let curl = format!("curl -qsf --max-time 2 --cacert {CA} {server}/readyz || true");
    scene.node().sh(&curl) == "ok"
}

fn haproxy_is_dead() -> Scene {
    let cluster = one_balancer(|node| node.systemctl("disable --now haproxy"));
    let report = cluster.nodes[0].explain(&[]);
    report.assert_chains(&[
        "balancer-down > check-fails",
        "balancer-down > vip-unreachable",
    ]);
    Scene::in_cluster(cluster, 0)
}

fn haproxy_is_frozen() -> Scene {
    let cluster = one_balancer(|node| node.edit(KEEPALIVED_CONF, "--timeout 9s", "--timeout 2s"));
    cluster.nodes[0].wait_for("the VIP to work", || cluster.vip_works());
    cluster.nodes[0].sh("kill -STOP $(pgrep -x haproxy)");
    Scene::in_cluster(cluster, 0)
}

fn haproxy_binds_the_vip_without_nonlocal_bind() -> Scene {
    let cluster = one_balancer(|node| {
        node.edit(HAPROXY_CFG, "bind :8443", &format!("bind {VIP}:8443"));
        node.systemctl("restart haproxy");
        node.wait_for("haproxy to give up", || {
            node.sh("pgrep haproxy || true").is_empty()
        });
    });
    Scene::in_cluster(cluster, 0).afterwards(|scene| {
        let at_boot = scene.node().sh("cat /etc/sysctl.d/*nonlocal*");
        assert_eq!(at_boot, "net.ipv4.ip_nonlocal_bind=1\n");
    })
}

fn haproxys_config_has_a_typo() -> Scene {
    with_haproxy_edit("balance leastconn", "balanse leastconn")
}

fn another_program_has_haproxys_port() -> Scene {
    let cluster = one_balancer(|node| node.systemctl("stop haproxy"));
    let node = &cluster.nodes[0];
    node.define_service(
        "other",
        "exec openssl s_server -nocert -quiet -www -accept 8443",
    );
    node.systemctl("start other");
    Scene::in_cluster(cluster, 0)
}

fn nginx_stopped() -> Cluster {
    let cluster = behind_nginx(Cluster::new(2));
    cluster.nodes[0].systemctl("stop nginx");
    cluster.nodes[0].systemctl("start keepalived");
    cluster.nodes[0].wait_for("the VIP", || cluster.nodes[0].holds(VIP));
    cluster
}

fn nginx_is_dead() -> Scene {
    Scene::in_cluster(nginx_stopped(), 0)
}

fn nginxs_config_has_a_typo() -> Scene {
    let cluster = nginx_stopped();
    cluster.nodes[0].edit(NGINX_CONF, "least_conn;", "leastconn;");
    Scene::in_cluster(cluster, 0).by_hand("correct what it complains of", |scene| {
        let report = scene.explain(&["--json", "--listen", "0"]).report();
        report
            .find("balancer-down")
            .says(&["unknown directive \"leastconn\""]);
        scene.node().edit(NGINX_CONF, "leastconn;", "least_conn;");
        report.find("balancer-down").follow(scene.node());
    })
}

fn haproxys_health_check_lacks_tls() -> Scene {
    with_haproxy_edit("check check-ssl verify none", "check")
}

fn haproxys_health_check_lacks_an_identity() -> Scene {
    let cluster = kubeadm_cluster(&["--anonymous-auth=false"]).behind_haproxy();
    cluster.nodes[0].systemctl("start keepalived");
    Scene::in_cluster(cluster, 0).vip_test(|scene| client_is_admitted(scene, ADMIN_CONF))
}

fn haproxy_checks_by_tcp_and_one_apiserver_fails() -> Scene {
    let cluster = one_balancer(|node| {
        node.sh(&format!(
            "sed -i -e '/httpchk/d; /http-check/d; s/ check-ssl verify none//' {HAPROXY_CFG}"
        ));
        node.systemctl("restart haproxy");
    });
    cluster.set_ready(1, false);
    Scene::in_cluster(cluster, 0).afterwards(|scene| {
        let all_work = || (0..8).all(|_| scene.cluster().vip_works());
        scene
            .node()
            .wait_for("haproxy to drop the server", all_work);
    })
}

fn haproxy_cuts_idle_connections() -> Scene {
    with_haproxy_edit("timeout client 4h", "timeout client 20s")
}

fn haproxy_leaves_clients_on_a_failed_apiserver() -> Scene {
    with_haproxy_edit(" on-marked-down shutdown-sessions", "")
}

fn every_apiserver_drains() -> Scene {
    let cluster = one_balancer(|_| {});
    cluster.set_ready(0, false);
    cluster.set_ready(1, false);
    Scene::in_cluster(cluster, 0).by_hand("on the apiservers' nodes", |scene| {
        scene.cluster().set_ready(1, true);
    })
}

fn haproxy_listens_on_another_port() -> Scene {
    let cluster = one_balancer(|node| {
        node.edit(HAPROXY_CFG, "bind :8443", "bind :9443");
        node.systemctl("restart haproxy");
        check_by_process(node);
    });
    Scene::in_cluster(cluster, 0).options(&["--run"])
}

fn the_kubeconfig_has_another_port() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.nodes[0].edit(ADMIN_CONF, ":6443", ":8443");
    Scene::in_cluster(cluster, 0).vip_test(kubeconfig_works)
}

fn haproxy_binds_the_nodes_own_address() -> Scene {
    with_haproxy_edit("bind :8443", "bind 192.0.2.11:8443")
}

fn haproxy_is_dead_beside_a_parked_manifest() -> Scene {
    let cluster = Cluster::new(2).behind_haproxy().start();
    cluster.nodes[0].write("/etc/kubernetes/manifests/.haproxy.yaml", "");
    cluster.nodes[1].systemctl("stop keepalived");
    cluster.nodes[0].systemctl("stop haproxy");
    Scene::in_cluster(cluster, 0)
}

fn nginx_listens_on_ipv6_alone() -> Scene {
    let cluster = nginx_stopped();
    let node = &cluster.nodes[0];
    node.edit(NGINX_CONF, "listen 8443", "listen [::]:8443");
    node.edit(KEEPALIVED_CONF, "127.0.0.1", "[::1]");
    node.systemctl("start nginx");
    node.systemctl("reload keepalived");
    Scene::in_cluster(cluster, 0)
}

fn the_vip_is_mistyped_on_every_node() -> Scene {
    let cluster = Cluster::new(1);
    cluster.edit_configs(VIP, "192.0.2.200");
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for("the wrong VIP", || cluster.nodes[0].holds("192.0.2.200"));
    Scene::in_cluster(cluster, 0).on_every_node()
}

fn the_kubeconfig_names_the_first_node() -> Scene {
    let cluster = Cluster::new(2).start();
    cluster.nodes[1].edit(ADMIN_CONF, VIP, "192.0.2.11");
    Scene::in_cluster(cluster, 1).afterwards(|scene| {
        assert!(
            scene
                .node()
                .read(ADMIN_CONF)
                .contains(&format!("server: https://{VIP}:6443\n"))
        );
    })
}

fn the_endpoints_name_is_unknown() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.nodes[0].edit(ADMIN_CONF, VIP, "kubernetes");
    Scene::in_cluster(cluster, 0).vip_test(kubeconfig_works)
}

fn a_firewall_drops_the_vips_port() -> Scene {
    let cluster = Cluster::new(1).start();
    cluster.nodes[0].drop_packets("input", &format!("ip daddr {VIP} tcp dport 6443"));
    Scene::in_cluster(cluster, 0)
        .by_hand("allow TCP port 6443", |scene| scene.node().clear_firewall())
}

fn the_certificate_lacks_the_vip() -> Scene {
    let cluster = kubeadm_cluster(&[]).start();
    put_serving_certificate(
        &cluster.nodes[0],
        "DNS:kubernetes,DNS:old.example,IP:192.0.2.11",
        300,
    );
    Scene::in_cluster(cluster, 0).afterwards(|scene| {
        let names = "openssl x509 -in /etc/kubernetes/pki/apiserver.crt -noout -ext subjectAltName";
        assert!(scene.node().sh(names).contains("old.example"));
    })
}

/// The check asks haproxy's monitor, and so meets no certificate.
fn the_certificates_expire_together() -> Scene {
    let cluster = kubeadm_cluster(&[]).behind_haproxy().start();
    let (node, names) = (&cluster.nodes[0], format!("DNS:kubernetes,IP:{VIP}"));
    let wait_for_chains = |chains: &[&str]| {
        node.wait_for_some(&chains.join(", "), || {
            Some(explain(node)).filter(|report| report.chains() == chains)
        })
    };
    put_serving_certificate(node, &names, 5);
    wait_for_chains(&["cert-expiring"])
        .assert_errors(&[])
        .find("cert-expiring: expires in")
        .says(&["CN=kube-apiserver", "kubeadm certs renew apiserver"]);

    put_serving_certificate(node, &names, -1);
    put_client_certificate(node, ADMIN_CONF, ADMINISTRATOR, -1);
    node.wait_for("the expired certificate to be served", || {
        !cluster.vip_works()
    });
    wait_for_chains(&["cert-expiring"]).assert_errors(&["cert-expiring"]);
    Scene::in_cluster(cluster, 0).vip_test(|scene| client_is_admitted(scene, ADMIN_CONF))
}

/// Whether the API serves a client with this kubeconfig, and knows it.
fn client_is_admitted(scene: &Scene, kubeconfig: &str) -> bool {
    let kubectl = format!("kubectl --kubeconfig {kubeconfig} --request-timeout 5s get --raw /api");
    scene
        .node()
        .sh(&format!("PATH=$PATH:/usr/local/bin {kubectl} || true"))
        .contains("APIVersions")
}

fn with_expired(kubeconfig: &'static str, subject: &str) -> Scene {
    let cluster = kubeadm_cluster(&[]).start();
    put_client_certificate(&cluster.nodes[0], kubeconfig, subject, -1);
    Scene::in_cluster(cluster, 0).vip_test(move |scene| client_is_admitted(scene, kubeconfig))
}

fn admin_conf_has_expired() -> Scene {
    with_expired(ADMIN_CONF, ADMINISTRATOR)
}

fn kubelet_conf_has_expired() -> Scene {
    with_expired(
        "/etc/kubernetes/kubelet.conf",
        "/O=system:nodes/CN=system:node:cp1",
    )
}

fn kubelet_conf_has_expired_on_another_port() -> Scene {
    let (cluster, file) = (kubeadm_cluster(&[]), "/etc/kubernetes/kubelet.conf");
    let node = &cluster.nodes[0];
    put_client_certificate(node, file, "/O=system:nodes/CN=system:node:cp1", -1);
    node.edit(file, ":6443", ":7443");
    node.write(
        "/etc/kubernetes/manifests/kube-apiserver.yaml",
        "metadata: {name: kube-apiserver}\nspec: {containers: [{command: [kube-apiserver, --etcd-servers=http://a:2379, --secure-port=7443]}]}\n",
    );
    Scene::in_cluster(cluster, 0)
        .options(&["--root", "/"])
        .afterwards(move |scene| assert!(scene.node().read(file).contains(":7443")))
}

fn kubelet_conf_holds_its_first_certificate() -> Scene {
    let (node, subject) = (Node::new(), "/O=system:nodes/CN=system:node:cp1");
    node.write(KEEPALIVED_CONF, Cluster::config(100));
    put_client_certificate(&node, "/etc/kubernetes/kubelet.conf", subject, 5);
    node.issue_client_certificate("/var/lib/kubelet/pki/new", subject, 300);
    node.sh("cd /var/lib/kubelet/pki; cat new.crt new.key >kubelet-client-current.pem");
    Scene::on_node(node)
        .options(&["--root", "/"])
        .afterwards(|scene| {
            let kubeconfig = scene.node().read("/etc/kubernetes/kubelet.conf");
            assert_eq!(kubeconfig.matches("kubelet-client-current.pem").count(), 2);
        })
}
