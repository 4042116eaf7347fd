//! What is wrong with the URL of an etcd, and what was meant.

use std::net::Ipv6Addr;

use crate::probe::{Target, UrlParts};

/// Who reads the URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UrlUser {
    /// The apiserver, which needs no scheme and ignores a path.
    Client,
    /// etcd, for an address that it gives to others.
    Member,
    /// etcd, for an address that it binds.
    Listener,
}

/// Why a URL is refused or cannot be dialled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defect {
    Empty,
    NoHost,
    BadHost,
    BadPort,
    /// A name other than localhost, where etcd needs an address to bind.
    Unbindable,
    Quote,
    WhiteSpace,
    ThirdSlash,
    BadScheme,
    NoScheme,
    NoBrackets,
    NoPort,
    Path,
}

/// What a URL is given where it lacks them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Defaults {
    pub(crate) scheme: &'static str,
    pub(crate) port: u16,
}

/// The first flaw of `url`, with the URL that was probably meant.
pub(crate) fn flaw(
    url: &str,
    reader: UrlUser,
    defaults: Defaults,
) -> Option<(Defect, Option<String>)> {
    let bare = url.trim().trim_matches(['"', '\'']);
    if bare.starts_with("unix:") || bare.starts_with("unixs:") || bare.contains('%') {
        return None;
    }
    let (repaired, separator) = repair_separator(bare);
    let parts = UrlParts::split(&repaired);
    let (authority, host) = (parts.authority, parts.host);
    let (scheme, port) = (parts.scheme.unwrap_or(""), parts.port.unwrap_or(""));
    let is_bare_ipv6 = host.parse::<Ipv6Addr>().is_ok();
    let target = Target::parse(&format!("http://{host}:1"));
    let is_bindable =
        host == "localhost" || target.as_ref().is_ok_and(|target| target.ip().is_some());
    let known_scheme = ["http", "https"]
        .into_iter()
        .find(|known| scheme.eq_ignore_ascii_case(known));

    let defect = if bare.is_empty() {
        return Some((Defect::Empty, None));
    } else if authority.is_empty() || (separator == "://:" && !authority.contains(':')) {
        return Some((Defect::NoHost, None));
    } else if target.is_err() && !is_bare_ipv6 && !host.is_empty() {
        return Some((Defect::BadHost, None));
    } else if !port.is_empty() && port.parse::<u16>().is_err() {
        return Some((Defect::BadPort, None));
    } else if reader == UrlUser::Listener && !is_bindable && !is_bare_ipv6 {
        return Some((Defect::Unbindable, None));
    } else if bare.len() < url.trim().len() {
        Defect::Quote
    } else if bare.len() < url.len() && reader == UrlUser::Client {
        Defect::WhiteSpace
    } else if separator.starts_with(":///") {
        Defect::ThirdSlash
    } else if !scheme.is_empty() && (separator != "://" || known_scheme.is_none()) {
        Defect::BadScheme
    } else if scheme.is_empty() && (reader != UrlUser::Client || !separator.is_empty()) {
        Defect::NoScheme
    } else if is_bare_ipv6 {
        Defect::NoBrackets
    } else if port.is_empty() {
        Defect::NoPort
    } else if !parts.path.is_empty() && reader != UrlUser::Client {
        Defect::Path
    } else {
        return None;
    };
    let scheme = known_scheme.unwrap_or(match scheme {
        "" => defaults.scheme,
        _ if scheme.contains(['s', 'S']) => "https",
        _ => "http",
    });
    let (open, close) = if is_bare_ipv6 { ("[", "]") } else { ("", "") };
    let port = port.parse().unwrap_or(defaults.port);
    let meant = Some(format!("{scheme}://{open}{host}{close}:{port}"));
    Some((defect, meant))
}

/// The URL with `://` in place of any typo for it, and what was written there.
fn repair_separator(url: &str) -> (String, &str) {
    let after = url.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
    let rest = after.trim_start_matches([':', ';', '/']);
    let written = &after[..after.len() - rest.len()];
    let is_http = matches!(url.strip_suffix(after), Some("http" | "https")) && !written.is_empty();
    if is_http || (written.len() > 1 && written.contains('/')) {
        (url.replacen(written, "://", 1), written)
    } else {
        (url.to_owned(), "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: Defaults = Defaults {
        scheme: "https",
        port: 2379,
    };

    #[test]
    fn typos_are_corrected_into_urls_that_pass() {
        for (url, meant) in [
            ("http:///127.0.0.1:2379", "http://127.0.0.1:2379"),
            ("https:/a:1", "https://a:1"),
            ("https//a:1", "https://a:1"),
            ("http:a:1", "http://a:1"),
            ("htps://a:1", "https://a:1"),
            ("http2://a:1", "http://a:1"),
            ("//a:1", "https://a:1"),
            ("'https://a:1", "https://a:1"),
            ("https://[::1]", "https://[::1]:2379"),
            ("https://fd00::1:2379", "https://[fd00::1]:2379"),
        ] {
            for reader in [UrlUser::Client, UrlUser::Member] {
                let (_, found) = flaw(url, reader, DEFAULTS).unwrap();
                assert_eq!(found.as_deref(), Some(meant));
                assert_eq!(flaw(meant, reader, DEFAULTS), None);
            }
        }
    }

    #[test]
    fn each_reader_has_its_own_rules() {
        let refused = |url| {
            let readers = [UrlUser::Client, UrlUser::Member, UrlUser::Listener];
            readers.map(|reader| flaw(url, reader, DEFAULTS).is_some())
        };
        assert_eq!(refused("unix://kine.sock"), [false; 3]);
        assert_eq!(refused("10.0.0.1:2379"), [false, true, true]);
        assert_eq!(refused("http://10.0.0.1:2379/"), [false, true, true]);
        assert_eq!(refused(" http://10.0.0.1:2379"), [true, false, false]);
        assert_eq!(refused("http://cp1:2379"), [false, false, true]);
        assert_eq!(refused("http://10.0.0.1:99999"), [true; 3]);
        assert_eq!(refused("http://{{ip}}:2379"), [true; 3]);
    }
}
