//! The reference pages of `docs/`.

use crate::contents::{self, Entry};

pub fn options() -> String {
    let mut page = heading("Options", contents::OPTIONS);
    for usage in contents::usages() {
        page += &format!("\n## `{}`\n\n{}.\n\n", usage.name, usage.about);
        page += &format!("```text\n{}\n```\n\n", usage.synopsis);
        page += "| Option | Meaning |\n|---|---|\n";
        for (option, help) in &usage.options {
            page += &row(&[&format!("`{option}`"), help]);
        }
        for paragraph in &usage.paragraphs {
            if paragraph.contains("\n ") {
                page += &format!("\n```text\n{paragraph}\n```\n");
            } else {
                page += &format!("\n{paragraph}\n");
            }
        }
    }
    page
}

pub fn exit_codes() -> String {
    heading("Exit codes", contents::EXIT_CODES)
        + "\n| Code | Reason | Meaning | What to do |\n|---|---|---|---|\n"
        + &String::from_iter(contents::exit_codes().iter().map(entry))
}

pub fn findings() -> String {
    heading("Findings", contents::FINDINGS)
        + "\n| Finding | Meaning | What to do |\n|---|---|---|\n"
        + &String::from_iter(contents::findings().iter().map(entry))
}

fn heading(title: &str, introduction: &str) -> String {
    format!(
        "# {title}\n\n<!-- Written by `make generate`; edit the source instead. -->\n\n{introduction}\n"
    )
}

fn entry(entry: &Entry) -> String {
    let code = entry.code.map(|code| format!("| {code} "));
    code.unwrap_or_default() + &row(&[&format!("`{}`", entry.id), entry.meaning, entry.advice])
}

fn row(cells: &[&str]) -> String {
    let cells = cells
        .iter()
        .map(|cell| format!("| {} ", cell.replace('|', "\\|")));
    String::from_iter(cells) + "|\n"
}
