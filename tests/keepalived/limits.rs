//! Configurations that would take without end are refused, at the line that does it.

use std::fmt::Write;

use apicheck::keepalived::config::ReadError;
use apicheck::keepalived::config::limits::*;

use crate::bundle::{Bundle, CONFIG};

#[track_caller]
fn refusal(bundle: &Bundle, text: &str) -> (Limit, usize) {
    bundle.write(CONFIG, text);
    match bundle.installation().read_config() {
        Err(ReadError::Refused(line, limit)) => (limit, line.number),
        other => panic!("not refused: {:?}", other.map(|config| config.problems)),
    }
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, number| {
        writeln!(text, "{}", line(number)).unwrap();
        text
    })
}

#[test]
fn expansions_without_end_are_refused() {
    let bundle = Bundle::new();
    for text in [
        "$A=$A\n$A",
        "$A=1\n~SEQ(N, 1, 4000000000000) $B=1",
        "$A=1\n~SEQ(L, 1000) ~SEQ(M, 1000) ~SEQ(N, 1000)",
        &format!("\ninclude {}", "{a,b}".repeat(60)),
    ] {
        assert_eq!(refusal(&bundle, text), (Limit::Expansion, 2), "{text}");
    }
    let recursive = "$A= \\\n$A \\\n$A\n$A";
    assert_eq!(refusal(&bundle, recursive), (Limit::Depth, 4));
}

#[test]
fn includes_are_bounded() {
    let bundle = Bundle::new();
    assert_eq!(
        refusal(&bundle, "\ninclude *.conf"),
        (Limit::IncludeLoop, 2)
    );
    for depth in 0..=MAX_DEPTH {
        bundle.write(&format!("/d/{depth}"), format!("include {}", depth + 1));
    }
    assert_eq!(refusal(&bundle, "include /d/0").0, Limit::Depth);
    bundle.write("/empty", "");
    let many = "include /empty\n".repeat(MAX_FILES);
    assert_eq!(refusal(&bundle, &many), (Limit::Files, MAX_FILES));
    bundle.write("/half", " ".repeat(MAX_BYTES / 2));
    assert_eq!(
        refusal(&bundle, "include /half\ninclude /half"),
        (Limit::Bytes, 2)
    );
}

#[test]
fn names_and_entries_are_bounded() {
    let bundle = Bundle::new();
    let scripts = numbered(MAX_NAMES + 1, |n| format!("vrrp_script s{n} {{ }}"));
    assert_eq!(refusal(&bundle, &scripts), (Limit::Names, MAX_NAMES + 1));
    let entries = numbered(MAX_ENTRIES + 1, |n| format!("2001:db8::{n:x}"));
    let addresses = format!("vrrp_instance A {{ virtual_ipaddress {{\n{entries}");
    assert_eq!(refusal(&bundle, &addresses).0, Limit::Entries);
}

#[test]
fn an_oversized_file_is_not_read() {
    let bundle = Bundle::new();
    bundle.write(CONFIG, " ".repeat(MAX_BYTES + 1));
    let error = bundle.installation().read_config().unwrap_err();
    assert!(error.to_string().ends_with("the limit of 4 MiB"), "{error}");
}

#[test]
fn a_file_of_mistakes_gives_a_bounded_report() {
    let findings = Bundle::new().examine("nonsense\n".repeat(10_000));
    assert_eq!(findings.found.len(), MAX_PROBLEMS);
    assert_eq!(findings.skipped[0].what, "further faults of syntax");
}
