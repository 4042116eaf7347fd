//! `make bench`: what a passing run costs, beside the other ways to ask the same question.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use apicheck_lab::{CA, Node, binary, program};

use crate::measure::{self, Sample, median, milliseconds};
use crate::{in_tree, table, trace};

const URL: &str = "https://127.0.0.1:6443/readyz";
const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Subject,
    CurlScript,
    OtherPeer,
    /// Shown, and held against no target.
    Aside,
}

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

/// Prints the figures. Returns whether the targets were met.
pub fn run(runs: usize, others: &[PathBuf]) -> bool {
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let contenders = contenders(&node, others);
    println!(
        "Medians of {runs} runs against kube-apiserver {}; {}.\n",
        measure::release(&node.apiserver_command(&[])),
        measure::machine()
    );
    // Only the network is the node's: its overlay mounts would slow the peers' library loading.
    let costs = node.in_network(|| measure_all(&contenders, runs));

    let row = |(contender, cost): (&Contender, &Cost)| {
        vec![
            contender.name.clone(),
            format!("{:.2}", cost.cpu_ms),
            format!("{:.2}", cost.wall_ms),
            format!("{:.2}", cost.rss_mib),
        ]
    };
    let rows: Vec<_> = contenders.iter().zip(&costs).map(row).collect();
    table::print(&["Command", "CPU, ms", "Wall, ms", "Peak RSS, MiB"], &rows);
    judge(&costs)
}

fn contenders(node: &Node, others: &[PathBuf]) -> Vec<Contender> {
    let text = |path: &Path| path.display().to_string();
    let on_node = |path| text(&node.path(path));
    let contender = |name: &str, role, program: &Path, arguments: &[&str]| Contender {
        name: name.to_owned(),
        role,
        argv: [&[text(program).as_str()], arguments]
            .concat()
            .into_iter()
            .map(str::to_owned)
            .collect(),
    };
    let (ca, state) = (on_node(CA), on_node("/run/bench.state"));
    let kubeconfig = on_node("/etc/kubernetes/scheduler.conf");

    let mut all = vec![
        contender("`apicheck --ca`", Role::Subject, &binary(), &["--ca", &ca]),
        contender(
            "`apicheck --ca --state-file`",
            Role::Aside,
            &binary(),
            &["--ca", &ca, "--state-file", &state],
        ),
        contender(
            "`apicheck --kubeconfig`",
            Role::Aside,
            &binary(),
            &["--kubeconfig", &kubeconfig],
        ),
    ];
    all.extend(others.iter().map(|other| {
        let name = format!("{} ({} bytes)", other.display(), size(other));
        contender(&name, Role::Aside, other, &["--ca", &ca])
    }));
    all.extend([
        contender(
            "`sh` + `curl -sfk`",
            Role::CurlScript,
            &in_tree("contrib/lab/curl-check.sh"),
            &[],
        ),
        contender(
            "`wget --no-check-certificate`",
            Role::OtherPeer,
            &program("wget"),
            &["-qO/dev/null", "--no-check-certificate", "--no-hsts", URL],
        ),
        contender(
            "`check_http -S`",
            Role::OtherPeer,
            &program("check_http"),
            &["-S", "-I", "127.0.0.1", "-p", "6443", "-u", "/readyz"],
        ),
        contender(
            "`kubectl get --raw`",
            Role::OtherPeer,
            &program("kubectl"),
            &[
                "get",
                "--raw=/readyz",
                // With no HOME, its cache would go to the working directory.
                &format!("--cache-dir={}", node.path("/run/lab/kubectl").display()),
                "--server=https://127.0.0.1:6443",
                "--tls-server-name=kubernetes",
                "--kubeconfig",
                &kubeconfig,
            ],
        ),
        contender("An empty static program", Role::Aside, &floor(node), &[]),
    ]);
    all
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
    for Contender { argv, .. } in contenders {
        let (code, text) = measure::outcome(argv);
        assert_eq!(code, Some(0), "{}: {text}", argv.join(" "));
    }
    let mut samples: Vec<Vec<Sample>> = contenders.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<usize> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..runs {
        random.shuffle(&mut order);
        for &index in &order {
            let argv = &contenders[index].argv;
            let sample = measure::time(&mut measure::quiet(argv));
            assert_eq!(sample.code, Some(0), "{} failed", argv.join(" "));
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

fn judge(costs: &[Cost]) -> bool {
    let with = |role| costs.iter().filter(move |cost| cost.role == role);
    let ours = with(Role::Subject).next().expect("apicheck's cost");
    let curl = with(Role::CurlScript).next().expect("curl's cost");
    let peers = with(Role::OtherPeer).map(|cost| cost.cpu_ms);
    let best_cpu_ms = peers.fold(curl.cpu_ms, f64::min);

    let fraction = |what, times: f64, target: f64| {
        let figures = [format!("1/{times:.1}"), format!("1/{target}")];
        (what, figures, times >= target)
    };
    let bytes = size(&binary());
    let mib = bytes as f64 / MIB;
    let targets = [
        fraction("CPU, of the curl script's", curl.cpu_ms / ours.cpu_ms, 6.0),
        fraction("CPU, of the best peer's", best_cpu_ms / ours.cpu_ms, 3.5),
        fraction(
            "Peak RSS, of the curl script's",
            curl.rss_mib / ours.rss_mib,
            5.0,
        ),
        (
            "Size of the binary",
            [format!("{mib:.2} MiB ({bytes} bytes)"), "2 MiB".to_owned()],
            mib <= 2.0,
        ),
    ];
    let rows =
        targets.map(|(what, [measured, limit], met)| (vec![what.to_owned(), measured, limit], met));
    table::judge(&["`apicheck --ca`", "Measured", "At most", "Target"], rows)
}

fn size(path: &Path) -> u64 {
    let metadata = fs::metadata(path);
    metadata
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
        .len()
}
