//! The words for an option of keepalived's unit, and how it is undone.

use crate::explain::findings::Fix;
use crate::explain::model::sandbox::{SandboxFacts, UnitOption};
use crate::format::text::shell_word;

/// The values of an option that is no list. A list is undone by an empty value.
const SWITCHED_ON: &str = "yes true on 1 full strict read-only tmpfs";

/// `ProtectHome=yes at /etc/systemd/system/keepalived.service:12`.
pub(crate) fn located(option: &UnitOption) -> String {
    let mut text = format!("{}={}", option.key, option.value);
    if let Some(place) = &option.place {
        text += &format!(" at {}", place.line);
    }
    text
}

/// The line that undoes an option.
pub(crate) fn undone(option: &UnitOption) -> String {
    let value = match &*option.key {
        "ProtectProc" => "default",
        "ProcSubset" => "all",
        _ if SWITCHED_ON.split(' ').any(|on| on == option.value) => "no",
        _ => "",
    };
    format!("{}={value}", option.key)
}

/// Adds lines to the unit through a drop-in, which outlasts an upgrade of the package.
pub(crate) fn amend(sandbox: &SandboxFacts, lines: &[String]) -> Fix {
    let unit = shell_word(&sandbox.unit);
    let directory = shell_word(&format!("/etc/systemd/system/{}.d", sandbox.unit));
    let lines = Vec::from_iter(lines.iter().map(|line| shell_word(line))).join(" ");
    let append = format!("printf '%s\\n' '[Service]' {lines} >>{directory}/zz-check.conf");
    let restart = format!("systemctl daemon-reload && systemctl restart {unit}");
    Fix::from("change the unit. The restart takes the VIP from this node for a moment:")
        .run(format!("mkdir -p {directory}"))
        .run(append)
        .run(restart)
}
