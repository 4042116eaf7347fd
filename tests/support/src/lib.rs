//! Certificates, stand-in servers and a runner, for tests that need no root and no real server.

mod pki;
mod sandbox;
mod server;

pub use self::pki::{Authority, Pair};
pub use self::sandbox::{Run, Sandbox, Started, field};
pub use self::server::{Clients, Request, Server, hold, reply};
