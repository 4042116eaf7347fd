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
            options.only_vrrp |= has_flag(word, 'P', "--vrrp");
            options.only_checker |= has_flag(word, 'C', "--check");
            let Some((letter, attached)) = valued_option(word) else {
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

fn has_flag(word: &str, letter: char, long: &str) -> bool {
    let letters = word.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
    let takes_value = |c: &char| WITH_VALUE.contains(*c) || WITH_ATTACHED_VALUE.contains(*c);
    let mut flags = letters
        .unwrap_or_default()
        .chars()
        .take_while(|c| !takes_value(c));
    word == long || flags.any(|flag| flag == letter)
}

/// The letter of the option in `word` that takes a value, and that value if it is in `word` too.
fn valued_option(word: &str) -> Option<(char, Option<&str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').unzip();
        let letter = match name.unwrap_or(long) {
            "use-file" => 'f',
            "config-id" => 'i',
            "namespace" => 's',
            "umask" => 'u',
            _ => return None,
        };
        return Some((letter, value));
    }
    let letters = word.strip_prefix('-')?;
    let at = letters.find(|c| WITH_VALUE.contains(c) || WITH_ATTACHED_VALUE.contains(c))?;
    let letter = char::from(letters.as_bytes()[at]);
    let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
    WITH_VALUE.contains(letter).then_some((letter, attached))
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
            assert_eq!(
                DaemonOptions::parse(&mut line.split(' ')),
                expected,
                "{line}"
            );
        }
    }
}
