//! The clients' path where it must raise no alarm, or only a warning. `fixes` has the outages.

mod balancers;
mod endpoints;

use apicheck_lab::{CA, Cluster, KEEPALIVED_CONF, Node, program_release};
use apicheck_support::Report;

pub const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";
pub const HAPROXY_CFG: &str = "/etc/haproxy/haproxy.cfg";
pub const NGINX_CONF: &str = "/etc/nginx/nginx.conf";

pub fn explain(node: &Node) -> Report {
    node.explain(&["--listen", "0"])
}

/// One node with a real apiserver, kubeadm and kubectl.
pub fn kubeadm_cluster(flags: &[&str]) -> Cluster {
    let cluster = Cluster::with_apiservers(1, flags);
    cluster.nodes[0].install_program("kubeadm");
    cluster.nodes[0].install_program("kubectl");
    cluster
}

/// Replaces the check with a search for haproxy's process.
pub fn check_by_process(node: &Node) {
    node.sh(&format!(
        "sed -i 's|script \".*|script \"/usr/bin/pgrep -x haproxy\"|' {KEEPALIVED_CONF}"
    ));
}

/// Like [`Cluster::behind_haproxy`], with nginx, for two nodes.
pub fn behind_nginx(mut cluster: Cluster) -> Cluster {
    cluster.port = 8443;
    for node in &cluster.nodes {
        install_nginx(node);
        node.write(NGINX_CONF, NGINX);
        node.write("/etc/systemd/system/nginx.service", NGINX_UNIT);
        node.define_service("nginx", "exec nginx -g 'daemon off;'");
        node.edit(
            KEEPALIVED_CONF,
            &format!("--ca {CA}"),
            &format!("--ca {CA} --url https://127.0.0.1:8443"),
        );
        node.edit(ADMIN_CONF, ":6443", ":8443");
        node.systemctl("enable --now nginx");
    }
    cluster
}

/// Moves nginx and its libraries out of the cache, since `explain` runs it as nobody.
fn install_nginx(node: &Node) {
    let nginx = program_release("nginx", "1.26");
    node.sh(&format!(
        r#"cd "$(dirname {})/.."; PATH=$PATH:$PWD/../bin
           install -d /opt/nginx /var/log/nginx
           cp bin/nginx /usr/local/sbin
           cp root/usr/lib/nginx/modules/ngx_stream_module.so /opt/nginx
           "$(patchelf --print-interpreter bin/nginx)" --list bin/nginx |
               grep -o "$PWD/[^ ]*" | sort -u | xargs cp -t /opt/nginx
           patchelf --force-rpath --set-rpath /opt/nginx \
               --set-interpreter /opt/nginx/ld-linux* /usr/local/sbin/nginx"#,
        nginx.display(),
    ));
}

const NGINX: &str = "\
load_module /opt/nginx/ngx_stream_module.so;
error_log /var/log/nginx/error.log;
pid /run/nginx.pid;
events {}
stream {
    upstream apiservers {
        least_conn;
        server 192.0.2.11:6443;
        server 192.0.2.12:6443;
    }
    server {
        listen 8443;
        proxy_pass apiservers;
    }
}
";

const NGINX_UNIT: &str = "\
[Service]
ExecStart=/usr/local/sbin/nginx -g 'daemon off;'
[Install]
WantedBy=multi-user.target
";

/// Gives a real apiserver a certificate for these names. With `days` negative, it has expired.
pub fn put_serving_certificate(node: &Node, names: &str, days: i32) {
    node.sh(&format!(
        "cd /etc/kubernetes/pki
         printf 'subjectAltName={names}\\nextendedKeyUsage=serverAuth\\n' >/run/extensions
         openssl req -new -key apiserver.key -subj /CN=kube-apiserver |
         openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial $$ -days {days} \
             -extfile /run/extensions -out new.crt
         mv new.crt apiserver.crt"
    ));
}

/// Replaces the identity in one of kubeadm's kubeconfigs.
pub fn put_client_certificate(node: &Node, kubeconfig: &str, subject: &str, days: i32) {
    node.install_pki();
    // kubeadm renews only a certificate that states its usage, as its own do.
    node.sh(&format!(
        "cd /etc/kubernetes/pki
         echo extendedKeyUsage=clientAuth >/run/extensions
         openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -keyout /run/client.key -subj '{subject}' |
         openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial $$ -days {days} \
             -extfile /run/extensions -out /run/client.crt
         sed -i -e \"s|\\(client-certificate-data:\\).*|\\1 $(base64 -w0 /run/client.crt)|\" \
                -e \"s|\\(client-key-data:\\).*|\\1 $(base64 -w0 /run/client.key)|\" {kubeconfig}"
    ));
}
