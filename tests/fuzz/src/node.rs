//! Units, environment files and manifests. Each word and problem must lead back to its line.

use std::hint::black_box;
use std::path::Path;

use apicheck::node::manifest;
use apicheck::node::problem::Misreadings;
use apicheck::node::source::{Sources, Traced};
use apicheck::node::systemd::command::Specifiers;
use apicheck::node::systemd::service::Service;
use apicheck::node::systemd::{Version, environment, lines};

use crate::assert_line_exists;

const VERSIONS: [Version; 2] = [Version(219), Version::NEWEST];

/// A unit, and after a line of `===` the environment file that it reads.
pub fn unit(input: &[u8]) {
    let end = input.windows(4).position(|bytes| bytes == b"===\n");
    let (unit, variables) = input.split_at(end.unwrap_or(input.len()));
    let mut sources = Sources::default();
    let unit = sources.add(Path::new("/etcd@a.service"), unit);
    let variables = sources.add(
        Path::new("/etcd.env"),
        variables.get(4..).unwrap_or_default(),
    );
    let specifiers = Specifiers {
        unit: "etcd@a.service",
        host: Some("cp1"),
    };
    for version in VERSIONS {
        let mut problems = Misreadings::default();
        let directives = lines::parse(&unit, version, &mut problems);
        let read = &mut |_: &Path| Ok(vec![variables.clone()]);
        let service = Service::new(&directives, specifiers, version, read);
        check(&sources, &[], &problems, input);
        check(&sources, &service.argv, &service.problems, input);
    }
}

/// An environment file.
pub fn environment(input: &[u8]) {
    let mut sources = Sources::default();
    let file = sources.add(Path::new("/etcd.env"), input);
    for version in VERSIONS {
        for variable in environment::parse(&file, version) {
            let is_used = variable.value.is_some();
            assert!(
                !is_used || apicheck::node::systemd::words::is_name(&variable.name),
                "{variable:?}"
            );
            check(
                &sources,
                variable.value.as_slice(),
                &variable.problems,
                input,
            );
        }
    }
}

/// A static pod's manifest.
pub fn manifest(input: &[u8]) {
    let mut sources = Sources::default();
    let pod = manifest::parse(&sources.add(Path::new("/etcd.yaml"), input));
    assert!(pod.containers.len() <= manifest::MAX_CONTAINERS);
    check(&sources, &[], &pod.problems, input);
    for container in &pod.containers {
        check(&sources, &container.argv, &Misreadings::default(), input);
    }
}

fn check(sources: &Sources, words: &[Traced], problems: &Misreadings, input: &[u8]) {
    for problem in problems.all() {
        black_box(sources.corrected(&problem.at, &problem.edits));
    }
    let flagged = problems.all().iter().map(|problem| &problem.at);
    for place in words
        .iter()
        .take(100)
        .chain(flagged)
        .filter_map(|text| sources.locate(text))
    {
        assert_line_exists(place.line.number, input);
        assert!(place.line.text.contains(place.text()), "{place:?}");
    }
}
