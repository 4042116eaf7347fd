//! Finds the secrets in a line by the names before them and by their shapes.

use std::ops::Range;

use crate::format::secret::{is_secret_variable, secrets_in_url};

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
/// A run of base64 this long is key material, not a word or a path.
const SHORTEST_BLOB: usize = 60;

/// How far an `@` is looked for after each colon, which keeps a line of colons cheap.
const LONGEST_USERINFO: usize = 256;
/// How far the end of a URL is looked for.
const LONGEST_URL: usize = 2048;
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

/// Where the secrets of a line are, in order.
pub(super) fn secrets(line: &str) -> Vec<Range<usize>> {
    find(line, false)
}

/// The names of the variables whose values a line uses as secrets, as in `auth_pass $NAME`.
pub(super) fn secret_variables(line: &str) -> impl Iterator<Item = &str> {
    find(line, true).into_iter().filter_map(|secret| {
        let name = line[secret].strip_prefix('$')?.trim_start_matches('{');
        name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    })
}

fn find(line: &str, with_variables: bool) -> Vec<Range<usize>> {
    let client = PasswordOption::of(line);
    // Scripts often have `$CURL` for it.
    let is_curl = ["curl", "CURL", "wget", "WGET"]
        .iter()
        .any(|name| line.contains(name));
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(first) = line[at..].chars().next() {
        let end = at + span(&line[at..], is_word_char).max(first.len_utf8());
        let (before, word, after) = (&line[..at], &line[at..end], &line[end..]);
        let mut inner = Vec::new();
        if is_credential(word) {
            found.push(at..end);
        } else if client == Some(PasswordOption::Attached)
            && word.len() > 2
            && word.starts_with("-p")
        {
            found.push(at + 2..end + span(after, is_bare));
        } else if after.starts_with("://") {
            inner = in_url(after);
        } else {
            inner.extend(secret_after(before, word, after, client, is_curl));
        }
        at = inner.last().map_or(end, |last| end + last.end);
        // A variable's name is no secret. keepalived takes an undefined one for the password itself.
        inner.retain(|secret| {
            with_variables || is_auth_pass(word) || !after[secret.clone()].starts_with('$')
        });
        found.extend(
            inner
                .into_iter()
                .map(|secret| end + secret.start..end + secret.end),
        );
    }
    found.retain(|secret| !secret.is_empty());
    found
}

/// How a database's client takes a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum PasswordOption {
    /// `-pPASSWORD`.
    Attached,
    After(&'static str),
}

impl PasswordOption {
    fn of(line: &str) -> Option<Self> {
        if line.contains("mysql") || line.contains("mariadb") {
            Some(Self::Attached)
        } else if line.contains("redis-cli") {
            Some(Self::After("-a"))
        } else {
            line.contains("sshpass").then_some(Self::After("-p"))
        }
    }
}

/// `rest` starts at the `://` of a URL, which may be one of a list.
fn in_url(rest: &str) -> Vec<Range<usize>> {
    let mut characters = rest.char_indices().take_while(|&(at, _)| at < LONGEST_URL);
    let end = characters.find(|&(at, c)| !is_bare(c) || rest[at..].starts_with(",http"));
    let url = &rest[..end.map_or(rest.len(), |(at, _)| at)];
    let has_path_before_at = url.split_once('@').is_some_and(|(start, _)| {
        let port = start[3..]
            .split_once('/')
            .and_then(|(authority, _)| authority.rsplit_once(':'));
        port.is_some_and(|(_, port)| port.parse::<u16>().is_ok()) && !url.contains('?')
    });
    if has_path_before_at {
        Vec::new()
    } else {
        secrets_in_url(url)
    }
}

/// Where in `after` a secret is, judging by the word before it.
fn secret_after(
    before: &str,
    word: &str,
    after: &str,
    client: Option<PasswordOption>,
    is_curl: bool,
) -> Option<Range<usize>> {
    if let Some(length) = after.strip_prefix(':').and_then(password_length) {
        return Some(1..1 + length);
    }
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
        let length = quote
            .and_then(|quote| rest.find(quote))
            .unwrap_or(span(rest, is_bare));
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
    let is_body = ["--data", "--form", "--json", "--post-data"]
        .iter()
        .any(|option| word.starts_with(option));
    let has_attached_pair = is_short && word.contains(['b', 'd']) && after.starts_with('=');
    let sends_value =
        is_curl && (is_body || has_attached_pair || is_short && word.ends_with(['b', 'd', 'F']));
    let is_password_statement = word == "insecure-password"
        || word == "password"
            && (before.trim().is_empty() || before.trim_start().starts_with("user "));
    if sends_value && !rest.starts_with(['/', '@', '-'])
        || is_password_statement
        || matches!(client, Some(PasswordOption::After(option)) if option == word)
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
    let follows_prose = before
        .trim_end()
        .ends_with(|c: char| c.is_ascii_lowercase());
    let is_field = separator.contains(':') && !before.ends_with('/') && !follows_prose;
    let is_assigned = separator.contains('=') || is_field || word.starts_with('-');
    if is_scheme || is_secret && is_assigned {
        value()
    } else {
        None
    }
}

/// A misspelt `auth_pass` is the very line that a finding shows, and then corrects.
fn is_auth_pass(word: &str) -> bool {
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

/// The length of the password in `PASSWORD@HOST`, for URLs too mistyped to be read as such.
fn password_length(text: &str) -> Option<usize> {
    let inside = |&(at, c): &(usize, char)| at < LONGEST_USERINFO && is_bare(c) && c != ',';
    let (start, last) = text.char_indices().take_while(inside).last()?;
    let text = &text[..start + last.len_utf8()];
    let (password, host) = text.rsplit_once('@')?;
    let is_port = |(start, _): (&str, &str)| start.bytes().all(|byte| byte.is_ascii_digit());
    let is_path = password.split_once('/').is_some_and(is_port);
    (!is_path && !password.is_empty() && !host.starts_with("sha256:")).then_some(password.len())
}

/// Whether a word is a bootstrap token, a JSON web token or key material, wherever it stands.
fn is_credential(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_blob = word.len() >= SHORTEST_BLOB && is_mixed && !word.contains(['.', '-', '_']);
    let is_bootstrap = word.split_once('.').is_some_and(|(id, secret)| {
        let is_plain = |part: &str| {
            part.bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        };
        id.len() == 6 && secret.len() == 16 && is_plain(id) && is_plain(secret)
    });
    is_blob || is_bootstrap || word.starts_with("eyJ") && word.contains('.')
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
    use crate::format::secret::hide;

    fn clean(line: &str) -> String {
        hide(line, &secrets(line))
    }

    #[test]
    fn secrets_are_masked_however_they_are_written() {
        for (raw, masked) in [
            ("  auth_pass s3cr3t", "  auth_pass ***"),
            ("{ auth_pass \"two words\" }", "{ auth_pass \"***\" }"),
            ("auth_pass abc SECRET # old", "auth_pass ***"),
            ("  key 1 hex:00ff", "  key ***"),
            ("curl -b session=SECRET url", "curl -b *** url"),
            (
                "curl -sd 'a=b c' --data-raw x url",
                "curl -sd '***' --data-raw *** url",
            ),
            (
                "curl -H 'X-Id: a; b' -H 'Host: a'",
                "curl -H 'X-Id: ***' -H 'Host: a'",
            ),
            ("--token-file hunter2 --ca /a", "--token-file *** --ca /a"),
            (
                "$CURL -bsession=S -H 'X-Auth: S'",
                "$CURL -bsession=*** -H 'X-Auth: ***'",
            ),
            (
                r"\r\nAuthorization:\ Bearer\ S",
                r"\r\nAuthorization:\ Bearer\ ***",
            ),
            ("stat auth admin:S", "stat auth admin:***"),
            ("user a insecure-password S", "user a insecure-password ***"),
            ("  password S", "  password ***"),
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
            ("https://me:p@ss@host/a@b", "https://***@b"),
            ("curl -sku admin:pw url", "curl -sku admin:*** url"),
            ("curl -uadmin:pw url", "curl -uadmin:*** url"),
            ("--oauth2-bearer ab url", "--oauth2-bearer *** url"),
            ("=http:///me:pw@a:2379,b", "=http://***@a:2379,b"),
            (
                "http:/me:pw@a http//me:pw@b",
                "http:/me:***@a http//me:***@b",
            ),
            ("me:pw@host:2379", "me:***@host:2379"),
            ("https://me:p/w@host", "https://***@host"),
            ("https://t0ken@host/", "https://***@host/"),
            ("https://host/?token=abc", "https://host/?***"),
            (
                "curl https://host/a?verbose&key=S -s",
                "curl https://host/a?*** -s",
            ),
            (
                "https://a:2379,https://me:pw@b",
                "https://a:2379,https://***@b",
            ),
            ("--token-file abcdef.0123456789abcdef", "--token-file ***"),
            ("no /abcdef.0123456789abcdef here", "no /*** here"),
            (
                "ETCDCTL_USER=root:pw etcdctl",
                "ETCDCTL_USER=root:*** etcdctl",
            ),
            (
                "curl --pass pw --cert f:pw -E f:pw",
                "curl --pass *** --cert f:*** -E f:***",
            ),
            (
                "-H 'Authorization: Token x' url",
                "-H 'Authorization: Token ***' url",
            ),
            ("-H 'Authorization: x' url", "-H 'Authorization: ***' url"),
            ("auth_pass $x", "auth_pass ***"),
            (
                "mysqladmin -uroot -pp@w ping",
                "mysqladmin -uroot -p*** ping",
            ),
            (
                "redis-cli -p 6379 -a pw ping",
                "redis-cli -p 6379 -a *** ping",
            ),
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
            "https://[::1]:6443/readyz?verbose&exclude=etcd é",
            "curl --cert /etc/a.crt -u admin:$PASSWORD",
        ] {
            assert_eq!(clean(line), line);
        }
    }
}
