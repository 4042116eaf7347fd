//! Keeps secrets and control characters out of everything that `explain` prints.

use std::ffi::OsString;

use crate::format::text::{clip, escape};

const HIDDEN: &str = "***";
/// How the name of an option, variable or field ends when its value is a secret.
const SECRET_ENDINGS: [&str; 13] = [
    "token",
    "-bearer",
    "password",
    "passwd",
    "passphrase",
    "_pass",
    "secret",
    "key-data",
    "apikey",
    "api-key",
    "api_key",
    "access_key",
    "secret_key",
];
/// Variables that only say where and how the shell runs, which the report states anyway.
const PUBLIC_VARIABLES: [&str; 4] = ["PATH", "PWD", "SHELL", "_"];
/// A shorter value, such as `1` or `true`, is more likely an ordinary word of the output.
const SHORTEST_VALUE: usize = 5;
/// A run of base64 this long is key material, not a word or a path.
const SHORTEST_BLOB: usize = 60;

/// How far an `@` is looked for after each colon, which keeps a line of colons cheap.
const LONGEST_USERINFO: usize = 256;
/// The most of one line of a script's output that is kept.
const LONGEST_LINE: usize = 1024;

/// One line, with its secrets masked and its control characters escaped.
pub fn clean(line: &str) -> String {
    let mut out = String::with_capacity(line.len());
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let (word, after) = rest.split_at(span(rest, is_word_char).max(first.len_utf8()));
        let done = &line[..line.len() - rest.len()];
        out.push_str(if is_credential(word) { HIDDEN } else { word });
        rest = after;
        if let Some((start, length)) = secret_after(done, word, after) {
            out.push_str(&after[..start]);
            out.push_str(HIDDEN);
            rest = &after[start + length..];
        }
    }
    escape(&out)
}

/// A script's output without private keys, and with `${NAME}` for the values of its variables.
pub fn script_output(output: &[u8], environment: &[OsString]) -> String {
    let mut text = String::from_utf8_lossy(output).replace("\r\n", "\n");
    let words: Vec<_> = environment.iter().map(|w| w.to_string_lossy()).collect();
    let mut variables: Vec<_> = words.iter().filter_map(|w| w.split_once('=')).collect();
    variables.retain(|(name, value)| match is_secret_variable(name) {
        true => value.len() > 1,
        false => value.len() >= SHORTEST_VALUE && !PUBLIC_VARIABLES.contains(name),
    });
    // The longest first, since one value may hold another.
    while let Some(longest) = (0..variables.len()).max_by_key(|&i| variables[i].1.len()) {
        let (name, value) = variables.swap_remove(longest);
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

/// Whether a variable's name suggests that it holds a secret.
pub fn is_secret_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let signs = ["TOKEN", "PASS", "SECRET", "KEY", "CREDENTIAL", "AUTH"];
    signs.iter().any(|sign| name.contains(sign))
}

/// Where in `after` a secret starts and how long it is, judging by the word before it.
fn secret_after(before: &str, word: &str, after: &str) -> Option<(usize, usize)> {
    if let Some(address) = after.strip_prefix("://") {
        let authority = &address[..span(address, |c| !c.is_whitespace() && !"/\"'".contains(c))];
        let userinfo = authority.rsplit_once('@')?.0;
        let start = userinfo.find(':').map_or(0, |colon| colon + 1);
        return Some(("://".len() + start, userinfo.len() - start));
    }
    if let Some(length) = after.strip_prefix(':').and_then(password_length) {
        return Some((1, length));
    }
    let name = word.to_ascii_lowercase();
    // A misspelt `auth_pass` is the very line that a finding shows, and then corrects.
    let is_auth_pass = name.starts_with("auth") && name.contains("pas")
        || word.starts_with("auth_") && word != "auth_type";
    let is_short = word.starts_with('-') && !word.starts_with("--");
    if is_short && word.contains('u') && after.starts_with(':') {
        // `-uadmin:password`, where the user's name is part of the word.
        return Some((1, span(&after[1..], is_bare))).filter(|it| it.1 > 0);
    }
    let is_user = is_short && name.ends_with('u') || matches!(word, "--user" | "--proxy-user");
    let is_secret = name == "pass"
        || SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
        || sets_secret_variable(word, after);
    if !(is_auth_pass || is_user || is_secret || name == "bearer" || word == "Basic") {
        return None;
    }
    let gap = span(after, |c| " \t=:\"'\\".contains(c));
    let (separator, value) = after.split_at(gap);
    let quote = separator.chars().last().filter(|c| "\"'".contains(*c));
    let bare = span(value, is_bare);
    let length = quote.and_then(|quote| value.find(quote)).unwrap_or(bare);
    if gap == 0 || length == 0 || value.starts_with('$') {
        return None;
    }
    if is_auth_pass {
        return Some((gap, length));
    }
    if is_user {
        let colon = value[..length].find(':')? + 1;
        return Some((gap + colon, length - colon));
    }
    // Prose has "bearer token" and "the token: it expired", which hide nothing.
    let is_scheme = matches!(word, "Bearer" | "Basic") && !value.starts_with("token")
        || name == "bearer" && before.trim_end().ends_with(':');
    let is_field = separator.contains(':')
        && !before.ends_with('/')
        && !before
            .trim_end()
            .ends_with(|c: char| c.is_ascii_lowercase());
    let is_assigned = separator.contains('=') || is_field || word.starts_with('-');
    (is_scheme || is_secret && is_assigned).then_some((gap, length))
}

/// Whether `name` and what follows set a variable to a secret, and not to a file, flag or switch.
fn sets_secret_variable(name: &str, after: &str) -> bool {
    let Some(value) = after.strip_prefix('=') else {
        return false;
    };
    let value = value.trim_start_matches(['"', '\'']);
    let is_setting = ["FILE", "DIR", "PATH", "ARGS", "_AUTH"].map(|end| name.ends_with(end));
    !name.contains(|c: char| c.is_ascii_lowercase())
        && is_secret_variable(name)
        && !is_setting.contains(&true)
        && !value.starts_with(['/', '-'])
}

/// The length of the password in `PASSWORD@HOST`, for URLs too mistyped to be read as such.
fn password_length(text: &str) -> Option<usize> {
    let inside = |it: &(usize, char)| it.0 < LONGEST_USERINFO && is_bare(it.1) && it.1 != ',';
    let (start, last) = text.char_indices().take_while(inside).last()?;
    let text = &text[..start + last.len_utf8()];
    let (password, host) = text.rsplit_once('@')?;
    let is_port = |it: (&str, &str)| it.0.bytes().all(|byte| byte.is_ascii_digit());
    let is_path = password.split_once('/').is_some_and(is_port);
    (!is_path && !password.is_empty() && !host.starts_with("sha256:")).then_some(password.len())
}

/// Whether a word is a JSON web token or key material, wherever it stands.
fn is_credential(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_blob = word.len() >= SHORTEST_BLOB && is_mixed && !word.contains(['.', '-', '_']);
    is_blob || word.starts_with("eyJ") && word.contains('.')
}

fn is_bare(c: char) -> bool {
    !c.is_whitespace() && !"\"'`".contains(c)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// The length of the start of `text` whose characters all pass.
fn span(text: &str, passes: fn(char) -> bool) -> usize {
    text.find(|c| !passes(c)).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_however_they_are_written() {
        for (raw, masked) in [
            ("  auth_pass s3cr3t", "  auth_pass ***"),
            ("{ auth_pass \"two words\" }", "{ auth_pass \"***\" }"),
            ("auth_pas s3cr3t", "auth_pas ***"),
            ("kubectl --token=abc get", "kubectl --token=*** get"),
            ("kubectl --token abc get", "kubectl --token *** get"),
            ("ETCD_ROOT_PASSWORD='a b' x", "ETCD_ROOT_PASSWORD='***' x"),
            ("\"AWS_KEY=a\" PASS_2='b c'", "\"AWS_KEY=***\" PASS_2='***'"),
            ("    token: abc.def", "    token: ***"),
            ("{\"password\": \"abc\"}", "{\"password\": \"***\"}"),
            ("client-key-data: LS0t", "client-key-data: ***"),
            (
                "-H 'Authorization: Bearer ab'",
                "-H 'Authorization: Bearer ***'",
            ),
            ("authorization: bearer ab", "authorization: bearer ***"),
            ("curl -u admin:pw url", "curl -u admin:*** url"),
            ("https://me:p@ss@host/a@b", "https://me:***@host/a@b"),
            ("curl -sku admin:pw url", "curl -sku admin:*** url"),
            ("curl -uadmin:pw url", "curl -uadmin:*** url"),
            ("--oauth2-bearer ab url", "--oauth2-bearer *** url"),
            ("=http:///me:pw@a:2379,b", "=http:///me:***@a:2379,b"),
            (
                "http:/me:pw@a http//me:pw@b",
                "http:/me:***@a http//me:***@b",
            ),
            ("me:pw@host:2379", "me:***@host:2379"),
            ("https://me:p/w@host", "https://me:***@host"),
            ("https://t0ken@host/", "https://***@host/"),
            ("https://host/?token=abc", "https://host/?token=***"),
            ("got eyJhbGci.eyJzdWIi.c2ln back", "got *** back"),
        ] {
            assert_eq!(clean(raw), masked);
        }
    }

    #[test]
    fn paths_and_prose_are_left_alone() {
        for line in [
            "--token-file /etc/apicheck/token --key /etc/a.key",
            "cannot read /etc/apicheck/token: permission denied",
            "ETCD_KEY_FILE=a.key ETCD_CLIENT_CERT_AUTH=yes KEY=/a.key AUTHZ=\"--a=b\"",
            "we sent a bearer token: it was refused",
            "-H \"Authorization: Bearer $TOKEN\"",
            "apicheck explain --user probe",
            "image: etcd:3.5@sha256:ab https://host:6443/a@b",
            "https://[::1]:6443/readyz é",
        ] {
            assert_eq!(clean(line), line);
        }
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(clean("a\x1b[2J\r"), r"a\u001b[2J\r");
    }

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
