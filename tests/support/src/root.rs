//! A node's files in a scratch directory, for `--root`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Output, Pair, Report, apicheck};

/// Where a node has apicheck.
pub const APICHECK: &str = "/usr/libexec/keepalived/apicheck";
/// Where a node has keepalived's config.
pub const KEEPALIVED_CONF: &str = "/etc/keepalived/keepalived.conf";

/// A node's files. Every path is given as the node sees it, and no mode depends on the umask.
pub struct FakeRoot(TempDir);

impl FakeRoot {
    /// A root with no file in it.
    pub fn empty() -> Self {
        let root = Self(TempDir::new().unwrap());
        root.chmod("/", 0o755);
        root
    }

    /// A node with apicheck, a shell, and the accounts `root` and `probe`.
    pub fn with_apicheck() -> Self {
        let root = Self::empty();
        let accounts = "root:x:0:0::/root:/bin/sh\nprobe:x:900:900::/:/bin/sh\n";
        root.write("/etc/passwd", accounts);
        root.write("/etc/group", "root:x:0:\nprobe:x:900:\n");
        root.program(APICHECK);
        root.program("/bin/sh");
        root
    }

    /// The directory, as `--root` takes it.
    pub fn directory(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    /// Where a path of the node is on this machine.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    /// Makes a directory and those above it.
    pub fn mkdir(&self, path: &str) {
        let directories: Vec<&Path> = Path::new(path).ancestors().collect();
        for directory in directories.into_iter().rev() {
            let directory = directory.to_str().unwrap();
            if fs::create_dir(self.path(directory)).is_ok() {
                self.chmod(directory, 0o755);
            }
        }
    }

    /// Writes a file that anyone may read.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.install(path, 0o644, contents);
    }

    /// Writes a file with this mode.
    pub fn install(&self, path: &str, mode: u32, contents: impl AsRef<[u8]>) {
        self.mkdir(parent(path));
        fs::write(self.path(path), contents).unwrap();
        self.chmod(path, mode);
    }

    /// Installs what passes for a compiled program.
    pub fn program(&self, path: &str) {
        self.install(path, 0o755, "\x7fELF\0");
    }

    /// Reads a file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Removes a file.
    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    /// Sets the mode of a file or a directory.
    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    /// Makes a symbolic link.
    pub fn link(&self, path: &str, target: &str) {
        self.mkdir(parent(path));
        symlink(target, self.path(path)).unwrap();
    }

    /// Writes `STEM.crt` and `STEM.key` in kubeadm's directory.
    pub fn write_pair(&self, stem: &str, pair: &Pair) {
        let stem = format!("/etc/kubernetes/pki/{stem}");
        self.write(&format!("{stem}.crt"), &pair.certificate);
        self.write(&format!("{stem}.key"), &pair.key);
    }

    /// Writes a unit with these lines under `[Service]`, and does not enable it.
    pub fn unit(&self, name: &str, service: &str) {
        let text = format!("[Service]\n{service}\n[Install]\nWantedBy=multi-user.target\n");
        self.write(&format!("/etc/systemd/system/{name}.service"), text);
    }

    /// Enables a unit, unless it is enabled.
    pub fn enable(&self, name: &str) {
        let link = format!("/etc/systemd/system/multi-user.target.wants/{name}.service");
        if !self.path(&link).is_symlink() {
            self.link(&link, &format!("/etc/systemd/system/{name}.service"));
        }
    }

    /// Runs a subcommand with `--root`. The directory's own name is cut from stdout.
    pub fn run(&self, subcommand: &str, options: &[&str]) -> Output {
        let mut command = apicheck(&[subcommand, "--root", self.directory()]);
        let mut output = Output::of(command.args(options));
        output.stdout = output.stdout.replace(self.directory(), "");
        output
    }

    /// Runs `explain`, which must reach a verdict.
    #[track_caller]
    pub fn explain(&self, options: &[&str]) -> Output {
        let output = self.run("explain", options);
        assert!(matches!(output.code, 0 | 65 | 66), "{output}");
        output
    }

    /// What `explain --json` reports.
    #[track_caller]
    pub fn report(&self) -> Report {
        self.report_with(&[])
    }

    /// What `explain --json` reports with these further options.
    #[track_caller]
    pub fn report_with(&self, options: &[&str]) -> Report {
        self.explain(&[&["--json"], options].concat()).report()
    }
}

fn parent(path: &str) -> &str {
    Path::new(path).parent().unwrap().to_str().unwrap()
}
