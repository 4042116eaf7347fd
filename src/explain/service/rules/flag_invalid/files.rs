//! The files that options name: present, of the right kind and paired.

use std::path::Path;

use super::setting::Setting;
use crate::explain::facts::Facts;
use crate::explain::findings::headline::quote;
use crate::explain::service::observe::control_plane::files::{FileDefect, NamedFile};
use crate::explain::service::rules::component_faults::{Fault, Impact};
use crate::node::flags::{Flag, Flags};
use crate::node::problem::Unread;
use crate::node::role::Role;
use crate::probe::Failure;
use crate::probe::failure::FileFault;
use crate::probe::kubeconfig::KubeconfigError;

/// Every node has these, so a copy that lacks one is only of its other directories.
const ALWAYS_THERE: [&str; 3] = ["/var", "/var/lib", "/usr"];

pub(super) fn check(facts: &Facts, setting: Setting, file: &NamedFile) -> Option<Fault> {
    let wrong = |short, what: &str| unusable(setting, file, short, what);
    Some(match file.contents.as_ref().err()? {
        FileDefect::Directory => wrong("is a directory", "is a directory"),
        FileDefect::Pem(problem) => wrong("names a bad file", &problem.to_string()),
        FileDefect::PaddedPem => wrong(
            "names a bad file",
            "has a byte order mark or white space before -----BEGIN",
        ),
        FileDefect::WrongKey(certificate) => wrong(
            "is the wrong key",
            &format!("is not the key of {}", quote(certificate)),
        ),
        FileDefect::Unmounted => unmounted(setting),
        FileDefect::Kubeconfig(failure) => kubeconfig(setting, failure, facts.is_live())?,
        FileDefect::Unread(_) => return None,
        _ if is_omitted(facts, file) || unread(facts, file).is_some() => return None,
        FileDefect::Missing { absent, .. } => {
            let absent = absent.display().to_string();
            let mut fault = wrong("names no file", "does not exist");
            if absent != *file.flag.value {
                fault.evidence.push(format!("the node has no {absent}"));
            }
            fault.group = Some(absent);
            fault
        }
    })
}

/// Why nothing can be said of a file.
pub(super) fn unread(facts: &Facts, file: &NamedFile) -> Option<Unread> {
    let may_be_uncopied = !facts.is_live() && !is_omitted(facts, file);
    match file.contents.as_ref().err()? {
        FileDefect::Unread(unread) => Some(unread.clone()),
        FileDefect::Missing { path, absent } if may_be_uncopied => ALWAYS_THERE
            .map(Path::new)
            .contains(&&**absent)
            .then(|| Unread {
                path: path.clone(),
                why: "its directory was not copied under --root".to_owned(),
            }),
        _ => None,
    }
}

fn is_omitted(facts: &Facts, file: &NamedFile) -> bool {
    let omitted = facts.service.control_plane.omitted;
    omitted.covers(file.holds.is_secret())
}

/// etcd loads its certificates only for the URLs that use TLS.
pub(crate) fn is_loaded(role: Role, flags: &Flags, option: &str) -> bool {
    let kind = if option.starts_with("peer-") {
        "peer"
    } else {
        "client"
    };
    let urls = flags.get(&format!("listen-{kind}-urls"));
    role != Role::Etcd
        || option == "config-file"
        || urls.is_some_and(|it| it.value.contains("s://"))
}

/// A file that cannot be used, with the one beside it that could.
fn unusable(setting: Setting, file: &NamedFile, short: &str, what: &str) -> Fault {
    let Flag { name, value, .. } = &file.flag;
    let detail = format!("names {}, which {what}", quote(value));
    let fault = match &file.replacement {
        Some(meant) => setting.misspelled(value, meant, short, &detail),
        None => setting.fault(short, &detail, "correct the path, or restore the file"),
    };
    if is_loaded(setting.role, setting.flags, name) {
        return fault;
    }
    fault.impact(Impact::MayStop)
}

fn unmounted(setting: Setting) -> Fault {
    let (path, quoted) = (Path::new(&*setting.flag.value), quote(&setting.flag.value));
    let directory = path.parent().unwrap_or(path).display();
    let detail = format!("names {quoted}, which no volume of the pod makes visible");
    let advice = format!("correct the path, or mount a hostPath volume for {directory} there");
    Fault {
        group: Some(format!("{} {directory}", setting.role.name())),
        ..setting.fault("is not mounted", &detail, advice)
    }
}

fn kubeconfig(setting: Setting, failure: &Failure, is_live: bool) -> Option<Fault> {
    use KubeconfigError::{NotBase64, NotKubeconfig, Syntax, Unknown};
    let impact = match failure.file_fault()? {
        FileFault::Missing { .. } if is_live => Impact::Stops,
        FileFault::Pem(_) | FileFault::KeyMismatch { .. } => Impact::Stops,
        FileFault::Kubeconfig(Syntax(_) | NotBase64 { .. }) => Impact::Stops,
        FileFault::Kubeconfig(NotKubeconfig { .. } | Unknown { .. }) => Impact::MayStop,
        _ => return None,
    };
    let detail = format!("cannot be used: {failure}");
    let advice = "correct the path, or write the kubeconfig again";
    let fault = setting.fault("cannot be used", &detail, advice);
    Some(fault.impact(impact))
}
