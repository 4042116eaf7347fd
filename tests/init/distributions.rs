//! Address, CA and identity for each way of installing Kubernetes.

use apicheck_support::{Authority, Pair};

use crate::node::Node;

const LOOPBACK: &str = "--url https://127.0.0.1:6443/readyz";
const IDENTITY: &str = "--cert /etc/apicheck/client.crt --key /etc/apicheck/client.key";

fn manifest(flags: &[&str]) -> String {
    format!(
        "{{metadata: {{name: kube-apiserver}}, spec: {{containers: [{{name: kube-apiserver, \
         command: [kube-apiserver, '--authorization-mode=Node,RBAC', {}], \
         volumeMounts: [{{name: a, mountPath: /pki}}]}}], \
         volumes: [{{name: a, hostPath: {{path: /etc/kubernetes/pki}}}}]}}}}",
        flags.join(", ")
    )
}

#[test]
fn a_node_before_kubeadm_gets_the_block_that_will_work_after_it() {
    let printed = Node::new().init(&["--vip", "192.0.2.100"]);
    let expected = "\
vrrp_script apicheck {
    script \"/usr/libexec/keepalived/apicheck --url https://127.0.0.1:6443/readyz --ca /etc/kubernetes/pki/ca.crt --retry --timeout 3500ms\"
    user root
    interval 1
    timeout 4
    fall 1
    rise 5
    weight -100
}

# This part goes inside the vrrp_instance.
version 3
advert_int 0.3
higher_prio_send_advert true
notify_backup \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root
notify_fault \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root
notify_stop \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root
track_script {
    apicheck
}
";
    assert_eq!(printed.block, expected);
    assert!(
        printed.remarks.contains("ca.crt does not exist yet"),
        "{}",
        printed.remarks
    );
}

#[test]
fn kubeadms_manifest_decides_port_ca_and_identity() {
    let node = Node::new();
    let options = |extra: &str| {
        let flags = [
            "--client-ca-file=/pki/ca.crt",
            "--tls-cert-file=/pki/apiserver.crt",
            extra,
        ];
        node.write(
            "/etc/kubernetes/manifests/kube-apiserver.yaml",
            manifest(&flags),
        );
        node.init(&[]).options()
    };
    let anonymous = format!("{LOOPBACK} --ca /etc/kubernetes/pki/ca.crt");
    let identified = format!("{anonymous} {IDENTITY}");
    assert_eq!(
        options("--secure-port=8443"),
        anonymous.replace("6443", "8443")
    );
    assert_eq!(options("--anonymous-auth=false"), identified);
    assert_eq!(options("--authorization-mode=AlwaysAllow"), identified);
    for (path, expected) in [("/readyz", &anonymous), ("/livez", &identified)] {
        let config = format!("anonymous:\n  enabled: true\n  conditions:\n  - path: {path}\n");
        node.write("/etc/kubernetes/pki/auth.yaml", config);
        assert_eq!(options("--authentication-config=/pki/auth.yaml"), *expected);
    }
}

#[test]
fn k3s_is_asked_on_its_own_port_with_its_server_ca() {
    let node = Node::new();
    node.service("k3s", "/usr/local/bin/k3s \\\n server \\\n");
    let printed = node.init(&[]);
    let tls = "/var/lib/rancher/k3s/server/tls";
    assert_eq!(
        printed.options(),
        format!("{LOOPBACK} --ca {tls}/server-ca.crt {IDENTITY}")
    );
    let signer = format!("-CA {tls}/client-ca.crt -CAkey {tls}/client-ca.key");
    assert!(printed.to_paste("a certificate").contains(&signer));

    node.service(
        "k3s",
        "/usr/local/bin/k3s server\nEnvironment=K3S_DATA_DIR=/env",
    );
    let options = node.init(&[]).options();
    assert!(options.contains("--ca /env/server/tls/"), "{options}");

    node.write(
        "/etc/rancher/k3s/config.yaml",
        "https-listen-port: 7443\ndata-dir: /old\n",
    );
    node.write(
        "/etc/rancher/k3s/config.yaml.d/a.yaml",
        "kube-apiserver-arg+:\n- anonymous-auth=true\n",
    );
    node.service("k3s", "/usr/local/bin/k3s server '--data-dir' '/srv/k3s'");
    let expected = "--url https://127.0.0.1:7443/readyz --ca /srv/k3s/server/tls/server-ca.crt";
    assert_eq!(node.init(&[]).options(), expected);

    // Without the `+`, the later list replaces the one that allowed anonymous requests.
    node.write(
        "/etc/rancher/k3s/config.yaml.d/b.yaml",
        "kube-apiserver-arg:\n- v=2\n",
    );
    assert_eq!(node.init(&[]).options(), format!("{expected} {IDENTITY}"));
}

#[test]
fn rke2_is_known_before_and_after_it_writes_its_manifest() {
    let node = Node::new();
    let tls = "/var/lib/rancher/rke2/server/tls";
    let supervisor = "--url https://127.0.0.1:9345/ping";
    let expected = format!("{LOOPBACK} {supervisor} --ca {tls}/server-ca.crt {IDENTITY}");
    node.write("/etc/rancher/rke2/config.yaml", "token: hunter2\n");
    let printed = node.init(&[]);
    assert_eq!(printed.options(), expected);
    assert!(printed.remarks.contains("runs RKE2") && !printed.remarks.contains("hunter2"));

    let flags = [
        &*format!("--client-ca-file={tls}/client-ca.crt"),
        &format!("--tls-cert-file={tls}/serving-kube-apiserver.crt"),
        "--anonymous-auth=false",
        "--secure-port=6444",
    ];
    node.write(
        "/var/lib/rancher/rke2/agent/pod-manifests/kube-apiserver.yaml",
        manifest(&flags),
    );
    assert_eq!(node.init(&[]).options(), expected.replace("6443", "6444"));
}

#[test]
fn k0s_follows_its_cluster_config() {
    let node = Node::new();
    node.service(
        "k0scontroller",
        "/usr/local/bin/k0s controller --config=/etc/cluster.yaml",
    );
    assert_eq!(
        node.init(&[]).options(),
        format!("{LOOPBACK} --ca /var/lib/k0s/pki/ca.crt {IDENTITY}")
    );
    let api = "{address: 10.0.0.5, onlyBindToAddress: true, port: 7443, extraArgs: {anonymous-auth: 'true'}}";
    node.write("/etc/cluster.yaml", format!("spec:\n  api: {api}\n"));
    let expected =
        "--url https://10.0.0.5:7443/readyz --ca /var/lib/k0s/pki/ca.crt --server-name kubernetes";
    assert_eq!(node.init(&[]).options(), expected);
}

#[test]
fn microk8s_needs_a_certificate_until_rbac_is_on() {
    let node = Node::new();
    let path = "/var/snap/microk8s/current/args/kube-apiserver";
    let arguments =
        "--client-ca-file=${SNAP_DATA}/certs/ca.crt\n# --secure-port=1\n--secure-port=16443\n";
    let anonymous =
        "--url https://127.0.0.1:16443/readyz --ca /var/snap/microk8s/current/certs/ca.crt";
    node.write(
        path,
        format!("{arguments}--authorization-mode=AlwaysAllow\n"),
    );
    let printed = node.init(&[]);
    assert_eq!(printed.options(), format!("{anonymous} {IDENTITY}"));
    assert!(
        printed
            .remarks
            .contains("every certificate may do everything")
    );
    node.write(
        path,
        format!("{arguments}--authorization-mode='RBAC,Node'\n"),
    );
    assert_eq!(node.init(&[]).options(), anonymous);
}

#[test]
fn kubeasz_is_asked_on_the_nodes_address_and_not_through_its_balancer() {
    let (node, ca) = (Node::new(), Authority::new("ca"));
    node.service(
        "kube-apiserver",
        "/opt/kube/bin/kube-apiserver --anonymous-auth=false --authorization-mode=Node,RBAC \
         --bind-address=10.0.0.5 --client-ca-file=/ssl/ca.pem --tls-cert-file=/ssl/kubernetes.pem",
    );
    let nginx = "stream { upstream b { server 10.0.0.5:6443; server 10.0.0.6:6443; }\n\
                 server { listen 127.0.0.1:6443; proxy_pass b; } }";
    node.write("/etc/kube-lb/conf/kube-lb.conf", nginx);
    node.write("/ssl/ca.pem", ca.pem());
    node.write(
        "/ssl/kubernetes.pem",
        ca.issue("k", &["10.0.0.5"], -1..9).certificate,
    );
    let printed = node.init(&[]);
    assert_eq!(
        printed.options(),
        format!("--url https://10.0.0.5:6443/readyz --ca /ssl/ca.pem {IDENTITY}")
    );
    assert!(
        printed.remarks.contains("avoids loopback"),
        "{}",
        printed.remarks
    );
    assert!(
        printed
            .to_paste("a certificate")
            .contains("-CAkey /ssl/ca-key.pem")
    );
    let through = printed.config(101).replace("10.0.0.5", "127.0.0.1");
    assert_eq!(node.objections(&through, &[]), ["script-false-healthy"]);
}

#[test]
fn the_ca_is_the_one_that_signed_the_server_and_the_name_one_that_it_has() {
    let (node, servers) = (Node::new(), Authority::new("servers"));
    node.service(
        "api",
        "/bin/kube-apiserver --authorization-mode=RBAC --bind-address=fd00::5 \
         '--client-ca-file=/my ssl/clients.crt' '--tls-cert-file=/my ssl/api.crt'",
    );
    node.write("/my ssl/clients.crt", Authority::new("clients").pem());
    node.write(
        "/my ssl/api.crt",
        servers
            .issue("api", &["*.example", "api.example"], -1..9)
            .certificate,
    );
    let printed = node.init(&[]);
    assert!(
        printed.options().contains("--ca /etc/apicheck/ca.crt")
            && printed.remarks.contains("copy it to")
    );
    node.write("/my ssl/servers.crt", servers.pem());
    let expected = "--url 'https://[fd00::5]:6443/readyz' --ca '/my ssl/servers.crt' --server-name api.example";
    assert_eq!(node.init(&[]).options(), expected);
    // The check skips a damaged block, as kubectl does.
    let damaged = "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n";
    node.write("/my ssl/servers.crt", format!("{damaged}{}", servers.pem()));
    assert_eq!(node.init(&[]).options(), expected);
}

#[test]
fn settings_that_no_block_could_hold_are_refused() {
    let node = Node::new();
    let long = format!("--tls-cert-file=/{}", "a/".repeat(500));
    for (flag, why) in [
        (
            "--bind-address=cp1",
            "--bind-address or --secure-port is not valid",
        ),
        (
            "--tls-cert-file=/a#b\\x1b",
            "`/a#b\\u001b`. Use a name with only letters",
        ),
        (&long, "shorter paths"),
    ] {
        node.service("kube-apiserver", &format!("/bin/kube-apiserver {flag}"));
        let output = node.run("init", &[]);
        assert_eq!((output.code, output.stdout.len()), (65, 0));
        assert!(output.stderr.contains(why), "{output:?}");
    }
}

#[test]
fn a_client_certificate_that_will_not_do_gets_the_recipe_again() {
    let (node, ca) = (Node::new(), Authority::new("kubernetes"));
    let flags = [
        "--client-ca-file=/pki/ca.crt",
        "--tls-cert-file=/pki/apiserver.crt",
        "--anonymous-auth=false",
    ];
    node.write(
        "/etc/kubernetes/manifests/kube-apiserver.yaml",
        manifest(&flags),
    );
    node.write("/etc/kubernetes/pki/ca.crt", ca.pem());
    let remarks_with = |pair: Pair| {
        node.write("/etc/apicheck/client.crt", pair.certificate);
        node.write("/etc/apicheck/client.key", pair.key);
        node.print(&[])
    };
    for (pair, fault) in [
        (ca.issue("apicheck", &[], -9..-2), "has expired"),
        (ca.issue("apicheck", &[], -9..5), "expires soon"),
        (
            Authority::new("old").client("apicheck"),
            "is from another CA",
        ),
    ] {
        assert!(remarks_with(pair).to_paste(fault).contains("openssl x509"));
    }
    let printed = remarks_with(ca.issue("apicheck", &[], -9..90));
    assert!(!printed.remarks.contains("openssl"), "{}", printed.remarks);
}

#[test]
fn a_variable_names_the_config_and_only_k3s_binds_its_address() {
    for (unit, variable, url) in [
        (
            "k3s",
            "K3S_CONFIG_FILE",
            "--url https://10.0.0.5:6443/readyz",
        ),
        ("rke2-server", "RKE2_CONFIG_FILE", LOOPBACK),
    ] {
        let node = Node::new();
        node.service(unit, &format!("/usr/local/bin/{unit} server --config /etc/unread.yaml\nEnvironment={variable}=/etc/cluster.yaml"));
        node.write(
            "/etc/cluster.yaml",
            "bind-address: 10.0.0.5\ndata-dir: /data\n",
        );
        let options = node.init(&[]).options();
        assert!(
            options.starts_with(url) && options.contains("--ca /data/server/tls/"),
            "{options}"
        );
    }
}
