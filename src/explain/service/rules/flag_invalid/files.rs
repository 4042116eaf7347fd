//! The files that options name: present, of the right kind and paired.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::service::observe::control_plane::files::{FileDefect, NamedFile};
use crate::explain::service::rules::component_faults::{
    Fault, Faults, Impact, OptionDefect, Remedy, quote,
};
use crate::node::flags::{Flag, Flags};
use crate::node::problem::Unread;
use crate::node::role::Role;
use crate::probe::Failure;
use crate::probe::failure::FileFault;
use crate::probe::kubeconfig::KubeconfigError;

/// Every node has these, so a copy that lacks one is only of its other directories.
const ALWAYS_THERE: [&str; 3] = ["/var", "/var/lib", "/usr"];

pub(super) fn check(
    facts: &Facts,
    faults: &mut Faults,
    flags: &Flags,
    file: &NamedFile,
    unread: &mut Vec<Unread>,
) {
    let Err(defect) = &file.contents else { return };
    let mut wrong = |short, what: &str| {
        unusable(faults, flags, file, OptionDefect::new(short, what));
    };
    match defect {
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
        FileDefect::Unmounted => unmounted(faults, &file.flag),
        FileDefect::Kubeconfig(failure) => kubeconfig(faults, &file.flag, failure, facts.is_live()),
        FileDefect::Unread(why) => unread.push(why.clone()),
        FileDefect::Missing { .. }
            if facts
                .service
                .control_plane
                .omitted
                .covers(file.holds.is_secret()) => {}
        FileDefect::Missing { path, absent }
            if !facts.is_live() && ALWAYS_THERE.map(Path::new).contains(&&**absent) =>
        {
            let why = "its directory was not copied under --root".to_owned();
            unread.push(Unread {
                path: path.clone(),
                why,
            });
        }
        FileDefect::Missing { absent, .. } => {
            let fault = unusable(
                faults,
                flags,
                file,
                OptionDefect::new("names no file", "does not exist"),
            );
            let absent = absent.display().to_string();
            if absent != *file.flag.value {
                fault
                    .finding
                    .evidence
                    .push(format!("the node has no {absent}"));
            }
            fault.group = Some(absent);
        }
    }
}

/// etcd loads its certificates only for the URLs that use TLS.
pub(crate) fn is_loaded(role: Role, flags: &Flags, option: &str) -> bool {
    let urls = if option.starts_with("peer-") {
        "listen-peer-urls"
    } else {
        "listen-client-urls"
    };
    role != Role::Etcd
        || option == "config-file"
        || flags
            .get(urls)
            .is_some_and(|urls| urls.value.contains("s://"))
}

/// Reports a file that cannot be used, and offers the one beside it that could.
fn unusable<'f>(
    faults: &'f mut Faults,
    flags: &Flags,
    file: &NamedFile,
    complaint: OptionDefect,
) -> &'f mut Fault {
    let flag = &file.flag;
    let impact = if is_loaded(faults.seen.component.role, flags, &flag.name) {
        Impact::Stops
    } else {
        Impact::MayStop
    };
    let detail = format!("names {}, which {}", quote(&flag.value), complaint.detail);
    let complaint = OptionDefect::new(complaint.short, &detail);
    match &file.replacement {
        Some(meant) => faults.misspelled(impact, flag, &flag.value, complaint, meant),
        None => faults.in_value(
            impact,
            flag,
            &flag.value,
            complaint,
            Remedy::advice("correct the path, or restore the file"),
        ),
    }
}

fn unmounted(faults: &mut Faults, flag: &Flag) {
    let path = Path::new(&*flag.value);
    let (name, directory) = (faults.name(), path.parent().unwrap_or(path).display());
    let what = format!(
        "names {}, which no volume of the pod makes visible",
        quote(&flag.value)
    );
    let advice = format!("correct the path, or mount a hostPath volume for {directory} there");
    let complaint = OptionDefect::new("is not mounted", &what);
    let fault = faults.in_value(
        Impact::Stops,
        flag,
        &flag.value,
        complaint,
        Remedy::advice(advice),
    );
    fault.group = Some(format!("{name} {directory}"));
}

fn kubeconfig(faults: &mut Faults, flag: &Flag, failure: &Failure, is_live: bool) {
    let impact = match failure.file_fault() {
        Some(FileFault::Missing { .. }) if is_live => Impact::Stops,
        Some(FileFault::Pem(_) | FileFault::KeyMismatch { .. }) => Impact::Stops,
        Some(FileFault::Kubeconfig(
            KubeconfigError::Syntax(_) | KubeconfigError::NotBase64 { .. },
        )) => Impact::Stops,
        Some(FileFault::Kubeconfig(
            KubeconfigError::NotKubeconfig { .. } | KubeconfigError::Unknown { .. },
        )) => Impact::MayStop,
        _ => return,
    };
    let what = format!("cannot be used: {failure}");
    let remedy = Remedy::advice("correct the path, or write the kubeconfig again");
    faults.in_value(
        impact,
        flag,
        &flag.value,
        OptionDefect::new("cannot be used", &what),
        remedy,
    );
}
