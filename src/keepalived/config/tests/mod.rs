//! The reader alone. `tests/keepalived` has the findings that are drawn from it.

mod grammar;
mod properties;

use apicheck_support::config;

use super::{Config, Dialect};
use crate::keepalived::version::Version;

/// Reads text as this version does on the host `cp1`.
fn parse(text: impl AsRef<[u8]>, version: &str) -> Config {
    Config::parse(text.as_ref(), &dialect(version.parse().unwrap())).unwrap()
}

fn dialect(version: Version) -> Dialect {
    let config_id = Some("cp1".to_owned());
    Dialect { version, config_id }
}
