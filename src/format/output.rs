//! Takes the values of its environment, and private keys, out of what a script printed.

use std::cmp::Reverse;
use std::ffi::OsString;

use super::secret::{HIDDEN, is_secret_variable};
use super::text::clip;

/// Variables that only say where and how the shell runs, which the report states anyway.
const PUBLIC_VARIABLES: [&str; 4] = ["PATH", "PWD", "SHELL", "_"];
/// A shorter value, such as `1` or `true`, is more likely an ordinary word of the output.
const SHORTEST_VALUE: usize = 5;
/// The most of one line of a script's output that is kept.
const LONGEST_LINE: usize = 1024;

/// A script's output without private keys, and with `${NAME}` for the values of its variables.
pub(crate) fn script_output(output: &[u8], environment: &[OsString]) -> String {
    let mut text = String::from_utf8_lossy(output).replace("\r\n", "\n");
    let words: Vec<_> = environment.iter().map(|it| it.to_string_lossy()).collect();
    let mut variables: Vec<_> = words.iter().filter_map(|it| it.split_once('=')).collect();
    variables.retain(|(name, value)| {
        let is_private = value.len() >= SHORTEST_VALUE && !PUBLIC_VARIABLES.contains(name);
        is_private || is_secret_variable(name) && value.len() > 1
    });
    // The longest first, since one value may hold another.
    variables.sort_by_key(|(_, value)| Reverse(value.len()));
    for (name, value) in variables {
        // `set -x` requotes a value.
        let requoted = value.replace('\'', "'\\''");
        text = (text.replace(&requoted, value)).replace(value, &format!("${{{name}}}"));
    }
    let mut in_key = false;
    let lines = text.lines().map(|line| {
        let is_edge = line.contains("PRIVATE KEY-----");
        let shown = clip(if in_key || is_edge { HIDDEN } else { line }, LONGEST_LINE);
        in_key = (in_key || is_edge) && !line.contains("-----END");
        shown
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_names_variables_instead_of_showing_them() {
        let environment = [
            "HOME=/home/op",
            "CONF=/home/op/c",
            "PATH=/usr/bin",
            "N=1",
            "MY_KEY=ab",
            "PW=it's me",
        ];
        let output = b"/home/op/c /home/op/d /usr/bin 1 ab 'it'\\''s me'\r\n";
        assert_eq!(
            script_output(output, &environment.map(OsString::from)),
            "${CONF} ${HOME}/d /usr/bin 1 ${MY_KEY} '${PW}'"
        );
    }

    #[test]
    fn output_loses_its_private_keys() {
        let output = b"a\n-----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY-----\nb";
        assert_eq!(script_output(output, &[]), "a\n***\n***\n***\nb");
    }
}
