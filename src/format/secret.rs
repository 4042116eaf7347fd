//! Keeping secrets out of messages that quote what a person or a server wrote.

use std::ops::Range;

/// What stands in place of a secret.
pub(crate) const HIDDEN: &str = "***";
/// The parameters of an apiserver's or etcd's health paths, which hold nothing secret.
const PUBLIC_PARAMETERS: [&str; 4] = ["verbose", "exclude", "timeout", "serializable"];

/// `url` with its user, password and query masked. It need not be well formed.
pub(crate) fn mask_url(url: &str) -> String {
    hide(url, &secrets_in_url(url))
}

/// Where a URL has its user and password, and its query.
pub(crate) fn secrets_in_url(url: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut rest = 0;
    if let Some(at) = url.rfind('@') {
        let start = url[..at].find("://").map_or(0, |scheme| scheme + 3);
        // An `@` in the query takes the `?` with it, so what follows is still the query.
        rest = if url[..at].contains('?') {
            url.len()
        } else {
            at
        };
        secrets.push(start..rest);
    }
    if let Some((_, query)) = url[rest..].split_once('?') {
        let mut names = query.split('&').filter_map(|pair| pair.split('=').next());
        if !names.all(|name| name.is_empty() || PUBLIC_PARAMETERS.contains(&name)) {
            secrets.push(url.len() - query.len()..url.len());
        }
    }
    secrets
}

/// Whether a variable's name suggests that it holds a secret.
#[cfg(feature = "diagnose")]
pub(crate) fn is_secret_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let signs = [
        "TOKEN",
        "PASS",
        "_PWD",
        "SECRET",
        "KEY",
        "CREDENTIAL",
        "AUTH",
    ];
    signs.iter().any(|sign| name.contains(sign))
}

/// `text` with [`HIDDEN`] for each of the ranges, which are sorted by their starts.
pub(crate) fn hide(text: &str, secrets: &[Range<usize>]) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= done {
            shown.extend([&text[done..secret.start], HIDDEN]);
        }
        done = done.max(secret.end);
    }
    shown + &text[done..]
}

/// Keys and tokens, down to a bootstrap token's 16 characters, have runs that no name has.
pub(crate) fn looks_secret(value: &str) -> bool {
    let is_random = |run: &str| match run.len() {
        ..16 => false,
        16..32 => run.contains(|c: char| c.is_ascii_digit()),
        _ => true,
    };
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    value.contains("-----BEGIN") || runs.any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_neither_password_nor_query() {
        for (url, shown) in [
            ("https://cp1/readyz", "https://cp1/readyz"),
            ("https://me:p@ss@cp1/a?token=t", "https://***@cp1/a?***"),
            ("https://me:p?ss@cp1/a", "https://***"),
            ("https://cp1/a?user=me@cp1&token=t", "https://***"),
        ] {
            assert_eq!(mask_url(url), shown);
        }
    }
}
