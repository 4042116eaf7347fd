//! Inputs that fill `explain`'s stated limits, each in the way that costs the most memory.

use super::site::{CONFIG, Job, Site, repeat};

pub type Filler = fn(&Site);

/// Each with a word that the report must have, which shows that the input was read.
pub const INPUTS: &[(&str, Filler, &str)] = &[
    ("1,000 scripts that name one 60 KiB file", one_file, "s999"),
    ("1,000 scripts with a 60 KiB file each", many_files, "s999"),
    (
        "A script whose variables expand 125-fold",
        expanding_script,
        "s999",
    ),
    ("1,000 commands of 31 words", long_commands, "s999"),
    (
        "1,000 instances that track 3 scripts each",
        many_instances,
        "i999",
    ),
    ("4 MiB of keepalived.conf", long_config, "no_such_keyword"),
    (
        "Three logs of 25,000 long lines",
        long_logs,
        "\"held\": true",
    ),
    (
        "100 units that expand to 128 KiB each",
        expanding_units,
        "kube0.service",
    ),
    ("Units of 40,000 words", wordy_units, "kube0.service"),
    ("64 manifests of 16 containers", many_pods, "etcd0.yaml"),
    (
        "haproxy.cfg with 4,000 servers",
        many_servers,
        "wrong-layer",
    ),
    (
        "Scripts, logs, units, pods and haproxy at once",
        everything,
        "s999",
    ),
];

const SCRIPTS: usize = 1000;
const CURL: &str = "curl -k https://localhost:6443/healthz\n";

/// JSON holds all that text does, and every script besides.
pub fn job(site: &Site, says: &'static str) -> Job {
    let mut job = site.explain(65, says);
    job.arguments.push("--json".to_owned());
    job
}

/// A sound instance, but that it tracks these scripts and one that does not exist.
fn instance(number: usize, scripts: impl Iterator<Item = usize>) -> String {
    let tracked: String = scripts.map(|script| format!("s{script}\n")).collect();
    let (link, id) = (number / 250, number % 250 + 1);
    let absent = if number == 0 { "absent\n" } else { "" };
    format!(
        "vrrp_instance i{number} {{\ninterface eth{link}\nvirtual_router_id {id}\n\
         virtual_ipaddress {{\n10.{link}.{id}.1\n}}\ntrack_script {{\n{tracked}{absent}}}\n}}\n"
    )
}

fn script_blocks(count: usize, command: impl Fn(usize) -> String) -> String {
    repeat(count, |n| {
        format!(
            "vrrp_script s{n} {{\nscript \"{}\"\nweight -2\n}}\n",
            command(n)
        )
    })
}

fn tracked_scripts(site: &Site, count: usize, command: impl Fn(usize) -> String) {
    site.write(
        CONFIG,
        &(script_blocks(count, command) + &instance(0, 0..count)),
    );
}

/// The least config that has an error, so that every input ends with the same exit code.
fn small_config(site: &Site) {
    site.write_script("check", "pgrep haproxy\n");
    tracked_scripts(site, 1, |_| "/check".to_owned());
}

fn up_to_60_kib(line: &str) -> String {
    line.repeat((60 << 10) / line.len())
}

fn one_file(site: &Site) {
    site.write_script("check", &up_to_60_kib(CURL));
    tracked_scripts(site, SCRIPTS, |_| "/check".to_owned());
}

fn many_files(site: &Site) {
    for n in 0..SCRIPTS {
        site.write_script(&format!("check{n}"), &up_to_60_kib(CURL));
    }
    tracked_scripts(site, SCRIPTS, |n| format!("/check{n}"));
}

fn expanding_script(site: &Site) {
    let uses = up_to_60_kib(&format!("echo {}\n", "$A".repeat(100)));
    site.write_script("check", &format!("A={}\n{uses}", "x".repeat(250)));
    tracked_scripts(site, SCRIPTS, |_| "/check".to_owned());
}

fn long_commands(site: &Site) {
    tracked_scripts(site, SCRIPTS, |_| {
        format!("/absent{}", format!(" {}", "a".repeat(30)).repeat(30))
    });
}

fn many_instances(site: &Site) {
    site.write_script("check", "pgrep haproxy\n");
    let instances = repeat(1000, |n| {
        instance(n, (n..n + 3).map(|script| script % SCRIPTS))
    });
    site.write(
        CONFIG,
        &(script_blocks(SCRIPTS, |_| "/check".to_owned()) + &instances),
    );
}

fn long_config(site: &Site) {
    let settings = "router_id a\n".repeat(340_000);
    let instance = instance(0, 0..0);
    site.write(
        CONFIG,
        &format!("global_defs {{\n{settings}no_such_keyword\n}}\n{instance}"),
    );
}

fn long_logs(site: &Site) {
    small_config(site);
    let start = "Jan  1 00:00:00 cp1 Keepalived_vrrp[7]:";
    let failures = repeat(25_000, |n| {
        format!("{start} VRRP_Script({}{n}) failed\n", "é".repeat(400))
    });
    for name in ["syslog", "messages", "daemon.log"] {
        site.write(
            &format!("var/log/{name}"),
            &format!("{failures}{start} (i0) Entering MASTER STATE\n"),
        );
    }
}

fn write_unit(site: &Site, number: usize, service: &str) {
    site.write(
        &format!("etc/systemd/system/kube{number}.service"),
        &format!("[Service]\n{service}"),
    );
}

fn expanding_units(site: &Site) {
    small_config(site);
    site.write("etc/options", &format!("A=--v={}\n", "1".repeat(4000)));
    let service = format!(
        "EnvironmentFile=/etc/options\nExecStart=/usr/bin/kube-scheduler{}\n",
        " $A".repeat(32)
    );
    (0..100).for_each(|number| write_unit(site, number, &service));
}

fn wordy_units(site: &Site) {
    small_config(site);
    let service = format!(
        "ExecStart=/usr/bin/kube-scheduler\n{}",
        "Nice=1\n".repeat(9990)
    );
    (0..4).for_each(|number| write_unit(site, number, &service));
}

fn many_pods(site: &Site) {
    small_config(site);
    let (value, uses) = ("x".repeat(300), "$(A)".repeat(100));
    let container = format!(
        " - {{name: etcd, env: [{{name: A, value: {value}}}], command: [etcd, \"--a={uses}\"]}}\n"
    );
    for n in 0..64 {
        site.write(
            &format!("etc/kubernetes/manifests/etcd{n}.yaml"),
            &format!("spec:\n containers:\n{}", container.repeat(16)),
        );
    }
}

fn many_servers(site: &Site) {
    small_config(site);
    // Asking the apiserver is the wrong layer only once haproxy's file has been read.
    site.write_script("check", CURL);
    site.write(
        "etc/haproxy/haproxy.cfg",
        &format!(
            "listen api\nbind :8443\n{}",
            format!("server a b:6443 # {}\n", "x".repeat(230)).repeat(4000)
        ),
    );
}

/// Each input writes the config anew, so the largest comes last.
fn everything(site: &Site) {
    for fill in [
        long_logs,
        expanding_units,
        many_pods,
        many_servers,
        one_file,
    ] {
        fill(site);
    }
}
