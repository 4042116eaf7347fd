//! The harness of the tests: it runs the built binary and reads what it prints.
//!
//! Nothing here needs root or a real server. `apicheck-lab` adds those.

pub mod binary_install;
mod config;
pub mod documented;
mod fix;
mod output;
mod pki;
mod report;
mod root;
mod sandbox;
mod server;
pub mod spelling;
mod state;

pub use self::config::config;
pub use self::fix::{Host, Step};
pub use self::output::{Output, apicheck, binary};
pub use self::pki::{Authority, Pair};
pub use self::report::{Basis, Finding, Report, Severity, Skipped};
pub use self::root::{APICHECK, FakeRoot, KEEPALIVED_CONF};
pub use self::sandbox::{Run, Sandbox, Started, field};
pub use self::server::{Clients, Request, Server, hold, reply};
pub use self::state::State;
