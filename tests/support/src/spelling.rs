//! Random input: ways to write a value that systemd should read back, and damage to files.

use fastrand::Rng;

const CHARACTERS: [char; 16] = [
    'a', 'b', '1', '-', '=', '/', ',', ' ', ' ', '"', '\'', '\\', '%', ';', '#', 'é',
];

/// Text that starts and ends with a letter.
pub fn text(rng: &mut Rng) -> String {
    let middle: String = (0..rng.usize(..8))
        .map(|_| CHARACTERS[rng.usize(..16)])
        .collect();
    format!("x{middle}y")
}

/// `ExecStart=` for `/bin/true` with these arguments, with its line feed.
pub fn command(rng: &mut Rng, arguments: &[String]) -> String {
    let gaps = [
        " ",
        "\t ",
        " \\\n",
        "\\\n  ",
        " \\\n# note\n",
        " \\\r\n;\\\n ",
    ];
    let mut line = String::from("ExecStart = /bin/true");
    for argument in arguments {
        line += gaps[rng.usize(..gaps.len())];
        let quote = ["", "\"", "'"][rng.usize(..3)];
        let start = rng.usize(..2);
        line.extend([&argument[..start], quote]);
        for c in argument[start..].chars() {
            match c {
                '%' => line += "%%",
                ' ' if quote.is_empty() => line += ["\\s", "\\x20", "\\040"][rng.usize(..3)],
                '\\' => line += "\\\\",
                '"' | '\'' if quote.is_empty() || quote.starts_with(c) => line.extend(['\\', c]),
                _ => line.push(c),
            }
        }
        line += quote;
    }
    line + "\n"
}

/// An assignment for an environment file, with its line feed.
pub fn assignment(rng: &mut Rng, name: &str, value: &str) -> String {
    let quote = ["", "\"", "'"][rng.usize(..if value.contains('\'') { 2 } else { 3 })];
    let before = ["", "  ", "# note\n", "\n; A=b\n"][rng.usize(..4)];
    let mut line = format!("{before}{name}{}{quote}", ["=", " = "][rng.usize(..2)]);
    for c in value.chars() {
        if quote != "'"
            && (c == '\\' || (c == '"' && quote == "\"") || (c == '#' && quote.is_empty()))
        {
            line.push('\\');
        }
        line.push(c);
        if quote != "'" && c != ' ' && rng.u8(..8) == 0 {
            line += "\\\n";
        }
    }
    line + quote + ["\n", " \n", "\r\n"][rng.usize(..3)]
}

/// `text` with a few of the characters that matter to these readers put in or taken out.
pub fn damaged(rng: &mut Rng, text: &str) -> String {
    let pieces = [
        "\\", "\\\n", "\n", "\r", "\"", "'", " ", "#", ";", "%", "$", "${", "}", "=", "-", "[",
        "é", ",", ":", "\t",
    ];
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..5) {
        let at = rng.usize(..characters.len());
        match rng.u8(..4) {
            0 => drop(characters.remove(at)),
            _ => drop(characters.splice(at..at, pieces[rng.usize(..pieces.len())].chars())),
        }
    }
    characters.into_iter().collect()
}

/// What matters to the reader of keepalived.conf, for [`mutated`].
pub const CONFIG_PIECES: &str = "{|}|\n|\n|\r\n| |\"|'|\\|#|!|\0|\u{feff}|é|@cp1 |@^x |$A|${A}|$A=|${_RANDOM 1 9}|\
    ~SEQ(A, 3) |~LST(A, x, y) |include |vrrp_script |vrrp_instance |vrrp_sync_group |group |\
    track_script |check_api|API|script |weight |fall |interval |timeout |priority |advert_int |\
    down_timer_adverts |preempt_delay |nopreempt|reverse|user |0|-1|255|4294|2147483647|99999999999999999999";
/// What matters to the reader of a script, for [`mutated`].
pub const SHELL_PIECES: &str = "curl |-sfk |-m |-é|https://|[::1]|:6443|/|$(|)|`|\"|'|\\|\n|;|&&| |>|$A|${|}|A=|\
    sleep |for i in |{1..65535}|seq |do |done|timeout |sh |-c |-|/etc/keepalived/check.sh |99999999999|apicheck |--help";

/// `text` with some pieces put in and some stretches cut out.
pub fn mutated(text: &str, pieces: &str, rng: &mut Rng) -> Vec<u8> {
    let pieces: Vec<&str> = pieces.split('|').collect();
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..8) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..12) * usize::from(rng.bool())).min(bytes.len());
        let count = rng.usize(..5);
        let inserted = (0..count).flat_map(|_| pieces[rng.usize(..pieces.len())].bytes());
        bytes.splice(start..end, inserted.collect::<Vec<_>>());
    }
    bytes
}
