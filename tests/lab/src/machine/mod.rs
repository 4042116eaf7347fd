//! A booted node, for what namespaces cannot give: systemd, journald, SELinux and AppArmor.

mod keepalived;
mod provision;
mod qemu;

use std::cell::RefCell;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use apicheck_support::{Host, Report};

use self::qemu::Qemu;
use crate::{APICHECK, Output};

pub use self::keepalived::ScriptResult;

/// Long enough for a kubelet to start a pod under emulation on a starved host.
const PATIENCE: Duration = Duration::from_secs(600);

/// The paused guests that no case is using, by [`Security`].
static IDLE: [Mutex<Vec<Qemu>>; 2] = [const { Mutex::new(Vec::new()) }; 2];

/// The security module that a guest's kernel is booted with.
#[derive(Clone, Copy)]
enum Security {
    SeLinux,
    AppArmor,
}

/// Debian 12 under qemu, as `cp1` with 192.0.2.11 on a dummy `eth0` that leads nowhere.
///
/// It has the package installed, [`CA`](crate::CA), and a stand-in apiserver on ports 6443, 3128
/// and 8443 that fails while `/run/unready` exists. keepalived is enabled, and has neither a
/// config nor been started.
///
/// Each `Machine` starts from the same snapshot, so a case need undo nothing. It takes a core and
/// up to 1 GiB.
pub struct Machine {
    security: Security,
    /// Taken only when it is handed back.
    guest: RefCell<Option<Qemu>>,
}

impl Machine {
    /// With `tests/vm/guest/policy.cil` enforced. Commands run in `unconfined_t`.
    pub fn selinux() -> Self {
        Self::restore(Security::SeLinux)
    }

    /// With AppArmor on and no profile loaded, and no SELinux.
    pub fn apparmor() -> Self {
        Self::restore(Security::AppArmor)
    }

    fn restore(security: Security) -> Self {
        let idle = IDLE[security as usize].lock().unwrap().pop();
        let mut guest = idle.unwrap_or_else(|| {
            let mut guest = Qemu::booted(security);
            provision::provision(&mut guest);
            guest.monitor("stop");
            guest.monitor("savevm fresh");
            guest
        });
        guest.monitor("loadvm fresh");
        guest.monitor("cont");
        Self {
            security,
            guest: RefCell::new(Some(guest)),
        }
    }

    /// Runs a bash script as root, in `/` and with empty input.
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        self.feed(script, &[])
    }

    /// Like [`Self::run`], with this on standard input.
    #[track_caller]
    pub fn feed(&self, script: &str, input: &[u8]) -> Output {
        let mut guest = self.guest.borrow_mut();
        guest.as_mut().expect("a guest").run(script, input)
    }

    /// Runs a script under `set -e`, asserts that it succeeds and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(&format!("set -e; {script}")).success()
    }

    /// Runs the binary under test as root.
    #[track_caller]
    pub fn apicheck(&self, arguments: &[&str]) -> Output {
        let words: Vec<String> = arguments.iter().map(|word| quoted(word)).collect();
        self.run(&format!("{APICHECK} {}", words.join(" ")))
    }

    /// What `explain --json` says with these further arguments.
    #[track_caller]
    pub fn explain(&self, arguments: &[&str]) -> Report {
        self.apicheck(&[&["explain", "--json"], arguments].concat())
            .report()
    }

    /// A file's text.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.sh(&format!("cat {}", quoted(path)))
    }

    /// [`Self::install`] with mode 0644.
    #[track_caller]
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.install(path, 0o644, contents);
    }

    /// Writes a file of root's with this mode, and any directory above it. Like any new file, it
    /// takes its directory's SELinux label.
    #[track_caller]
    pub fn install(&self, path: &str, mode: u32, contents: impl AsRef<[u8]>) {
        self.feed(&install_script(path, mode), contents.as_ref())
            .success();
    }

    /// The messages that `journalctl` selects with these options, such as `-u keepalived`.
    #[track_caller]
    pub fn journal(&self, options: &str) -> String {
        self.sh(&format!("journalctl --quiet --output=cat {options}"))
    }

    /// Waits for a message in the journal that contains `text`, and returns the first.
    #[track_caller]
    pub fn wait_for_journal(&self, text: &str) -> String {
        self.wait_for_some(&format!("`{text}` in the journal"), || {
            let journal = self.journal("");
            let line = journal.lines().find(|line| line.contains(text));
            line.map(str::to_owned)
        })
    }

    /// Polls until `condition` holds. After ten minutes, panics.
    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait_for_some(what, || condition().then_some(()));
    }

    /// Like [`Self::wait_for`], for a value.
    #[track_caller]
    pub fn wait_for_some<T>(&self, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            let attempted = Instant::now();
            if let Some(value) = attempt() {
                return value;
            }
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
            // The guest has one core, and what we are waiting for needs most of it.
            let pause = attempted.elapsed() * 2;
            thread::sleep(pause.clamp(Duration::from_millis(200), Duration::from_secs(3)));
        }
    }
}

impl Host for Machine {
    fn read_file(&self, path: &str) -> String {
        self.read(path)
    }

    fn edit_file(&self, path: &str, text: &str) {
        let script = format!("cat >{}", quoted(path));
        self.feed(&script, text.as_bytes()).success();
    }

    fn paste(&self, command: &str) {
        self.sh(command);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // One that has stopped answering is dropped, and the next case boots another.
        let Some(mut guest) = self.guest.take().filter(Qemu::is_responsive) else {
            return;
        };
        if thread::panicking() {
            let logs = "journalctl --quiet | grep -vw audit | tail -40
                 grep -h denied /var/log/audit/* | tail -5";
            eprint!("--- the machine's logs\n{}", guest.run(logs, &[]).stdout);
        }
        guest.monitor("stop");
        IDLE[self.security as usize].lock().unwrap().push(guest);
    }
}

fn install_script(path: &str, mode: u32) -> String {
    format!("install -D -m {mode:o} /dev/stdin {}", quoted(path))
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
