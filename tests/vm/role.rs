//! The Ansible role, with its own `systemctl` command and under SELinux.

use std::io::Read;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use apicheck_lab::{APICHECK, KEEPALIVED_CONF, Machine, Node, Output, ScriptResult};
use apicheck_lab::{program, shipped};

const ANSIBLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/contrib/ansible");
const MAIN_PID: &str = "systemctl show --value --property=MainPID keepalived";

#[test]
fn the_role_installs_and_reloads_without_restarting_keepalived() {
    let machine = Machine::selinux();
    machine.sh("rm -r /usr/libexec/keepalived /usr/bin/apicheck /run/apicheck");
    let config = shipped("direct/keepalived.conf");
    let old = config.replace(&format!("{APICHECK} "), "/usr/bin/true ");
    machine.write(KEEPALIVED_CONF, old);
    assert_eq!(machine.restart_keepalived(), ScriptResult::Succeeded);
    machine.wait_for("the VIP", || machine.holds_vip());
    let pid = machine.sh(MAIN_PID);

    play(&machine, &config).success();
    assert_eq!(machine.read(KEEPALIVED_CONF), config);
    machine.wait_for_journal("Reloaded keepalived.service");
    machine.wait_for("keepalived to run apicheck", || {
        machine.run("test -s /run/apicheck/apiserver.state").code == 0
    });
    assert_eq!(machine.sh(MAIN_PID), pid);
    let log = machine.journal("-u keepalived");
    assert_eq!(log.matches("Entering MASTER STATE").count(), 1, "{log}");
    assert!(machine.holds_vip());
    machine.explain(&[]).assert_errors(&[]);
}

/// Runs the playbook on a lab node, with the machine as its one host.
fn play(machine: &Machine, config: &str) -> Output {
    let shortcut = include_str!("ansible/sitecustomize.py");
    machine.write("/usr/lib/python3.11/sitecustomize.py", shortcut);
    let controller = Node::new();
    let plugin = include_str!("ansible/machine.py");
    controller.write("/opt/ansible/plugins/machine.py", plugin);
    let listener = UnixListener::bind(controller.path("/run/machine.socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    controller.write("/opt/ansible/hosts", "[keepalived]\ncp1\n");
    controller.write("/opt/ansible/keepalived.conf.j2", config);
    controller.sh(&format!(
        "strip -o /opt/ansible/apicheck-x86_64-unknown-linux-musl {APICHECK}"
    ));
    let variables = serde_json::json!({
        "ansible_become": false,
        "ansible_connection": "machine",
        "ansible_python_interpreter": "/usr/bin/python3",
        "apicheck_dist": "/opt/ansible",
        "apicheck_keepalived_template": "/opt/ansible/keepalived.conf.j2",
    });
    let mut playbook = Command::new(program("ansible-playbook"));
    playbook.env_clear().envs([
        ("ANSIBLE_CONNECTION_PLUGINS", "/opt/ansible/plugins"),
        ("HOME", "/opt/ansible"),
        ("LC_ALL", "C.UTF-8"),
        ("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"),
    ]);
    playbook.args(["-i", "/opt/ansible/hosts", "-e", &variables.to_string()]);
    playbook.arg(format!("{ANSIBLE}/playbook.yml"));
    thread::scope(|scope| {
        let playbook = scope.spawn(|| controller.run(&mut playbook));
        while !playbook.is_finished() {
            match listener.accept() {
                Ok((connection, _)) => relay(connection, machine),
                Err(_) => thread::sleep(Duration::from_millis(20)),
            }
        }
        playbook.join().unwrap()
    })
}

/// Runs one command of the connection plugin, which sends it, a NUL and then its input.
fn relay(mut connection: UnixStream, machine: &Machine) {
    let mut request = Vec::new();
    connection.read_to_end(&mut request).unwrap();
    let end = request.iter().position(|byte| *byte == 0).unwrap();
    let script = str::from_utf8(&request[..end]).unwrap();
    let output = machine.feed(script, &request[end + 1..]);
    serde_json::to_writer(connection, &(output.code, output.stdout, output.stderr)).unwrap();
}
