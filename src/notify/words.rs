//! The one line that `notify` logs.

use std::io::{self, ErrorKind};
use std::net::IpAddr;

use super::NotifyResult;
use crate::cli::check::Mistake;
use crate::reason::Reason;
use crate::report::{Level, Line};

const AS_ROOT: &str = "run this hook as root; in a container it needs NET_RAW and NET_ADMIN. Under \
                       SELinux, install apicheck as /usr/libexec/keepalived/apicheck";

pub(super) fn line(outcome: &NotifyResult, vips: &[IpAddr]) -> Line {
    let (level, ended, message, hint) = describe(outcome);
    let vips: Vec<String> = vips.iter().map(IpAddr::to_string).collect();
    let mut line = opening(level, outcome.exit_code());
    line.add("vip", &vips.join(","));
    line.add("ended", &ended);
    line.saying(&message, hint, "")
}

pub(super) fn mistake(mistake: &Mistake) -> Line {
    let line = opening(Level::Fail, Reason::Usage.code());
    match mistake.outcome().failure.map(|failure| failure.describe()) {
        Some(description) => line.saying(&description.message, &description.hint, ""),
        None => line,
    }
}

fn opening(level: Level, code: u8) -> Line {
    let mut line = Line::empty(level);
    line.add("action", &"notify");
    line.add("exit", &code);
    line
}

/// The level, the number of connections that were ended, the message and the hint.
fn describe(outcome: &NotifyResult) -> (Level, usize, String, &'static str) {
    match outcome {
        NotifyResult::Holding => {
            let message = "this node holds the VIP, so its connections stay open";
            (Level::Ok, 0, message.into(), "")
        }
        NotifyResult::Late => {
            let message = "the hook did not finish in time, so watches may hang";
            (
                Level::Fail,
                0,
                message.into(),
                "see whether this node is overloaded",
            )
        }
        NotifyResult::Blind(error) => {
            let message = format!("cannot list this node's addresses and connections: {error}");
            let hint = "the kernel needs the module tcp_diag, and the hook needs netlink sockets";
            (Level::Fail, 0, message, hint)
        }
        NotifyResult::Left {
            connections,
            unprompted: Some(error),
            ..
        } => {
            let message = format!(
                "the VIP has left, but not every client of its {connections} connections could be \
                 told, so watches may hang: {error}"
            );
            let hint = match error.kind() {
                ErrorKind::PermissionDenied => AS_ROOT,
                _ => "check this node's link and its routes to the clients",
            };
            (Level::Fail, 0, message, hint)
        }
        NotifyResult::Left {
            connections,
            undestroyed: Some(error),
            ..
        } => {
            let message = format!(
                "the VIP has left and its clients were told to reconnect, but their sockets on \
                 this node stay until they time out: {error}"
            );
            (Level::Warn, *connections, message, about_destroying(error))
        }
        NotifyResult::Left { connections: 0, .. } => {
            let message = "this node does not hold the VIP, and has no connection to it";
            (Level::Ok, 0, message.into(), "")
        }
        NotifyResult::Left { connections, .. } => {
            let message = "the VIP has left, so its clients were told to reconnect";
            (Level::Ok, *connections, message.into(), "")
        }
    }
}

fn about_destroying(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => AS_ROOT,
        _ => {
            "clients are not affected. This kernel cannot destroy sockets, which needs Linux 4.5 \
             with CONFIG_INET_DIAG_DESTROY"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deadline_has_a_line() {
        let line = line(&NotifyResult::Late, &["192.0.2.100".parse().unwrap()]).to_string();
        assert!(line.starts_with("FAIL action=notify exit=51 vip=192.0.2.100 "));
    }

    #[test]
    fn a_kernel_that_cannot_destroy_sockets_is_named_and_is_no_failure() {
        // Linux 3.10 does not know the request, and a later one may be built without it.
        for errno in [libc::EINVAL, libc::EOPNOTSUPP] {
            let outcome = NotifyResult::Left {
                connections: 3,
                unprompted: None,
                undestroyed: Some(io::Error::from_raw_os_error(errno)),
            };
            let line = line(&outcome, &["192.0.2.100".parse().unwrap()]).to_string();
            assert!(line.starts_with("WARN action=notify exit=0 vip=192.0.2.100 ended=3 "));
            assert!(
                line.contains("This kernel cannot destroy sockets"),
                "{line}"
            );
        }
    }
}
