//! Splitting any URL into its parts, and the URLs that can be probed.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use rustls::pki_types::ServerName;

/// The longest URL, well past keepalived's own limit on a line.
const MAX_URL: usize = 2048;
/// Every check that waits for etcd. Older servers have only the first, and ignore the other.
pub(crate) const ETCD_CHECKS: [&str; 2] = ["etcd", "etcd-readiness"];

/// The parts of a URL as they are written, whether or not they are valid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UrlParts<'a> {
    /// What comes before `://`.
    pub(crate) scheme: Option<&'a str>,
    /// The user name and password.
    pub(crate) userinfo: Option<&'a str>,
    /// The host and port together.
    pub(crate) authority: &'a str,
    /// The name or address, with any brackets.
    pub(crate) host: &'a str,
    /// What follows the last colon outside brackets.
    pub(crate) port: Option<&'a str>,
    /// Empty, or from the first slash after the host.
    pub(crate) path: &'a str,
    /// What follows `?`.
    pub(crate) query: Option<&'a str>,
}

impl<'a> UrlParts<'a> {
    /// Splits any text. Without a scheme it starts at the host, as `10.0.0.1:2379` does.
    pub(crate) fn split(url: &'a str) -> Self {
        let (rest, query) = match url.split_once('?') {
            Some((rest, query)) => (rest, Some(query)),
            None => (url, None),
        };
        let (scheme, rest) = match rest.split_once("://") {
            Some((scheme, rest)) if !scheme.contains('/') => (Some(scheme), rest),
            _ => (None, rest),
        };
        let (rest, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (userinfo, authority) = match rest.rsplit_once('@') {
            Some((userinfo, authority)) => (Some(userinfo), authority),
            None => (None, rest),
        };
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => (host, Some(port)),
            _ => (authority, None),
        };
        Self {
            scheme,
            userinfo,
            authority,
            host,
            port,
            path,
            query,
        }
    }

    /// The host without the brackets of an IPv6 address.
    pub(crate) fn bare_host(&self) -> &'a str {
        let inside = self
            .host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        inside.unwrap_or(self.host)
    }

    fn valid_host(&self) -> Result<&'a str, UrlProblem> {
        let host = self.bare_host();
        let has_brackets = host != self.host;
        if has_brackets != host.parse::<Ipv6Addr>().is_ok() || ServerName::try_from(host).is_err() {
            return Err(UrlProblem::Host);
        }
        Ok(host)
    }

    fn valid_port(&self) -> Result<Option<u16>, UrlProblem> {
        let Some(digits) = self.port else {
            return Ok(None);
        };
        match digits.parse() {
            Ok(port @ 1..) if !digits.starts_with('+') => Ok(Some(port)),
            _ => Err(UrlProblem::Port),
        }
    }
}

/// An http or https URL. It displays without its query, which could hold a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    tls: bool,
    host: String,
    port: u16,
    path: String,
    query: Vec<String>,
    /// The parameters that we add to leave checks out.
    excludes: Vec<String>,
    /// Whether the list of checks is wanted even when they all pass.
    wants_list: bool,
}

/// Why a text is not a [`Target`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum UrlProblem {
    TooLong,
    Scheme,
    Userinfo,
    Host,
    Port,
    Character,
}

impl fmt::Display for UrlProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => return write!(f, "is longer than {MAX_URL} bytes"),
            Self::Scheme => "must start with https:// or http://",
            Self::Userinfo => "must not hold a user name or password",
            Self::Host => "needs a host name, an IPv4 address or an IPv6 address in brackets",
            Self::Port => "needs a port from 1 to 65535",
            Self::Character => "holds a space, a quote, a # or another character that a URL cannot",
        })
    }
}

impl Target {
    /// Reads a URL. With no path, https gets `/readyz` and http gets `/`.
    ///
    /// A lone slash is no path: an apiserver's `/` answers 200 to an administrator without etcd.
    pub fn parse(url: &str) -> Result<Self, UrlProblem> {
        if url.len() > MAX_URL {
            return Err(UrlProblem::TooLong);
        }
        let parts = UrlParts::split(url);
        let tls = match parts.scheme {
            Some(scheme) if scheme.eq_ignore_ascii_case("https") => true,
            Some(scheme) if scheme.eq_ignore_ascii_case("http") => false,
            _ => return Err(UrlProblem::Scheme),
        };
        if parts.userinfo.is_some() {
            return Err(UrlProblem::Userinfo);
        }
        if !url
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"\"#<>\\^`{|}".contains(&byte))
        {
            return Err(UrlProblem::Character);
        }
        let (host, port) = (parts.valid_host()?, parts.valid_port()?);
        let path = match (parts.path, tls) {
            ("" | "/", true) => "/readyz",
            ("", false) => "/",
            (path, _) => path,
        };
        Ok(Self {
            tls,
            host: host.to_ascii_lowercase(),
            port: port.unwrap_or(if tls { 443 } else { 80 }),
            path: path.to_owned(),
            query: parts
                .query
                .unwrap_or_default()
                .split('&')
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect(),
            excludes: Vec::new(),
            wants_list: false,
        })
    }

    /// Whether it is https.
    pub(crate) fn is_tls(&self) -> bool {
        self.tls
    }

    /// The name or address, without brackets.
    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    /// The port, stated or implied.
    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// The path, without the query.
    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    /// The host, if it is an address.
    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// `host:port`.
    pub(crate) fn authority(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// The scheme, host and port.
    pub(crate) fn origin(&self) -> String {
        let scheme = if self.tls { "https" } else { "http" };
        format!("{scheme}://{}", self.authority())
    }

    /// The whole URL, query included.
    pub fn url(&self) -> String {
        match [&self.query[..], &self.excludes].concat().join("&") {
            query if query.is_empty() => self.to_string(),
            query => format!("{self}?{query}"),
        }
    }

    /// The shortest `--url` value that gives this target, less its query.
    pub fn option_value(&self) -> String {
        if self.tls && self.path == "/readyz" {
            return self.origin();
        }
        self.to_string()
    }

    /// The same request to another address.
    pub(crate) fn at(&self, address: IpAddr) -> Self {
        Self {
            host: address.to_string(),
            ..self.clone()
        }
    }

    /// The same request with or without TLS. An apiserver's `/` says nothing of its health.
    pub(crate) fn with_tls(&self, tls: bool) -> Self {
        let is_root = tls && self.path == "/";
        Self {
            tls,
            path: if is_root { "/readyz" } else { &self.path }.to_owned(),
            ..self.clone()
        }
    }

    /// Whether the path is one of the apiserver's lists of checks. A balancer's monitor may have
    /// the same path, and stops matching once a query is added.
    pub(crate) fn lists_checks(&self) -> bool {
        self.path == "/readyz" || (self.tls && matches!(&*self.path, "/livez" | "/healthz"))
    }

    /// Asks a list of checks to leave this one out.
    pub(crate) fn exclude(&mut self, check: &str) {
        let mut parameter = String::from("exclude=");
        for byte in check.bytes() {
            if byte.is_ascii_alphanumeric() || b"-._/".contains(&byte) {
                parameter.push(byte.into());
            } else {
                parameter += &format!("%{byte:02X}");
            }
        }
        if self.lists_checks()
            && !self.query.contains(&parameter)
            && !self.excludes.contains(&parameter)
        {
            self.excludes.push(parameter);
        }
    }

    /// The same request as `--url` gave it, unless that is this request.
    pub(super) fn without_excludes(&self) -> Option<Self> {
        (!self.excludes.is_empty()).then(|| Self {
            excludes: Vec::new(),
            ..self.clone()
        })
    }

    /// Has an apiserver that passes asked once more, for its list of checks.
    pub(crate) fn make_verbose(&mut self) {
        self.wants_list = self.tls && self.lists_checks();
    }

    /// The request for the list of checks, if that is wanted.
    pub(super) fn verbose(&self) -> Option<Self> {
        self.wants_list.then(|| {
            let mut verbose = self.clone();
            verbose.query.push("verbose".into());
            verbose
        })
    }

    /// The same request without the etcd checks, unless that is this request.
    pub(crate) fn without_etcd(&self) -> Option<Self> {
        let mut other = self.clone();
        ETCD_CHECKS.iter().for_each(|check| other.exclude(check));
        (other != *self).then_some(other)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_splits_into_its_parts() {
        let parts = UrlParts::split("https://me:p@ss@[::1]:2379/a/b?to=http://c");
        assert_eq!(
            (parts.scheme, parts.userinfo),
            (Some("https"), Some("me:p@ss"))
        );
        assert_eq!((parts.bare_host(), parts.port), ("::1", Some("2379")));
        assert_eq!((parts.path, parts.query), ("/a/b", Some("to=http://c")));
        for (url, host, port) in [
            ("10.0.0.1:2379", "10.0.0.1", Some("2379")),
            ("[::1]", "[::1]", None),
            ("http:///a:1", "", None),
            ("http://$IP:$PORT/", "$IP", Some("$PORT")),
        ] {
            let parts = UrlParts::split(url);
            assert_eq!((parts.host, parts.port), (host, port), "{url}");
        }
    }

    #[test]
    fn defaults_fill_in_the_path_and_port() {
        for (url, expected) in [
            ("https://127.0.0.1:6443", "https://127.0.0.1:6443/readyz"),
            ("https://127.0.0.1:6443/", "https://127.0.0.1:6443/readyz"),
            ("HTTPS://CP1?verbose", "https://cp1:443/readyz?verbose"),
            ("https://[::1]:6443/livez", "https://[::1]:6443/livez"),
            ("http://localhost:8404", "http://localhost:8404/"),
        ] {
            assert_eq!(Target::parse(url).unwrap().url(), expected);
        }
    }

    #[test]
    fn each_malformed_url_has_its_problem() {
        for (url, problem) in [
            ("127.0.0.1:6443", UrlProblem::Scheme),
            ("https:///127.0.0.1:6443", UrlProblem::Host),
            ("https://::1:6443", UrlProblem::Host),
            ("https://127.0.0.256", UrlProblem::Host),
            ("https://a:b@cp1", UrlProblem::Userinfo),
            ("https://cp1:65536", UrlProblem::Port),
            ("https://cp1:", UrlProblem::Port),
            ("https://cp1/readyz\r", UrlProblem::Character),
        ] {
            assert_eq!(Target::parse(url), Err(problem), "{url}");
        }
    }

    #[test]
    fn only_lists_of_checks_get_a_second_question() {
        let second = |url| {
            Target::parse(url)
                .unwrap()
                .without_etcd()
                .map(|target| target.url())
        };
        assert_eq!(
            second("https://cp1:1/readyz?exclude=etcd").as_deref(),
            Some("https://cp1:1/readyz?exclude=etcd&exclude=etcd-readiness")
        );
        assert_eq!(
            second("https://cp1/readyz?exclude=etcd&exclude=etcd-readiness"),
            None
        );
        assert_eq!(second("http://cp1/healthz"), None);
    }
}
