//! The reader alone. `tests/keepalived` has the findings that are drawn from it.

mod grammar;
mod properties;

use super::{Config, Dialect};
use crate::keepalived::version::Version;

/// A sound config: the `script` line is line 2, and `extra` starts on line 5.
fn config(command: &str, extra: &str) -> String {
    format!(
        "vrrp_script check_api {{
    script \"{command}\"
    interval 3
    weight -20
{extra}
}}
vrrp_instance API {{
    interface eth0
    virtual_router_id 51
    priority 101
    virtual_ipaddress {{
        192.0.2.100/24
    }}
    track_script {{
        check_api
    }}
}}
"
    )
}

/// Reads text as this version does on the host `cp1`.
fn parse(text: impl AsRef<[u8]>, version: &str) -> Config {
    Config::parse(text.as_ref(), &dialect(version.parse().unwrap())).unwrap()
}

fn dialect(version: Version) -> Dialect {
    let config_id = Some("cp1".to_owned());
    Dialect { version, config_id }
}
