//! The options of keepalived's own command line that bear on its config and scripts.

use std::path::{Path, PathBuf};

use super::daemon::Daemon;
use super::{config, shell};
use crate::node::root::Root;

/// Where the distributions' units take further options from.
const SERVICE_FILES: [(&str, &str); 2] = [
    ("/etc/sysconfig/keepalived", "KEEPALIVED_OPTIONS"),
    ("/etc/default/keepalived", "DAEMON_ARGS"),
];
const MAX_SERVICE_FILE: usize = 64 << 10;
/// Short options whose value is the rest of the word or else the next word.
const WITH_VALUE: &str = "fisuSprcbA";
/// Short options whose value can only be the rest of the word.
const WITH_ATTACHED_VALUE: &str = "Mgt";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DaemonOptions {
    pub(crate) config: Option<PathBuf>,
    pub(crate) config_id: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) umask: Option<u32>,
    /// `--vrrp`.
    pub(crate) only_vrrp: bool,
    /// `--check`.
    pub(crate) only_checker: bool,
}

impl DaemonOptions {
    /// What a running daemon was given.
    pub(crate) fn of(daemon: &Daemon) -> Self {
        let argv = daemon.parent.argv().unwrap_or_default();
        let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
        Self::parse(&mut words.iter().skip(1).map(|word| &**word))
    }

    /// What the service would be given if it were started.
    pub(crate) fn of_service(root: &Root) -> Self {
        let mut line = String::new();
        for (file, variable) in SERVICE_FILES {
            let bytes = root.read(Path::new(file), MAX_SERVICE_FILE);
            let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
            for words in shell::plain_commands(&text) {
                let words = words.join(" ");
                if let Some((name, value)) = shell::assignment(&words)
                    && name == variable
                {
                    line = value.to_owned();
                }
            }
        }
        Self::parse(&mut line.split_ascii_whitespace())
    }

    fn parse(words: &mut dyn Iterator<Item = &str>) -> Self {
        let mut options = Self::default();
        while let Some(word) = words.next() {
            let (letters, attached) = letters_of(word);
            options.only_vrrp |= letters.contains('P');
            options.only_checker |= letters.contains('C');
            let Some(letter) = letters.chars().last().filter(|it| WITH_VALUE.contains(*it)) else {
                continue;
            };
            let value = attached.or_else(|| words.next()).map(str::to_owned);
            match letter {
                'f' => options.config = value.map(PathBuf::from),
                'i' => options.config_id = value,
                's' => options.namespace = value,
                'u' => options.umask = value.and_then(|value| config::umask(&value)),
                _ => {}
            }
        }
        options
    }
}

/// The short options that a word stands for, and the value of the last if that is in the word too.
fn letters_of(word: &str) -> (&str, Option<&str>) {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').unzip();
        let letter = match name.unwrap_or(long) {
            "use-file" => "f",
            "config-id" => "i",
            "namespace" => "s",
            "umask" => "u",
            "vrrp" => "P",
            "check" => "C",
            _ => "",
        };
        return (letter, value);
    }
    let letters = word.strip_prefix('-').unwrap_or_default();
    let last = letters.find(|c| WITH_VALUE.contains(c) || WITH_ATTACHED_VALUE.contains(c));
    let (letters, value) = letters.split_at(last.map_or(letters.len(), |at| at + 1));
    (letters, Some(value).filter(|value| !value.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_getopt_reads_them() {
        let expected = DaemonOptions {
            config: Some("/k.conf".into()),
            config_id: Some("cp1".into()),
            namespace: Some("blue".into()),
            umask: Some(0o27),
            only_vrrp: true,
            only_checker: false,
        };
        for line in [
            "-nPlf /k.conf -p -f -icp1 -s blue -u 027 -g/Current.log",
            "--vrrp --use-file=/k.conf --config-id cp1 --namespace=blue --umask 027",
        ] {
            let options = DaemonOptions::parse(&mut line.split(' '));
            assert_eq!(options, expected, "{line}");
        }
    }
}
