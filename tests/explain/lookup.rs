//! `explain CODE|REASON|FINDING`.

use apicheck_support::{Output, documented};
use insta::assert_snapshot;

use super::explain;

#[test]
fn every_code_reason_and_finding_has_an_entry() {
    for reason in documented::reasons() {
        let by_code = Output::of(&mut explain(&["--json", &reason.code.to_string()]));
        assert_eq!(
            (by_code.code, &by_code.json()["id"]),
            (0, &reason.id.as_str().into())
        );
        let by_id = Output::of(&mut explain(&["--json", &reason.id]));
        assert_eq!(by_id.stdout, by_code.stdout);
    }
    for finding in documented::findings() {
        let entry = Output::of(&mut explain(&[&finding.id, "--json"])).json();
        assert_eq!(entry["meaning"], finding.meaning);
    }
}

#[test]
fn entries_read_as_text() {
    let entries = ["21", "reason=TLS_NAME", "no-failover", "1", "137"];
    assert_snapshot!(
        entries
            .map(|name| Output::of(&mut explain(&[name])).stdout)
            .join("---\n")
    );
}

#[test]
fn one_word_of_an_id_suggests_it() {
    let output = Output::of(&mut explain(&["split"]));
    assert_eq!(output.code, 64);
    assert!(output.stderr.contains("did you mean `split-brain`?"));
}
