//! Holds what `explain` says of generated scripts against what dash and bash do with them.
//!
//! `SHELL_SEED` and `SHELL_ROUNDS` choose other scripts, and more of them.

use std::env;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use apicheck_support::{Authority, Clients, Finding, Server, reply};
use fastrand::Rng;

use crate::bundle::{Bundle, CONFIG};

/// As many as one run of `explain` asks a shell about.
const SCRIPTS_PER_ROUND: usize = 16;
const FAILED_LIST: &str = "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n";

/// `U` is the URL. Each writes only to the working directory.
const PROBES: [&str; 18] = [
    "curl -sfk U",
    "curl -sfk U >/dev/null 2>&1",
    "curl -sk U",
    "curl -sk -o /dev/null U",
    "curl -sfk U | cat",
    "curl -sk U | grep -q ok",
    "curl -sk U | grep -qx ok",
    "curl -sk U | grep -qv failed",
    "curl -k U 2>&1 | grep -q curl",
    "curl -sk U >reply; grep -qx ok reply",
    "{ curl -sk U; } >reply; grep -qx ok reply",
    "[ \"$(curl -sk U)\" = ok ]",
    "[ $(curl -sk U | grep -c ok) -gt 0 ]",
    "v=$(curl -sk -o /dev/null -w '%{http_code}' U)",
    "v=$(curl -sfk U)",
    "v=`curl -sk U | wc -l`",
    "export v=$(curl -sfk U)",
    "wget -q -t1 --no-check-certificate -O /dev/null U",
];
const OTHERS: [&str; 27] = [
    "true",
    "false",
    "echo done",
    "echo $?",
    "v=$?",
    "v=1",
    "v=0",
    "v=",
    "exit",
    "exit 0",
    "exit 1",
    "exit $v",
    "exit $?",
    "[ $? -ne 0 ]",
    "[ \"$v\" = 200 ]",
    "[ $v != ok ]",
    "[ $v -ge 500 ]",
    "[ -n \"$v\" ]",
    "[ -z $v ]",
    "[ \"$v\" == ok ]",
    "[[ $v -eq 0 ]]",
    "[ -e absent ]",
    "set -e",
    "set +e",
    "set -o pipefail",
    "v=$((v + 1))",
    "trap 'exit 1' EXIT",
];
/// `A`, `B` and `C` are commands, and `F` is a new name.
const SHAPES: [&str; 19] = [
    "A\nB",
    "A && B",
    "A || B",
    "A && B || C",
    "A || { B\nC\n}",
    "! { A\n}",
    "if A\nthen B\nfi",
    "if A\nthen B\nelse C\nfi",
    "if ! { A\n}\nthen B\nfi",
    "( A\n)",
    "{ A\n} | cat",
    "v=$( A\nB\n)",
    "F() { A\n}\nF",
    "F() { A\n}\nF >reply; grep -qx ok reply",
    "F() { local v=2\nA || return 1\nB\n}\nF || C",
    "for i in 1 2; do A\ndone",
    "case $v in 200) A\n;; *) B\n;; esac",
    "v=5 true; A",
    "{ A\n} &>/dev/null",
];

fn command(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 || rng.u8(..3) == 0 {
        let all = if rng.u8(..3) == 0 {
            &PROBES[..]
        } else {
            &OTHERS
        };
        return all[rng.usize(..all.len())].replace('U', "\"$url\"");
    }
    let name = format!("f{}", rng.u32(..));
    let shape = SHAPES[rng.usize(..SHAPES.len())];
    let expand = |c| match c {
        'A' | 'B' | 'C' => command(rng, depth - 1),
        'F' => name.clone(),
        _ => c.to_string(),
    };
    shape.chars().map(expand).collect()
}

struct Script {
    shell: &'static str,
    text: String,
}

impl Script {
    fn new(rng: &mut Rng) -> Self {
        let shell = if rng.bool() { "/bin/bash" } else { "/bin/dash" };
        let options = ["", "", "set -e\n"][rng.usize(..3)];
        let probe = PROBES[rng.usize(..PROBES.len())].replace('U', "\"$url\"");
        let joint = ["\n", " || ", " && "][rng.usize(..3)];
        let (before, after) = (command(rng, 1), command(rng, 2));
        let before = if rng.bool() { &before } else { ":" };
        let mut text = format!(
            "#!{shell}\n{options}url=https://127.0.0.1:$1/readyz\nv=0\n{before}\n{probe}{joint}{after}\n"
        );
        if rng.u8(..6) == 0 {
            let lost = ["\nfi", "\n}", "\ndone", "\n)", "then", "\""][rng.usize(..6)];
            text = text.replacen(lost, " ", 1);
        }
        Self { shell, text }
    }

    /// Whether its shell exits 0, given these options before the script and this port after it.
    fn succeeds(&self, options: &[&str], port: u16) -> bool {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("check"), &self.text).unwrap();
        let mut shell = Command::new(self.shell);
        shell.args(options).args(["check", &port.to_string()]);
        shell
            .current_dir(&directory)
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        let shell = shell
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.status().unwrap().success()
    }
}

/// Each script guards an instance of its own.
fn bundle_of(scripts: &[Script]) -> Bundle {
    let (bundle, mut config) = (Bundle::new(), String::new());
    bundle.program("/bin/dash");
    for (n, script) in (1..).zip(scripts) {
        bundle.install(&path(n), 0o755, &script.text);
        config += &format!(
            "vrrp_script s{n} {{\nscript \"{} 6443\"\n}}\nvrrp_instance i{n} {{\ninterface eth0\n\
             virtual_router_id {n}\nvirtual_ipaddress {{\n192.0.2.{n}\n}}\ntrack_script {{\ns{n}\n}}\n}}\n",
            path(n)
        );
    }
    bundle.write(CONFIG, config);
    bundle
}

fn path(number: usize) -> String {
    format!("/etc/keepalived/{number}.sh")
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn what_is_said_of_a_script_is_what_its_shell_does() {
    let pair = Authority::new("ca").issue("api", &["127.0.0.1"], -1..9);
    let servers = [reply(200, "ok"), reply(500, FAILED_LIST)];
    let servers = servers.map(|answer| Server::https(&pair, Clients::Any, answer));
    let [healthy, failing] = [0, 1].map(|index| servers[index].address.port());
    // Nothing listens on the port of a client, and no other test is given it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let dead = client.local_addr().unwrap().port();

    let mut rng = Rng::with_seed(setting("SHELL_SEED", 1));
    let (mut blind, mut found, mut invalid) = (0, 0, 0);
    for _ in 0..setting("SHELL_ROUNDS", 8) {
        let scripts: Vec<_> = (0..SCRIPTS_PER_ROUND)
            .map(|_| Script::new(&mut rng))
            .collect();
        let bundle = bundle_of(&scripts);
        let (linted, read) = (
            bundle.report_with(&["--lint", "--config", CONFIG]),
            bundle.report(),
        );
        for (n, script) in (1..).zip(&scripts) {
            let is_its = |finding: &&Finding| finding.file == Some(path(n));
            let claims: Vec<_> = linted.findings.iter().filter(is_its).collect();
            let says = |words: &str| claims.iter().any(|claim| claim.message.contains(words));
            let context = format!("{}\n{claims:#?}", script.text);
            if !script.succeeds(&["-n"], dead) {
                // What follows a plain `exit` is never read.
                let has_exit = script.text.contains("exit");
                assert!(
                    says("syntax error") || says("needs bash") || has_exit,
                    "{context}"
                );
                invalid += 1;
                continue;
            }
            let mut unasked = read.findings.iter().filter(is_its);
            let is_doubted = unasked.any(|claim| claim.message.contains("syntax error"));
            assert!(!says("syntax error") && !is_doubted, "{context}");
            let passes_when_dead = script.succeeds(&[], dead);
            if says("is down") || says("cannot fail") {
                assert!(passes_when_dead, "{context}");
                found += 1;
            }
            if says("HTTP error") {
                let passes = |port| script.succeeds(&[], port);
                assert!(passes(failing) || !passes(healthy), "{context}");
            }
            blind += usize::from(passes_when_dead);
        }
    }
    println!(
        "{found} of {blind} scripts that pass with a dead server were found; {invalid} were invalid"
    );
    assert!(
        found * 3 >= blind && invalid > 0,
        "the test no longer tests much"
    );
}
