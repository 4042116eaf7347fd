//! Which options name files, and what those files are for.

use std::collections::HashSet;
use std::path::Path;

use super::component::{Component, Setup};
use super::flags::{Flag, Flags};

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
        let mut named = Vec::new();
        for Setup { flags, view } in components.iter().map(|it| &it.configured) {
            for flag in flags.all() {
                if let Some(holds) = holds(flag).filter(|holds| *holds != Holds::Anything)
                    && let Ok(path) = view.outside(Path::new(&*flag.value))
                {
                    named.push((holds, view.root.exists(&path), path));
                }
            }
        }
        let lacks = |omitted: &Self| {
            let mut files = named
                .iter()
                .filter(|(holds, ..)| omitted.covers(holds.is_secret()));
            let paths: HashSet<_> = files.clone().map(|(.., path)| path).collect();
            paths.len() >= LEFT_OUT && !files.any(|(_, exists, _)| *exists)
        };
        let lacking = [Self::Everything, Self::Secrets].into_iter().find(lacks);
        lacking.unwrap_or_default()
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
    let mut others = flags.all().iter().filter(|other| other.name != flag.name);
    others.rfind(|other| stem(other).as_ref() == Some(&own) && holds(other).is_some())
}
