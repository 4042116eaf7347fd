//! Slips and additions in one line of keepalived's or haproxy's config.

use std::fmt;

use apicheck_lab::{KEEPALIVED_CONF, Node, shipped};
use apicheck_support::Host;

use super::{Action, Draw};

/// Lines that people add, and the start of the line below which they go.
const ADDITIONS: &[(&str, &[&str])] = &[
    (
        "global_defs",
        &[
            "router_id LVS_DEVEL",
            "vrrp_garp_master_refresh 60",
            "vrrp_mcast_group4 224.0.0.19",
            "vrrp_skip_check_adv_addr",
            "vrrp_startup_delay 120",
            "vrrp_strict",
        ],
    ),
    ("vrrp_script", &["init_fail", "user nobody", "# The API"]),
    (
        "    advert_int",
        &[
            "authentication {\nauth_type PASS\nauth_pass 1111\n}",
            "dont_track_primary",
            "garp_master_delay 2",
            "no_accept",
            "nopreempt",
            "notify_master /bin/true",
            "preempt_delay 300",
            "track_interface {\nlo\n}",
            "use_vmac",
            "virtual_routes {\n198.51.100.0/24 via 192.0.2.77\n}",
            "virtual_routes {\n10.244.0.0/16 via 192.0.2.1\n}",
        ],
    ),
];

/// A line of a config that is replaced, and how the daemon is told.
pub(super) struct Edit {
    path: &'static str,
    lines: Vec<String>,
    index: usize,
    replacement: String,
    command: String,
}

pub(super) fn line(draw: &mut Draw<'_>) -> Action {
    let is_haproxy = draw.site.has_haproxy && draw.random.bool();
    let (service, path, text) = if is_haproxy {
        let text = shipped("haproxy/haproxy.cfg");
        ("haproxy", "/etc/haproxy/haproxy.cfg", text)
    } else {
        ("keepalived", KEEPALIVED_CONF, draw.site.config(draw.node))
    };
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let (index, replacement) = if !is_haproxy && draw.random.u8(..3) == 0 {
        addition(draw, &lines)
    } else {
        slip(draw, &lines)
    };
    let verb = draw.pick(&["reload", "restart"]);
    Action::Edit(Edit {
        path,
        lines,
        index,
        replacement,
        command: format!("systemctl {verb} {service}"),
    })
}

fn addition(draw: &mut Draw<'_>, lines: &[String]) -> (usize, String) {
    let all = ADDITIONS.iter();
    let all: Vec<_> = all
        .flat_map(|(above, added)| added.iter().map(move |added| (above, added)))
        .collect();
    let (above, added) = all[draw.random.usize(..all.len())];
    let index = lines.iter().position(|line| line.starts_with(above));
    let index = index.expect("the line above an addition");
    (index, format!("{}\n{added}", lines[index]))
}

fn slip(draw: &mut Draw<'_>, lines: &[String]) -> (usize, String) {
    loop {
        let index = draw.random.usize(..lines.len());
        let line = lines[index].as_str();
        let replacement = match draw.random.u8(..8) {
            0 | 1 => Some(String::new()),
            2 => Some(format!("{line}\n{line}")),
            3 | 4 => without_a_character(draw, line),
            _ => with_another_number(draw, line),
        };
        let is_setting = !line.trim().is_empty() && !line.trim().starts_with('#');
        if let Some(replacement) = replacement.filter(|new| is_setting && new != line) {
            return (index, replacement);
        }
    }
}

fn without_a_character(draw: &mut Draw<'_>, line: &str) -> Option<String> {
    let indent = line.len() - line.trim_start().len();
    let at = draw.random.choice(indent..line.len())?;
    Some(format!("{}{}", line.get(..at)?, line.get(at + 1..)?))
}

/// Changes the last number of a line.
fn with_another_number(draw: &mut Draw<'_>, line: &str) -> Option<String> {
    let end = line.rfind(|c: char| c.is_ascii_digit())? + 1;
    let before = line[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    let old: u32 = line[before.len()..end].parse().ok()?;
    let new = draw
        .random
        .choice([0, 1, old / 2, old + 1, old * 2, old * 30])?;
    Some(format!("{before}{new}{}", &line[end..]))
}

impl Edit {
    pub(super) fn apply(&self, node: &Node) {
        let mut lines = self.lines.clone();
        lines[self.index].clone_from(&self.replacement);
        node.edit_file(self.path, &(lines.join("\n") + "\n"));
        // The daemon may refuse the config.
        node.paste(&format!("{} || true", self.command));
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (old, new) = (self.lines[self.index].trim(), self.replacement.trim());
        let number = self.index + 1;
        write!(
            f,
            "line {number}, {old:?}, becomes {new:?}; {}",
            self.command
        )
    }
}
