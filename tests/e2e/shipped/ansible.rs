//! The shipped playbook, run on a node whose keepalived still has a curl script.

use std::env::consts::ARCH;
use std::fs;
use std::process::Command;

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Node, Output, VIP, binary, program};

use super::in_tree;

const TEMPLATE: &str = "/opt/ansible/keepalived.conf.j2";

/// The node has no systemd. It notes each reload, and can be told to fail one.
const RELOAD: &str = r#"#!/bin/sh
echo reload >>/run/reloads
if rm /run/fail-reload 2>/dev/null; then exit 1; fi
kill -HUP "$(cat /run/keepalived.pid)"
"#;

#[test]
fn the_role_changes_a_node_only_to_something_proven() {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let good = fs::read_to_string(in_tree("keepalived/direct/keepalived.conf")).unwrap();
    let old = good.replace(&format!("{APICHECK} "), "/etc/keepalived/check.sh ");
    let curl = "#!/bin/sh\nexec curl -sfk https://127.0.0.1:6443/readyz\n";
    node.install("/etc/keepalived/check.sh", 0o755, curl);
    node.sh(
        "rm -r /usr/libexec/keepalived; rm -rf /usr/bin/apicheck /etc/tmpfiles.d/apicheck.conf",
    );
    let _keepalived = node.keepalived(&old);
    node.wait_for("the VIP", || node.holds(VIP));
    node.sh("cd /etc/keepalived; install -m 640 keepalived.conf real.conf; ln -sf real.conf keepalived.conf");
    node.install("/opt/ansible/reload", 0o755, RELOAD);
    node.write("/run/reloads", "");
    offer_binary(&node, &fs::read(binary()).unwrap());

    // A config that fails its proof. The second host is never reached.
    let before = snapshot(&node);
    node.write(
        TEMPLATE,
        good.replace(CA, "/etc/kubernetes/pki/etcd/ca.crt"),
    );
    let run = play(&node, &["first", "second"]);
    assert_failed(&run, "tls-untrusted");
    assert!(!run.stdout.contains("[second]"), "{run}");
    assert_eq!(snapshot(&node), before);
    assert_eq!(reloads(&node), 0);

    // A good one, which keepalived then really runs.
    node.write(TEMPLATE, &good);
    play(&node, &["first"]).success();
    assert_eq!(node.read(KEEPALIVED_CONF), good);
    let real = node.sh("cd /etc/keepalived; readlink keepalived.conf; stat -c %a real.conf; ls -A");
    assert_eq!(
        real,
        "real.conf\n640\ncheck.sh\nkeepalived.conf\nreal.conf\n"
    );
    assert_eq!(reloads(&node), 1);
    node.wait_for("keepalived to run apicheck", || {
        node.path("/run/apicheck/apiserver.state").exists()
    });
    node.sh("/usr/bin/apicheck --version");
    assert!(node.holds(VIP));

    // The same again.
    let installed = snapshot(&node);
    let again = play(&node, &["first"]).success();
    assert!(again.contains(" changed=0 "), "{again}");
    assert_eq!(snapshot(&node), installed);

    // Another build needs no reload.
    let mut upgrade = fs::read(binary()).unwrap();
    upgrade.push(0);
    offer_binary(&node, &upgrade);
    play(&node, &["first"]).success();
    assert!(fs::read(node.path(APICHECK)).unwrap() == upgrade);
    let installed = snapshot(&node);

    // A broken binary never replaces the one in use.
    offer_binary(&node, b"#!/bin/sh\necho cut short\nexit 1\n");
    assert_failed(&play(&node, &["first"]), "cut short");
    assert_eq!(snapshot(&node), installed);
    assert_eq!(reloads(&node), 1);

    // A failure after the switch brings the old config back, and keepalived loads it.
    offer_binary(&node, &fs::read(binary()).unwrap());
    node.write(TEMPLATE, good.replace("rise 5", "rise 3"));
    node.write("/run/fail-reload", "");
    assert_failed(&play(&node, &["first"]), "The old files are back");
    assert_eq!(snapshot(&node), installed);
    assert_eq!(reloads(&node), 3);
    assert!(node.holds(VIP));

    // The config names a binary that is not there, so keepalived has dropped the script.
    node.write(TEMPLATE, &good);
    node.sh("rm /usr/libexec/keepalived/apicheck; /opt/ansible/reload");
    node.wait_for_syslog("Disabling track script apicheck");
    node.sh("rm -r /run/apicheck");
    play(&node, &["first"]).success();
    assert_eq!(reloads(&node), 5);
}

fn offer_binary(node: &Node, contents: &[u8]) {
    node.write(
        &format!("/opt/ansible/apicheck-{ARCH}-unknown-linux-musl"),
        contents,
    );
}

/// Runs the playbook on the node itself, under each of these inventory names.
fn play(node: &Node, hosts: &[&str]) -> Output {
    let inventory = format!("[keepalived]\n{}\n", hosts.join("\n"));
    node.write("/opt/ansible/hosts", inventory);
    let variables = serde_json::json!({
        "ansible_become": false,
        "ansible_connection": "local",
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
        "apicheck_dist": "/opt/ansible",
        "apicheck_keepalived_template": TEMPLATE,
        "apicheck_reload_command": ["/opt/ansible/reload"],
    });
    let mut playbook = Command::new(program("ansible-playbook"));
    playbook.env_clear().envs([
        ("ANSIBLE_PIPELINING", "1"),
        ("ANSIBLE_REMOTE_TMP", "/run/ansible"),
        ("HOME", "/opt/ansible"),
        ("LC_ALL", "C.UTF-8"),
        ("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"),
    ]);
    playbook.args(["-i", "/opt/ansible/hosts", "-e", &variables.to_string()]);
    node.run(playbook.arg(in_tree("contrib/ansible/playbook.yml")))
}

#[track_caller]
pub(super) fn assert_failed(run: &Output, cause: &str) {
    assert_eq!(run.code, 2, "{run}");
    let (_, last_task) = run
        .stdout
        .rsplit_once("Stop the rollout]")
        .expect(&run.stdout);
    assert!(last_task.contains(cause), "{run}");
}

fn reloads(node: &Node) -> usize {
    node.read("/run/reloads").lines().count()
}

/// The name, mode, owner, time and contents of all that the role may touch.
fn snapshot(node: &Node) -> String {
    node.sh("find /etc/keepalived /etc/tmpfiles.d/apicheck.conf /usr/libexec/keepalived /usr/bin/apicheck \
                 -printf '%p %m %u\\n' -type f -printf '%p %T@\\n' -exec cksum {} ';' 2>/dev/null | sort
             find /run -maxdepth 1 -name apicheck")
}
