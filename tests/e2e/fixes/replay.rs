//! What a replay of the check shows.

use apicheck_lab::{APICHECK, Node, VIP};

use super::Scene;
use super::loading::running_with;

rows! {
    "differs-env: without HOME" => fix(only_the_shell_has_a_variable),
    "differs-env: with its short PATH" => fix(a_tool_is_only_on_the_login_path),
    "differs-user: without the group" => fix(the_script_lost_its_supplementary_group),
    "differs-user: as user `probe`" => fix(only_root_can_read_the_key),
    "differs-cwd" => fix(the_script_reads_a_relative_path),
    "differs-umask" => fix(the_script_makes_a_directory),
    "differs-tty" => judgement("only the author can tell which command wants a terminal"),
    "differs-namespace" => judgement("what a container mounts is in its manifest or on its command line"),
    "differs-unknown" => judgement("it is said when no cause is known"),
    "differs-selinux" => vm("a_port_from_a_variable_is_found_by_a_replay_in_the_domain"),
    "differs-sandbox" => vm("the_option_that_matters_is_named_among_others"),
    "selinux-confined" => vm("a_script_that_passes_only_in_a_shell_is_explained_and_fixed"),
    "check-flaky" => judgement("no difference can be blamed, so there is nothing to change"),
    "check-stale" => fix(the_state_files_directory_is_missing),
    "metrics-unwritable" => fix(the_metrics_directory_cannot_be_made),
    "log-unreachable" => fix(no_record_was_left_in_the_config),
}

const SCRIPT: &str = "/etc/keepalived/check.sh";

/// keepalived fails this script, which passes in a shell in /opt.
fn failing(body: &str, user: &str) -> Scene {
    let node = Node::new();
    node.add_user("probe", 900, &["kube"]);
    node.sh(
        "install -m 640 -g kube /dev/null /etc/shared.key; install -m 600 /dev/null /etc/root.key",
    );
    node.install("/opt/tools/probe", 0o755, "#!/bin/sh\n");
    node.install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
    let keepalived = node.keepalived(&format!(
        "vrrp_script chk {{
    script {SCRIPT}
    interval 1
    timeout 20
    weight -20
    user {user}
}}
vrrp_instance api {{
    interface eth0
    virtual_router_id 51
    priority 101
    virtual_ipaddress {{
        {VIP}/24
    }}
    track_script {{
        chk
    }}
}}
"
    ));
    node.wait_for_syslog("VRRP_Script(chk) failed");
    Scene::on_node(node)
        .keep(keepalived)
        .options(&["--run"])
        .shell(|command| {
            command.current_dir("/opt").env("HOME", "/run/lab");
            command.env("PATH", "/opt/tools:/usr/sbin:/usr/bin:/sbin:/bin");
        })
        .afterwards(|scene| {
            scene.node().wait_for_syslog("VRRP_Script(chk) succeeded");
        })
}

fn only_the_shell_has_a_variable() -> Scene {
    failing("[ \"$HOME\" = /run/lab ]", "root")
}

fn a_tool_is_only_on_the_login_path() -> Scene {
    failing("probe", "root")
}

fn the_script_lost_its_supplementary_group() -> Scene {
    failing("cat /etc/shared.key", "probe")
}

fn only_root_can_read_the_key() -> Scene {
    failing("cat /etc/root.key", "probe")
}

fn the_script_reads_a_relative_path() -> Scene {
    failing("tools/probe", "root")
}

fn the_script_makes_a_directory() -> Scene {
    failing("mkdir /tmp/work$$ && touch /tmp/work$$/reply", "probe")
}

fn with_option(option: &str) -> Scene {
    running_with(APICHECK, &format!("{APICHECK} {option}"))
}

fn is_written(file: &'static str) -> impl Fn(&Scene) {
    move |scene| {
        scene
            .node()
            .wait_for(file, || scene.node().path(file).exists())
    }
}

fn the_state_files_directory_is_missing() -> Scene {
    const FILE: &str = "/run/checks/api/chk.state";
    with_option(&format!("--state-file {FILE}")).afterwards(is_written(FILE))
}

fn the_metrics_directory_cannot_be_made() -> Scene {
    const FILE: &str = "/var/lib/exporter/textfile/api.prom";
    with_option(&format!("--metrics-file {FILE}")).afterwards(is_written(FILE))
}

fn no_record_was_left_in_the_config() -> Scene {
    with_option("--no-record")
}
