//! What a command asks when it looks for a process or an open port.

use std::net::IpAddr;

use super::probes::{Access, Asked, Call, Client, HttpProbe, Question, among};
use super::state::{Known, Status, Value};
use super::utilities::{Ending, OWN_GREP};
use crate::node::root::file_name;
use crate::probe::UrlParts;

/// Programs that fail, and print nothing, when the process or port that they look for is gone.
const FINDERS: &str = "pgrep pidof killall pkill lsof fuser";
/// Programs that list processes or sockets, with the filters that pick from their output.
const LISTERS: &str = "ps systemctl service docker crictl podman grep egrep ss netstat";
/// The length to which the kernel cuts the name of a process.
const NAME_LENGTH: usize = 15;

/// `None` for a program that is none of these.
pub(super) fn asked(program: &str, call: &Call) -> Option<Asked> {
    if among("nc ncat netcat telnet", program) {
        let mut operands = call.arguments.windows(2);
        let address = operands.rfind(|pair| {
            let is_host = !pair[0].starts_with('-') && pair[0].parse::<u16>().is_err();
            is_host && !pair[1].starts_with('-')
        });
        let (host, port) = address.map_or(("", ""), |pair| (&pair[0], &pair[1]));
        let mut asked = connection(host, port);
        if program == "telnet" {
            // Its status is not that of the connection.
            (asked.when_up, asked.when_erring, asked.when_dead) = (None, None, None);
        }
        return Some(asked);
    }
    (among(FINDERS, program) || among(LISTERS, program)).then(|| search(program, call))
}

/// A redirection to `/dev/tcp/HOST/PORT`.
pub(super) fn socket(file: &str) -> Option<Asked> {
    let (host, port) = file.strip_prefix("/dev/tcp/")?.split_once('/')?;
    Some(connection(host, port))
}

/// The connection of a database's client; `None` if it may use a socket file.
pub(super) fn database(program: &str, arguments: &[String]) -> Option<Asked> {
    let (port_option, usual_port) = match program {
        "mysql" | "mysqladmin" | "mariadb" => ("-P", "3306"),
        "psql" | "pg_isready" => ("-p", "5432"),
        "redis-cli" => ("-p", "6379"),
        _ => return None,
    };
    let value = |short: &str, long: &str| {
        let mut words = arguments.iter().flat_map(|word| word.splitn(2, '='));
        let option = words.find(|word| word.starts_with(short) || *word == long)?;
        let attached = option.strip_prefix(short).filter(|rest| !rest.is_empty());
        attached.or_else(|| words.next())
    };
    let host = value("-h", "--host").filter(|host| host.parse::<IpAddr>().is_ok())?;
    let asked = connection(host, value(port_option, "--port").unwrap_or(usual_port));
    // An open port does not make the query succeed.
    Some(Asked {
        when_up: None,
        when_erring: None,
        ..asked
    })
}

fn connection(host: &str, port: &str) -> Asked {
    let port = port.parse().ok();
    let connected = Some(Ending::new(Status::Zero, Value::unknown()));
    Asked {
        questions: port.map(Question::Port).into_iter().collect(),
        ports: port.into_iter().collect(),
        host: Some(host.to_owned()),
        is_check: true,
        when_up: connected.clone(),
        when_erring: connected,
        when_dead: Some(Ending::silent(Status::NonZero)),
        ..Asked::default()
    }
}

fn search(program: &str, call: &Call) -> Asked {
    let arguments = call.arguments.iter().map(String::as_str);
    let has = |options: &str| arguments.clone().any(|word| among(options, word));
    let signals = among("killall pkill", program) && !has("-0 0");
    let lacks_header = arguments.clone().any(|word| word.starts_with("--no-head"));
    let (when_dead, printed) = match program {
        "pgrep" if has("-c") => (Some(Value::exact("0")), Known::NonZero),
        "pgrep" | "pidof" if !has("-q") => (Some(Value::exact("")), Known::NonEmpty),
        "ps" if has("-C") && lacks_header => (Some(Value::exact("")), Known::NonEmpty),
        "systemctl" | "service" if has("is-active status") => {
            (Some(Value::unknown()), Known::Nothing)
        }
        _ if among(FINDERS, program) && !signals => (Some(Value::exact("")), Known::Nothing),
        _ => (None, Known::Nothing),
    };
    let found = (when_dead.as_ref()).map(|_| Ending::new(Status::Zero, Value::only(printed)));
    let mut operands = arguments.clone().filter(|word| !word.starts_with('-'));
    let is_name = |word: &&str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let name = match (operands.next(), operands.next()) {
        (Some(name), None) => Some(name).filter(is_name),
        _ => None,
    };
    let is_by_name = among("pgrep pidof killall ps", program)
        && found.is_some()
        && arguments.clone().all(|word| {
            !word.starts_with('-') || word.starts_with("--no-head") || among("-0 -c -C -q -x", word)
        });
    let takes_ports = call.lists_sockets || program == "fuser";
    Asked {
        questions: arguments
            .clone()
            .filter_map(|word| looked_for(word, takes_ports))
            .collect(),
        process: name.and_then(|name| is_by_name.then(|| cut(name).to_owned())),
        is_check: found.is_some() || among("ps ss netstat", program),
        always: own_processes(program, name, call),
        when_up: found.clone(),
        when_erring: found,
        when_dead: when_dead.map(|output| Ending::new(Status::NonZero, output)),
        ..Asked::default()
    }
}

/// How a search ends that has the check's own processes among its results.
fn own_processes(program: &str, name: Option<&str>, call: &Call) -> Option<Ending> {
    let has = |options: &str| call.arguments.iter().any(|word| among(options, word));
    let mut running = call.running.iter();
    if program == "ps" && has("aux ax -ef -aux -ax auxww axu") {
        let mut lines = OWN_GREP.to_owned();
        running.for_each(|script| lines.extend(["\n", &script.path.to_string_lossy()]));
        return Some(Ending::new(Status::Zero, Value::lines(&lines)));
    }
    let name = name?;
    let mut options = call.arguments.iter().filter(|word| word.starts_with('-'));
    let is_found = running.any(|script| {
        has("-f") && script.path.to_string_lossy().contains(name)
            || script.names_process && cut(file_name(&script.path)).contains(name)
    });
    (program == "pgrep" && is_found && options.all(|option| among("-f -c", option)))
        .then(|| Ending::new(Status::Zero, Value::only(Known::NonZero)))
}

fn cut(name: &str) -> &str {
    name.get(..NAME_LENGTH).unwrap_or(name)
}

/// The process or port that a word such as `kube-apiserver`, `:6443` or `3306/tcp` names.
fn looked_for(word: &str, takes_ports: bool) -> Option<Question> {
    let name = word.replace(['[', ']'], "");
    if name.contains("apiserver") || name.contains("kube-api") {
        return Some(Question::ApiserverProcess);
    }
    if name.contains("haproxy") || name.contains("nginx") {
        return Some(Question::BalancerProcess);
    }
    let number = word.rsplit(':').next()?.split(['/', ' ', '\\']).next()?;
    let port = number.parse().ok()?;
    // Smaller numbers are timeouts and counts.
    (takes_ports && port >= 80).then_some(Question::Port(port))
}

/// The URLs and local ports in a text whose meaning we do not know, such as a line of Python.
pub(super) fn mentioned(text: &str) -> Asked {
    let mut asked = Asked::default();
    let mut follows_host = false;
    for word in text.split(|c| " \t\n\"'(),;=".contains(c)) {
        if let Some(request) = HttpProbe::new(word, Client::Other)
            && (word.starts_with("http://") || word.starts_with("https://"))
        {
            asked
                .ports
                .extend(UrlParts::split(word).port.and(request.port));
            let access = Access {
                is_insecure: true,
                has_other_identity: true,
                avoids_proxy: true,
                ..Access::default()
            };
            let request = HttpProbe { access, ..request };
            asked.questions.push(Question::Http(request));
        } else if let (true, Ok(port)) = (follows_host, word.parse()) {
            asked.host = Some("localhost".to_owned());
            asked.ports.push(port);
            asked.questions.push(Question::Port(port));
        }
        if !word.is_empty() && !among("-p -P --port port", word) {
            follows_host = among("localhost 127.0.0.1", word);
        }
    }
    Asked {
        is_check: !asked.questions.is_empty(),
        ..asked
    }
}
