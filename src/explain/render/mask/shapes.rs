//! Finds the secrets in a line by their shapes, and by the words before them.

use std::ops::Range;

use super::names::{Programs, is_auth_pass, secret_after};
use crate::format::secret::secrets_in_url;

/// A run of base64 this long is key material, not a word or a path.
const SHORTEST_BLOB: usize = 60;

/// How far an `@` is looked for after each colon, which keeps a line of colons cheap.
const LONGEST_USERINFO: usize = 256;
/// How far the end of a URL is looked for.
const LONGEST_URL: usize = 2048;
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
    let programs = Programs::on(line);
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(first) = line[at..].chars().next() {
        let end = at + span(&line[at..], is_word_char).max(first.len_utf8());
        let (before, word, after) = (&line[..at], &line[at..end], &line[end..]);
        let mut inner = Vec::new();
        if is_credential(word) {
            found.push(at..end);
        } else if programs.is_mysql && word.len() > 2 && word.starts_with("-p") {
            found.push(at + 2..end + span(after, is_bare));
        } else if after.starts_with("://") {
            inner = in_url(after);
        } else if let Some(length) = after.strip_prefix(':').and_then(password_length) {
            inner.push(1..1 + length);
        } else {
            inner.extend(secret_after(before, word, after, &programs));
        }
        at = inner.last().map_or(end, |last| end + last.end);
        // A variable's name is no secret. keepalived takes an undefined one for the password itself.
        for secret in inner {
            if with_variables || is_auth_pass(word) || !after[secret.clone()].starts_with('$') {
                found.push(end + secret.start..end + secret.end);
            }
        }
    }
    found.retain(|secret| !secret.is_empty());
    found
}

/// `rest` starts at the `://` of a URL, which may be one of a list.
fn in_url(rest: &str) -> Vec<Range<usize>> {
    let mut characters = rest.char_indices().take_while(|&(at, _)| at < LONGEST_URL);
    let end = characters.find(|&(at, c)| !is_bare(c) || rest[at..].starts_with(",http"));
    let url = &rest[..end.map_or(rest.len(), |(at, _)| at)];
    let has_path_before_at = url.split_once('@').is_some_and(|(start, _)| {
        let before_path = start[3..].split_once('/');
        let port = before_path.and_then(|(authority, _)| authority.rsplit_once(':'));
        port.is_some_and(|(_, port)| port.parse::<u16>().is_ok()) && !url.contains('?')
    });
    if has_path_before_at {
        return Vec::new();
    }
    secrets_in_url(url)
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
        let is_plain = |part: &str| part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'));
        id.len() == 6 && secret.len() == 16 && is_plain(id) && is_plain(secret)
    });
    is_blob || is_bootstrap || word.starts_with("eyJ") && word.contains('.')
}

pub(super) fn is_bare(c: char) -> bool {
    !c.is_whitespace() && !"\"'`".contains(c)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// The length of the start of `text` whose characters all pass.
pub(super) fn span(text: &str, passes: fn(char) -> bool) -> usize {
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
        // What is between « and » must be masked, and nothing else.
        for marked in [
            "  auth_pass «s3cr3t»",
            "{ auth_pass \"«two words»\" }",
            "auth_pass «abc SECRET # old»",
            "  key «1 hex:00ff»",
            "curl -b «session=SECRET» url",
            "curl -sd '«a=b c»' --data-raw «x» url",
            "curl -H 'X-Id: «a; b»' -H 'Host: a'",
            "--token-file «hunter2» --ca /a",
            "$CURL -bsession=«S» -H 'X-Auth: «S»'",
            r"\r\nAuthorization:\ Bearer\ «S»",
            "stat auth admin:«S»",
            "user a insecure-password «S»",
            "  password «S»",
            "auth_pas «s3cr3t»",
            "kubectl --token=«abc» get",
            "kubectl --token «abc» get",
            "ETCD_ROOT_PASSWORD='«a b»' x",
            "\"AWS_KEY=«a»\" PASS_2='«b c»'",
            "    token: «abc.def»",
            "{\"password\": \"«abc»\"}",
            "client-key-data: «LS0t»",
            "-H 'Authorization: Bearer «ab»'",
            "authorization: bearer «ab»",
            "curl -u admin:«pw» url",
            "https://«me:p@ss@host/a»@b",
            "curl -sku admin:«pw» url",
            "curl -uadmin:«pw» url",
            "--oauth2-bearer «ab» url",
            "=http://«/me:pw»@a:2379,b",
            "http:/me:«pw»@a http//me:«pw»@b",
            "me:«pw»@host:2379",
            "https://«me:p/w»@host",
            "https://«t0ken»@host/",
            "https://host/?«token=abc»",
            "curl https://host/a?«verbose&key=S» -s",
            "https://a:2379,https://«me:pw»@b",
            "--token-file «abcdef.0123456789abcdef»",
            "no /«abcdef.0123456789abcdef» here",
            "ETCDCTL_USER=root:«pw» etcdctl",
            "curl --pass «pw» --cert f:«pw» -E f:«pw»",
            "-H 'Authorization: Token «x»' url",
            "-H 'Authorization: «x»' url",
            "auth_pass «$x»",
            "mysqladmin -uroot -p«p@w» ping",
            "redis-cli -p 6379 -a «pw» ping",
            "sshpass -p «pw» ssh db redis-cli -a «pw» mysql -p«pw»",
            "got «eyJhbGci.eyJzdWIi.c2ln» back",
        ] {
            let shown: Vec<_> = marked.split(['«', '»']).step_by(2).collect();
            assert_eq!(clean(&marked.replace(['«', '»'], "")), shown.join("***"));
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
