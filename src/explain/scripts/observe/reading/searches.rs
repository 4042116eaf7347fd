//! What a command asks when it looks for a process or an open port, and what it stops.

use std::path::PathBuf;

use super::probes::{MAX_PROBES, Query, ServerState};
use super::summary::ScriptLine;
use super::utilities::{Ending, Known, OWN_GREP, PRINTERS, Value, among};
use super::walk::Walk;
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

impl Walk<'_> {
    /// `None` for a program that looks for nothing, or whose status its input decides.
    pub(super) fn search(&mut self, program: &str, arguments: &[&str]) -> Option<Ending> {
        if among("nc ncat netcat telnet", program) {
            let address = arguments.windows(2).rfind(|pair| {
                let is_host = !pair[0].starts_with('-') && pair[0].parse::<u16>().is_err();
                is_host && !pair[1].starts_with('-')
            });
            let (host, port) = address.map_or(("", ""), |pair| (pair[0], pair[1]));
            // telnet's status is not that of the connection.
            let status = self.connect(host, port).filter(|_| program != "telnet");
            return Some(Ending::noisy(status));
        }
        if !among(SEARCHERS, program) {
            return None;
        }
        self.lists_sockets |= among("ss netstat lsof", program);
        let ending = self.look_for_process(program, arguments);
        let is_by_pid = ending.is_some() && among("kill ps", program);
        let owner = self.pid_owner.clone().filter(|_| is_by_pid);
        for word in arguments.iter().copied().chain(owner.as_deref()) {
            if let Some(question) = looked_for(word, self.lists_sockets || program == "fuser") {
                self.asks(question, None);
            }
        }
        if ending.is_some() {
            self.checks(None);
        }
        ending.or((!program.ends_with("grep")).then(Ending::default))
    }

    /// Whether a redirection is bash's way to connect, whose outcome is then the command's.
    pub(super) fn opens_socket(&mut self, file: &str, line: &ScriptLine) -> bool {
        self.note_code(file);
        self.pid_owner = pid_owner("", &[file]).or(self.pid_owner.take());
        let address = file.strip_prefix("/dev/tcp/");
        let Some((host, port)) = address.and_then(|address| address.split_once('/')) else {
            return false;
        };
        self.line.clone_from(line);
        self.shell.status = self.connect(host, port);
        true
    }

    /// The status of a command that only connects.
    fn connect(&mut self, host: &str, port: &str) -> Option<u8> {
        let port = port.parse().ok();
        self.checks(port);
        if let Some(port) = port {
            self.asks(Query::Port(port), Some(host));
        }
        Some(u8::from(self.health? == ServerState::Dead))
    }

    /// `None` if the command does not ask whether a process or a socket is there.
    fn look_for_process(&mut self, program: &str, arguments: &[&str]) -> Option<Ending> {
        let has = |options: &str| arguments.iter().any(|word| among(options, word));
        let (options, operands): (Vec<&str>, Vec<&str>) =
            arguments.iter().partition(|word| word.starts_with('-'));
        let hides_header = |option: &&str| option.starts_with("--no-head");
        let (nothing, number, any) = (Value::exact(""), Value::positive(), Value::unknown());
        // Its output if the process is there, and its ending if it is gone.
        let (there, gone) = match program {
            "ps" if has("aux ax -ef -aux -ax auxww axu") => {
                let paths = self.running.iter().map(|script| script.path.display());
                let lines = paths.fold(OWN_GREP.to_owned(), |all, path| format!("{all}\n{path}"));
                return Some(Ending::new(0, Value::new(&lines, Known::SomeLines)));
            }
            "ps" if has("-C") && options.iter().any(hides_header) => (number, (1, nothing)),
            "ps" | "ss" | "netstat" => return Some(Ending::default()),
            "pgrep" if has("-c") => (number, (1, Value::exact("0\n"))),
            "pgrep" | "pidof" if !has("-q") => (number, (1, nothing)),
            "systemctl" | "service" if has("is-active status") => (any.clone(), (3, any)),
            "kill" | "killall" | "pkill" if !has("-0 0") => return None,
            "kill" => (nothing, (1, any)),
            "killall" | "pkill" | "pidof" | "pgrep" | "lsof" | "fuser" => (any, (1, nothing)),
            _ => return None,
        };
        let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
        if let [name] = operands[..]
            && name.chars().all(is_in_name)
        {
            let is_plain = |option: &&str| among("-0 -c -C -q -x", option) || hides_header(option);
            if among("pgrep pidof killall ps", program) && options.iter().all(is_plain) {
                let process = (cut(name).to_owned(), self.line.clone());
                self.reading.processes.push(process);
            }
            let is_found = |script: &Running| {
                script.names_process && cut(file_name(&script.path)).contains(name)
                    || has("-f") && script.path.to_string_lossy().contains(name)
            };
            let is_loose = options.iter().all(|option| among("-f -c", option));
            if program == "pgrep" && is_loose && self.running.iter().any(is_found) {
                self.finds_itself = Some(self.line.clone());
                return Some(Ending::new(0, Value::positive()));
            }
        }
        Some(match self.health {
            Some(ServerState::Dead) => Ending::new(gone.0, gone.1),
            Some(_) => Ending::new(0, there),
            None => Ending::default(),
        })
    }

    /// Notes the services that a command stops. To take the node or its link down stops keepalived.
    pub(super) fn note_stops(&mut self, program: &str, arguments: &[&str]) {
        self.pid_owner = pid_owner(program, arguments).or(self.pid_owner.take());
        let has = |words: &str| arguments.iter().any(|word| among(words, word));
        let kills = !has("-0 0 -1 -HUP -SIGHUP HUP -USR1 -USR2");
        let operands = (arguments.iter().copied()).filter(|word| !word.starts_with('-'));
        let named = operands.clone().chain([program]);
        let is_service = |word: &&str| !among("stop systemctl service", word);
        let names: Vec<&str> = match program {
            "killall" | "pkill" if kills => operands.collect(),
            "kill" if has("$PPID") => vec!["keepalived"],
            "kill" | "xargs" if kills && (program == "kill" || has("kill")) => {
                Vec::from_iter(self.pid_owner.as_deref())
            }
            "reboot" | "poweroff" | "shutdown" | "ifdown" => vec!["keepalived"],
            "ip" | "ifconfig" if has("down") => vec!["keepalived"],
            _ if among(PRINTERS, program) => Vec::new(),
            _ if has("stop") => named.filter(is_service).collect(),
            // Of other services, a restart leaves them running.
            _ if has("restart") => named.filter(|word| word.contains("keepalived")).collect(),
            _ => Vec::new(),
        };
        self.reading.stops_keepalived |= names.iter().any(|name| name.contains("keepalived"));
        for name in names.into_iter().take(MAX_PROBES) {
            let name = name.trim_end_matches(".service").to_owned();
            self.reading.stops.push((name, self.line.clone()));
        }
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
fn pid_owner(program: &str, arguments: &[&str]) -> Option<String> {
    let from_file = (arguments.iter()).find_map(|word| base_name(word).strip_suffix(".pid"));
    let searches = among("pidof pgrep grep", program) && !arguments.contains(&"-v");
    let name = from_file.or(arguments.last().copied().filter(|_| searches))?;
    Some(name.replace(['[', ']'], ""))
}
