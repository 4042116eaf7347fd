//! Seeded random tests of the unit and environment readers.

use std::path::Path;

use apicheck::explain::control_plane::{Request, diagnose};
use apicheck::node::problem::Problems;
use apicheck::node::root::Root;
use apicheck::node::source::Sources;
use apicheck::node::systemd::command::Specifiers;
use apicheck::node::systemd::service::Service;
use apicheck::node::systemd::{Version, environment, lines};
use fastrand::Rng;

use crate::bundle::Bundle;
use crate::manifests::MANIFEST;
use crate::slips::FILES;
use crate::spelling;

#[test]
fn any_spelling_of_a_command_is_read_back_with_its_lines() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let arguments: Vec<_> = (0..rng.usize(..6))
            .map(|_| spelling::text(&mut rng))
            .collect();
        let unit = format!("[Service]\n{}", spelling::command(&mut rng, &arguments));
        let (mut sources, mut problems) = (Sources::default(), Problems::default());
        let file = sources.add(Path::new("/unit"), unit.as_bytes());
        let directives = lines::parse(&file, Version::NEWEST, &mut problems);
        let specifiers = Specifiers {
            unit: "a.service",
            host: None,
        };
        let service = Service::new(&directives, specifiers, Version::NEWEST, &mut |_| {
            Ok(Vec::new())
        });
        let read: Vec<&str> = service.argv[1..].iter().map(|word| &**word).collect();
        assert_eq!(read, arguments, "{unit}");
        assert!(
            problems.all().is_empty() && service.problems.all().is_empty(),
            "{unit}"
        );
        for word in &service.argv[1..] {
            let location = sources.locate(word).unwrap();
            assert_eq!(unit.lines().nth(location.line - 1), Some(location.text));
            assert!(
                location.mark.starts_with('x') && location.mark.ends_with('y'),
                "{unit}"
            );
        }
    }
}

#[test]
fn any_spelling_of_a_variable_is_read_back_with_its_line() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let pairs = ["A", "B_1", "c"].map(|name| (name, spelling::text(&mut rng)));
        let text: String = pairs
            .iter()
            .map(|(name, value)| spelling::assignment(&mut rng, name, value))
            .collect();
        let mut sources = Sources::default();
        let variables = environment::parse(
            &sources.add(Path::new("/env"), text.as_bytes()),
            Version::NEWEST,
        );
        assert_eq!(variables.len(), pairs.len(), "{text}");
        for (variable, (name, value)) in variables.iter().zip(&pairs) {
            let read = variable.value.as_ref().unwrap();
            assert_eq!((&*variable.name, &**read), (*name, &**value), "{text}");
            assert!(variable.problems.all().is_empty(), "{text}");
            assert!(
                sources
                    .locate(read)
                    .unwrap()
                    .text
                    .trim_start()
                    .starts_with(name),
                "{text}"
            );
        }
    }
}

#[test]
fn damaged_files_give_findings_that_quote_their_own_lines() {
    let bundle = Bundle::binary_install();
    let root = Root::at(bundle.path("/"));
    bundle.write(MANIFEST.path, MANIFEST.text);
    let mut found = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let file = *FILES.get(rng.usize(..=FILES.len())).unwrap_or(&MANIFEST);
        let damaged = spelling::damaged(&mut rng, file.text);
        bundle.write(file.path, &damaged);
        for finding in diagnose(Request::new(&root, false)).findings.found {
            let place = finding.place.unwrap();
            if let (Some(line), Some(source)) = (place.line, place.source) {
                let text = std::fs::read_to_string(root.locate(&place.file).unwrap()).unwrap();
                let written = text.split('\n').nth(line - 1).unwrap();
                assert!(
                    written.starts_with(&source),
                    "seed {seed}: {source:?} is not {written:?}"
                );
                assert!(
                    source.contains(&place.mark.unwrap_or_default()),
                    "seed {seed}"
                );
                found += 1;
            }
        }
        bundle.write(file.path, file.text);
    }
    assert!(found > 500, "only {found} findings");
}
