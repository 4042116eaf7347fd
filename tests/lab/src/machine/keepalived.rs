//! keepalived.service in the guest, and what it makes of a check.

use super::Machine;
use crate::{KEEPALIVED_CONF, VIP};

/// What keepalived logged about the first run of a check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ScriptResult {
    /// It exited 0. keepalived also logs this for a script that it could not execute.
    Succeeded,
    /// It exited with this status.
    Failed(u8),
    /// It timed out or was killed, or keepalived dropped it at the start, with this message.
    Other(String),
}

impl Machine {
    /// Writes a sound config around this `script` line, for the check `chk`, and restarts.
    #[track_caller]
    pub fn keepalived_with_script(&self, script: &str) -> ScriptResult {
        self.write(KEEPALIVED_CONF, Self::config(script));
        self.restart_keepalived()
    }

    /// What [`Self::keepalived_with_script`] writes.
    pub fn config(script: &str) -> String {
        format!(
            "global_defs {{
    enable_script_security
    script_user root
}}
vrrp_script chk {{
    script \"{script}\"
    interval 3
    timeout 3
    fall 1
    rise 1
    weight -20
}}
vrrp_instance VI {{
    interface eth0
    virtual_router_id 51
    priority 101
    version 3
    advert_int 0.2
    virtual_ipaddress {{
        {VIP}/24
    }}
    track_script {{
        chk
    }}
}}
"
        )
    }

    /// Starts keepalived.service afresh, and waits for the first result of its check.
    #[track_caller]
    pub fn restart_keepalived(&self) -> ScriptResult {
        let run = self.sh("systemctl restart keepalived
             systemctl show --value --property=InvocationID keepalived");
        let this_run = format!("_SYSTEMD_INVOCATION_ID={}", run.trim());
        self.wait_for_some("keepalived's first result", || {
            self.journal(&this_run).lines().find_map(script_result)
        })
    }

    /// Adds these lines to the `[Service]` section of keepalived.service, in the drop-in
    /// `override.conf`. They apply from its next start.
    #[track_caller]
    pub fn override_keepalived_unit(&self, lines: &str) {
        self.write(
            "/etc/systemd/system/keepalived.service.d/override.conf",
            format!("[Service]\n{lines}\n"),
        );
        self.sh("systemctl daemon-reload");
    }

    /// Whether `eth0` has the VIP now.
    #[track_caller]
    pub fn holds_vip(&self) -> bool {
        self.sh("ip -brief address show eth0").contains(VIP)
    }

    /// The audit log's SELinux and AppArmor denials, oldest first.
    #[track_caller]
    pub fn denials(&self) -> Vec<String> {
        let log = self.read("/var/log/audit/audit.log");
        let is_denial = |line: &&str| line.contains(" denied ") || line.contains("\"DENIED\"");
        log.lines().filter(is_denial).map(str::to_owned).collect()
    }
}

fn script_result(line: &str) -> Option<ScriptResult> {
    if line.starts_with("Disabling track script") {
        return Some(ScriptResult::Other(line.to_owned()));
    }
    let (_, result) = line.strip_prefix("VRRP_Script(")?.split_once(") ")?;
    let status = result
        .strip_prefix("failed (exited with status ")
        .and_then(|rest| rest.strip_suffix(')')?.parse().ok());
    Some(match status {
        Some(status) => ScriptResult::Failed(status),
        None if result == "succeeded" => ScriptResult::Succeeded,
        None => ScriptResult::Other(line.to_owned()),
    })
}
