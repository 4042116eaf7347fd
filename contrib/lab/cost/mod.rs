//! `make bench`: what a run costs, beside the previous release and the other ways to ask.

mod sockets;
mod targets;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use apicheck::reason::Reason;
use apicheck_lab::{CA, Node, binary, program};

use crate::measure::{self, Sample, median, milliseconds};
use crate::{in_tree, table, trace};

const URL: &str = "https://127.0.0.1:6443/readyz";
const REFUSING_URL: &str = "https://127.0.0.1:6444/readyz";
const KUBECONFIG: &str = "/etc/kubernetes/scheduler.conf";
/// How many sockets a busy node has.
const SOCKETS: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Passing,
    Refused,
    Previous,
    CurlScript,
    OtherPeer,
    /// Shown, and held against no target.
    Aside,
}

/// The binaries that `make bench` has built.
struct Builds {
    whole: PathBuf,
    check_only: PathBuf,
    previous: PathBuf,
}

#[derive(Clone)]
struct Contender {
    name: String,
    role: Role,
    argv: Vec<String>,
}

struct Cost {
    role: Role,
    cpu_ms: f64,
    wall_ms: f64,
    rss_mib: f64,
}

/// Prints the figures. Returns whether a check costs little more than the previous release's.
pub fn run(runs: usize, others: &[PathBuf]) -> bool {
    let built =
        |name| in_tree(&env::var(name).unwrap_or_else(|_| panic!("`make bench` sets ${name}")));
    // How a file was written decides how the kernel caches it, and that shows in the CPU time.
    let copies = tempfile::tempdir().expect("a directory");
    let copy = |path: PathBuf, name: &str| {
        let copy = copies.path().join(name);
        fs::copy(&path, &copy).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        copy
    };
    let builds = Builds {
        whole: copy(binary(), "whole"),
        check_only: copy(built("CHECK_ONLY_BIN"), "check-only"),
        previous: copy(built("PREVIOUS_BIN"), "previous"),
    };
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let mut contenders = ours(&node, &builds, others);
    contenders.extend(peers(&node));
    println!(
        "Medians of {runs} runs against kube-apiserver {}; {}.\n",
        measure::release(&node.apiserver_command(&[])),
        measure::machine()
    );
    // Only the network is the node's: its overlay mounts would slow the peers' library loading.
    let quiet = node.in_network(|| measure_all(&contenders, runs));
    print("Command", &contenders, &quiet);

    contenders.retain(|contender| matches!(contender.role, Role::Passing | Role::Refused));
    let busy = node.in_network(|| sockets::beside(SOCKETS, || measure_all(&contenders, runs)));
    print(&format!("Beside {SOCKETS} sockets"), &contenders, &busy);
    targets::judge(&quiet, &busy, &builds)
}

fn print(title: &str, contenders: &[Contender], costs: &[Cost]) {
    let row = |(contender, cost): (&Contender, &Cost)| {
        vec![
            contender.name.clone(),
            format!("{:.2}", cost.cpu_ms),
            format!("{:.2}", cost.wall_ms),
            format!("{:.2}", cost.rss_mib),
        ]
    };
    let rows: Vec<_> = contenders.iter().zip(costs).map(row).collect();
    table::print(&[title, "CPU, ms", "Wall, ms", "Peak RSS, MiB"], &rows);
}

impl Contender {
    fn new(name: &str, role: Role, program: &Path, arguments: &[&str]) -> Self {
        let mut argv = vec![program.display().to_string()];
        argv.extend(arguments.iter().map(|&argument| argument.to_owned()));
        let name = name.to_owned();
        Self { name, role, argv }
    }

    fn expected_code(&self) -> Option<i32> {
        match self.role {
            Role::Refused => Some(Reason::Refused.code().into()),
            _ => Some(0),
        }
    }
}

fn ours(node: &Node, builds: &Builds, others: &[PathBuf]) -> Vec<Contender> {
    let on_node = |path| node.path(path).display().to_string();
    let (ca, state) = (on_node(CA), on_node("/run/bench.state"));
    let (kubeconfig, syslog) = (on_node(KUBECONFIG), on_node("/dev/log"));
    let refused = [
        "--ca",
        &ca,
        "--url",
        REFUSING_URL,
        "--syslog-socket",
        &syslog,
    ];
    let whole =
        |name, role, arguments: &[&str]| Contender::new(name, role, &builds.whole, arguments);
    let mut all = vec![
        whole("`apicheck --ca`", Role::Passing, &["--ca", &ca]),
        whole("`apicheck --ca`, refused", Role::Refused, &refused),
        whole(
            "`apicheck --ca --state-file`",
            Role::Aside,
            &["--ca", &ca, "--state-file", &state],
        ),
        whole(
            "`apicheck --kubeconfig`",
            Role::Aside,
            &["--kubeconfig", &kubeconfig],
        ),
        Contender::new(
            "Without `diagnose`",
            Role::Aside,
            &builds.check_only,
            &["--ca", &ca],
        ),
        Contender::new(
            "The previous release",
            Role::Previous,
            &builds.previous,
            &["--ca", &ca],
        ),
    ];
    for other in others {
        let name = other.display().to_string();
        all.push(Contender::new(&name, Role::Aside, other, &["--ca", &ca]));
    }
    all
}

fn peers(node: &Node) -> [Contender; 5] {
    let kubeconfig = node.path(KUBECONFIG).display().to_string();
    let cache = node.path("/run/kubectl").display().to_string();
    let curl = in_tree("contrib/lab/curl-check.sh");
    [
        Contender::new("`sh` + `curl -sfk`", Role::CurlScript, &curl, &[]),
        Contender::new(
            "`wget --no-check-certificate`",
            Role::OtherPeer,
            &program("wget"),
            &["-qO/dev/null", "--no-check-certificate", "--no-hsts", URL],
        ),
        Contender::new(
            "`check_http -S`",
            Role::OtherPeer,
            &program("check_http"),
            &["-S", "-I", "127.0.0.1", "-p", "6443", "-u", "/readyz"],
        ),
        Contender::new(
            "`kubectl get --raw`",
            Role::OtherPeer,
            &program("kubectl"),
            &[
                "get",
                "--raw=/readyz",
                "--server=https://127.0.0.1:6443",
                "--tls-server-name=kubernetes",
                "--cache-dir",
                &cache,
                "--kubeconfig",
                &kubeconfig,
            ],
        ),
        Contender::new("An empty static program", Role::Aside, &floor(node), &[]),
    ]
}

/// Builds a program that only exits.
fn floor(node: &Node) -> PathBuf {
    let mut cc = Command::new(program("cc"));
    cc.args([
        "-O2",
        "-static",
        "-nostartfiles",
        "-xc",
        "-o/run/floor",
        "-",
    ]);
    let source = "#include <unistd.h>\nvoid _start(void) { _exit(0); }\n";
    node.feed(&mut cc, source.as_bytes()).success();
    node.path("/run/floor")
}

/// Runs every contender once a round, in a new order each time, after a round to warm caches.
fn measure_all(contenders: &[Contender], runs: usize) -> Vec<Cost> {
    for contender in contenders {
        let (code, text) = measure::outcome(&contender.argv);
        assert_eq!(
            code,
            contender.expected_code(),
            "{}: {text}",
            contender.name
        );
    }
    let mut samples: Vec<Vec<Sample>> = contenders.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<usize> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..runs {
        random.shuffle(&mut order);
        for &index in &order {
            let contender = &contenders[index];
            let sample = measure::time(&mut measure::quiet(&contender.argv));
            assert_eq!(sample.code, contender.expected_code(), "{}", contender.name);
            samples[index].push(sample);
        }
    }
    let cost = |(contender, samples): (&Contender, Vec<Sample>)| Cost {
        role: contender.role,
        cpu_ms: milliseconds(median(samples.iter().map(|sample| sample.cpu))),
        wall_ms: milliseconds(median(samples.iter().map(|sample| sample.wall))),
        rss_mib: trace::peak_rss_mib(&contender.argv),
    };
    contenders.iter().zip(samples).map(cost).collect()
}
