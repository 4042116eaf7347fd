//! Seeded properties. A failure names its seed.

use apicheck_support::spelling::{CONFIG_PIECES, mutated};
use fastrand::Rng;

use super::{config, dialect, parse};
use crate::keepalived::config::Config;
use crate::keepalived::version::Version;

const VERSIONS: [Version; 4] = [
    Version(1, 3, 5),
    Version(2, 0, 19),
    Version(2, 2, 7),
    Version::NEWEST,
];

#[test]
fn every_problem_points_at_a_line_as_it_is_written() {
    let mut with_problems = 0;
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let text = mutated(&config("/x a", "fall 2"), CONFIG_PIECES, &mut rng);
        let Ok(config) = Config::parse(&text, &dialect(VERSIONS[rng.usize(..4)])) else {
            continue;
        };
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<&str> = text.split('\n').collect();
        with_problems += usize::from(!config.problems.is_empty());
        for line in config.problems.iter().map(|problem| &problem.line) {
            let written = lines[line.number - 1];
            assert_eq!(
                &*line.text,
                written.strip_suffix('\r').unwrap_or(written),
                "seed {seed}"
            );
        }
    }
    assert!(with_problems > 1000, "only {with_problems} had a problem");
}

#[test]
fn comments_blanks_and_line_ends_change_nothing() {
    let plain = config("/x '#' !", "fall 2\nuser probe");
    let meaning = |config: Config| {
        let (script, instance) = (&config.scripts[0], &config.instances[0]);
        let command = script.command.clone().map(|command| command.value);
        let tracked = (instance.tracks[0].ignored, instance.tracks[0].weight.value);
        (
            config.problems.len(),
            config.digest,
            command,
            script.fall,
            instance.priority.value,
            tracked,
        )
    };
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let version = VERSIONS[rng.usize(..4)].to_string();
        let mut text = Vec::new();
        for line in plain.lines() {
            text.extend(rng.choice(["", "\t", "  ", "\n", "# }\n"]).unwrap().bytes());
            text.extend(line.bytes());
            if rng.bool() {
                text.extend(rng.choice([" #", " !", "\t#"]).unwrap().bytes());
                let noise = std::iter::repeat_with(|| rng.u8(1..)).take(20);
                text.extend(noise.filter(|byte| !b"\n\\".contains(byte)));
            }
            text.extend(rng.choice(["\n", "\r\n", " \n"]).unwrap().bytes());
        }
        assert_eq!(
            meaning(parse(text, &version)),
            meaning(parse(&plain, &version)),
            "seed {seed}"
        );
    }
}
