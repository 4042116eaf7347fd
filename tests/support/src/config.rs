//! A keepalived.conf to vary.

/// A sound config: the `script` line is line 2, and `extra` starts on line 5.
pub fn config(command: &str, extra: &str) -> String {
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
