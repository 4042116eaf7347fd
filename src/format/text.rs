//! Helpers for text that came from files and servers and is going to people.

use std::fmt::Write;
use std::io::{self, Read};

/// Reads everything, or fails with [`io::ErrorKind::FileTooLarge`] just past `limit` bytes.
pub(crate) fn read_capped(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(limit.min(8192));
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let message = format!("larger than the limit of {}", size(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// Decodes a text file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let (text, _encoding, _errors) = charcode::UTF_8.decode(bytes);
    text.into_owned()
}

/// Replaces every character that could move a cursor, start a line or reorder text by its escape.
pub(crate) fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| push_escaped(&mut out, c));
    out
}

/// Appends one character as [`escape`] writes it.
pub(crate) fn push_escaped(out: &mut String, c: char) {
    match c {
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\0'..='\x1f'
        | '\x7f'..='\u{9f}'
        | '\u{61c}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}' => {
            let _ = write!(out, "\\u{:04x}", c as u32);
        }
        _ => out.push(c),
    }
}

/// Cuts `text` to at most `limit` bytes, ending in `...` if anything was cut.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let fits = |end: &usize| text.is_char_boundary(*end);
    let end = (0..=limit.saturating_sub(3)).rfind(fits).unwrap_or(0);
    format!("{}...", &text[..end])
}

/// Quotes a word for a shell, unless it needs no quotes.
#[cfg(feature = "diagnose")]
pub(crate) fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=/.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// [`shell_word`] for a path.
#[cfg(feature = "diagnose")]
pub(crate) fn shell_path(path: impl AsRef<std::path::Path>) -> String {
    shell_word(&path.as_ref().to_string_lossy())
}

/// What follows the last slash of a command's word: the program's name.
#[cfg(feature = "diagnose")]
pub(crate) fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// A byte count in the largest unit that divides it: `64 KiB`.
pub fn size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. if bytes > 0 => format!("{} MiB", bytes >> 20),
        10..20 => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_stops_just_past_the_limit() {
        assert_eq!(read_capped(&[7; 1024][..], 1024).unwrap().len(), 1024);
        let error = read_capped(io::repeat(0), 1024).unwrap_err();
        assert_eq!(error.to_string(), "larger than the limit of 1 KiB");
    }

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfab"), "ab");
        assert_eq!(decode(b"\xff\xfea\0b\0"), "ab");
        assert_eq!(decode(b"\xfe\xff\0a\0b"), "ab");
    }

    #[test]
    fn any_bytes_decode_as_the_standard_library_decodes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = vec![0; 2 * random.usize(..12)];
            random.fill(&mut bytes);
            let marked = |mark: &[u8]| decode(&[mark, &bytes, b"  "].concat());
            let utf8 = String::from_utf8_lossy(&[b"#", &*bytes, b"  "].concat()).into_owned();
            assert_eq!(marked(b"#"), utf8);
            assert_eq!(marked(b"\xef\xbb\xbf#"), utf8);
            let units = bytes
                .chunks(2)
                .map(|pair| u16::from_le_bytes([pair[0], pair[1]]));
            let units: Vec<u16> = units.chain([0x2020]).collect();
            assert_eq!(marked(b"\xff\xfe"), String::from_utf16_lossy(&units));
        }
    }

    #[test]
    fn terminal_controls_become_text() {
        assert_eq!(
            escape("a\x1b[2J\n\u{9b}\u{202e}é"),
            r"a\u001b[2J\n\u009b\u202eé"
        );
    }

    #[test]
    fn clipping_keeps_whole_characters() {
        assert_eq!(clip("ééééé", 6), "é...");
        assert_eq!(clip("short", 5), "short");
    }

    #[cfg(feature = "diagnose")]
    #[test]
    fn shell_words_are_quoted_only_when_needed() {
        assert_eq!(shell_word("/etc/a-b.conf"), "/etc/a-b.conf");
        assert_eq!(shell_word("it's"), r"'it'\''s'");
        assert_eq!(shell_word(""), "''");
    }
}
