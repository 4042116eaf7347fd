//! A URL that can be probed.

use std::fmt::{self, Write};
use std::net::{IpAddr, Ipv6Addr};

use rustls::pki_types::ServerName;

/// The longest URL, well past keepalived's own limit on a line.
const MAX_URL: usize = 2048;
/// Every check that waits for etcd. Older servers have only the first, and ignore the other.
const ETCD_CHECKS: [&str; 2] = ["etcd", "etcd-readiness"];

/// An http or https URL. It displays without its query, which could hold a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    tls: bool,
    host: String,
    port: u16,
    path: String,
    query: Vec<String>,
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
        let (tls, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => return Err(UrlProblem::Scheme),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(UrlProblem::Userinfo);
        }
        if !url
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"\"#<>\\^`{|}".contains(&byte))
        {
            return Err(UrlProblem::Character);
        }
        let (host, port) = split_authority(authority)?;
        let path = match (path, tls) {
            ("" | "/", true) => "/readyz",
            ("", false) => "/",
            _ => path,
        };
        Ok(Self {
            tls,
            host: host.to_ascii_lowercase(),
            port: port.unwrap_or(if tls { 443 } else { 80 }),
            path: path.to_owned(),
            query: query
                .split('&')
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    }

    /// Whether it is https.
    pub fn is_tls(&self) -> bool {
        self.tls
    }

    /// The name or address, without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port, stated or implied.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The path, without the query.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The host, if it is an address.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// `host:port`.
    pub fn authority(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }

    /// The whole URL, query included.
    pub fn url(&self) -> String {
        match self.query.is_empty() {
            true => self.to_string(),
            false => format!("{self}?{}", self.query.join("&")),
        }
    }

    /// The shortest `--url` value that gives this target, less its query.
    pub fn option_value(&self) -> String {
        let url = self.to_string();
        match self.tls && self.path == "/readyz" {
            true => url.trim_end_matches("/readyz").to_owned(),
            false => url,
        }
    }

    /// The same request to another address.
    pub fn at(&self, address: IpAddr) -> Self {
        Self {
            host: address.to_string(),
            ..self.clone()
        }
    }

    /// The same request with or without TLS. An apiserver's `/` says nothing of its health.
    pub fn with_tls(&self, tls: bool) -> Self {
        let is_root = tls && self.path == "/";
        Self {
            tls,
            path: if is_root { "/readyz" } else { &self.path }.to_owned(),
            ..self.clone()
        }
    }

    /// Whether the path is one of the apiserver's lists of checks. A balancer's monitor URI often
    /// has the same name, over http, and does not match once a query is added.
    pub fn lists_checks(&self) -> bool {
        self.path == "/readyz" || (self.tls && matches!(&*self.path, "/livez" | "/healthz"))
    }

    /// Asks a list of checks to leave this one out.
    pub fn exclude(&mut self, check: &str) {
        let mut parameter = String::from("exclude=");
        for byte in check.bytes() {
            match byte.is_ascii_alphanumeric() || b"-._/".contains(&byte) {
                true => parameter.push(byte.into()),
                false => drop(write!(parameter, "%{byte:02X}")),
            }
        }
        self.add_parameter(parameter);
    }

    /// Asks an apiserver to list its checks even when they all pass.
    pub fn make_verbose(&mut self) {
        if self.tls {
            self.add_parameter("verbose".into());
        }
    }

    /// The same request without the etcd checks, unless that is this request.
    pub fn without_etcd(&self) -> Option<Self> {
        let mut other = self.clone();
        ETCD_CHECKS.iter().for_each(|check| other.exclude(check));
        (other != *self).then_some(other)
    }

    fn add_parameter(&mut self, parameter: String) {
        if self.lists_checks() && !self.query.contains(&parameter) {
            self.query.push(parameter);
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.authority(), self.path)
    }
}

fn split_authority(authority: &str) -> Result<(&str, Option<u16>), UrlProblem> {
    let (host, port) = match authority.strip_prefix('[') {
        Some(rest) => {
            let parts = rest.split_once(']');
            parts
                .filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())
                .ok_or(UrlProblem::Host)?
        }
        None if authority.matches(':').count() > 1 => return Err(UrlProblem::Host),
        None => authority.split_at(authority.find(':').unwrap_or(authority.len())),
    };
    ServerName::try_from(host).map_err(|_| UrlProblem::Host)?;
    if port.is_empty() {
        return Ok((host, None));
    }
    let digits = port
        .strip_prefix(':')
        .filter(|digits| !digits.starts_with('+'));
    let port = digits
        .and_then(|digits| digits.parse().ok())
        .filter(|&port| port > 0);
    Ok((host, Some(port.ok_or(UrlProblem::Port)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
