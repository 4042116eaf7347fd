//! What SELinux does to a check. A domain cannot be replayed, so all of this is inferred.

use std::fs;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::check::Check;
use super::finding::{Finding, FindingId, Findings, Severity};
use crate::format::text::{read_capped, shell_word};
use crate::format::time;
use crate::keepalived::installation::Installation;
use crate::node::root::Root;
use crate::sys::label;

const DOMAIN: &str = "keepalived_t";
const BOOLEAN: &str = "keepalived_connect_any";
const UNCONFINED_DIRECTORY: &str = "/usr/libexec/keepalived";
const UNCONFINED_TYPE: &str = "keepalived_unconfined_script_exec_t";
/// `http_port_t`, which the domain may always connect to.
const OPEN_PORTS: [u16; 8] = [80, 81, 443, 488, 8008, 8009, 8443, 9000];
const AUDIT_LOG: &str = "/var/log/audit/audit.log";
/// How much of the audit log's end is read.
const AUDIT_TAIL: usize = 4 << 20;
/// A check runs every few seconds, so an older denial has been mended.
const RECENT: u64 = 600;

/// An enforcing policy that confines keepalived.
#[derive(Debug, Clone)]
pub struct Policy {
    /// How we know.
    basis: String,
    /// Whether [`BOOLEAN`] is on; `None` if that cannot be seen.
    connects_anywhere: Option<bool>,
    /// The last thing that the audit log shows it was refused.
    denial: Option<String>,
}

/// What is known of how a check fares.
#[derive(Debug, Clone, Copy)]
pub struct Signs<'a> {
    /// The ports that it connects to.
    pub ports: &'a [u16],
    /// Whether it passed when replayed, outside the domain.
    pub replay_passed: bool,
    /// Whether its state file says that it passes under keepalived.
    pub really_passes: Option<bool>,
}

impl Policy {
    /// The node's policy, if it is enforced on keepalived.
    pub fn read(root: &Root, installation: &Installation, findings: &mut Findings) -> Option<Self> {
        let text = |path: &str| {
            let bytes = root.read(Path::new(path), 1 << 20).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let has_line = |text: &str, wanted: &str| text.lines().any(|line| line.trim() == wanted);
        let mut basis = match text("/sys/fs/selinux/enforce") {
            Some(mode) => (mode.trim() == "1").then_some("SELinux is enforcing"),
            None if !installation.offline => None,
            None => has_line(&text("/etc/selinux/config")?, "SELINUX=enforcing")
                .then_some("/etc/selinux/config says enforcing"),
        }?
        .to_owned();
        let runner = installation.daemon.as_ref().map(|daemon| daemon.runner());
        let running = runner.and_then(|it| fs::read_to_string(it.entry("attr/current")).ok());
        match running.as_deref().and_then(kind) {
            Some(DOMAIN) => basis += &format!(", and keepalived runs as {DOMAIN}"),
            Some(_) => return None,
            None => basis += &format!(", and systemd starts keepalived as {DOMAIN}"),
        }
        let now = text(&format!("/sys/fs/selinux/booleans/{BOOLEAN}"));
        let saved = ["/var/lib", "/etc"].iter().find_map(|directory| {
            text(&format!(
                "{directory}/selinux/targeted/active/booleans.local"
            ))
        });
        let saved = saved.map(|saved| has_line(&saved, &format!("{BOOLEAN}=1")));
        let since = if installation.offline {
            0
        } else {
            time::now().saturating_sub(RECENT)
        };
        let denial = match audit_tail(root) {
            Ok(log) => log.lines().rev().find_map(|line| denial(line, since)),
            Err(error) => {
                findings.skip("SELinux denials", format!("{AUDIT_LOG}: {error}"));
                None
            }
        };
        Some(Self {
            basis,
            connects_anywhere: now.map(|now| now.starts_with('1')).or(saved),
            denial,
        })
    }

    /// What the policy means for a check whose files are under `root`.
    pub fn judge(&self, root: &Root, check: &Check, signs: Signs) -> Option<Finding> {
        let file = root.resolve(&check.file()).unwrap_or(check.file());
        let label = root.locate(&file).ok().and_then(|it| label::of_file(&it));
        let file_type = label.as_deref().and_then(kind);
        let is_placed = file.starts_with(UNCONFINED_DIRECTORY);
        if file_type.map_or(is_placed, |it| it == UNCONFINED_TYPE) {
            return None;
        }
        let is_closed = |port: &&u16| !OPEN_PORTS.contains(port);
        let port = signs.ports.iter().find(is_closed);
        let port = port.filter(|_| self.connects_anywhere != Some(true));
        let name = check.name();
        let (id, severity, message) = match (port, signs.really_passes) {
            (_, Some(true)) => return None,
            (Some(port), _) => (
                FindingId::SelinuxConfined,
                Severity::Error,
                format!("SELinux runs {name} as {DOMAIN}, which may not connect to port {port}"),
            ),
            (None, Some(false)) if signs.replay_passed => (
                FindingId::DiffersSelinux,
                Severity::Error,
                format!("{name} passes when replayed and fails under keepalived, as {DOMAIN}"),
            ),
            (None, _) if signs.replay_passed && self.denial.is_some() => (
                FindingId::DiffersSelinux,
                Severity::Warning,
                format!("{name} passes when replayed, but SELinux is refusing {DOMAIN} something"),
            ),
            _ => return None,
        };
        let mut finding = check.finding(id, severity, message).inferred();
        finding = finding.evidence(&self.basis).evidence(match file_type {
            Some(it) => format!("{} is labelled {it}, not {UNCONFINED_TYPE}", file.display()),
            None => format!("{} is outside {UNCONFINED_DIRECTORY}", file.display()),
        });
        let mut fix = relabel(&file);
        if port.is_some() {
            finding = finding.evidence(match self.connects_anywhere {
                Some(_) => format!("the boolean {BOOLEAN} is off"),
                None => format!("the boolean {BOOLEAN} is taken to be off, its default"),
            });
            fix += &format!("\nor allow every port:\nsetsebool -P {BOOLEAN} on");
        }
        finding.evidence.extend(self.denial.clone());
        Some(finding.fix(fix))
    }
}

/// The ports that a script's text seems to connect to.
pub fn ports_in(text: &str) -> Vec<u16> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'".contains(c));
    let hosts = words.filter_map(|word| word.split_once("://")?.1.split('/').next());
    let mut ports: Vec<u16> = hosts
        .filter_map(|host| host.rsplit_once(':')?.1.parse().ok())
        .collect();
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    let connects = ["curl", "wget", "nc ", "/dev/tcp/"]
        .iter()
        .any(|it| text.contains(it));
    if ports.is_empty() && (text.contains("kubectl") || connects && numbers.any(|it| it == "6443"))
    {
        ports.push(6443);
    }
    ports
}

fn relabel(file: &Path) -> String {
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    if file.starts_with(UNCONFINED_DIRECTORY) {
        return format!(
            "give it its directory's label:\nrestorecon -v {}",
            word(file)
        );
    }
    let moved = PathBuf::from(UNCONFINED_DIRECTORY).join(file.file_name().unwrap_or_default());
    let (from, to) = (word(file), word(&moved));
    format!(
        "move it to {UNCONFINED_DIRECTORY}, where it runs unconfined, and change `script` to \
         match:\ninstall -D {from} {to} && restorecon -R {UNCONFINED_DIRECTORY}"
    )
}

/// The type in `user:role:type:level`.
fn kind(label: &str) -> Option<&str> {
    label.trim_end_matches(['\0', '\n']).split(':').nth(2)
}

fn audit_tail(root: &Root) -> std::io::Result<String> {
    let mut file = root.open(Path::new(AUDIT_LOG))?;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(AUDIT_TAIL as u64)))?;
    Ok(String::from_utf8_lossy(&read_capped(file, 2 * AUDIT_TAIL)?).into_owned())
}

/// The gist of an audit record, if it is an enforced denial to keepalived at or after `since`.
fn denial(record: &str, since: u64) -> Option<String> {
    let (stamp, rest) = record.split_once("msg=audit(")?.1.split_once('.')?;
    let (action, fields) = rest.split_once(" denied ")?.1.split_once('}')?;
    let field = |name: &str| fields.split(' ').find_map(|word| word.strip_prefix(name));
    let is_enforced = field("permissive=") != Some("1");
    if stamp.parse::<u64>().ok()? < since || kind(field("scontext=")?)? != DOMAIN || !is_enforced {
        return None;
    }
    let object = ["dest=", "path=", "name=", "tclass="]
        .into_iter()
        .find_map(field)?;
    Some(format!(
        "the audit log shows {} denied {} on {object} ({})",
        field("comm=")?,
        action.trim_matches([' ', '{']),
        kind(field("tcontext=")?)?
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &str = "type=AVC msg=audit(1700000000.123:45): avc:  denied  { name_connect } \
        for  pid=7 comm=\"curl\" dest=6443 scontext=system_u:system_r:keepalived_t:s0 \
        tcontext=system_u:object_r:unreserved_port_t:s0 tclass=tcp_socket permissive=0";

    #[test]
    fn only_recent_enforced_denials_to_keepalived_count() {
        assert_eq!(
            denial(RECORD, 1_700_000_000).unwrap(),
            "the audit log shows \"curl\" denied name_connect on 6443 (unreserved_port_t)"
        );
        assert_eq!(denial(RECORD, 1_700_000_001), None);
        assert_eq!(denial(&RECORD.replace("ive=0", "ive=1"), 0), None);
        assert_eq!(denial(&RECORD.replace("keepalived_t", "httpd_t"), 0), None);
    }

    #[test]
    fn ports_are_read_from_urls_and_guessed_for_kubectl() {
        assert_eq!(ports_in("curl 'https://[::1]:8443/readyz'"), [8443]);
        assert_eq!(ports_in("PORT=6443\ncurl https://localhost:$PORT/"), [6443]);
        assert_eq!(ports_in("kubectl get --raw /readyz"), [6443]);
        assert!(ports_in("ss -ltn | grep :6443").is_empty());
    }
}
