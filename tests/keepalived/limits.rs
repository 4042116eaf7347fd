//! Configurations that would take without end are refused, at the line that does it.

use std::fmt::Write;

use crate::bundle::Bundle;

const MAX_BYTES: usize = 4 << 20;
const MAX_FILES: usize = 1024;
const MAX_DEPTH: usize = 32;
const MAX_NAMES: usize = 1024;
const MAX_ENTRIES: usize = 4096;
const MAX_PROBLEMS: usize = 50;

const EXPANSION: &str = "expand beyond the limit of 8 MiB";
const DEPTH: &str = "nest beyond the limit of 32 levels";

/// The line at which this config is refused, with these words.
#[track_caller]
fn refused_at(bundle: &Bundle, text: &str, words: &str) -> usize {
    let report = bundle.examine(text);
    report.assert_errors(&["config-syntax"]);
    report.findings[0].says(&[words]).line.unwrap()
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
        assert_eq!(refused_at(&bundle, text, EXPANSION), 2, "{text}");
    }
    let recursive = "$A= \\\n$A \\\n$A\n$A";
    assert_eq!(refused_at(&bundle, recursive, DEPTH), 4);
}

#[test]
fn includes_are_bounded() {
    let bundle = Bundle::new();
    assert_eq!(
        refused_at(&bundle, "\ninclude *.conf", "leads back to a file"),
        2
    );
    for depth in 0..=MAX_DEPTH {
        bundle.write(&format!("/d/{depth}"), format!("include {}", depth + 1));
    }
    refused_at(&bundle, "include /d/0", DEPTH);
    bundle.write("/empty", "");
    let many = "include /empty\n".repeat(MAX_FILES);
    assert_eq!(
        refused_at(&bundle, &many, "the limit of 1024 files"),
        MAX_FILES
    );
    bundle.write("/half", " ".repeat(MAX_BYTES / 2));
    assert_eq!(
        refused_at(
            &bundle,
            "include /half\ninclude /half",
            "the limit of 4 MiB"
        ),
        2
    );
}

#[test]
fn names_and_entries_are_bounded() {
    let bundle = Bundle::new();
    let scripts = numbered(MAX_NAMES + 1, |n| format!("vrrp_script s{n} {{ }}"));
    assert_eq!(
        refused_at(&bundle, &scripts, "names of one kind"),
        MAX_NAMES + 1
    );
    let entries = numbered(MAX_ENTRIES + 1, |n| format!("2001:db8::{n:x}"));
    let addresses = format!("vrrp_instance A {{ virtual_ipaddress {{\n{entries}");
    refused_at(&bundle, &addresses, "the limit of 4096");
}

#[test]
fn an_oversized_file_is_not_read() {
    let report = Bundle::new().examine(" ".repeat(MAX_BYTES + 1));
    let refusal = report.find("config-syntax").assert_evidence("cannot read");
    refusal.assert_evidence("the limit of 4 MiB");
}

#[test]
fn a_file_of_mistakes_gives_a_bounded_report() {
    let report = Bundle::new().examine("nonsense\n".repeat(10_000));
    // One more says that the file has no instance.
    assert_eq!(report.findings.len(), MAX_PROBLEMS + 1);
    assert_eq!(report.skipped[0].what, "further faults of syntax");
}
