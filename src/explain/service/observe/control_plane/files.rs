//! Opens the files that a component's options name, as the component would.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::format::x509::Certificate;
use crate::format::{pem, suggest};
use crate::node::component::Setup;
use crate::node::etcd::member_name;
use crate::node::flags::Flag;
use crate::node::named_files::{Holds, holds, partner};
use crate::node::problem::Unread;
use crate::node::root::file_name;
use crate::node::view::Sight;
use crate::probe::credentials::key_matches;
use crate::probe::failure::FileFault;
use crate::probe::files::MAX_FILE;
use crate::probe::kubeconfig::KubeconfigError;
use crate::probe::{CredentialOptions, Failure};

/// The most files of a directory that are tried in place of a wrong one.
const MAX_CANDIDATES: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct SetupFiles {
    /// Each file once, however many options name it.
    pub(crate) named: Vec<NamedFile>,
    /// Whether an etcd with these settings has, or may have, the data of a member.
    pub(crate) has_etcd_data: bool,
}

#[derive(Debug)]
pub(crate) struct NamedFile {
    pub(crate) flag: Flag,
    pub(crate) holds: Holds,
    pub(crate) contents: Contents,
    /// The path of a file beside it that could be used in its place.
    pub(crate) replacement: Option<String>,
}

/// The certificate in a file that counts, if it has any; or why the file cannot be used.
type Contents = Result<Option<Certificate>, FileDefect>;

#[derive(Debug)]
pub(crate) enum FileDefect {
    /// No volume of the pod covers it.
    Unmounted,
    /// `absent` is the topmost part of the node's `path` that does not exist.
    Missing {
        path: PathBuf,
        absent: PathBuf,
    },
    Directory,
    Pem(pem::PemError),
    /// Go, unlike the check, takes no byte order mark or white space before `-----BEGIN`.
    PaddedPem,
    /// It is not the key of the certificate at this path.
    WrongKey(String),
    Kubeconfig(Failure),
    /// This program could not read it, which says nothing against it.
    Unread(Unread),
}

impl SetupFiles {
    pub(super) fn read(setup: &Setup, is_live: bool) -> Self {
        let (flags, view) = (&setup.flags, &setup.view);
        let bootstrap = flags.value("bootstrap-kubeconfig").map(Path::new);
        let can_bootstrap = bootstrap.is_some_and(|path| !is_absent(&view.read(path, MAX_FILE)));
        let mut named: Vec<NamedFile> = Vec::new();
        for flag in flags.all().iter().filter(|flag| flags.counts(flag)) {
            let is_known = |it: &NamedFile| it.flag.value[..] == flag.value[..];
            if let Some(holds) = holds(flag)
                && (holds != Holds::Kubeconfig || !can_bootstrap)
                && !named.iter().any(|it| it.holds == holds && is_known(it))
            {
                let contents = open(setup, flag, holds, is_live);
                let is_bad = contents.is_err();
                named.push(NamedFile {
                    replacement: is_bad.then(|| replacement(setup, flag, holds)).flatten(),
                    flag: flag.clone(),
                    holds,
                    contents,
                });
            }
        }
        Self {
            named,
            has_etcd_data: has_etcd_data(setup),
        }
    }
}

fn open(setup: &Setup, flag: &Flag, holds: Holds, is_live: bool) -> Contents {
    let (root, inside) = (&setup.view.root, Path::new(&*flag.value));
    let path = match setup.view.see(inside) {
        Sight::At(path) => path,
        Sight::Hidden => return Ok(None),
        Sight::Unmounted if is_live && !root.exists(inside) => inside.to_owned(),
        Sight::Unmounted => return Err(FileDefect::Unmounted),
    };
    let read = root.read(&path, MAX_FILE);
    let bytes = match read {
        _ if is_absent(&read) => {
            let absent = path.ancestors().filter(|above| !root.exists(above)).last();
            let absent = absent.unwrap_or(&path).to_owned();
            return Err(FileDefect::Missing { path, absent });
        }
        _ if holds == Holds::Anything => return Ok(None),
        Err(_) if root.metadata(&path).is_ok_and(|entry| entry.is_dir()) => {
            return Err(FileDefect::Directory);
        }
        Err(error) => return Err(FileDefect::Unread(Unread::new(&path, &error))),
        Ok(_) if holds == Holds::Kubeconfig => return kubeconfig(setup, flag),
        Ok(bytes) => bytes,
    };
    let mut certificates = parse(&bytes, holds)?.into_iter();
    let is_stranger = |it: &Flag| is_pair(setup, Path::new(&*it.value), inside) == Some(false);
    match partner(&setup.flags, flag) {
        Some(other) if holds == Holds::Key && is_stranger(other) => {
            Err(FileDefect::WrongKey(other.value.to_string()))
        }
        // Of a pair only the first certificate counts. A bundle works for as long as any does.
        Some(_) => Ok(certificates.next()),
        None => Ok(certificates.max_by_key(|certificate| certificate.not_after)),
    }
}

fn kubeconfig(setup: &Setup, flag: &Flag) -> Contents {
    let mut options = CredentialOptions {
        kubeconfig: Some(setup.view.directory.join(&*flag.value)),
        ..CredentialOptions::default()
    };
    let mut loaded = setup.view.credentials(&options);
    if let Err(failure) = &loaded
        && let Some(FileFault::Kubeconfig(KubeconfigError::NoCa)) = failure.file_fault()
    {
        options.insecure = true;
        loaded = setup.view.credentials(&options);
    }
    Ok(loaded.map_err(FileDefect::Kubeconfig)?.client().cloned())
}

fn parse(bytes: &[u8], holds: Holds) -> Result<Vec<Certificate>, FileDefect> {
    let found = match holds {
        Holds::Kubeconfig | Holds::Anything => return Ok(Vec::new()),
        Holds::Key => pem::private_key(bytes).map(|_| Vec::new()),
        Holds::Certificate | Holds::AnyPem => pem::certificates(bytes),
    };
    let starts_block = |line: &[u8]| line.starts_with(b"-----BEGIN ");
    match found {
        Err(pem::PemError::Other { .. }) if holds == Holds::AnyPem => Ok(Vec::new()),
        Err(problem) => Err(FileDefect::Pem(problem)),
        Ok(_) if !bytes.split(|&byte| byte == b'\n').any(starts_block) => {
            Err(FileDefect::PaddedPem)
        }
        Ok(_) if holds == Holds::AnyPem => Ok(Vec::new()),
        Ok(found) => Ok(found.into_iter().map(|(_, it)| it).collect()),
    }
}

fn replacement(setup: &Setup, flag: &Flag, holds: Holds) -> Option<String> {
    let (view, path) = (&setup.view, Path::new(&*flag.value));
    let directory = path.parent()?;
    let entries = view.root.list(&view.outside(directory).ok()?).ok()?;
    let names = entries.iter().take(MAX_CANDIDATES).map(|it| file_name(it));
    let mut usable = names.filter(|name| {
        let bytes = view.read(&directory.join(name), MAX_FILE);
        *name != file_name(path) && bytes.is_ok_and(|bytes| parse(&bytes, holds).is_ok())
    });
    let name = match partner(&setup.flags, flag).map(|other| Path::new(&*other.value)) {
        Some(other) if holds == Holds::Key => {
            usable.find(|name| is_pair(setup, other, &directory.join(name)) == Some(true))
        }
        Some(other) => {
            usable.find(|name| is_pair(setup, &directory.join(name), other) == Some(true))
        }
        // Another CA or kubeconfig is no substitute, so only a typo in the extension is corrected.
        None => suggest::nearest(file_name(path), usable)
            .filter(|near| near.split('.').next() == file_name(path).split('.').next()),
    };
    Some(directory.join(name?).display().to_string())
}

/// Whether the key is that of the file's first certificate; `None` if that cannot be told.
fn is_pair(setup: &Setup, certificate: &Path, key: &Path) -> Option<bool> {
    let read = |path| setup.view.read(path, MAX_FILE).ok();
    let certificates = pem::certificates(&read(certificate)?).ok()?;
    let (_, first) = certificates.first()?;
    key_matches(pem::private_key(&read(key)?).ok()?, first)
}

fn is_absent(read: &io::Result<Vec<u8>>) -> bool {
    let kind = read.as_ref().err().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn has_etcd_data(Setup { flags, view }: &Setup) -> bool {
    let default = format!("{}.etcd", member_name(flags));
    let data = Path::new(flags.value("data-dir").unwrap_or(&default));
    let log = flags.value("wal-dir").map(PathBuf::from);
    let log = log.unwrap_or(data.join("member/wal"));
    match view.outside(&log).and_then(|log| view.root.list(&log)) {
        Ok(files) => !files.is_empty(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}
