//! What is wrong with the URL of an etcd, and what was meant.

use std::net::Ipv6Addr;

use crate::probe::Target;

/// Who reads the URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// The apiserver, which needs no scheme and ignores a path.
    Client,
    /// etcd, for an address that it gives to others.
    Member,
    /// etcd, for an address that it binds.
    Listener,
}

/// Why a URL is refused or cannot be dialled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    /// The rest of a sentence that starts with the URL.
    pub why: &'static str,
    /// The URL that was probably meant.
    pub meant: Option<String>,
}

/// What a URL is given where it lacks them.
#[derive(Debug, Clone, Copy)]
pub struct Defaults {
    pub scheme: &'static str,
    pub port: u16,
}

/// Finds the first flaw of `url`.
pub fn flaw(url: &str, reader: Reader, defaults: Defaults) -> Option<Flaw> {
    let bare = url.trim().trim_matches(['"', '\'']);
    if bare.starts_with("unix:") || bare.starts_with("unixs:") || bare.contains('%') {
        return None;
    }
    let (scheme, separator, rest) = split_scheme(bare);
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port),
        _ => (authority, ""),
    };
    let is_bare_ipv6 = host.parse::<Ipv6Addr>().is_ok();
    let target = Target::parse(&format!("http://{host}:1"));
    let is_bindable = host == "localhost" || target.as_ref().is_ok_and(|it| it.ip().is_some());
    let known_scheme = ["http", "https"]
        .into_iter()
        .find(|it| scheme.eq_ignore_ascii_case(it));

    let incurable = if bare.is_empty() {
        Some("is empty")
    } else if authority.is_empty() || (separator == "://:" && !authority.contains(':')) {
        Some("has no host, as when a variable is not set")
    } else if target.is_err() && !is_bare_ipv6 && !host.is_empty() {
        Some("has a host that is neither a name nor an address")
    } else if !port.is_empty() && port.parse::<u16>().is_err() {
        Some("has a port that is not a number up to 65535")
    } else if reader == Reader::Listener && !is_bindable && !is_bare_ipv6 {
        Some("has no IP address, and etcd binds no name but localhost")
    } else {
        None
    };
    if let Some(why) = incurable {
        return Some(Flaw { why, meant: None });
    }
    let why = if bare.len() < url.trim().len() {
        "has a quote in it"
    } else if bare.len() < url.len() && reader == Reader::Client {
        "has white space round it"
    } else if separator.starts_with(":///") {
        "has no host: a third slash makes the rest a path"
    } else if !scheme.is_empty() && (separator != "://" || known_scheme.is_none()) {
        "does not start with http:// or https://"
    } else if scheme.is_empty() && (reader != Reader::Client || !separator.is_empty()) {
        "has no scheme"
    } else if is_bare_ipv6 {
        "has an IPv6 address without brackets"
    } else if port.is_empty() {
        "has no port"
    } else if !path.is_empty() && reader != Reader::Client {
        "has a path"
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
    Some(Flaw { why, meant })
}

/// The scheme, whatever stands for `://`, and the rest.
fn split_scheme(url: &str) -> (&str, &str, &str) {
    let after = url.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let rest = after.trim_start_matches([':', ';', '/']);
    let (scheme, separator) = (
        &url[..url.len() - after.len()],
        &after[..after.len() - rest.len()],
    );
    let is_http = matches!(scheme, "http" | "https") && !separator.is_empty();
    match is_http || (separator.len() > 1 && separator.contains('/')) {
        true => (scheme, separator, rest),
        false => ("", "", url),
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
    fn slips_are_mended_into_urls_that_pass() {
        for (url, meant) in [
            ("http:///127.0.0.1:2379", "http://127.0.0.1:2379"),
            ("https:/a:1", "https://a:1"),
            ("https//a:1", "https://a:1"),
            ("http:a:1", "http://a:1"),
            ("htps://a:1", "https://a:1"),
            ("//a:1", "https://a:1"),
            ("'https://a:1", "https://a:1"),
            ("https://[::1]", "https://[::1]:2379"),
            ("https://fd00::1:2379", "https://[fd00::1]:2379"),
        ] {
            for reader in [Reader::Client, Reader::Member] {
                let found = flaw(url, reader, DEFAULTS).unwrap();
                assert_eq!(found.meant.as_deref(), Some(meant));
                assert_eq!(flaw(meant, reader, DEFAULTS), None);
            }
        }
    }

    #[test]
    fn each_reader_has_its_own_rules() {
        let refused = |url| {
            let readers = [Reader::Client, Reader::Member, Reader::Listener];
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
