//! Which options name files, and what those files are for.

use std::path::{Path, PathBuf};

use super::component::{Component, Setup};
use super::flags::{Flag, Flags};
use super::view::Sight;

/// So many files missing from a copy of a node, with none present, were left out on purpose.
const LEFT_OUT: usize = 3;

/// What an option's file should hold, judging by the option's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    Certificate,
    Key,
    Kubeconfig,
    AnyPem,
    Anything,
}

/// The kinds of file that a copy of a node lacks altogether, as support bundles do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Omitted {
    #[default]
    Nothing,
    Secrets,
    Everything,
}

impl Omitted {
    /// What is lacking among the credentials that these components name.
    pub(crate) fn among(components: &[Component]) -> Self {
        let lacks = |only_secrets: bool| {
            let mut absent: Vec<PathBuf> = Vec::new();
            for Setup { flags, view, .. } in
                components.iter().map(|component| &component.configured)
            {
                for flag in flags.all() {
                    let counts = |holds: &Holds| {
                        holds.is_secret() || !(only_secrets || *holds == Holds::Anything)
                    };
                    let path = holds(flag)
                        .filter(counts)
                        .map(|_| view.see(Path::new(&*flag.value)));
                    match path {
                        Some(Sight::At(path)) if view.root.exists(&path) => return false,
                        Some(Sight::At(path)) if !absent.contains(&path) => absent.push(path),
                        _ => {}
                    }
                }
            }
            absent.len() >= LEFT_OUT
        };
        if lacks(false) {
            Self::Everything
        } else if lacks(true) {
            Self::Secrets
        } else {
            Self::Nothing
        }
    }

    /// Whether the absence of a file says nothing.
    pub(crate) fn covers(self, is_secret: bool) -> bool {
        self == Self::Everything || (self == Self::Secrets && is_secret)
    }
}

impl Holds {
    pub(crate) fn is_secret(self) -> bool {
        matches!(self, Self::Key | Self::Kubeconfig)
    }
}

/// What the option's file should hold; `None` if it names no file that must exist.
pub(crate) fn holds(flag: &Flag) -> Option<Holds> {
    let ends = |endings: &[&str]| endings.iter().any(|ending| flag.name.ends_with(ending));
    let is_usable = !flag.value.is_empty() && flag.value.is_known() && !flag.is_quoted();
    let holds = match &*flag.name {
        // The kubelet needs the first only until it has joined, and programs create the others.
        "bootstrap-kubeconfig" | "log-file" | "lock-file" => return None,
        "service-account-key-file" => Holds::AnyPem,
        _ if ends(&["cert-file", "certfile", "ca-file", "cafile"]) => Holds::Certificate,
        _ if ends(&["-certificate", "-certificate-authority"]) => Holds::Certificate,
        _ if ends(&["key-file", "keyfile", "client-key"]) => Holds::Key,
        _ if ends(&["kubeconfig"]) => Holds::Kubeconfig,
        _ if ends(&["-file", "config"]) && flag.value.starts_with('/') => Holds::Anything,
        _ => return None,
    };
    is_usable.then_some(holds)
}

/// The option that names the key of this certificate, or the certificate of this key.
pub(crate) fn partner<'a>(flags: &'a Flags, flag: &Flag) -> Option<&'a Flag> {
    let stem = |flag: &Flag| {
        let words = ["private-key", "certificate", "cert", "key"];
        let word = words.into_iter().find(|word| flag.name.contains(word))?;
        Some(flag.name.replacen(word, "*", 1))
    };
    let own = stem(flag)?;
    let mut others = flags
        .all()
        .iter()
        .rev()
        .filter(|other| other.name != flag.name);
    others.find(|other| stem(other).as_ref() == Some(&own) && holds(other).is_some())
}
