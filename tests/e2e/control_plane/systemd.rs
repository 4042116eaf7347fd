//! Our reading of units and environment files, beside that of the installed systemd. It is never
//! booted: `systemd-analyze verify` prints what it has loaded, and the generator for
//! `environment.d` has the parser of `EnvironmentFile=`.

use std::path::Path;
use std::process::Command;

use apicheck::node::root::Root;
use apicheck::node::source::{Sources, Traced};
use apicheck::node::systemd::Version;
use apicheck::node::systemd::environment::{self, lookup};
use apicheck::node::systemd::units::{self, Unit};
use apicheck::node::systemd::words::{self, Rules};
use apicheck_lab::{Node, program};
use apicheck_support::binary_install::{APISERVER_TYPOS, APISERVER_UNIT, FILES};
use apicheck_support::spelling;
use fastrand::Rng;

const GENERATOR: &str =
    "/usr/lib/systemd/user-environment-generators/30-systemd-environment-d-generator";
const SEEDS: u64 = 300;

/// Undoes the quoting with which systemd prints words.
fn unquote(printed: &str) -> Vec<String> {
    let printed = Traced::unplaced(&printed.replace("\\$", "$").replace("\\`", "`"));
    let words::Split { words, stop } = words::split(&printed, Rules::Command);
    assert_eq!(stop, None);
    words.iter().map(|word| word.text.to_string()).collect()
}

/// The command that systemd loads for each unit; empty for one that it refuses.
fn loaded_by_systemd(node: &Node, units: &[Unit]) -> Vec<Vec<String>> {
    let mut verify = Command::new(program("systemd-analyze"));
    verify
        .env("SYSTEMD_LOG_LEVEL", "debug")
        .args(["verify", "--man=no"]);
    let dump = node
        .run(verify.args(units.iter().map(|unit| &unit.name)))
        .stdout;
    let command = |unit: &Unit| {
        let section = dump
            .split("-> Unit ")
            .find(|section| section.starts_with(&format!("{}:", unit.name)))?;
        let mut lines = section.split_once("-> ExecStart:")?.1.lines();
        lines.find_map(|line| Some(unquote(line.trim_start().strip_prefix("Command Line: ")?)))
    };
    units
        .iter()
        .map(|unit| command(unit).unwrap_or_default())
        .collect()
}

fn load(node: &Node, word: &str) -> Vec<Unit> {
    units::load(&Root::at(node.path("/")), &[word], &mut Sources::default())
}

#[test]
fn commands_are_read_as_systemd_reads_them() {
    let node = Node::new();
    let typos = APISERVER_TYPOS
        .iter()
        .filter(|typo| typo.file.path == APISERVER_UNIT.path);
    let mut texts: Vec<String> = typos
        .map(|typo| {
            typo.text()
                .replace("/usr/local/bin/kube-apiserver", "/bin/true")
        })
        .collect();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let arguments: Vec<_> = (0..4).map(|_| spelling::text(&mut rng)).collect();
        let command = spelling::command(&mut rng, &arguments);
        let (head, tail) =
            command.split_at(command.find('x').unwrap() + "xecStart = /bin/true".len());
        let tail = if seed % 3 == 0 {
            tail.to_owned()
        } else {
            spelling::damaged(&mut rng, tail)
        };
        texts.push(format!("[Service]\n{head} {tail}"));
    }
    for (batch, texts) in texts.chunks(units::MAX_UNITS).enumerate() {
        let name = |index: usize| format!("batch{batch}-{index:03}.service");
        for (index, text) in texts.iter().enumerate() {
            // systemd expands variables only as it starts a service.
            let path = node.path(&format!("/etc/systemd/system/{}", name(index)));
            std::fs::write(path, text.replace('$', "S")).unwrap();
        }
        let units = load(&node, &format!("batch{batch}"));
        assert_eq!(units.len(), texts.len());
        for ((unit, theirs), text) in units
            .iter()
            .zip(loaded_by_systemd(&node, &units))
            .zip(texts)
        {
            let ours: Vec<&str> = unit.service.argv.iter().map(|word| &**word).collect();
            let is_flagged = !unit.service.problems.all().is_empty();
            if theirs.is_empty() {
                assert!(is_flagged, "systemd refuses, and we do not:\n{text:?}");
            } else if ours.iter().all(|word| !word.contains('\u{fffc}')) {
                assert_eq!(ours, theirs, "\n{text:?}");
            }
        }
    }
}

#[test]
fn drop_ins_are_chosen_and_ordered_as_systemd_does() {
    let node = Node::new();
    node.write(
        "/usr/lib/systemd/system/lab-a-b@.service",
        "[Service]\nExecStart=/bin/true main\n",
    );
    node.sh("systemctl --root=/ add-wants multi-user.target lab-a-b@one.service");
    for path in [
        "/usr/lib/systemd/system/lab-a-b@one.service.d/10.conf",
        "/etc/systemd/system/lab-a-b@one.service.d/10.conf",
        "/etc/systemd/system/lab-a-b@one.service.d/05.conf",
        "/etc/systemd/system/lab-a-b@one.service.d/99.conf.bak",
        "/run/systemd/system/lab-a-b@.service.d/20.conf",
        "/etc/systemd/system/lab-.service.d/30.conf",
        "/etc/systemd/system/lab-a-.service.d/30.conf",
        "/etc/systemd/system/service.d/30.conf",
        "/etc/systemd/system/service.d/40.conf",
    ] {
        node.write(
            path,
            format!("[Service]\nExecStart=\nExecStart=/bin/true {path} %i %p\n"),
        );
        let units = load(&node, "lab-a-b");
        let ours: Vec<&str> = units[0].service.argv.iter().map(|word| &**word).collect();
        assert_eq!([ours], *loaded_by_systemd(&node, &units), "after {path}");
    }
}

#[test]
fn environment_files_are_read_as_systemd_reads_them() {
    let node = Node::new();
    let version = Version::installed(&Root::host());
    node.sh("mkdir -p /tmp/config/environment.d");
    let mut texts: Vec<String> = APISERVER_TYPOS
        .iter()
        .filter(|typo| typo.file.path == FILES[1].path)
        .map(|typo| typo.text())
        .collect();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let names = ["KUBE_ETCD_SERVERS", "KUBE_API_ARGS"];
        let values = names.map(|name| (name, spelling::text(&mut rng)));
        let text: String = values
            .iter()
            .map(|(name, value)| spelling::assignment(&mut rng, name, value))
            .collect();
        texts.push(if seed % 3 == 0 {
            text
        } else {
            spelling::damaged(&mut rng, &text)
        });
    }
    for text in texts {
        // The generator expands variables, which `EnvironmentFile=` does not.
        let text = text.replace('$', "S");
        std::fs::write(node.path("/tmp/config/environment.d/a.conf"), &text).unwrap();
        let printed = node
            .run(
                Command::new(GENERATOR)
                    .env_clear()
                    .env("XDG_CONFIG_HOME", "/tmp/config"),
            )
            .stdout;
        let variables = environment::parse(
            &Sources::default().add(Path::new("/a"), text.as_bytes()),
            version,
        );
        for name in ["KUBE_ETCD_SERVERS", "KUBE_API_ARGS"] {
            let theirs = printed
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            let ours = lookup(&variables, name).map_or("", |value| value);
            assert_eq!(
                ours,
                unquote(theirs.unwrap_or("")).concat(),
                "{name} in {text:?}"
            );
        }
    }
}
