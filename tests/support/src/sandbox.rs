//! Running the built binary with its own directory and syslog socket.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{iter, thread};

use tempfile::TempDir;

/// Past this a run has hung. It is a guard, not a measure of speed.
const HUNG: Duration = Duration::from_secs(60);

/// A scratch directory with a syslog socket in it.
pub struct Sandbox {
    /// The binary to run.
    pub binary: String,
    directory: TempDir,
    syslog: UnixDatagram,
}

/// A check that is running.
pub struct Started<'a> {
    sandbox: &'a Sandbox,
    child: Child,
}

/// What a run left behind.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub syslog: Vec<String>,
}

impl Sandbox {
    /// A sandbox for this binary, which any user may enter and log to.
    pub fn new(binary: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let socket = directory.path().join("syslog");
        let syslog = UnixDatagram::bind(&socket).unwrap();
        syslog.set_nonblocking(true).unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(&socket, Permissions::from_mode(0o666)).unwrap();
        Self {
            binary: binary.into(),
            directory,
            syslog,
        }
    }

    /// The absolute path of a name in it.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.directory.path().display())
    }

    /// Writes a file, and gives its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes a named pipe, and gives its path.
    pub fn fifo(&self, name: &str) -> String {
        let made = Command::new("mkfifo").arg(self.path(name)).status();
        assert!(made.unwrap().success());
        self.path(name)
    }

    /// The check with these arguments, in an empty environment and with our socket for syslog.
    /// Its deadline is long unless they set one, so that a busy machine changes no verdict.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).env_clear().current_dir("/");
        for (option, value) in [
            ("--syslog-socket", &*self.path("syslog")),
            ("--timeout", "30"),
        ] {
            if !arguments.contains(&option) {
                command.args([option, value]);
            }
        }
        let stream = |name| File::create(self.path(name)).unwrap();
        command.stdin(Stdio::null());
        command.stdout(stream("stdout")).stderr(stream("stderr"));
        command
    }

    /// Runs the check with these arguments.
    pub fn check(&self, arguments: &[&str]) -> Run {
        self.start(&mut self.command(arguments)).finish()
    }

    /// Starts a [`Self::command`].
    pub fn start(&self, command: &mut Command) -> Started<'_> {
        Started {
            sandbox: self,
            child: command.spawn().unwrap(),
        }
    }

    /// Takes the lines that syslog has had.
    pub fn syslog(&self) -> Vec<String> {
        let mut buffer = [0; 8192];
        iter::from_fn(|| {
            let length = self.syslog.recv(&mut buffer).ok()?;
            Some(String::from_utf8(buffer[..length].to_vec()).unwrap())
        })
        .collect()
    }
}

impl Started<'_> {
    /// Sends it a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.child.id());
        let sent = Command::new("sh").args(["-c", &script]).status();
        assert!(sent.unwrap().success());
    }

    /// Waits for it to exit, which it must do by itself and not by a signal.
    pub fn finish(mut self) -> Run {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() && started.elapsed() < HUNG {
            thread::sleep(Duration::from_millis(2));
        }
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        Run {
            code: (status.code()).unwrap_or_else(|| panic!("it hung or was killed: {status}")),
            stdout: self.sandbox.read("stdout"),
            stderr: self.sandbox.read("stderr"),
            syslog: self.sandbox.syslog(),
        }
    }
}

impl Run {
    /// Asserts a pass: one line on stdout, and nothing anywhere else.
    #[track_caller]
    pub fn passes(&self) {
        assert_eq!((self.code, &*self.stderr), (0, ""), "{self:#?}");
        assert!(self.stdout.starts_with("OK reason=ok exit=0 "), "{self:#?}");
        assert_eq!((self.stdout.lines().count(), self.syslog.len()), (1, 0));
    }

    /// Asserts a failure: the code, and one line with this evidence on stderr and in syslog alike.
    #[track_caller]
    pub fn fails(&self, code: i32, reason: &str, evidence: &[&str]) {
        assert_eq!(self.code, code, "{self:#?}");
        let line = self.logged();
        assert_eq!(self.stderr, format!("{line}\n"));
        let opening = format!("FAIL reason={reason} exit={code} msg=");
        assert!(line.starts_with(&opening), "{line}");
        assert!(self.syslog[0].starts_with("<27>"), "not daemon.err: {line}");
        let words = field(line, "msg").unwrap() + "\n" + &field(line, "hint").unwrap();
        for piece in evidence {
            let found = words.contains(piece) || line.contains(piece);
            assert!(found, "no {piece:?} in {line}");
        }
    }

    /// The one line in syslog, without its header.
    #[track_caller]
    pub fn logged(&self) -> &str {
        assert_eq!(self.syslog.len(), 1, "{self:#?}");
        let whole = &self.syslog[0];
        assert!(whole.len() <= 2048 && !whole.contains(char::is_control));
        whole.split_once("]: ").unwrap().1
    }
}

/// The value of a key in a logfmt line, with quotes and backslashes unescaped.
pub fn field(line: &str, key: &str) -> Option<String> {
    let mut rest = line.split_once(' ')?.1.trim_end().chars();
    loop {
        let name: String = rest.by_ref().take_while(|&c| c != '=').collect();
        let (mut value, mut quoted) = (String::new(), false);
        while let Some(c) = rest.next() {
            match c {
                '"' => quoted = !quoted,
                ' ' if !quoted => break,
                '\\' => match rest.next()? {
                    plain @ ('"' | '\\') => value.push(plain),
                    other => value.extend(['\\', other]),
                },
                _ => value.push(c),
            }
        }
        match name {
            _ if name == key => return Some(value),
            _ if name.is_empty() => return None,
            _ => {}
        }
    }
}
