//! An input for each parser, at any multiple of its usual size.
//!
//! What decides the verdict comes last in each, so a parser that stopped early would be noticed.

use apicheck::reason::Reason;
use apicheck::report::state::{State, Transition};
use apicheck_lab::CA;

use super::site::{CONFIG, ENVIRONMENT, Job, MANIFEST, Site, UNIT, check, repeat};

pub type Maker = fn(&Site, usize) -> Job;

/// Each with the largest multiple to try, within its limits. At ten times the usual size start-up
/// is still most of the cost, and would hide a quadratic parser.
pub const INPUTS: &[(&str, Maker, usize)] = &[
    ("CA bundle", bundle, 100),
    ("kubeconfig", kubeconfig, 100),
    ("`/readyz` body", readyz, 100),
    ("State file", state, 100),
    ("keepalived.conf", keepalived, 100),
    ("keepalived's log", log, 100),
    ("systemd unit", unit, 100),
    ("Environment file", environment, 100),
    ("Static-pod manifest", manifest, 30),
];

/// The flag that `explain` must find, and how it corrects it.
const TYPO: &str = "--etcd-servers=http:///127.0.0.1:2379";
const CORRECTED: &str = "http://127.0.0.1:2379";

fn bundle(site: &Site, scale: usize) -> Job {
    let path = site.write("ca.crt", &site.node.read(CA).repeat(scale));
    connects(site, "--ca", &path)
}

fn kubeconfig(site: &Site, scale: usize) -> Job {
    let real = site.node.read("/etc/kubernetes/scheduler.conf");
    let line = |key| {
        real.lines()
            .find(|line| line.contains(key))
            .expect(key)
            .trim()
    };
    let (ca, cert, key) = (
        line("certificate-authority-data"),
        line("client-certificate-data"),
        line("client-key-data"),
    );
    let text = format!(
        "clusters:\n{}users:\n{}contexts:\n{}current-context: n{}\n",
        repeat(scale, |n| format!("- name: n{n}\n  cluster:\n    {ca}\n")),
        repeat(scale, |n| format!(
            "- name: n{n}\n  user:\n    {cert}\n    {key}\n"
        )),
        repeat(scale, |n| format!(
            "- name: n{n}\n  context: {{cluster: n{n}, user: n{n}}}\n"
        )),
        scale - 1
    );
    let path = site.write("kubeconfig", &text);
    connects(site, "--kubeconfig", &path)
}

/// The check connects only once it has read its files.
fn connects(site: &Site, option: &str, path: &str) -> Job {
    let url = format!("https://{}", site.listen(drop));
    check(
        &["--no-record", "--url", &url, option, path],
        Reason::Closed,
        "accepted the connection",
    )
}

fn readyz(site: &Site, scale: usize) -> Job {
    let line = |n| format!("[-]poststarthook/hook-{n} failed: reason withheld\n");
    let body = repeat(34 * scale, line) + "[-]shutdown failed: reason withheld\n";
    let reply = format!(
        "HTTP/1.1 500 \r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let url = site.serve(reply, String::new());
    check(
        &["--no-record", "--url", &url],
        Reason::ShuttingDown,
        "HTTP 500",
    )
}

fn state(site: &Site, scale: usize) -> Job {
    let transition = |reason: Reason| Transition {
        reason: reason.id().to_owned(),
        exit: reason as u8,
        url: "https://127.0.0.1:6443/readyz".to_owned(),
        message: "nothing listens on 127.0.0.1:6443".to_owned(),
        time: 1,
    };
    let mut transitions = vec![transition(Reason::Refused); 4 * scale];
    transitions.push(transition(Reason::Overloaded));
    let state = State {
        transitions,
        ..State::default()
    };
    site.write_state(&state.render());
    site.explain(66, "overloaded")
}

fn keepalived(site: &Site, scale: usize) -> Job {
    let shipped = apicheck_lab::shipped("direct/keepalived.conf");
    let (globals, blocks) = shipped.split_at(shipped.find("vrrp_script").expect("a script"));
    let copy = |n| {
        blocks
            .replace(" apicheck", &format!(" check{n}"))
            .replace(" kubernetes", &format!(" instance{n}"))
            .replace("router_id 51", &format!("router_id {}", n + 1))
            .replace("192.0.2.100", &format!("192.0.2.{}", n + 100))
    };
    let last = "vrrp_instance last {\n track_script {\n absent\n }\n}\n";
    site.write(CONFIG, &format!("{globals}{}{last}", repeat(scale, copy)));
    site.explain(65, "absent")
}

/// A day of a busy syslog, in which the VIP moved ten times.
fn log(site: &Site, scale: usize) -> Job {
    site.write(CONFIG, &apicheck_lab::shipped("direct/keepalived.conf"));
    let start = "Jan  1 00:00:00 cp1";
    let other =
        format!("{start} kubelet[9]: I0101 00:00:00.1 9 status.go:1] Pod status is unchanged\n")
            .repeat(100);
    let keepalived = |words: &str| format!("{start} Keepalived_vrrp[7]: {words}\n");
    let moves = ["MASTER", "BACKUP"]
        .map(|state| other.clone() + &keepalived(&format!("(kubernetes) Entering {state} STATE")));
    let last = keepalived("(kubernetes) Entering FAULT STATE");
    site.write(
        "var/log/syslog",
        &(moves.concat().repeat(5 * scale) + &last),
    );
    site.explain(65, "instance-fault")
}

fn unit(site: &Site, scale: usize) -> Job {
    let flags = repeat(4 * scale, |n| {
        format!("  --feature-gates={} \\\n", gates(n))
    });
    let text = format!("[Service]\nExecStart=/usr/bin/kube-apiserver \\\n{flags}  {TYPO}\n");
    site.write(UNIT, &text);
    site.explain(65, CORRECTED)
}

fn environment(site: &Site, scale: usize) -> Job {
    let variable = |n| format!("# Gates\nOPTIONS_{n}=\"--feature-gates={}\"\n", gates(n));
    let text = repeat(4 * scale, variable) + &format!("ETCD=\"{TYPO}\"\n");
    site.write(ENVIRONMENT, &text);
    let service =
        format!("EnvironmentFile=/{ENVIRONMENT}\nExecStart=/usr/bin/kube-apiserver $ETCD");
    site.write(UNIT, &format!("[Service]\n{service}\n"));
    site.explain(65, CORRECTED)
}

fn manifest(site: &Site, scale: usize) -> Job {
    let text = format!(
        "kind: Pod\nmetadata:\n  annotations:\n{}spec:\n  containers:\n  - name: kube-apiserver\n    \
         command:\n    - kube-apiserver\n{}    - {TYPO}\n",
        repeat(90 * scale, |n| format!("    example.org/key-{n}: value\n")),
        repeat(4 * scale, |n| format!(
            "    - --feature-gates={}\n",
            gates(n)
        )),
    );
    site.write(MANIFEST, &text);
    site.explain(65, CORRECTED)
}

/// A value of some 200 bytes.
fn gates(n: usize) -> String {
    repeat(10, |gate| format!("Feature{n}Gate{gate}=true,")) + "Last=true"
}
