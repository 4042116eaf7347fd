//! `make demo`: the check against real servers, then under real keepalived.

mod failover;
mod loopback;

use std::process::{Command, Stdio};

use apicheck_lab::find_program;

/// Runs as much of the demo as this user can. Any surprise is a panic.
pub fn run() -> bool {
    loopback::run();
    match obstacle() {
        None => failover::run(),
        Some(need) => heading(&format!(
            "The rest, with keepalived and a VIP, needs {need}"
        )),
    }
    heading("Done. Every server has been stopped and every file removed");
    true
}

fn obstacle() -> Option<&'static str> {
    let mut unshare = Command::new("unshare");
    unshare
        .args(["--net", "--mount", "true"])
        .stderr(Stdio::null());
    if !unshare.status().is_ok_and(|status| status.success()) {
        return Some("root, with the right to make namespaces");
    }
    let programs = ["ip", "keepalived", "kubeadm", "kubectl", "nft"];
    programs
        .into_iter()
        .find(|name| find_program(name).is_none())
}

fn heading(text: &str) {
    println!("\n== {text}.");
}
