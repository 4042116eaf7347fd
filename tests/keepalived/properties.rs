//! Seeded properties. A failure names its seed.

use apicheck_support::spelling::{CONFIG_PIECES, SHELL_PIECES, mutated};
use fastrand::Rng;

use crate::bundle::{Bundle, CHECK, config};

const VERSIONS: [&str; 4] = ["1.3.5", "2.0.19", "2.2.7", "2.4.3"];

#[test]
fn every_finding_about_a_mangled_node_has_a_place_and_a_fix() {
    let sound = config(CHECK, "fall 2");
    let mut bundle = Bundle::new().with_peer("/peer.conf", &sound);
    let script =
        "for i in $(seq 3); do\n curl -sk -m 2 https://localhost:6443/ && exit\n sleep 1\ndone";
    for seed in 0..800 {
        let mut rng = Rng::with_seed(seed);
        let version = VERSIONS[rng.usize(..4)];
        bundle.version = Some(version);
        let script = mutated(script, SHELL_PIECES, &mut rng);
        bundle.install(CHECK, 0o755, [b"#!/bin/sh\n", &script[..]].concat());
        let text = if rng.bool() {
            mutated(&sound, CONFIG_PIECES, &mut rng)
        } else {
            sound.clone().into()
        };
        for finding in bundle.examine(&text).causes() {
            let is_refusal = finding.is("config-syntax: the limit of");
            assert!(
                finding.file.is_some() && (finding.fix.is_some() || is_refusal),
                "seed {seed}: {finding}"
            );
        }
    }
}
