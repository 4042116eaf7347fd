//! Seeded properties. A failure names its seed.

use apicheck::keepalived::config::Config;
use apicheck::keepalived::version::Version;
use fastrand::Rng;

use crate::bundle::{Bundle, CHECK, config, dialect, parse};

const VERSIONS: [Version; 4] = [
    Version(1, 3, 5),
    Version(2, 0, 19),
    Version(2, 2, 7),
    Version::NEWEST,
];
const CONFIG_PIECES: &str = "{|}|\n|\n|\r\n| |\"|'|\\|#|!|\0|\u{feff}|é|@cp1 |@^x |$A|${A}|$A=|${_RANDOM 1 9}|\
    ~SEQ(A, 3) |~LST(A, x, y) |include |vrrp_script |vrrp_instance |vrrp_sync_group |group |\
    track_script |check_api|API|script |weight |fall |interval |timeout |priority |advert_int |\
    down_timer_adverts |preempt_delay |nopreempt|reverse|user |0|-1|255|4294|2147483647|99999999999999999999";
const SHELL_PIECES: &str = "curl |-sfk |-m |-é|https://|[::1]|:6443|/|$(|)|`|\"|'|\\|\n|;|&&| |>|$A|${|}|A=|\
    sleep |for i in |{1..65535}|seq |do |done|timeout |sh |-c |-|/etc/keepalived/check.sh |99999999999|apicheck |--help";

/// `text` with some pieces put in and some stretches cut out.
fn mutated(text: &str, pieces: &str, rng: &mut Rng) -> Vec<u8> {
    let pieces: Vec<&str> = pieces.split('|').collect();
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..8) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..12) * usize::from(rng.bool())).min(bytes.len());
        let count = rng.usize(..5);
        let inserted = (0..count).flat_map(|_| pieces[rng.usize(..pieces.len())].bytes());
        bytes.splice(start..end, inserted.collect::<Vec<_>>());
    }
    bytes
}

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
        let text = match rng.bool() {
            true => mutated(&sound, CONFIG_PIECES, &mut rng),
            false => sound.clone().into(),
        };
        if Config::parse(&text, &dialect(version)).is_err() {
            continue;
        }
        for finding in bundle.examine(&text).found {
            assert!(
                finding.place.is_some() && finding.fix.is_some(),
                "seed {seed}: {finding:?}"
            );
        }
    }
}

#[test]
fn comments_blanks_and_line_ends_change_nothing() {
    let plain = config("/x '#' !", "fall 2\nuser probe");
    let meaning = |config: Config| {
        let (script, instance) = (&config.scripts[0], &config.instances[0]);
        let command = script.command.clone().map(|it| it.value);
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
