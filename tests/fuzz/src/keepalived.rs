//! keepalived.conf.

use std::hint::black_box;

use apicheck::keepalived::config::{Config, Dialect, MAX_WEIGHT, split_arguments};
use apicheck::keepalived::version::Version;

use crate::assert_line_exists;

/// A configuration, as three generations of keepalived read it. Its numbers must be in range.
pub fn keepalived(input: &[u8]) {
    for version in [Version(1, 3, 5), Version(2, 0, 20), Version(2, 3, 4)] {
        let config_id = Some("cp1".into());
        match Config::parse(input, &Dialect { version, config_id }) {
            Ok(config) => check(&config, version, input),
            Err(error) => drop(black_box(error.to_string())),
        }
    }
}

fn check(config: &Config, version: Version, input: &[u8]) {
    for problem in &config.problems {
        assert_line_exists(problem.line.number, input);
    }
    for script in &config.scripts {
        assert_line_exists(script.line.number, input);
        assert!(script.rise > 0 && script.fall > 0, "{script:?}");
        if let Some(command) = &script.command {
            black_box(split_arguments(&command.value, version));
        }
    }
    for instance in &config.instances {
        assert!(instance.priority.value > 0, "{instance:?}");
        for track in instance.script_tracks() {
            let is_defined = config
                .scripts
                .iter()
                .any(|script| *script.name == *track.name);
            assert!(is_defined || track.ignored.is_some(), "{track:?}");
            assert!(
                track.weight.value.amount.abs() <= MAX_WEIGHT + 1,
                "{track:?}"
            );
        }
    }
}
