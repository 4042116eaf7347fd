//! Finds a secret by the option, variable or field that stands before it.

use std::ops::Range;

use super::shapes::{is_bare, span};
use crate::format::secret::is_secret_variable;

/// How the name of an option, variable or field ends when its value is a secret.
const SECRET_ENDINGS: [&str; 15] = [
    "cookie",
    "mysql_pwd",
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
/// The request headers whose values are no secret. Any other may carry a credential.
const PUBLIC_HEADERS: [&str; 5] = ["host", "accept", "content-type", "user-agent", "connection"];
/// What follows an option's name in the check's own messages and help.
const PROSE_AFTER_OPTION: [&str; 8] = ["is ", "and ", "or ", "needs ", "cannot ", "FILE", "<", "-"];
/// The words that may stand between `Authorization:` and the credential.
const SCHEMES: [&str; 7] = [
    "bearer",
    "basic",
    "token",
    "digest",
    "negotiate",
    "apikey",
    "oauth",
];

/// The programs on a line whose short options take a secret.
pub(super) struct Programs {
    is_curl: bool,
    /// It takes `-pPASSWORD`.
    pub(super) is_mysql: bool,
    /// It takes `-a PASSWORD`.
    is_redis: bool,
    /// It takes `-p PASSWORD`.
    is_sshpass: bool,
}

impl Programs {
    pub(super) fn on(line: &str) -> Self {
        let has = |names: &[&str]| names.iter().any(|name| line.contains(name));
        Self {
            // Scripts often have `$CURL` for it.
            is_curl: has(&["curl", "CURL", "wget", "WGET"]),
            is_mysql: has(&["mysql", "mariadb"]),
            is_redis: has(&["redis-cli"]),
            is_sshpass: has(&["sshpass"]),
        }
    }
}

/// Where in `after` a secret is, judging by the word before it.
pub(super) fn secret_after(
    before: &str,
    word: &str,
    after: &str,
    programs: &Programs,
) -> Option<Range<usize>> {
    let is_curl = programs.is_curl;
    let name = word.to_ascii_lowercase();
    let is_short = word.starts_with('-') && !word.starts_with("--");
    if is_short && word.contains('u') && after.starts_with(':') {
        // `-uadmin:password`, where the user's name is part of the word.
        return Some(1..1 + span(&after[1..], is_bare));
    }
    let gap = span(after, |c| " \t=:\"'\\".contains(c));
    let (separator, rest) = after.split_at(gap);
    let value = || {
        let quote = separator.chars().last().filter(|c| "\"'".contains(*c));
        let closing = quote.and_then(|quote| rest.find(quote));
        let length = closing.unwrap_or(span(rest, is_bare));
        (gap > 0 && length > 0).then_some(gap..gap + length)
    };
    // keepalived ignores the words after the first, and they are a password all the same.
    let is_hmac_key =
        word == "key" && before.trim().is_empty() && rest.starts_with(|c: char| c.is_ascii_digit());
    if is_auth_pass(word) || is_hmac_key {
        let statement = rest[..span(rest, |c| !"}`".contains(c))].trim_end();
        let words = statement.trim_end_matches(['"', '\'']);
        return value().map(|first| first.start..first.end.max(gap + words.len()));
    }
    let body_options = ["--data", "--form", "--json", "--post-data"];
    let is_body = body_options.iter().any(|option| word.starts_with(option));
    let has_attached_pair = is_short && word.contains(['b', 'd']) && after.starts_with('=');
    let sends_value =
        is_curl && (is_body || has_attached_pair || is_short && word.ends_with(['b', 'd', 'F']));
    let is_password_statement = word == "insecure-password"
        || word == "password"
            && (before.trim().is_empty() || before.trim_start().starts_with("user "));
    if sends_value && !rest.starts_with(['/', '@', '-'])
        || is_password_statement
        || programs.is_redis && word == "-a"
        || programs.is_sshpass && word == "-p"
    {
        return value();
    }
    if is_curl && is_short && word.ends_with('H') || matches!(word, "--header" | "--proxy-header") {
        let header = value()?;
        let (name, content) = after[header.clone()].split_once(':')?;
        let name = name.to_ascii_lowercase();
        let is_secret = !PUBLIC_HEADERS.contains(&&*name) && !name.ends_with("authorization");
        return is_secret.then(|| header.end - content.trim_start().len()..header.end);
    }
    if name.ends_with("authorization") && separator.starts_with(':') {
        // haproxy writes a backslash before each space.
        let scheme = &rest[..span(rest, |c| is_bare(c) && c != '\\')];
        if !SCHEMES.contains(&scheme.to_ascii_lowercase().as_str()) {
            return value();
        }
        let start = gap + scheme.len() + span(&rest[scheme.len()..], |c| c == ' ' || c == '\\');
        return Some(start..start + span(&after[start..], is_bare));
    }
    let takes_pair = is_short && (name.ends_with('u') || word.ends_with('E'))
        || matches!(
            word,
            "--user" | "--proxy-user" | "--cert" | "--proxy-cert" | "auth"
        )
        || word.ends_with("_USER") && separator.contains('=');
    if takes_pair {
        let value = value()?;
        return Some(value.start + after[value.clone()].find(':')? + 1..value.end);
    }
    // A token that was given in place of its file's path may look like anything.
    if word == "--token-file" {
        let is_prose =
            separator == " " && PROSE_AFTER_OPTION.iter().any(|word| rest.starts_with(word));
        return value().filter(|_| !rest.starts_with('/') && !is_prose);
    }
    // Prose has "bearer token" and "the token: it expired", which hide nothing.
    let is_scheme = matches!(word, "Bearer" | "Basic") && !rest.starts_with("token");
    let is_secret = matches!(&*name, "pass" | "--pass" | "--proxy-pass")
        || SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
        || sets_secret_variable(word, after);
    let follows_prose = matches!(before.trim_end().chars().last(), Some('a'..='z'));
    let is_field = separator.contains(':') && !before.ends_with('/') && !follows_prose;
    let is_assigned = separator.contains('=') || is_field || word.starts_with('-');
    (is_scheme || is_secret && is_assigned).then(value)?
}

/// A misspelt `auth_pass` is the very line that a finding shows, and then corrects.
pub(super) fn is_auth_pass(word: &str) -> bool {
    let name = word.to_ascii_lowercase();
    name.starts_with("auth") && name.contains("pas")
        || word.starts_with("auth_") && !["auth_type", "auth_hmac"].contains(&word)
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
