//! Changes to what runs on a node, and to where it listens.

use apicheck_lab::{APICHECK, CA};

use super::super::site::{API_SETTINGS, SPARE_CERTIFICATES};
use super::{Action, Draw};

pub(super) fn listener(draw: &mut Draw<'_>) -> Action {
    let haproxy = "/etc/haproxy/haproxy.cfg";
    let host = draw.pick(&["127.0.0.1", draw.own_address(), "0.0.0.0", "[::]"]);
    if draw.site.has_haproxy && draw.random.bool() {
        let port = draw.pick(&["8443", "8443", "8443", "9443"]);
        return Action::Run(format!(
            "sed -i 's/bind :8443/bind {host}:{port}/' {haproxy}; systemctl restart haproxy"
        ));
    }
    let setting = match draw.random.u8(..7) {
        0..=2 => format!(
            "LISTEN={host}:{}",
            draw.pick(&["6443", "6443", "6443", "6444"])
        ),
        3..=5 => format!("CERTIFICATE={}", draw.pick(&SPARE_CERTIFICATES)),
        _ => "STATE=unready".to_owned(),
    };
    Action::Run(format!(
        "echo '{setting}' >>{API_SETTINGS}; systemctl restart api"
    ))
}

pub(super) fn process(draw: &mut Draw<'_>) -> Action {
    let services = [draw.site.services(), &["keepalived", "keepalived"]].concat();
    let service = draw.pick(&services);
    let main = format!("$(cat /run/lab/units/{service}.pid)");
    let processes = match (service.as_str(), draw.random.u8(..3)) {
        ("keepalived", 0) => "$(cat /run/vrrp.pid)".to_owned(),
        (_, 1) => main,
        _ => format!("$(pgrep --session {main})"),
    };
    Action::Run(match draw.random.u8(..8) {
        0..=3 => {
            let signal = draw.pick(&["KILL", "TERM", "STOP", "STOP", "HUP"]);
            // A check that was listed may have ended since.
            format!("kill -{signal} {processes} || true")
        }
        4 => format!("systemctl {} {service}", draw.pick(&["restart", "stop"])),
        5 => {
            let limit = draw.pick(&["--nofile=4", "--nofile=4096", "--core=0", "--fsize=0"]);
            format!("for pid in {processes}; do prlimit --pid $pid {limit} || true; done")
        }
        _ => {
            let command = draw.pick(&["rm -r", "chmod 600", "chmod 700", "chown nobody", "touch"]);
            format!("{command} {}", draw.pick(&[APICHECK, CA, "/run/apicheck"]))
        }
    })
}
