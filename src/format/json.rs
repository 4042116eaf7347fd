//! Writing JSON.

use serde::Serialize;

use super::text::escape;

/// The value on one line, with no character that a terminal would obey.
pub(crate) fn line(value: &impl Serialize) -> String {
    // Only a map with keys that are not strings can fail, and the program has none.
    let json = serde_json::to_string(value).unwrap_or_default();
    // serde_json escapes only C0 controls. The escapes for the rest are valid JSON too.
    escape(&json) + "\n"
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn controls_are_escaped_and_read_back() {
        let value = serde_json::json!({"a": "\x1b\u{9b}\u{202e}\n"});
        assert_eq!(line(&value), "{\"a\":\"\\u001b\\u009b\\u202e\\n\"}\n");
        assert_eq!(serde_json::from_str::<Value>(&line(&value)).unwrap(), value);
    }
}
