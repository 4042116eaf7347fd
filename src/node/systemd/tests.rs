//! Seeded random tests of the unit and environment readers.

use std::path::Path;

use apicheck_support::binary_install::{APISERVER_UNIT, ETCD_UNIT};
use apicheck_support::spelling;
use fastrand::Rng;

use super::command::Specifiers;
use super::service::Service;
use super::{Version, environment, lines};
use crate::node::problem::Misreadings;
use crate::node::source::Sources;

/// What a unit runs, with the mistakes in its lines.
fn service_of(unit: &str) -> (Sources, Service, Misreadings) {
    let (mut sources, mut problems) = (Sources::default(), Misreadings::default());
    let file = sources.add(Path::new("/unit"), unit.as_bytes());
    let directives = lines::parse(&file, Version::NEWEST, &mut problems);
    let (unit, host) = ("a.service", None);
    let (specifiers, mut no_files) = (Specifiers { unit, host }, |_: &Path| Ok(Vec::new()));
    let service = Service::new(&directives, specifiers, Version::NEWEST, &mut no_files);
    (sources, service, problems)
}

#[test]
fn any_spelling_of_a_command_is_read_back_with_its_lines() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let arguments: Vec<_> = (0..rng.usize(..6))
            .map(|_| spelling::text(&mut rng))
            .collect();
        let unit = format!("[Service]\n{}", spelling::command(&mut rng, &arguments));
        let (sources, service, problems) = service_of(&unit);
        let read: Vec<&str> = service.argv[1..].iter().map(|word| &**word).collect();
        assert_eq!(read, arguments, "{unit}");
        assert!(
            problems.all().is_empty() && service.problems.all().is_empty(),
            "{unit}"
        );
        for word in &service.argv[1..] {
            let location = sources.locate(word).unwrap();
            assert_eq!(
                unit.lines().nth(location.line.number - 1),
                Some(&*location.line.text)
            );
            assert!(
                location.text().starts_with('x') && location.text().ends_with('y'),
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
        let file = sources.add(Path::new("/env"), text.as_bytes());
        let variables = environment::parse(&file, Version::NEWEST);
        assert_eq!(variables.len(), pairs.len(), "{text}");
        for (variable, (name, value)) in variables.iter().zip(&pairs) {
            let read = variable.value.as_ref().unwrap();
            assert_eq!((&*variable.name, &**read), (*name, &**value), "{text}");
            assert!(variable.problems.all().is_empty(), "{text}");
            let line = sources.locate(read).unwrap().line;
            assert!(line.text.trim_start().starts_with(name), "{text}");
        }
    }
}

#[test]
fn what_is_underlined_in_a_damaged_unit_is_on_its_line() {
    let mut located = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let sound = rng.choice([APISERVER_UNIT, ETCD_UNIT]).unwrap();
        let unit = spelling::damaged(&mut rng, sound.text);
        let (sources, service, _) = service_of(&unit);
        for location in service.argv.iter().filter_map(|word| sources.locate(word)) {
            assert!(location.line.text.contains(location.text()), "seed {seed}");
            located += 1;
        }
    }
    assert!(located > 1500, "only {located} words");
}
