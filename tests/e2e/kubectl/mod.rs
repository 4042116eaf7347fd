//! The check passes exactly when kubectl does, but for the differences that docs/check.md lists.
//!
//! Both ask one stand-in server, since every case needs a certificate of its own.

mod chains;
mod kubeconfigs;
mod openssl;

use std::fs;
use std::process::Command;

use apicheck_lab::{Node, Output, program};
use apicheck_support::{Clients, Pair, Server, reply};

const MANUAL: &str = include_str!("../../../docs/check.md");
const DIRECTORY: &str = "/run/kubectl-cases";
const TOKEN: &str = "right-token";

/// What the two clients do with a case.
#[derive(Debug, Clone, Copy)]
enum Expected {
    BothPass,
    /// The check's exit code, and words of its line.
    BothFail(i32, &'static str),
    /// The check's exit code, and the feature, which its line and the manual both name.
    OnlyKubectlPasses(i32, &'static str),
    /// The manual's words for the difference.
    OnlyCheckPasses(&'static str),
}

/// Runs cases on one node, and gathers every disagreement.
struct Comparison {
    node: Node,
    disagreements: Vec<String>,
}

impl Comparison {
    fn new() -> Self {
        let node = Node::new();
        node.sh(&format!("mkdir {DIRECTORY}"));
        Self {
            node,
            disagreements: Vec::new(),
        }
    }

    fn write(&self, name: &str, contents: &str) -> String {
        let path = format!("{DIRECTORY}/{name}");
        fs::write(self.node.path(&path), contents).unwrap();
        path
    }

    /// A server that is healthy to whoever shows a certificate or [`TOKEN`].
    fn serve(&self, pair: &Pair) -> Server {
        self.node.in_network(|| {
            Server::https(pair, Clients::Any, |request, stream| {
                let has_token = request.head.contains(&format!("Bearer {TOKEN}\r"));
                let is_known = has_token || request.certificate.is_some();
                reply(if is_known { 200 } else { 401 }, "ok")(request, stream);
            })
        })
    }

    /// Gives both clients this kubeconfig, and the check these `arguments` too.
    fn compare(
        &mut self,
        case: &str,
        server: &Server,
        kubeconfig: &str,
        arguments: &[&str],
        expected: Expected,
    ) {
        let path = self.write("kubeconfig", kubeconfig);
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.env_clear().env("HOME", DIRECTORY);
        kubectl.args(["--kubeconfig", &path, "get", "--raw", "/readyz"]);
        let kubectl = self.node.run(&mut kubectl);
        let common = [
            "--url",
            &server.url,
            "--kubeconfig",
            &path,
            "--timeout",
            "50s",
        ];
        let check = self.node.apicheck(&[&common, arguments].concat());
        println!("{case}: kubectl {}, apicheck {}", kubectl.code, check.code);
        if !expected.is_met(&kubectl, &check) {
            self.disagreements
                .push(format!("{case}: expected {expected:?}\n{kubectl}\n{check}"));
        }
    }

    fn finish(self) {
        assert!(
            self.disagreements.is_empty(),
            "{}",
            self.disagreements.join("\n\n")
        );
    }
}

impl Expected {
    fn is_met(self, kubectl: &Output, check: &Output) -> bool {
        let kubectl_passes = kubectl.code == 0;
        let fails_with = |code, words| check.code == code && check.stderr.contains(words);
        // What a hint says about other clients must be what kubectl did.
        let false_claim = if kubectl_passes {
            "kubectl refuses"
        } else {
            "other clients may"
        };
        let as_expected = match self {
            Self::BothPass => kubectl_passes && check.code == 0,
            Self::BothFail(code, words) => !kubectl_passes && fails_with(code, words),
            Self::OnlyKubectlPasses(code, feature) => {
                kubectl_passes && fails_with(code, feature) && MANUAL.contains(feature)
            }
            Self::OnlyCheckPasses(words) => {
                !kubectl_passes && check.code == 0 && MANUAL.contains(words)
            }
        };
        as_expected && !check.stderr.contains(false_claim)
    }
}

/// A kubeconfig whose cluster and user have these fields, each list in YAML's flow style.
fn kubeconfig(server: &Server, cluster: &str, user: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: main\n\
         contexts:\n- name: main\n  context: {{cluster: c, user: u}}\n\
         clusters:\n- name: c\n  cluster: {{server: \"{}\", {cluster}}}\n\
         users:\n- name: u\n  user: {{{user}}}\n",
        server.url
    )
}
