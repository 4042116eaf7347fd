//! HTTP/1.1 through ureq, over a connection that we opened ourselves.
//!
//! ureq's own connectors obey proxy variables, panic on bad client keys and cannot verify a name
//! other than the URL's, so it gets a finished connection and only speaks HTTP on it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Mutex;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use ureq::{Agent, Error};

use super::Target;
use super::buffers::Growing;
use super::failure::ReplyFault;
use super::wire::Wire;
use crate::format::text::read_capped;

/// The most bytes of status line and headers. The apiserver sends about 400.
pub(crate) const MAX_HEADERS: usize = 32 << 10;
/// The most bytes in the body of a health reply. The apiserver's longest is about 2,000.
pub const MAX_BODY: usize = 1 << 20;

/// A whole HTTP reply. Our token, should the server repeat it, is masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The body, with anything that is not UTF-8 replaced.
    pub body: String,
    /// Where a redirect points.
    pub location: Option<String>,
}

pub(crate) enum HttpError {
    /// The connection failed.
    Io(io::Error),
    /// What came over it is no reply.
    Reply(ReplyFault),
}

pub(crate) fn get(
    wire: Wire,
    target: &Target,
    token: Option<&str>,
    max_body: usize,
) -> Result<Reply, HttpError> {
    let tracer = wire.tracer.clone();
    let printable = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        token.map_or_else(|| text.to_string(), |token| mask(&text, token))
    };
    let too_long = || {
        HttpError::Reply(ReplyFault::TooLarge {
            part: "body",
            limit: max_body,
        })
    };
    let classify = |error: Error| match error {
        Error::Io(error) if error.kind() == ErrorKind::FileTooLarge => too_long(),
        Error::Io(error) => HttpError::Io(error),
        Error::LargeResponseHeader(..) => HttpError::Reply(ReplyFault::TooLarge {
            part: "header",
            limit: MAX_HEADERS,
        }),
        other => {
            let opening = printable(&tracer.edit().opening);
            HttpError::Reply(ReplyFault::NotHttp {
                error: other.to_string(),
                opening,
            })
        }
    };

    let url = target.url();
    let buffers = Growing::new(
        MAX_HEADERS + 1024,
        512 + url.len() + token.map_or(0, str::len),
    );
    let connector = Opened {
        connection: Mutex::new(Some(Connection { wire, buffers })),
    };
    let mut request = Agent::with_parts(config(), connector, NoLookup)
        .get(url)
        .header("connection", "close");
    if let Some(token) = token {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let (head, mut body) = request.call().map_err(classify)?.into_parts();
    if body
        .content_length()
        .is_some_and(|length| length > max_body as u64)
    {
        return Err(too_long());
    }
    let body = read_capped(body.as_reader(), max_body).map_err(|error| classify(error.into()))?;
    Ok(Reply {
        status: head.status.as_u16(),
        body: printable(&body),
        location: head
            .headers
            .get("location")
            .map(|value| printable(value.as_bytes())),
    })
}

fn config() -> Config {
    Config::builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_response_header_size(MAX_HEADERS)
        .max_idle_connections(0)
        .user_agent(concat!("apicheck/", env!("CARGO_PKG_VERSION")))
        .build()
}

/// Hides `token`, and its start where `text` was cut off in the middle of it.
fn mask(text: &str, token: &str) -> String {
    let text = text.replace(token, "***");
    match token.get(..8).and_then(|start| text.rfind(start)) {
        Some(at) if token.starts_with(&text[at..]) => format!("{}***", &text[..at]),
        _ => text,
    }
}

struct Connection {
    wire: Wire,
    buffers: Growing,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connection")
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        Ok(self.wire.send(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, Error> {
        let count = self.wire.receive(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.wire.session.is_some()
    }
}

/// Hands over the one connection.
#[derive(Debug)]
struct Opened {
    connection: Mutex<Option<Connection>>,
}

impl Connector for Opened {
    type Out = Connection;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        _: Option<()>,
    ) -> Result<Option<Connection>, Error> {
        Ok(super::lock(&self.connection).take())
    }
}

/// ureq insists on an address, which [`Opened`] then ignores.
#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), 0));
        Ok(addresses)
    }
}
