//! Asks the installed haproxy or nginx whether it accepts its config, where it can change nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::BalancerFacts;
use crate::format::span::Line;
use crate::format::text::{base_name, decode};
use crate::keepalived::vet::changeable_part;
use crate::node::root::Root;
use crate::probe::files::MAX_FILE;
use crate::sys::identity;
use crate::sys::spawn::{self, Context, End, Isolation, Program};

const LIMIT: Duration = Duration::from_secs(3);
const DIRECTORIES: [&str; 4] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"];
/// What they say of things that only the isolation denies them: writing, sockets and name lookups.
const DENIALS: [&str; 6] = [
    "Read-only file system",
    "Operation not permitted",
    "Permission denied",
    "host not found",
    "could not resolve",
    "invalid address",
];

/// The first thing that a balancer has against its config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub(crate) complaint: String,
    pub(crate) line: Option<Line>,
    pub(crate) typo: Option<Typo>,
}

/// A word that haproxy does not know, with the one that it suggests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Typo {
    pub(crate) written: String,
    pub(crate) meant: String,
}

/// `None` also where it cannot be asked: a container has a release and files of its own.
pub(super) fn rejection(root: &Root, seen: &BalancerFacts) -> Option<Rejection> {
    let service = &seen.service;
    if identity::uid() != 0 || service.manifest.is_some() || seen.is_in_container() {
        return None;
    }
    let path = executable(seen).filter(|path| changeable_part(root, path).is_none())?;
    let is_haproxy = service.program == "haproxy";
    // `-dr` lets a server's name stay unresolved.
    let (command, before_file) = if is_haproxy {
        ("haproxy -c -dr", "-f")
    } else {
        ("nginx -t", "-c")
    };
    let mut argv: Vec<OsString> = command.split(' ').map(Into::into).collect();
    for file in &service.files {
        argv.extend([before_file.into(), file.into()]);
    }
    let mut context = Context::isolated(Isolation::Full);
    context.environment.clone_from(&service.environment);
    context.environment.retain(is_setting);
    let program = Program {
        path: Some(path),
        argv,
    };
    let run = spawn::run(&program, &context, LIMIT).ok()?;
    if run.end != End::Exit(1) || run.timed_out {
        return None;
    }
    let output = String::from_utf8_lossy(&run.output);
    let read = if is_haproxy { of_haproxy } else { of_nginx };
    let mut rejection = read(&output)?;
    if let Some(line) = &mut rejection.line {
        let text = decode(&root.read(&line.file, MAX_FILE).unwrap_or_default());
        let index = line.number.saturating_sub(1);
        let written = text.lines().nth(index).unwrap_or_default();
        *line = Line::new(line.file.clone(), line.number, written)
            .with_comment_at(written.find('#').unwrap_or(written.len()));
    }
    let is_denial = DENIALS.iter().any(|it| rejection.complaint.contains(it));
    (!is_denial).then_some(rejection)
}

/// The variables that steer the loader, or tie a process to its master or to systemd, stay out.
fn is_setting(variable: &OsString) -> bool {
    let prefixes = [
        "LD_",
        "HAPROXY_MWORKER",
        "HAPROXY_MASTER",
        "HAPROXY_PROCESSES",
        "HAPROXY_STARTUPLOGS",
        "NOTIFY_",
    ];
    let variable = variable.to_string_lossy();
    !prefixes.iter().any(|prefix| variable.starts_with(prefix))
}

fn executable(seen: &BalancerFacts) -> Option<PathBuf> {
    let (service, running) = (&seen.service, seen.running.as_ref());
    let running = running.and_then(|running| running.oldest.entry("exe").read_link().ok());
    let of_unit = service.unit.as_ref().and_then(|it| it.service.argv.first());
    let of_unit = of_unit.map(|word| PathBuf::from(&**word));
    let installed = DIRECTORIES.map(|directory| Path::new(directory).join(service.program));
    let mut candidates = running.into_iter().chain(of_unit).chain(installed);
    // A unit may start it through a shell or a container engine.
    candidates.find(|path| {
        path.is_absolute() && path.is_file() && base_name(&path.to_string_lossy()) == service.name
    })
}

/// `[ALERT] (7) : config : parsing [FILE:12] : unknown keyword 'x' in ...; did you mean 'y' maybe ?`
fn of_haproxy(output: &str) -> Option<Rejection> {
    let alert = output.lines().find(|line| line.starts_with("[ALERT]"))?;
    let complaint = alert.split_once(" : ").map_or(alert, |(_, rest)| rest);
    let complaint = complaint.trim_start_matches("config : ");
    let quoted_after = |words: &str| {
        let (_, rest) = complaint.split_once(words)?;
        rest.split('\'').next().map(str::to_owned)
    };
    let typo = quoted_after("unknown keyword '").zip(quoted_after("id you mean '"));
    let openings = complaint.split('[').skip(1);
    let mut bracketed = openings.filter_map(|rest| rest.split(']').next());
    Some(Rejection {
        complaint: complaint.to_owned(),
        line: bracketed.find_map(file_line),
        typo: typo.map(|(written, meant)| Typo { written, meant }),
    })
}

/// `nginx: [emerg] unknown directive "x" in FILE:12`. What fails after the syntax is a write.
fn of_nginx(output: &str) -> Option<Rejection> {
    if output.contains("syntax is ok") {
        return None;
    }
    let mut lines = output.lines();
    let (_, complaint) = lines.find_map(|line| line.split_once("[emerg] "))?;
    // In the form of its log, a process and a thread come first.
    let complaint = match complaint.split_once(": ") {
        Some((ids, rest)) if ids.contains('#') && !ids.contains(' ') => rest,
        _ => complaint,
    };
    let place = complaint.rsplit_once(" in ");
    Some(Rejection {
        complaint: complaint.to_owned(),
        line: place.and_then(|(_, place)| file_line(place)),
        typo: None,
    })
}

fn file_line(place: &str) -> Option<Line> {
    let (file, number) = place.rsplit_once(':')?;
    let number = number.trim().parse().ok()?;
    file.starts_with('/')
        .then(|| Line::new(Path::new(file), number, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn haproxys_first_alert_is_taken_in_the_forms_of_old_and_new_releases() {
        for start in ["[ALERT]    (7) : config : ", "[ALERT] 358/101500 (7) : "] {
            let output = format!(
                "[NOTICE]   (7) : haproxy version is 2\n\
                 {start}parsing [/etc/h.cfg:12] : unknown keyword 'balanse' in 'backend' section\n\
                 {start}Fatal errors found in configuration.\n"
            );
            let rejection = of_haproxy(&output).unwrap();
            assert!(
                rejection.complaint.starts_with("parsing ["),
                "{rejection:?}"
            );
            assert_eq!(rejection.line, file_line("/etc/h.cfg:12"));
            assert_eq!(rejection.typo, None);
        }
    }

    #[test]
    fn what_nginx_cannot_write_is_no_rejection() {
        let output =
            "nginx: the configuration file /n syntax is ok\nnginx: [emerg] mkdir() \"/v\" failed";
        assert_eq!(of_nginx(output), None);
    }
}
