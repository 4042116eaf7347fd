//! The man page: one for all three commands, with the exit codes and the findings.

use roff::{Inline, Roff, bold, roman};

use crate::contents::{self, Entry};

const DESCRIPTION: &str = "keepalived runs `apicheck` as its vrrp_script, to probe the local \
    Kubernetes API server. It exits 0 if the server is ready. Otherwise the exit code names the \
    cause, and one line in syslog and on standard error gives the evidence and a fix.";

const FILES: [(&str, &str); 3] = [
    (
        "/usr/libexec/keepalived/apicheck",
        "The program. Give keepalived this path, where SELinux leaves it unconfined.",
    ),
    ("/run/apicheck", "The directory for state files."),
    ("/usr/share/doc/apicheck", "The manual, and sample configs."),
];

pub fn page() -> String {
    let usages = contents::usages();
    let source = concat!("apicheck ", env!("CARGO_PKG_VERSION"));
    let mut page = Roff::new();
    page.control("TH", ["APICHECK", "1", "\"\"", source]);
    // Neither options nor paths may be hyphenated.
    page.control("nh", []).control("ad", ["l"]);
    page.control("SH", ["NAME"]);
    page.text([roman(concat!("apicheck - ", env!("CARGO_PKG_DESCRIPTION")))]);
    page.control("SH", ["SYNOPSIS"]).control("nf", []);
    for line in usages.iter().flat_map(|usage| usage.synopsis.lines()) {
        page.text([roman(line.trim())]);
    }
    page.control("fi", []);
    page.control("SH", ["DESCRIPTION"])
        .text(marked(DESCRIPTION));
    page.control("PP", []).text(marked(contents::OPTIONS));
    for usage in &usages {
        page.control("SH", [usage.name.to_uppercase().as_str()]);
        page.text(marked(&format!("{}.", usage.about)));
        for (option, help) in &usage.options {
            define(&mut page, option, help);
        }
        for paragraph in &usage.paragraphs {
            page.control("PP", []).text(marked(paragraph));
        }
    }
    page.control("SH", ["EXIT STATUS"]);
    list(&mut page, contents::EXIT_CODES, &contents::exit_codes());
    page.control("SH", ["FINDINGS"]);
    list(&mut page, contents::FINDINGS, &contents::findings());
    page.control("SH", ["FILES"]);
    for (path, purpose) in FILES {
        define(&mut page, path, purpose);
    }
    page.control("SH", ["SEE ALSO"]);
    page.text(marked("`keepalived`(8), `keepalived.conf`(5)"));
    page.render()
}

fn list(page: &mut Roff, introduction: &str, entries: &[Entry]) {
    page.text(marked(introduction));
    for entry in entries {
        let code = entry.code.map(|code| format!("{code} "));
        let term = code.unwrap_or_default() + entry.id;
        define(page, &term, &format!("{} {}", entry.meaning, entry.advice));
    }
}

fn define(page: &mut Roff, term: &str, text: &str) {
    page.control("TP", []).text([bold(term)]).text(marked(text));
}

/// Sets what is between backquotes in bold.
fn marked(text: &str) -> Vec<Inline> {
    let parts = text.split('`').zip([false, true].into_iter().cycle());
    let inline = |(part, is_code): (&str, bool)| if is_code { bold(part) } else { roman(part) };
    parts.map(inline).collect()
}
