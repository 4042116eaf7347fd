//! Seeded property tests of what the check parses. tests/fuzz goes deeper.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use apicheck::cli;
use apicheck::format::pem;
use apicheck::format::x509::Certificate;
use apicheck::probe::kubeconfig::Kubeconfig;
use apicheck::probe::{Target, readyz};
use apicheck::report::state::State;
use fastrand::Rng;

use crate::{der, fixture_text};

/// Gives `test` a thousand damaged copies of `sound`, of which it must accept some and refuse some.
fn damage(sound: &[u8], test: impl Fn(&[u8]) -> bool) {
    let mut accepted = 0;
    for seed in 0..1000 {
        let (mut rng, mut bytes) = (Rng::with_seed(seed), sound.to_vec());
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=bytes.len());
            let end = bytes.len().min(start + rng.usize(..9));
            let patch = match rng.u8(..3) {
                0 => Vec::new(),
                1 => (start..end).map(|_| rng.u8(..)).collect(),
                _ => sound[rng.usize(..sound.len())..]
                    .iter()
                    .take(end - start)
                    .copied()
                    .collect(),
            };
            bytes.splice(start..end, patch);
        }
        accepted += usize::from(test(&bytes));
    }
    assert!((1..1000).contains(&accepted), "{accepted} were accepted");
}

#[test]
fn a_damaged_key_is_never_quoted() {
    let key = fixture_text("keys/rsa-pkcs1.key");
    damage(key.as_bytes(), |bytes| {
        let parsed = pem::private_key(bytes);
        let problems = [
            parsed.as_ref().err().cloned(),
            pem::certificates(bytes).err(),
        ];
        let words: String = problems.iter().flatten().map(ToString::to_string).collect();
        let mut lines = key.lines().filter(|line| line.len() == 64);
        assert!(!lines.any(|line| words.contains(&line[..12])), "{words}");
        parsed.is_ok()
    });
}

#[test]
fn a_damaged_certificate_is_refused_or_can_be_described() {
    damage(&der(&fixture_text("keys/server.crt")), |bytes| {
        Certificate::parse(bytes).is_some_and(|parsed| !parsed.validity_at(0).is_empty())
    });
}

#[test]
fn a_damaged_kubeconfig_never_shows_its_token() {
    let sound = "current-context: a\ncontexts:\n- name: a\n  context: {cluster: c, user: u}\n\
                 users:\n- name: u\n  user:\n    token: s3cret-s3cret-s3cret\n";
    damage(sound.as_bytes(), |bytes| {
        let user =
            Kubeconfig::parse(bytes, Path::new("/config"), None).and_then(|config| config.user());
        let user = user.map_err(|problem| problem.to_string());
        assert!(
            !user
                .as_ref()
                .is_err_and(|words| words.contains("s3cret-s3cret"))
        );
        user.is_ok()
    });
}

#[test]
fn only_lines_marked_as_failing_are_failing_checks() {
    damage(
        b"[+]ping ok\n[-]etcd failed: reason withheld\n[+]log ok\n",
        |bytes| {
            let body = String::from_utf8_lossy(bytes);
            let failing = readyz::checks(&body).filter(|check| !check.passed).count();
            assert_eq!(failing, format!("\n{body}").matches("\n[-]").count());
            failing > 0
        },
    );
}

#[test]
fn whatever_state_opens_is_saved_unchanged() {
    damage(fixture_text("state/format-1.json").as_bytes(), |bytes| {
        let state = State::parse(bytes);
        state
            .inspect(|state| {
                assert_eq!(State::parse(state.render().as_bytes()).as_ref(), Ok(state))
            })
            .is_ok()
    });
}

#[test]
fn whatever_url_is_accepted_reads_back_the_same() {
    damage(b"https://[::1]:6443/readyz?exclude=etcd&verbose", |bytes| {
        let target = Target::parse(&String::from_utf8_lossy(bytes));
        target
            .inspect(|target| assert_eq!(Target::parse(&target.url()).as_ref(), Ok(target)))
            .is_ok()
    });
}

#[test]
fn any_command_line_is_settings_or_a_mistake_with_a_hint() {
    let sound = b"--url https://cp1:6443 --ca /ca.crt --timeout 1.5s --tolerate overloaded --tag a";
    damage(sound, |bytes| {
        let words = bytes.split(|&byte| byte == b' ');
        let words: Vec<_> = words
            .map(|word| OsString::from_vec(word.to_vec()))
            .collect();
        let Some(Err(mistake)) = cli::check::parse(&words).map(|invocation| invocation.settings)
        else {
            return true;
        };
        let description = mistake.outcome().failure.unwrap().describe();
        assert!(matches!(description.reason.code(), 13 | 64) && !description.hint.is_empty());
        false
    });
}
