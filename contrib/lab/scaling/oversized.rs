//! Inputs past each stated limit. Most would not fit under the memory cap if they were read whole.

use apicheck::reason::Reason;
use apicheck_lab::CA;

use super::MEMORY_CAP;
use super::site::{CONFIG, ENVIRONMENT, Job, MANIFEST, Site, UNIT, check, repeat};

pub type Maker = fn(&Site) -> Job;

/// How a refusal says that it is one.
const SAYS: &str = "limit";

pub const INPUTS: &[(&str, Maker)] = &[
    ("CA bundle of 64 MiB", |site| {
        credential(site, "--ca", &huge(&site.node.read(CA)))
    }),
    ("Token of 64 MiB", |site| {
        let ca = site.write("ca.crt", &site.node.read(CA));
        let token = site.write("token", &huge("token"));
        let arguments = ["--no-record", "--ca", &ca, "--token-file", &token];
        check(&arguments, Reason::FileInvalid, SAYS)
    }),
    ("kubeconfig of 64 MiB", |site| {
        credential(site, "--kubeconfig", &huge("- name: x\n"))
    }),
    ("kubeconfig with a million values", |site| {
        let text = format!("users: [{}]", "x,".repeat(1_000_000));
        yaml(site, &text)
    }),
    ("The same as JSON", |site| {
        yaml(
            site,
            &format!("{{\"users\":[{}0]}}", "0,".repeat(1_000_000)),
        )
    }),
    ("kubeconfig nested 500,000 deep", |site| {
        yaml(site, &"- ".repeat(500_000))
    }),
    ("kubeconfig whose aliases double 40 times", |site| {
        let level = |n| format!("k{0}: &a{0} [*a{n}, *a{n}]\n", n + 1);
        yaml(site, &format!("k: &a0 x\n{}", repeat(40, level)))
    }),
    ("State file of 64 MiB", |site| {
        site.write_state(&huge("{}\n"));
        site.explain(66, SAYS)
    }),
    ("Endless reply headers", |site| {
        reply(site, "HTTP/1.1 200 OK\r\nPadding: ", &"x".repeat(4096))
    }),
    ("Endless reply body", |site| {
        reply(site, "HTTP/1.1 200 OK\r\n\r\n", &"[+]ping ok\n".repeat(400))
    }),
    ("keepalived.conf of 64 MiB", |site| {
        keepalived(site, &huge("# A comment\n"))
    }),
    ("keepalived.conf that includes itself", |site| {
        site.write(CONFIG, "include keepalived.conf\n");
        site.explain(65, "leads back")
    }),
    ("keepalived.conf with `~SEQ` to a billion", |site| {
        keepalived(site, "~SEQ(N, 1, 1000000000) $LAST=${N}\n")
    }),
    ("keepalived.conf with 100,000 scripts", |site| {
        keepalived(
            site,
            &repeat(100_000, |n| format!("vrrp_script s{n} {{\nscript /s\n}}\n")),
        )
    }),
    ("Log of 64 MiB", |site| {
        site.write(CONFIG, &apicheck_lab::shipped("direct/keepalived.conf"));
        let last = "Jan  1 00:00:00 cp1 Keepalived_vrrp[7]: (kubernetes) Entering FAULT STATE\n";
        site.write(
            "var/log/syslog",
            &(huge("Jan  1 00:00:00 cp1 cron[9]: a line of another program\n") + last),
        );
        // Only its end is read.
        site.explain(65, "instance-fault")
    }),
    ("systemd unit of 64 MiB", |site| {
        control_plane(site, UNIT, &huge("[Service]\n"))
    }),
    ("Environment file of 64 MiB", |site| {
        environment(site, "$A", &huge("A=b\n"))
    }),
    ("`ExecStart` that expands to 1 GB", |site| {
        environment(
            site,
            &"$A ".repeat(10_000),
            &format!("A=--audit-log-path=/{}\n", "x".repeat(100_000)),
        )
    }),
    ("Static-pod manifest of 64 MiB", |site| {
        control_plane(site, MANIFEST, &huge("- name: x\n"))
    }),
];

fn huge(text: &str) -> String {
    text.repeat(2 * MEMORY_CAP / text.len())
}

fn credential(site: &Site, option: &str, text: &str) -> Job {
    let path = site.write("credential", text);
    check(&["--no-record", option, &path], Reason::FileInvalid, SAYS)
}

fn yaml(site: &Site, text: &str) -> Job {
    Job {
        says: "more than",
        ..credential(site, "--kubeconfig", text)
    }
}

fn reply(site: &Site, start: &str, endlessly: &str) -> Job {
    let url = site.serve(start.to_owned(), endlessly.to_owned());
    check(&["--no-record", "--url", &url], Reason::BadResponse, SAYS)
}

fn keepalived(site: &Site, text: &str) -> Job {
    site.write(CONFIG, text);
    site.explain(65, SAYS)
}

fn environment(site: &Site, arguments: &str, text: &str) -> Job {
    let start = format!("ExecStart=/usr/bin/kube-apiserver {arguments}");
    site.write(
        UNIT,
        &format!("[Service]\nEnvironmentFile=/{ENVIRONMENT}\n{start}\n"),
    );
    control_plane(site, ENVIRONMENT, text)
}

/// `explain` says that it skipped the file, and goes on.
fn control_plane(site: &Site, path: &str, text: &str) -> Job {
    site.write(path, text);
    site.explain(66, SAYS)
}
