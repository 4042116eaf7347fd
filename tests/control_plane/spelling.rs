//! Random arguments and values, and random ways to write them that systemd should read back.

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
