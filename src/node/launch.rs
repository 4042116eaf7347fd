//! Finding a component's own arguments behind whatever launches it.

use super::role::Role;
use super::source::{Traced, UNKNOWN};
use super::systemd::command::is_script_option;
use super::systemd::words::{self, Rules};
use crate::format::text::base_name;

/// Programs that run the rest of their arguments on the same files.
const WRAPPERS: [&str; 10] = [
    "env",
    "exec",
    "nice",
    "ionice",
    "chrt",
    "taskset",
    "numactl",
    "go-runner",
    "kube-log-runner",
    "hyperkube",
];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "ash"];

/// A component and its arguments.
#[derive(Debug, Clone)]
pub(crate) struct Launch {
    pub(crate) role: Role,
    /// Its arguments, without its name.
    pub(crate) arguments: Vec<Traced>,
}

/// The component that `argv` runs: directly, through a wrapper, or in a shell's `-c` script.
pub(crate) fn identify(argv: &[Traced]) -> Option<Launch> {
    match argv {
        [shell, rest @ ..] if SHELLS.contains(&base_name(shell)) => {
            let option = rest.iter().position(|word| is_script_option(word))?;
            let commands = commands(rest.get(option + 1)?);
            commands.iter().find_map(|command| unwrap(command))
        }
        _ => unwrap(argv),
    }
}

fn unwrap(argv: &[Traced]) -> Option<Launch> {
    let is_assignment = |word: &Traced| word.contains('=');
    let first = base_name(argv.iter().find(|word| !is_assignment(word))?);
    if Role::named(first).is_none() && !WRAPPERS.contains(&first) {
        return None;
    }
    let role_of = |word: &Traced| match Role::named(base_name(word)) {
        _ if is_assignment(word) => None,
        None if first == "hyperkube" => Role::named(&format!("kube-{}", &**word)),
        role => role,
    };
    let at = argv.iter().position(|word| role_of(word).is_some())?;
    let arguments = argv[at + 1..].to_vec();
    if let Some("gateway" | "grpc-proxy") = arguments.first().map(|word| &**word) {
        return None;
    }
    let role = role_of(&argv[at])?;
    Some(Launch { role, arguments })
}

/// The simple commands of a script, without redirections. What the shell expands is [`UNKNOWN`].
fn commands(script: &Traced) -> Vec<Vec<Traced>> {
    let mut commands = Vec::new();
    let mut command = Vec::new();
    let (mut end, mut ignoring, mut in_substitution) = (0, false, false);
    for word in words::split(script, Rules::Shell).words {
        let start = script.offset(word.raw);
        let is_operator = matches!(word.raw, ";" | "&&" | "||" | "|" | "&");
        if !in_substitution && (is_operator || script[end..start].contains('\n')) {
            commands.push(std::mem::take(&mut command));
            ignoring = false;
        }
        end = start + word.raw.len();
        let bare = word.raw.trim_start_matches(['1', '2', '&']);
        ignoring |= bare.starts_with(['<', '>']) || word.raw.starts_with('#');
        let is_inside = in_substitution;
        in_substitution ^= word.raw.matches('`').count() % 2 == 1;
        in_substitution = (in_substitution || word.raw.contains("$(")) && !word.raw.contains(')');
        if is_operator || ignoring || is_inside || word.text.is_empty() {
            continue;
        }
        let text = word.text.trim_end_matches(';');
        let known = text.find(['$', '`']).map_or(text, |at| &text[..at]);
        let mut argument = word.text.part(known);
        if known.len() < text.len() {
            argument.push(UNKNOWN, word.text.span(text).roughly());
        }
        command.push(argument);
        if word.raw.ends_with(';') {
            commands.push(std::mem::take(&mut command));
        }
    }
    commands.push(command);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launched(argv: &[&str]) -> Option<String> {
        let argv: Vec<_> = argv.iter().map(|word| Traced::unplaced(word)).collect();
        let launch = identify(&argv)?;
        let arguments = launch.arguments.iter().map(|word| format!(" {}", &**word));
        Some(launch.role.name().to_owned() + &arguments.collect::<String>().replace(UNKNOWN, "?"))
    }

    #[test]
    fn wrappers_and_scripts_are_looked_through() {
        let script =
            "cd /x; A=$(nproc --all) exec /opt/etcd \\\n --name=\"$N\" --a='b c' >>log 2>&1\necho";
        for (argv, expected) in [
            (&["/usr/bin/etcd", "--name", "etcd"][..], "etcd --name etcd"),
            (&["/hyperkube", "apiserver", "--a"], "kube-apiserver --a"),
            (&["env", "D=/var/etcd", "kubelet", "-v=2"], "kubelet -v=2"),
            (&["/bin/bash", "-ec", script], "etcd --name=? --a=b c"),
        ] {
            assert_eq!(launched(argv).as_deref(), Some(expected));
        }
    }

    #[test]
    fn programs_that_only_mention_a_component_are_not_it() {
        assert_eq!(launched(&["tar", "-c", "/var/lib/etcd"]), None);
        assert_eq!(launched(&["sh", "-c", "systemctl restart kubelet"]), None);
        assert_eq!(launched(&["etcd", "gateway", "start"]), None);
    }
}
