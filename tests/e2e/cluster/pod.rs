//! The static pod, with its manifest acted out as a container runtime would: its own root and
//! process ids, the node's network, only the manifest's mounts and capabilities, and no `/dev/log`.

use std::process::Command;

use apicheck::format::yaml;
use apicheck_lab::{Daemon, KEEPALIVED_CONF, Network, Node, shipped, wait_for_vip};

use super::failover::{Member, assert_explain_is_content, assert_serves_through_vip};
use super::verdict;

/// The image is the node's `/usr`, less apicheck, and an `/etc` with only accounts and libraries.
const IMAGE: &str = "
    mkdir /run/pod; mount -t tmpfs -o mode=755 tmpfs /run/pod; cd /run/pod
    mkdir dev etc old proc run usr var; mkdir -m 1777 tmp; ln -s /run var/run
    mount --bind /usr usr; mount -t tmpfs -o mode=755 tmpfs usr/libexec
    for top in bin lib lib64 sbin; do
        if [ -L /$top ]; then cp -P /$top .
        elif [ -d /$top ]; then mkdir $top; mount --bind /$top $top; fi
    done
    cp /etc/passwd /etc/group /etc/ld.so.cache etc
    cp -a /dev/null /dev/urandom dev
    mount -t proc proc proc
";

/// What containerd grants before the manifest adds anything.
const DEFAULT_CAPABILITIES: &str = "+chown,+dac_override,+fowner,+fsetid,+kill,+mknod,\
    +net_bind_service,+net_raw,+setfcap,+setgid,+setpcap,+setuid,+sys_chroot,+audit_write";

#[test]
fn the_static_pod_fails_over_and_logs_without_syslog() {
    let network = Network::new();
    let mut members = [1, 2].map(|number| Member::start(&network, number));
    let [first, second] = &members.each_ref().map(|member| member.node.clone());
    // Its apiserver has not been started yet.
    let third = &network.node(3);
    third.install_pki();
    let nodes = [first, second, third];
    let [mut pod, _second, _third] = nodes.map(start_pod);
    pod.wait_until("the VIP", || first.holds(apicheck_lab::VIP));
    wait_for_vip(first, &nodes);
    assert_explain_is_content(first);
    // Every node of the lab gets cp1's kubeconfigs.
    second.sh("sed -i s/192.0.2.11:/192.0.2.12:/ /etc/kubernetes/*.conf");
    assert_explain_is_content(second);

    members[0].apiserver.kill();
    wait_for_vip(second, &nodes);
    assert_serves_through_vip(third, 6443);
    first.wait_for("the reason in the pod's log", || {
        pod.log().contains(&verdict("refused"))
    });
    assert!(
        first
            .read("/run/apicheck/apiserver.state")
            .contains("refused")
    );

    members[0].apiserver.restart();
    wait_for_vip(first, &nodes);
    first.wait_for("the recovery in the pod's log", || {
        pod.log().contains("RECOVERED")
    });
    assert_eq!(first.syslog(), [""; 0], "the pod reached the node's syslog");
}

/// Starts the shipped static pod.
pub fn start_pod(node: &Node) -> Daemon {
    node.write(KEEPALIVED_CONF, node.adopt_shipped_config("static-pod"));
    let text = shipped("static-pod/keepalived.yaml");
    node.write("/etc/kubernetes/manifests/keepalived.yaml", &text);
    let manifest = yaml::parse(&text).unwrap();
    let spec = at(&manifest, &["spec"]);
    assert_eq!(spec.text("hostNetwork"), Some("true"));
    let container = &at(spec, &["containers"]).items()[0];

    let mounts = at(container, &["volumeMounts"]).items().iter();
    let mounts: String = mounts.map(|mount| bind(spec, mount)).collect();
    let added = words(at(container, &["securityContext", "capabilities", "add"]));
    let script = format!(
        "umask 022; {IMAGE} {mounts}
         pivot_root . old; umount -l /old
         exec setpriv --bounding-set=-all,{DEFAULT_CAPABILITIES},+{} \"$@\"",
        added.join(",+").to_lowercase()
    );

    // A runtime reads a container's output from a pipe.
    let runtime = "unshare --mount --pid --fork \"$@\" 2>&1 | cat";
    let mut command = Command::new("sh");
    command
        .env_clear()
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    command.args(["-c", runtime, "runtime", "sh", "-ec", &script, "init"]);
    command.args(words(at(container, &["command"])));
    node.spawn(command)
}

/// The shell commands that make one of the container's `volumeMounts`.
fn bind(spec: &yaml::Node, mount: &yaml::Node) -> String {
    let mut volumes = at(spec, &["volumes"]).items().iter();
    let volume = volumes.find(|volume| volume.text("name") == mount.text("name"));
    let host_path = at(volume.expect("a volume for each mount"), &["hostPath"]);
    let source = host_path.text("path").unwrap();
    let target = format!(".{}", mount.text("mountPath").unwrap());
    let make = match host_path.text("type") {
        Some("File") => "install -D /dev/null",
        _ => "mkdir -p",
    };
    let mode = match mount.text("readOnly") {
        Some("true") => "ro",
        _ => "rw",
    };
    format!("{make} {target}; mount --bind -o {mode} {source} {target}\n")
}

fn at<'a>(node: &'a yaml::Node, keys: &[&str]) -> &'a yaml::Node {
    keys.iter().fold(node, |node, key| {
        node.get(key).unwrap_or_else(|| panic!("no {key}"))
    })
}

fn words(list: &yaml::Node) -> Vec<&str> {
    list.items().iter().filter_map(yaml::Node::as_str).collect()
}
