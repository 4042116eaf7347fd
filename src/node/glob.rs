//! The file names that a shell pattern stands for.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::root::Root;

/// What a system call is charged, as if it were this many bytes compared.
const CALL_COST: usize = 256;

/// How many more bytes may be compared or produced, which bounds time and memory.
#[derive(Debug)]
pub(crate) struct Budget(pub usize);

/// The budget has run out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Exhausted;

impl Budget {
    /// Takes `amount` from it.
    pub(crate) fn spend(&mut self, amount: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(amount).ok_or(Exhausted)?;
        Ok(())
    }
}

/// What a pattern matched.
#[derive(Debug, Default)]
pub(crate) struct Matches {
    /// The paths that exist, as seen inside the root.
    pub(crate) paths: Vec<PathBuf>,
    /// A path that this user may not look at, so that `paths` may be incomplete.
    pub(crate) denied: Option<PathBuf>,
}

/// Whether a pattern has `*`, `?` or `[`.
pub(crate) fn has_wildcard(pattern: &[u8]) -> bool {
    pattern.iter().any(|byte| b"*?[".contains(byte))
}

/// The patterns that `a{b,c}` stands for, in order.
pub(crate) fn alternatives(pattern: &[u8], budget: &mut Budget) -> Result<Vec<Vec<u8>>, Exhausted> {
    let (mut pending, mut done) = (vec![pattern.to_vec()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let close = pattern.iter().position(|&byte| byte == b'}');
        let open = close.and_then(|close| pattern[..close].iter().rposition(|&b| b == b'{'));
        let (Some(open), Some(close)) = (open, close) else {
            done.push(pattern);
            continue;
        };
        for choice in pattern[open + 1..close].rsplit(|&byte| byte == b',') {
            budget.spend(pattern.len() + CALL_COST)?;
            pending.push([&pattern[..open], choice, &pattern[close + 1..]].concat());
        }
    }
    Ok(done)
}

impl Matches {
    /// Adds the existing paths that match an absolute pattern, in byte order.
    pub(crate) fn add(
        &mut self,
        root: &Root,
        pattern: &Path,
        budget: &mut Budget,
    ) -> Result<(), Exhausted> {
        let mut paths = vec![PathBuf::new()];
        for step in pattern.components().map(|step| step.as_os_str()) {
            let mut longer = Vec::new();
            for dir in paths {
                budget.spend(CALL_COST + dir.as_os_str().len())?;
                if !has_wildcard(step.as_bytes()) {
                    longer.push(dir.join(step));
                    continue;
                }
                for path in self
                    .noting_denial(&dir, root.list(&dir))
                    .unwrap_or_default()
                {
                    let name = path.file_name().map_or(&[][..], OsStr::as_bytes);
                    budget.spend(name.len() * step.len())?;
                    if matches(step.as_bytes(), name) {
                        longer.push(path);
                    }
                }
            }
            paths = longer;
        }
        for path in paths {
            budget.spend(CALL_COST)?;
            if self.noting_denial(&path, root.metadata(&path)).is_some() {
                self.paths.push(path);
            }
        }
        Ok(())
    }

    fn noting_denial<T>(&mut self, path: &Path, result: io::Result<T>) -> Option<T> {
        if (result.as_ref()).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            self.denied = Some(path.to_owned());
        }
        result.ok()
    }
}

fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    if name.starts_with(b".") && !pattern.starts_with(b".") {
        return false;
    }
    let mut last_star = None;
    while let Some((&byte, rest)) = name.split_first() {
        if let Some(after) = pattern.strip_prefix(b"*") {
            pattern = after;
            last_star = Some((after, rest));
        } else if let Some(after) = match_one(pattern, byte) {
            (pattern, name) = (after, rest);
        } else if let Some((after, retry)) = last_star {
            (pattern, name) = (after, retry);
            last_star = retry.get(1..).map(|next| (after, next));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of the pattern, if its first item matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [b'?', rest @ ..] => Some(rest),
        [b'[', class @ ..] if class.iter().skip(1).any(|&b| b == b']') => {
            let end = 1 + class[1..].iter().position(|&b| b == b']')?;
            let negated = matches!(class[0], b'^' | b'!');
            let mut members = &class[usize::from(negated)..end];
            let mut found = false;
            while let [low, b'-', high, rest @ ..] | [low @ high, rest @ ..] = members {
                found |= (*low..=*high).contains(&byte);
                members = rest;
            }
            (found != negated).then_some(&class[end + 1..])
        }
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte).then_some(rest),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_in_a_shell() {
        for (pattern, name, expected) in [
            ("*.conf", "a.conf", true),
            ("*.conf", "a.conf.conf", true),
            ("*.conf", "a.conf.bak", false),
            ("*.conf", ".a.conf", false),
            ("a*b*", "ab", true),
            ("[0-9]?-*", "10-api", true),
            ("[^0-9]*", "10-api", false),
            ("[a", "[a", true),
        ] {
            let matched = matches(pattern.as_bytes(), name.as_bytes());
            assert_eq!(matched, expected, "{pattern} {name}");
        }
    }

    #[test]
    fn braces_give_alternatives_in_order() {
        let mut budget = Budget(1 << 20);
        let all = alternatives(b"{b,a}.{x,y}", &mut budget).unwrap();
        assert_eq!(all, [b"b.x", b"b.y", b"a.x", b"a.y"]);
    }
}
