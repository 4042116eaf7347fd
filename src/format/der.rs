//! Just enough DER to walk a certificate.

pub(crate) const BOOLEAN: u8 = 0x01;
pub(crate) const INTEGER: u8 = 0x02;
pub(crate) const BIT_STRING: u8 = 0x03;
pub(crate) const OCTET_STRING: u8 = 0x04;
pub(crate) const OID: u8 = 0x06;
pub(crate) const UTC_TIME: u8 = 0x17;
pub(crate) const SEQUENCE: u8 = 0x30;

/// The elements in a run of bytes, as tag and contents. It ends at the first malformed one.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    /// The bytes that are not yet read.
    pub(crate) rest: &'a [u8],
}

impl<'a> Elements<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// Takes the next element if it has this tag.
    pub(crate) fn read(&mut self, tag: u8) -> Option<&'a [u8]> {
        if self.rest.first() != Some(&tag) {
            return None;
        }
        self.next().map(|(_, contents)| contents)
    }

    /// Takes the next element if it has this tag, and reads inside it.
    pub(crate) fn enter(&mut self, tag: u8) -> Option<Self> {
        self.read(tag).map(Elements::new)
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = (u8, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (&[tag, first], rest) = self.rest.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first - 0x80))?;
                let add_digit = |sum, &digit| sum << 8 | usize::from(digit);
                (digits.iter().fold(0, add_digit), rest)
            }
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(length)?;
        self.rest = rest;
        Some((tag, contents))
    }
}

/// One element with this tag and these contents.
pub(crate) fn encode(tag: u8, contents: &[u8]) -> Vec<u8> {
    let digits = contents.len().to_be_bytes();
    let digits = &digits[contents.len().leading_zeros() as usize / 8..];
    match contents.len() {
        length @ ..0x80 => [&[tag, length as u8], contents].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, contents].concat(),
    }
}

/// An object identifier in dotted form.
pub(crate) fn dotted(oid: &[u8]) -> String {
    let add_digit = |sum: u128, digit: &u8| sum << 7 | u128::from(digit & 0x7f);
    let encoded = oid.split_inclusive(|digit| digit & 0x80 == 0);
    let mut numbers = encoded.map(|digits| digits.iter().fold(0, add_digit));
    // The first number holds two.
    let pair = numbers.next().unwrap_or(0);
    let first = (pair / 40).min(2);
    let start = format!("{first}.{}", pair - 40 * first);
    numbers.fold(start, |text, number| format!("{text}.{number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_encoded_reads_back() {
        for length in [0, 1, 127, 128, 255, 256, 70_000] {
            let contents = vec![7; length];
            let encoded = encode(SEQUENCE, &contents);
            assert_eq!(
                Elements::new(&encoded).collect::<Vec<_>>(),
                [(SEQUENCE, &contents[..])]
            );
        }
        assert_eq!(encode(OID, &[0; 128])[..3], [OID, 0x81, 0x80]);
    }

    #[test]
    fn identifiers_are_dotted() {
        assert_eq!(dotted(b"\x2a\x86\x48\x86\xf7\x0d\x01"), "1.2.840.113549.1");
        assert_eq!(dotted(b"\x88\x37\x03"), "2.999.3");
    }
}
