//! How one line falls into comment, statements and words.

use crate::keepalived::version::Version;

/// What stands in a line for a value that is not known.
pub(crate) const UNKNOWN: &str = "<unknown>";

/// What a character was meant to be that a web page or an input method puts in place of ASCII.
pub(crate) fn look_alike(c: char) -> Option<&'static str> {
    Some(match c {
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => "",
        '\u{2010}'..='\u{2014}' | '\u{2212}' | '\u{ff0d}' => "-",
        '\u{201c}' | '\u{201d}' | '\u{ff02}' => "\"",
        '\u{3002}' | '\u{ff0e}' => ".",
        '\u{ff01}' => "!",
        '\u{ff03}' => "#",
        '\u{ff0f}' => "/",
        '\u{ff5b}' => "{",
        '\u{ff5d}' => "}",
        _ if c.is_whitespace() && !c.is_ascii() => " ",
        _ => return None,
    })
}

/// The text with each [`look_alike`] replaced.
pub(crate) fn in_ascii(text: &str) -> String {
    let plain = |c: char| look_alike(c).map_or_else(|| c.to_string(), str::to_owned);
    text.chars().map(plain).collect()
}

/// Bytes of a configuration as text for people.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Whether this byte separates words.
pub(crate) fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

/// The line without its comment and outer blanks. Only double quotes protect `#` and `!`.
///
/// A backslash at the very end survives even a comment, since it may continue a definition.
pub(crate) fn strip_comment(line: &[u8], version: Version) -> Vec<u8> {
    split_comment(line, version).0
}

/// The same, and the byte at which the comment starts, or else the length of the line.
pub(crate) fn split_comment(line: &[u8], version: Version) -> (Vec<u8>, usize) {
    let escapes = version.splits_with_quotes();
    let mut kept = Vec::with_capacity(line.len());
    let (mut quoted, mut comment, mut continued) = (false, None, false);
    let mut bytes = line.trim_ascii_start().iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if escapes => match bytes.next() {
                None => continued = true,
                Some(_) if comment.is_some() => {}
                Some(mark @ (b'#' | b'!')) if !quoted => kept.push(mark),
                Some(other) => kept.extend([byte, other]),
            },
            _ if comment.is_some() => {}
            b'#' | b'!' if !quoted => comment = Some(line.len() - bytes.len() - 1),
            _ => {
                quoted ^= byte == b'"';
                kept.push(byte);
            }
        }
    }
    kept.truncate(kept.trim_ascii_end().len());
    kept.extend(continued.then_some(b'\\'));
    (kept, comment.unwrap_or(line.len()))
}

/// Cuts the first statement off a line: a brace, or all that comes before one outside quotes.
pub(crate) fn first_statement(line: &[u8]) -> (&[u8], &[u8]) {
    let mut quoted = false;
    let brace = line.iter().position(|&byte| {
        quoted ^= byte == b'"';
        !quoted && matches!(byte, b'{' | b'}')
    });
    let (statement, rest) = line.split_at(brace.map_or(line.len(), |at| at.max(1)));
    (statement.trim_ascii_end(), rest.trim_ascii_start())
}

/// Splits a statement where no escapes apply, and says whether a double quote is left open. The
/// word that such a quote starts is dropped.
pub(crate) fn plain_words(statement: &[u8]) -> (Vec<&[u8]>, bool) {
    let mut words = Vec::new();
    let mut open = false;
    for (index, part) in statement.split(|&byte| byte == b'"').enumerate() {
        open = index % 2 == 1;
        if open {
            words.push(part);
        } else {
            words.extend(part.split(|&b| is_space(b)).filter(|word| !word.is_empty()));
        }
    }
    words.truncate(words.len() - usize::from(open));
    (words, open)
}

/// The letter after `include`, or a space, and the pattern.
pub(crate) fn include_operand(content: &[u8], version: Version) -> Option<(u8, &[u8])> {
    let rest = content.strip_prefix(b"include")?;
    if !version.keeps_include_quotes() {
        return match plain_words(content).0[..] {
            [b"include", pattern] => Some((b' ', pattern)),
            _ => None,
        };
    }
    let is_strict = |letter| version.copies_config() && b"rmwba".contains(letter);
    match rest {
        [b' ' | b'\t', pattern @ ..] => Some((b' ', pattern.trim_ascii_start())),
        [letter, b' ' | b'\t', pattern @ ..] if is_strict(letter) => {
            Some((*letter, pattern.trim_ascii_start()))
        }
        _ => None,
    }
}

/// What a quoting pass does with a backslash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Escapes {
    /// Leaves it, and the byte that it protects, to the next pass.
    Keep,
    /// Decodes it; `\x` takes at most this many digits.
    Decode(usize),
}

impl Escapes {
    /// For the pass that finds the operand of `script`.
    pub(crate) fn first_pass(version: Version) -> Self {
        if version >= Version(2, 3, 2) {
            return Self::Keep;
        }
        Self::second_pass(version)
    }

    /// For the pass that splits that operand into arguments.
    pub(crate) fn second_pass(version: Version) -> Self {
        let bounded = version >= Version(2, 3, 2);
        Self::Decode(if bounded { 2 } else { usize::MAX })
    }
}

/// One quoting pass of a `script` line; `None` if a quote or an escape is left open.
pub(crate) fn quoted_words(mut rest: &[u8], escapes: Escapes) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    while let Some((&byte, tail)) = rest.split_first() {
        rest = tail;
        if quote.is_none() && is_space(byte) {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (byte, escapes) {
            (b'\\', Escapes::Keep) => word.extend([byte, *rest.split_off_first()?]),
            (b'\\', Escapes::Decode(hex_digits)) => word.push(unescape(&mut rest, hex_digits)?),
            _ if quote == Some(byte) => quote = None,
            (b'"' | b'\'', _) if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.extend(word);
    for word in &mut words {
        word.truncate(before_nul(word).len());
    }
    quote.is_none().then_some(words)
}

/// As much as a C string holds.
pub(crate) fn before_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn unescape(rest: &mut &[u8], hex_digits: usize) -> Option<u8> {
    if let Some(octal) = take_digits(rest, 8, 3) {
        return Some(octal);
    }
    Some(match *rest.split_off_first()? {
        b'x' => take_digits(rest, 16, hex_digits).unwrap_or(b'x'),
        b'c' => rest.split_off_first().map_or(b'c', |byte| byte & 0x1f),
        b'a' => 0x07,
        b'b' => 0x08,
        b'E' => 0x1b,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => other,
    })
}

fn take_digits(rest: &mut &[u8], radix: u8, most: usize) -> Option<u8> {
    let mut value = None;
    for _ in 0..most {
        let digit = |&byte: &u8| char::from(byte).to_digit(radix.into());
        let Some(digit) = rest.first().and_then(digit) else {
            break;
        };
        value = Some(value.unwrap_or(0u8).wrapping_mul(radix) + digit as u8);
        *rest = &rest[1..];
    }
    value
}

/// The integer that a word starts with, or 0, and whether that is the whole word.
pub(crate) fn leading_integer(word: &str) -> (i64, bool) {
    let sign = usize::from(word.starts_with(['-', '+']));
    let digits = word.bytes().skip(sign).take_while(u8::is_ascii_digit);
    let end = sign + digits.count();
    match word[..end].parse() {
        Ok(number) => (number, end == word.len()),
        Err(_) => (0, false),
    }
}

/// A decimal number of seconds, in milliseconds.
pub(crate) fn milliseconds(word: &str) -> Option<u64> {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    digits.peek()?;
    if !digits.all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    format!("{whole}{fraction:0<3.3}").parse().ok()
}

/// A umask as keepalived takes it: a number as C writes it, or names such as `IWGRP|IWOTH`.
pub(crate) fn umask(operand: &str) -> Option<u32> {
    let names = "IXOTH IWOTH IROTH IXGRP IWGRP IRGRP IXUSR IWUSR IRUSR";
    if let Some(number) = c_integer(operand) {
        return u32::try_from(number).ok().filter(|&bits| bits <= 0o777);
    }
    operand.split('|').try_fold(0, |bits, name| {
        Some(bits | 1 << names.split(' ').position(|known| known == name)?)
    })
}

/// An integer as C writes it: decimal, `0x` hexadecimal or `0` octal.
pub(crate) fn c_integer(word: &str) -> Option<i64> {
    match word.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => i64::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stripped(line: &str) -> String {
        text(&strip_comment(line.as_bytes(), Version::NEWEST))
    }

    fn split(line: &str) -> Option<Vec<String>> {
        let words = quoted_words(line.as_bytes(), Escapes::Decode(2))?;
        Some(words.iter().map(|word| text(word)).collect())
    }

    #[test]
    fn only_double_quotes_protect_comment_marks() {
        assert_eq!(stripped(r#"  a "b#!c" d ! e"#), r#"a "b#!c" d"#);
        assert_eq!(stripped("a 'b#c'"), "a 'b");
        assert_eq!(stripped(r"a\#b # c \"), r"a#b\");
    }

    #[test]
    fn escapes_work_inside_either_quote() {
        let words = split(r#"'a\tb' "\x41\101\cA" c\ d '' \q"#).unwrap();
        assert_eq!(words, ["a\tb", "AA\x01", "c d", "", "q"]);
        assert_eq!(split("it's"), None);
        assert_eq!(split("a\\"), None);
    }

    #[test]
    fn numbers_are_read_as_c_reads_them() {
        assert_eq!(leading_integer("-20"), (-20, true));
        assert_eq!(leading_integer("3s"), (3, false));
        assert_eq!(leading_integer("\u{2013}20"), (0, false));
        assert_eq!(milliseconds("1.25"), Some(1250));
        assert_eq!(milliseconds(".5"), Some(500));
        assert_eq!(milliseconds("."), None);
        assert_eq!(c_integer("027"), Some(0o27));
    }
}
