//! `explain CODE|REASON|FINDING`.

use apicheck::explain::finding::FindingId;
use apicheck::reason::Reason;
use insta::assert_snapshot;

use super::{explain, run};

#[test]
fn every_code_reason_and_finding_has_an_entry() {
    for reason in Reason::ALL {
        let by_code = run(&mut explain(&["--json", &reason.code().to_string()]));
        assert_eq!(
            (by_code.code, &by_code.json()["id"]),
            (0, &reason.id().into())
        );
        assert_eq!(
            run(&mut explain(&["--json", reason.id()])).stdout,
            by_code.stdout
        );
    }
    for finding in FindingId::ALL {
        let entry = run(&mut explain(&[finding.id(), "--json"])).json();
        assert_eq!(entry["meaning"], finding.meaning());
    }
}

#[test]
fn entries_read_as_text() {
    let entries = ["21", "reason=TLS_NAME", "no-failover", "1", "137"];
    assert_snapshot!(
        entries
            .map(|name| run(&mut explain(&[name])).stdout)
            .join("---\n")
    );
}
