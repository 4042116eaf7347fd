//! Keeping secrets out of messages that quote what a person or a server wrote.

/// `url` with its user, password and query masked. It need not be well formed.
pub fn mask_url(url: &str) -> String {
    let mut shown = url.to_owned();
    if let Some(at) = shown.rfind('@') {
        let start = shown[..at].find("://").map_or(0, |scheme| scheme + 3);
        // An `@` in the query takes the `?` with it, so what follows is still the query.
        let in_query = shown[..at].contains('?');
        shown.replace_range(start..if in_query { shown.len() } else { at }, "***");
    }
    if let Some(query) = shown.find('?') {
        shown.replace_range(query + 1.., "***");
    }
    shown
}

/// Keys and tokens, down to a bootstrap token's 16 characters, have runs that no name has.
pub fn looks_secret(value: &str) -> bool {
    let is_random = |run: &str| match run.len() {
        ..16 => false,
        16..32 => run.contains(|c: char| c.is_ascii_digit()),
        _ => true,
    };
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    value.contains("-----BEGIN") || runs.any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_neither_password_nor_query() {
        for (url, shown) in [
            ("https://cp1/readyz", "https://cp1/readyz"),
            ("https://me:p@ss@cp1/a?token=t", "https://***@cp1/a?***"),
            ("https://me:p?ss@cp1/a", "https://***"),
            ("https://cp1/a?user=me@cp1&token=t", "https://***"),
        ] {
            assert_eq!(mask_url(url), shown);
        }
    }
}
