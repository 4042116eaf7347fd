//! The files that options name: present, of the right kind, paired and in date.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::explain::findings::{Fix, Impact};
use crate::explain::service::rules::component_faults::{Complaint, Fault, Faults, Remedy, quote};
use crate::explain::service::rules::endpoints::KUBEADM_CA_KEY;
use crate::format::x509::Certificate;
use crate::format::{pem, suggest};
use crate::node::component::{Setup, Starter};
use crate::node::flags::Flag;
use crate::node::named_files::{Holds, Omitted, holds, partner};
use crate::node::problem::Unread;
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::node::view::Sight;
use crate::probe::CredentialOptions;
use crate::probe::credentials::key_matches;
use crate::probe::failure::FileFault;
use crate::probe::files::MAX_FILE;
use crate::probe::kubeconfig::Problem;

/// The most files of a directory that are tried in place of a wrong one.
const MAX_CANDIDATES: usize = 64;
/// Every node has these, so a copy that lacks one is only of its other directories.
const ALWAYS_THERE: [&str; 3] = ["/var", "/var/lib", "/usr"];

/// Checks the files of one setup.
pub(super) struct Files<'a> {
    pub(super) setup: &'a Setup,
    pub(super) omitted: Omitted,
    pub(super) live: bool,
    pub(super) now: u64,
    pub(super) unread: &'a mut Vec<Unread>,
}

impl Files<'_> {
    /// Checks each file once, however many options name it.
    pub(super) fn check(&mut self, faults: &mut Faults) {
        let (flags, view) = (&self.setup.flags, &self.setup.view);
        let bootstrap = flags.value("bootstrap-kubeconfig").map(Path::new);
        let can_bootstrap = bootstrap.is_some_and(|path| !is_absent(&view.read(path, MAX_FILE)));
        let mut seen = Vec::new();
        for flag in flags.all().iter().filter(|flag| flags.counts(flag)) {
            let Some(holds) =
                holds(flag).filter(|holds| *holds != Holds::Kubeconfig || !can_bootstrap)
            else {
                continue;
            };
            if !seen.contains(&(holds, &*flag.value)) {
                seen.push((holds, &*flag.value));
                self.check_one(faults, flag, holds);
            }
        }
    }

    fn check_one(&mut self, faults: &mut Faults, flag: &Flag, holds: Holds) {
        let (view, path) = (&self.setup.view, Path::new(&*flag.value));
        let outside = match view.see(path) {
            Sight::At(outside) => outside,
            Sight::Hidden => return,
            Sight::Unmounted => return self.unmounted(faults, flag, holds),
        };
        let bytes = view.root.read(&outside, MAX_FILE);
        match bytes {
            _ if is_absent(&bytes) => self.missing(faults, flag, holds, &outside),
            Err(_)
                if view
                    .root
                    .metadata(&outside)
                    .is_ok_and(|entry| entry.is_dir())
                    && holds != Holds::Anything =>
            {
                self.wrong(
                    faults,
                    flag,
                    holds,
                    Complaint::new("is a directory", "is a directory"),
                );
            }
            Err(_) if holds == Holds::Anything => {}
            Err(error) => self.unread.push(Unread::new(&outside, &error)),
            Ok(_) if holds == Holds::Kubeconfig => self.kubeconfig(faults, flag),
            Ok(bytes) => match parse(&bytes, holds) {
                Err(what) => drop(self.wrong(
                    faults,
                    flag,
                    holds,
                    Complaint::new("names a bad file", &what),
                )),
                Ok(certificates) => {
                    self.pairing(faults, flag, holds);
                    // Of a pair only the first certificate counts; of a bundle, any.
                    let is_pair = partner(&self.setup.flags, flag).is_some();
                    let mut counted =
                        certificates
                            .iter()
                            .take(if is_pair { 1 } else { usize::MAX });
                    if !counted.any(|certificate| certificate.is_valid_at(self.now)) {
                        self.out_of_date(faults, flag, certificates.first());
                    }
                }
            },
        }
    }

    fn unmounted(&mut self, faults: &mut Faults, flag: &Flag, holds: Holds) {
        let path = Path::new(&*flag.value);
        if !self.setup.view.root.exists(path) && self.live {
            return self.missing(faults, flag, holds, path);
        }
        let (name, directory) = (
            faults.seen.component.role.name(),
            path.parent().unwrap_or(path).display(),
        );
        let what = format!(
            "names {}, which no volume of the pod makes visible",
            quote(&flag.value)
        );
        let advice = format!("correct the path, or mount a hostPath volume for {directory} there");
        let fault = faults.in_value(
            Impact::Stops,
            flag,
            &flag.value,
            Complaint::new("is not mounted", &what),
            Remedy::advice(advice),
        );
        fault.group = Some(format!("{name} {directory}"));
    }

    fn missing(&mut self, faults: &mut Faults, flag: &Flag, holds: Holds, outside: &Path) {
        if !self.omitted.covers(holds.is_secret()) {
            let absent = outside
                .ancestors()
                .filter(|above| !self.setup.view.root.exists(above))
                .last();
            let absent = absent.unwrap_or(outside).display().to_string();
            if !self.live && ALWAYS_THERE.contains(&&*absent) {
                let why = io::Error::other("its directory was not copied under --root");
                return self.unread.push(Unread::new(outside, &why));
            }
            let fault = self.wrong(
                faults,
                flag,
                holds,
                Complaint::new("names no file", "does not exist"),
            );
            if absent != *flag.value {
                fault
                    .finding
                    .evidence
                    .push(format!("the node has no {absent}"));
            }
            fault.group = Some(absent);
        }
    }

    /// Reports a file that is no use, and offers the one beside it that would be.
    fn wrong<'f>(
        &self,
        faults: &'f mut Faults,
        flag: &Flag,
        holds: Holds,
        complaint: Complaint,
    ) -> &'f mut Fault {
        let impact = self.impact(faults, flag, Impact::Stops);
        let detail = format!("names {}, which {}", quote(&flag.value), complaint.detail);
        let complaint = Complaint::new(complaint.short, &detail);
        match self.replacement(flag, holds) {
            Some(meant) => faults.misspelled(impact, flag, &flag.value, complaint, &meant),
            None => {
                let remedy = Remedy::advice("correct the path, or restore the file");
                faults.in_value(impact, flag, &flag.value, complaint, remedy)
            }
        }
    }

    /// etcd loads its certificates only for the URLs that use TLS.
    fn impact(&self, faults: &Faults, flag: &Flag, otherwise: Impact) -> Impact {
        let side = if flag.name.starts_with("peer-") {
            "listen-peer-urls"
        } else {
            "listen-client-urls"
        };
        let is_plain = self
            .setup
            .flags
            .get(side)
            .is_none_or(|urls| !urls.value.contains("s://"));
        if faults.seen.component.role == Role::Etcd && flag.name != "config-file" && is_plain {
            Impact::MayStop
        } else {
            otherwise
        }
    }

    fn replacement(&self, flag: &Flag, holds: Holds) -> Option<String> {
        let (view, path) = (&self.setup.view, Path::new(&*flag.value));
        let directory = path.parent()?;
        let entries = view.root.list(&view.outside(directory).ok()?).ok()?;
        let read = |path: &Path| view.read(path, MAX_FILE).ok();
        let other = partner(&self.setup.flags, flag).map(|other| Path::new(&*other.value));
        let mut names = Vec::new();
        for name in entries
            .iter()
            .take(MAX_CANDIDATES)
            .map(|entry| file_name(entry))
        {
            let candidate = directory.join(name);
            if candidate == path
                || read(&candidate).is_none_or(|bytes| parse(&bytes, holds).is_err())
            {
                continue;
            }
            let (certificate, key) = match (other, holds) {
                (Some(other), Holds::Key) => (other, &*candidate),
                (Some(other), _) => (&*candidate, other),
                (None, _) => {
                    names.push(name);
                    continue;
                }
            };
            if self.is_pair(certificate, key) == Some(true) {
                return Some(candidate.display().to_string());
            }
        }
        // Another CA or kubeconfig is no substitute, so only a typo in the extension is corrected.
        let near = suggest::nearest(file_name(path), &mut names.into_iter())?;
        let is_typo = near.split('.').next() == file_name(path).split('.').next();
        is_typo.then(|| directory.join(near).display().to_string())
    }

    /// Whether the key is that of the file's first certificate; `None` if that cannot be told.
    fn is_pair(&self, certificate: &Path, key: &Path) -> Option<bool> {
        let read = |path| self.setup.view.read(path, MAX_FILE).ok();
        let certificates = pem::certificates(&read(certificate)?).ok()?;
        let (_, first) = certificates.first()?;
        key_matches(pem::private_key(&read(key)?).ok()?, first)
    }

    fn pairing(&self, faults: &mut Faults, flag: &Flag, holds: Holds) {
        let (Some(other), Holds::Key) = (partner(&self.setup.flags, flag), holds) else {
            return;
        };
        if self.is_pair(Path::new(&*other.value), Path::new(&*flag.value)) == Some(false) {
            let what = format!("is not the key of {}", quote(&other.value));
            self.wrong(
                faults,
                flag,
                holds,
                Complaint::new("is the wrong key", &what),
            );
        }
    }

    fn kubeconfig(&self, faults: &mut Faults, flag: &Flag) {
        let mut options = CredentialOptions {
            kubeconfig: Some(self.setup.view.directory.join(&*flag.value)),
            ..CredentialOptions::default()
        };
        let mut loaded = self.setup.view.credentials(&options);
        if let Err(failure) = &loaded
            && let Some(FileFault::Kubeconfig(Problem::NoCa)) = failure.file_fault()
        {
            options.insecure = true;
            loaded = self.setup.view.credentials(&options);
        }
        let failure = match loaded {
            Ok(credentials) => {
                let stale = credentials
                    .client()
                    .filter(|certificate| !certificate.is_valid_at(self.now));
                return self.out_of_date(faults, flag, stale);
            }
            Err(failure) => failure,
        };
        let Some(fault) = failure.file_fault() else {
            return;
        };
        let impact = match fault {
            FileFault::Missing { .. } if self.live => Impact::Stops,
            FileFault::Pem(_) | FileFault::KeyMismatch { .. } => Impact::Stops,
            FileFault::Kubeconfig(Problem::Syntax(_) | Problem::NotBase64 { .. }) => Impact::Stops,
            FileFault::Kubeconfig(Problem::NotKubeconfig { .. } | Problem::Unknown { .. }) => {
                Impact::MayStop
            }
            _ => return,
        };
        let what = format!("cannot be used: {failure}");
        let remedy = Remedy::advice("correct the path, or write the kubeconfig again");
        faults.in_value(
            impact,
            flag,
            &flag.value,
            Complaint::new("cannot be used", &what),
            remedy,
        );
    }

    fn out_of_date(&self, faults: &mut Faults, flag: &Flag, certificate: Option<&Certificate>) {
        let Some(certificate) = certificate else {
            return;
        };
        let validity = certificate.validity_at(self.now);
        let what = format!("names {}, whose certificate {validity}", quote(&flag.value));
        let (short, fix) = if self.now < certificate.not_before {
            ("is not valid yet", "correct this node's clock".into())
        } else if self.setup.view.root.exists(Path::new(KUBEADM_CA_KEY))
            && flag.value.starts_with("/etc/kubernetes/")
            && !matches!(faults.seen.component.starter, Starter::Unit { .. })
        {
            let renew = Fix::new().say("run:").run("kubeadm certs renew all");
            (
                "has expired",
                renew.say("then restart the control plane's pods"),
            )
        } else {
            (
                "has expired",
                "renew it (kubeadm: kubeadm certs renew all), and restart what uses it".into(),
            )
        };
        let impact = self.impact(faults, flag, Impact::Harms);
        let fault = faults.in_value(
            impact,
            flag,
            &flag.value,
            Complaint::new(short, &what),
            Remedy::advice(fix),
        );
        fault.group = (impact == Impact::Harms).then(|| short.to_owned());
    }
}

fn is_absent(read: &io::Result<Vec<u8>>) -> bool {
    let kind = read.as_ref().err().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// The certificates of a file that should hold some, or what the file holds instead.
fn parse(bytes: &[u8], holds: Holds) -> Result<Vec<Certificate>, String> {
    let found = match holds {
        Holds::Kubeconfig | Holds::Anything => return Ok(Vec::new()),
        Holds::Key => pem::private_key(bytes).map(|_| Vec::new()),
        Holds::Certificate | Holds::AnyPem => pem::certificates(bytes),
    };
    // We read PEM as people paste it. Go does not.
    let starts_block = |line: &[u8]| line.starts_with(b"-----BEGIN ");
    match found {
        Err(pem::Problem::Other { .. }) if holds == Holds::AnyPem => Ok(Vec::new()),
        Err(problem) => Err(problem.to_string()),
        Ok(_) if !bytes.split(|&byte| byte == b'\n').any(starts_block) => {
            Err("has a byte order mark or white space before -----BEGIN".to_owned())
        }
        Ok(_) if holds == Holds::AnyPem => Ok(Vec::new()),
        Ok(found) => Ok(found
            .into_iter()
            .map(|(_, certificate)| certificate)
            .collect()),
    }
}
