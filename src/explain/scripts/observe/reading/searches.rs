//! What a command asks when it looks for a process or an open port, and what it stops.

use std::path::PathBuf;

use super::probes::{Asked, Call, Query, ServerState, among};
use super::utilities::{Ending, Known, OWN_GREP, PRINTERS, Value};
use crate::format::text::base_name;
use crate::node::root::file_name;

/// Programs that look for processes or sockets, with the filters that pick from their output.
const SEARCHERS: &str = "pgrep pidof killall pkill kill lsof fuser ps systemctl service docker \
    crictl podman grep egrep ss netstat";
/// The length to which the kernel cuts the name of a process.
const NAME_LENGTH: usize = 15;

/// A script that is in the list of processes.
pub(super) struct Running {
    pub(super) path: PathBuf,
    /// Whether its process has the file's name, and not the shell's.
    pub(super) names_process: bool,
}

/// `None` for a program that is none of these.
pub(super) fn asked(program: &str, call: &Call) -> Option<Asked> {
    if !among("nc ncat netcat telnet", program) {
        return among(SEARCHERS, program).then(|| search(program, call));
    }
    let address = call.arguments.windows(2).rfind(|pair| {
        let is_host = !pair[0].starts_with('-') && pair[0].parse::<u16>().is_err();
        is_host && !pair[1].starts_with('-')
    });
    let (host, port) = address.map_or(("", ""), |pair| (pair[0], pair[1]));
    // telnet's status is not that of the connection.
    Some(connection(
        host,
        port,
        call.health.filter(|_| program != "telnet"),
    ))
}

pub(super) fn connection(host: &str, port: &str, health: Option<ServerState>) -> Asked {
    let port = port.parse().ok();
    Asked {
        questions: port.map(Query::Port).into_iter().collect(),
        ports: port.into_iter().collect(),
        host: Some(host.to_owned()),
        is_check: true,
        ending: Ending {
            status: health.map(|health| u8::from(health == ServerState::Dead)),
            output: Value::unknown(),
        },
        ..Asked::default()
    }
}

fn search(program: &str, call: &Call) -> Asked {
    let has = |options: &str| call.arguments.iter().any(|word| among(options, word));
    let (options, operands): (Vec<&str>, Vec<&str>) = call
        .arguments
        .iter()
        .partition(|word| word.starts_with('-'));
    let lacks_header = options.iter().any(|word| word.starts_with("--no-head"));
    let nothing = Value::exact("");
    // Its output if the process is there, and its status and output if it is gone.
    let endings = match program {
        "pgrep" if has("-c") => Some((Value::positive(), 1, Value::exact("0\n"))),
        "pgrep" | "pidof" if !has("-q") => Some((Value::positive(), 1, nothing)),
        "ps" if has("-C") && lacks_header => Some((Value::positive(), 1, nothing)),
        "systemctl" | "service" if has("is-active status") => {
            Some((Value::unknown(), 3, Value::unknown()))
        }
        "kill" | "killall" | "pkill" if !has("-0 0") => None,
        "kill" => Some((nothing, 1, Value::unknown())),
        "killall" | "pkill" | "pidof" | "pgrep" | "lsof" | "fuser" => {
            Some((Value::unknown(), 1, nothing))
        }
        _ => None,
    };
    let is_name = |name: &&str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let name = operands
        .first()
        .copied()
        .filter(is_name)
        .filter(|_| operands.len() == 1);
    let is_by_name = among("pgrep pidof killall ps", program)
        && endings.is_some()
        && (options.iter())
            .all(|word| among("-0 -c -C -q -x", word) || word.starts_with("--no-head"));
    let finds_itself = program == "pgrep"
        && options.iter().all(|option| among("-f -c", option))
        && call.running.iter().any(|script| {
            let is_named =
                |name| script.names_process && cut(file_name(&script.path)).contains(name);
            let is_in_command = |name| has("-f") && script.path.to_string_lossy().contains(name);
            name.is_some_and(|name| is_named(name) || is_in_command(name))
        });
    let is_check = endings.is_some() || among("ps ss netstat", program);
    let ending = match (endings, call.health) {
        _ if finds_itself => Ending::new(0, Value::positive()),
        _ if program == "ps" && has("aux ax -ef -aux -ax auxww axu") => {
            let scripts = call
                .running
                .iter()
                .map(|script| format!("\n{}", script.path.display()));
            let lines = OWN_GREP.to_owned() + &String::from_iter(scripts);
            Ending::new(0, Value::new(&lines, Known::SomeLines))
        }
        (Some((_, status, output)), Some(ServerState::Dead)) => Ending::new(status, output),
        (Some((output, ..)), Some(_)) => Ending::new(0, output),
        _ => Ending::default(),
    };
    let by_pid = call
        .pid_owner
        .filter(|_| is_check && among("kill ps", program));
    let named = call.arguments.iter().copied().chain(by_pid);
    let takes_ports = call.lists_sockets || program == "fuser";
    Asked {
        questions: named
            .filter_map(|word| looked_for(word, takes_ports))
            .collect(),
        process: name.filter(|_| is_by_name).map(|name| cut(name).to_owned()),
        is_check,
        finds_itself,
        ending,
        ..Asked::default()
    }
}

fn cut(name: &str) -> &str {
    name.get(..NAME_LENGTH).unwrap_or(name)
}

/// The process or port that a word such as `kube-apiserver`, `:6443` or `3306/tcp` names.
fn looked_for(word: &str, takes_ports: bool) -> Option<Query> {
    let name = word.replace(['[', ']'], "");
    if name.contains("apiserver") || name.contains("kube-api") {
        return Some(Query::ApiserverProcess);
    }
    if name.contains("haproxy") || name.contains("nginx") {
        return Some(Query::BalancerProcess);
    }
    let number = word.rsplit(':').next()?.split(['/', ' ', '\\']).next()?;
    let port = number.parse().ok()?;
    // Smaller numbers are timeouts and counts.
    (takes_ports && port >= 80).then_some(Query::Port(port))
}

/// The program whose process id a command looks up, by its name or in its pid file.
pub(super) fn pid_owner(program: &str, arguments: &[&str]) -> Option<String> {
    let from_file = (arguments.iter()).find_map(|word| base_name(word).strip_suffix(".pid"));
    let searches = among("pidof pgrep grep", program) && !arguments.contains(&"-v");
    let name = from_file.or(arguments.last().copied().filter(|_| searches))?;
    Some(name.replace(['[', ']'], ""))
}

/// The services that a command stops. To take the node or its link down is to stop keepalived.
pub(super) fn stopped(call: &Call) -> Vec<String> {
    let program = base_name(call.name);
    let has = |words: &str| call.arguments.iter().any(|word| among(words, word));
    let kills = !has("-0 0 -1 -HUP -SIGHUP HUP -USR1 -USR2");
    let operands = call
        .arguments
        .iter()
        .copied()
        .filter(|word| !word.starts_with('-'));
    let names: Vec<&str> = match program {
        "killall" | "pkill" if kills => operands.collect(),
        "kill" if has("$PPID") => vec!["keepalived"],
        "kill" | "xargs" if kills && (program == "kill" || has("kill")) => {
            Vec::from_iter(call.pid_owner)
        }
        "reboot" | "poweroff" | "shutdown" | "ifdown" => vec!["keepalived"],
        "ip" | "ifconfig" if has("down") => vec!["keepalived"],
        _ if among(PRINTERS, program) => Vec::new(),
        _ if has("stop") => operands
            .chain([program])
            .filter(|word| !among("stop systemctl service", word))
            .collect(),
        // Of other services, a restart leaves them running.
        _ if has("restart") => operands
            .chain([program])
            .filter(|word| word.contains("keepalived"))
            .collect(),
        _ => Vec::new(),
    };
    let names = names.iter().map(|name| name.trim_end_matches(".service"));
    names.map(str::to_owned).collect()
}
