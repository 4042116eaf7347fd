//! Asks the installed haproxy or nginx whether it accepts its config, in ways that change nothing.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::BalancerFacts;
use crate::explain::render::mask;
use crate::format::text::{base_name, clip, decode};
use crate::keepalived::vet::changeable_part;
use crate::node::process::Process;
use crate::node::root::Root;
use crate::probe::files::MAX_FILE;
use crate::sys::identity;
use crate::sys::spawn::{self, Context, End, Ids, Program, Sandbox};

const LIMIT: Duration = Duration::from_secs(3);
const NOBODY: u32 = 65534;
const DIRECTORIES: [&str; 4] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"];
/// Statements on which haproxy acts as soon as it reads them.
const ACTIVE_STATEMENTS: [&str; 2] = ["lua-load", "backing-file"];
/// The most characters of a complaint that are kept.
const MAX_COMPLAINT: usize = 300;

/// The first thing that a balancer has against its config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub(crate) complaint: String,
    pub(crate) line: Option<FileLine>,
    pub(crate) typo: Option<Typo>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FileLine {
    pub(crate) file: PathBuf,
    pub(crate) number: usize,
}

/// A word that haproxy does not know, with the one that it suggests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Typo {
    pub(crate) written: String,
    pub(crate) meant: String,
}

/// `None` also where it cannot be asked: a container has a release and files of its own.
pub(super) fn rejection(seen: &BalancerFacts) -> Option<Rejection> {
    let (service, root) = (&seen.service, Root::host());
    if identity::uid() != 0
        || service.manifest.is_some()
        || (seen.running.as_ref()).is_some_and(|running| running.is_in_container)
    {
        return None;
    }
    let path = executable(seen)?;
    let is_changeable = |path: &PathBuf| changeable_part(&root, path).is_some();
    if is_changeable(&path) || service.files.iter().any(is_changeable) {
        return None;
    }
    // Any user can call a process haproxy, a setuid one too, and give it variables that load code.
    let is_genuine = |process: &Process| {
        let replaced = PathBuf::from(format!("{} (deleted)", path.display()));
        let program = process.entry("exe").read_link();
        program.is_ok_and(|program| program == path || program == replaced)
            && (process.status("Uid")).is_some_and(|ids| ids.starts_with("0\t"))
    };
    let environment = match &seen.running {
        Some(running) if service.program == "haproxy" && is_genuine(&running.oldest) => {
            running.oldest.environment().ok()?
        }
        _ => service
            .unit
            .iter()
            .flat_map(|unit| unit.environment.clone())
            .collect(),
    };
    let mut context = Context {
        environment: environment.into_iter().filter(is_setting).collect(),
        sandbox: Sandbox {
            no_new_privileges: true,
            ..Sandbox::default()
        },
        ..Context::bare()
    };
    let mut argv: Vec<OsString> = vec![service.program.into()];
    if service.program == "haproxy" {
        if !service.files.iter().all(|file| is_inert(&root, file)) {
            return None;
        }
        argv.push("-c".into());
        argv.extend(
            service
                .files
                .iter()
                .flat_map(|file| ["-f".into(), file.into()]),
        );
    } else {
        // As root, `nginx -t` makes its logs, its pid file and its directories.
        context.ids = Some(Ids {
            uid: NOBODY,
            gid: NOBODY,
            groups: Vec::new(),
        });
        argv.extend(["-t".into(), "-c".into(), service.files.first()?.into()]);
    }
    let run = spawn::run(
        &Program {
            path: Some(path),
            argv,
        },
        &context,
        LIMIT,
    )
    .ok()?;
    if run.end != End::Exit(1) || run.timed_out {
        return None;
    }
    // Debian's unit has the config's path in a variable, and the complaint must keep that path.
    context.environment.retain(|variable| {
        let variable = variable.to_string_lossy();
        let (_, value) = variable.split_once('=').unwrap_or_default();
        !service.files.iter().any(|file| file.starts_with(value))
    });
    let output = mask::script_output(&run.output, &context.environment);
    if service.program == "haproxy" {
        of_haproxy(&output)
    } else {
        of_nginx(&output)
    }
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
    !prefixes
        .iter()
        .any(|prefix| variable.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn executable(seen: &BalancerFacts) -> Option<PathBuf> {
    let service = &seen.service;
    let running = seen
        .running
        .as_ref()
        .and_then(|running| running.oldest.entry("exe").read_link().ok());
    let of_unit = service
        .unit
        .as_ref()
        .and_then(|unit| unit.argv.first())
        .map(PathBuf::from);
    let installed = DIRECTORIES.map(|directory| Path::new(directory).join(service.program));
    let mut candidates = running.into_iter().chain(of_unit).chain(installed);
    // A unit may start it through a shell or a container engine.
    candidates.find(|path| {
        path.is_absolute() && path.is_file() && base_name(&path.to_string_lossy()) == service.name
    })
}

/// Whether haproxy does nothing when it reads this file, or directory, and only root can change that.
fn is_inert(root: &Root, path: &Path) -> bool {
    let files = match root.list(path) {
        Ok(entries) => {
            // A sticky directory protects the files that it has, and lets anyone add one.
            if !root.metadata(path).is_ok_and(|dir| dir.mode() & 0o022 == 0) {
                return false;
            }
            let is_read = |entry: &PathBuf| entry.extension().is_some_and(|end| end == "cfg");
            entries.into_iter().filter(is_read).collect()
        }
        Err(_) => vec![path.to_owned()],
    };
    let is_passive = |bytes: Vec<u8>| {
        let text = decode(&bytes);
        !ACTIVE_STATEMENTS
            .iter()
            .any(|statement| text.contains(statement))
    };
    files.iter().all(|file| {
        changeable_part(root, file).is_none() && root.read(file, MAX_FILE).is_ok_and(is_passive)
    })
}

/// `[ALERT] (7) : config : parsing [FILE:12] : unknown keyword 'x' in ...; did you mean 'y' maybe ?`
fn of_haproxy(output: &str) -> Option<Rejection> {
    let alert = output.lines().find(|line| line.starts_with("[ALERT]"))?;
    let complaint = alert.split_once(" : ").map_or(alert, |(_, rest)| rest);
    let complaint = complaint.trim_start_matches("config : ");
    let quoted_after = |words: &str| {
        Some(
            complaint
                .split_once(words)?
                .1
                .split('\'')
                .next()?
                .to_owned(),
        )
    };
    let typo = quoted_after("unknown keyword '").zip(quoted_after("id you mean '"));
    let mut bracketed = complaint
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split(']').next());
    Some(Rejection {
        complaint: clip(complaint, MAX_COMPLAINT),
        line: bracketed.find_map(file_line),
        typo: typo.map(|(written, meant)| Typo { written, meant }),
    })
}

/// `nginx: [emerg] unknown directive "x" in FILE:12`. What it may not open as nobody says nothing.
fn of_nginx(output: &str) -> Option<Rejection> {
    if output.contains("syntax is ok") {
        return None;
    }
    let (_, complaint) = output
        .lines()
        .find_map(|line| line.split_once("[emerg] "))?;
    if complaint.contains("Permission denied") {
        return None;
    }
    // In the form of its log, a process and a thread come first.
    let complaint = match complaint.split_once(": ") {
        Some((ids, rest)) if ids.contains('#') && !ids.contains(' ') => rest,
        _ => complaint,
    };
    Some(Rejection {
        complaint: clip(complaint, MAX_COMPLAINT),
        line: complaint
            .rsplit_once(" in ")
            .and_then(|(_, place)| file_line(place)),
        typo: None,
    })
}

fn file_line(place: &str) -> Option<FileLine> {
    let (file, number) = place.rsplit_once(':')?;
    let number = number.trim().parse().ok()?;
    file.starts_with('/').then(|| FileLine {
        file: file.into(),
        number,
    })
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
    fn what_nginx_may_not_open_as_nobody_is_no_rejection() {
        for output in [
            "nginx: [emerg] cannot load certificate key \"/k\": BIO_new_file() failed (Permission denied)",
            "nginx: the configuration file /n syntax is ok\nnginx: [emerg] mkdir() \"/v\" failed (2: No such file)",
        ] {
            assert_eq!(of_nginx(output), None);
        }
    }
}
