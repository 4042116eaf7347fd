//! Seeded random damage to a control plane's files. A failure names its seed.

use apicheck_support::binary_install::FILES;
use apicheck_support::{FakeRoot, spelling};
use fastrand::Rng;

use crate::manifests::MANIFEST;

#[test]
fn damaged_files_give_findings_that_quote_their_own_lines() {
    let root = FakeRoot::binary_install();
    root.write(MANIFEST.path, MANIFEST.text);
    let mut found = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let file = *FILES.get(rng.usize(..=FILES.len())).unwrap_or(&MANIFEST);
        root.write(file.path, spelling::damaged(&mut rng, file.text));
        for finding in root.report().causes() {
            let path = finding.file.as_deref().unwrap();
            if let (Some(line), Some(source)) = (finding.line, &finding.source) {
                let text = root.read(path);
                let written = as_shown(text.split('\n').nth(line - 1).unwrap());
                assert!(
                    written.starts_with(source),
                    "seed {seed}: {source:?} is not {written:?}"
                );
                found += 1;
            }
        }
        root.write(file.path, file.text);
    }
    assert!(found > 500, "only {found} findings");
}

/// A report has no control characters.
fn as_shown(line: &str) -> String {
    line.replace('\t', " ").replace('\r', "\\r")
}
