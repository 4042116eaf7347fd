//! `apicheck explain`, with no root and no real server.

mod bundle;
mod command;
mod log;
mod lookup;
mod metrics;
mod output;
mod usage;

use std::process::Command;

use apicheck_support::{FakeRoot, KEEPALIVED_CONF, Output, apicheck};

fn explain(arguments: &[&str]) -> Command {
    apicheck(&[&["explain"], arguments].concat())
}

/// A node with apicheck installed, and this config.
fn node_with(config: &str) -> FakeRoot {
    let root = FakeRoot::with_apicheck();
    root.write(KEEPALIVED_CONF, config);
    root
}

/// `explain --root` by the rules of keepalived 2.2.7.
fn explain_root(root: &FakeRoot, arguments: &[&str]) -> Output {
    let version = ["--keepalived-version", "2.2.7"];
    root.run("explain", &[&version, arguments].concat())
}

/// A sound config around this command. It does not run as root, so no file's owner matters.
fn config(command: &str) -> String {
    format!(
        "\
vrrp_script chk {{
    script \"{command}\"
    user probe
    interval 3
    weight -20
}}
vrrp_instance api {{
    interface eth0
    virtual_router_id 51
    priority 101
    virtual_ipaddress {{
        192.0.2.100/24
    }}
    track_script {{
        chk
    }}
}}
"
    )
}
