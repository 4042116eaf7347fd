//! A node's files in a scratch directory, examined as `explain --root` examines them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use apicheck::explain::config::{Subject, examine};
use apicheck::explain::finding::{Finding, Findings};
use apicheck::keepalived::config::{Config, Dialect};
use apicheck::keepalived::installation::{Installation, Request};
use apicheck::keepalived::version::Version;
use apicheck::keepalived::vet::vet;
use tempfile::TempDir;

pub const CONFIG: &str = "/etc/keepalived/keepalived.conf";
pub const CHECK: &str = "/etc/keepalived/check.sh";
pub const APICHECK: &str = "/usr/libexec/keepalived/apicheck";

/// A sound config: the `script` line is line 2, and `extra` starts on line 5.
pub fn config(command: &str, extra: &str) -> String {
    format!(
        "vrrp_script check_api {{
    script \"{command}\"
    interval 3
    weight -20
{extra}
}}
vrrp_instance API {{
    interface eth0
    virtual_router_id 51
    priority 101
    virtual_ipaddress {{
        192.0.2.100/24
    }}
    track_script {{
        check_api
    }}
}}
"
    )
}

/// Reads text as this version does on the host `cp1`.
pub fn parse(text: impl AsRef<[u8]>, version: &str) -> Config {
    Config::parse(text.as_ref(), &dialect(version.parse().unwrap())).unwrap()
}

pub fn dialect(version: Version) -> Dialect {
    let config_id = Some("cp1".to_owned());
    Dialect { version, config_id }
}

pub struct Bundle {
    dir: TempDir,
    pub version: Option<Version>,
    pub peers: Vec<PathBuf>,
    pub only: Option<&'static str>,
}

impl Bundle {
    /// A whole system with keepalived 2.2.7, the account `probe` and a few programs.
    pub fn new() -> Self {
        let bundle = Self::empty().running("2.2.7");
        bundle.write("/etc/passwd", "root:x:0:0::/root:\nprobe:x:997:997::/:\n");
        bundle.write("/etc/group", "root:x:0:\nprobe:x:997:\n");
        bundle.install("/usr/sbin/keepalived", 0o755, "\0Keepalived v2.2.7 (1)\0");
        for name in ["curl", "pgrep", "killall", "true", "nc", "timeout", "env"] {
            bundle.install(&format!("/usr/bin/{name}"), 0o755, "\x7fELF\0");
        }
        for path in ["/bin/sh", "/bin/bash", APICHECK] {
            bundle.install(path, 0o755, "\x7fELF\0");
        }
        bundle.install(CHECK, 0o755, "#!/bin/sh\ntest -e /run/ready\n");
        bundle
    }

    pub fn empty() -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            version: None,
            peers: Vec::new(),
            only: None,
        }
    }

    pub fn running(mut self, version: &str) -> Self {
        self.version = Some(version.parse().unwrap());
        self
    }

    pub fn with_peer(mut self, name: &str, config: &str) -> Self {
        self.write(name, config);
        self.peers.push(self.path(name));
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path.trim_start_matches('/'))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.install(path, 0o644, contents);
    }

    pub fn install(&self, path: &str, mode: u32, contents: impl AsRef<[u8]>) {
        let directories: Vec<_> = Path::new(path).ancestors().skip(1).collect();
        for directory in directories.iter().rev().map(|it| it.to_str().unwrap()) {
            if fs::create_dir(self.path(directory)).is_ok() {
                self.chmod(directory, 0o755);
            }
        }
        fs::write(self.path(path), contents).unwrap();
        self.chmod(path, mode);
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn installation(&self) -> Installation {
        Installation::discover(&Request {
            root: Some(self.dir.path().to_owned()),
            config: None,
            version: self.version,
        })
    }

    pub fn read_peers(&self) -> Vec<Config> {
        let node = self.installation();
        let read = |path: &PathBuf| node.read_peer(path).unwrap();
        self.peers.iter().map(read).collect()
    }

    pub fn examine(&self, config: impl AsRef<[u8]>) -> Findings {
        self.write(CONFIG, config);
        let installation = &self.installation();
        let config = &installation.read_config().unwrap();
        examine(&Subject {
            installation,
            config,
            scripts: &vet(installation, config),
            peers: &self.read_peers(),
            only: self.only,
        })
    }

    /// Each root cause as `severity id:line`.
    pub fn outline(&self, config: impl AsRef<[u8]>) -> Vec<String> {
        self.examine(config).found.iter().map(outline).collect()
    }

    /// Asserts that there is one root cause, with this outline and these words in its text.
    #[track_caller]
    pub fn finds(&self, config: impl AsRef<[u8]>, expected: &str, words: &[&str]) -> Finding {
        let mut found = self.examine(config).found;
        let outlines: Vec<_> = found.iter().map(outline).collect();
        assert_eq!(outlines, [expected], "{found:#?}");
        let finding = found.remove(0);
        let fix = finding.fix.as_ref().expect("every finding has a fix");
        let text = format!(
            "{}\n{}\n{fix}",
            finding.message,
            finding.evidence.join("\n")
        );
        for word in words {
            assert!(text.contains(word), "no `{word}` in:\n{text}");
        }
        finding
    }

    #[track_caller]
    pub fn finds_nothing(&self, config: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(config.as_ref());
        assert_eq!(self.examine(&config).found, [], "{text}");
    }
}

fn outline(finding: &Finding) -> String {
    let line = finding.place.as_ref().and_then(|place| place.line);
    let (severity, id) = (finding.severity.name(), finding.id.id());
    format!("{severity} {id}:{}", line.unwrap_or(0))
}
