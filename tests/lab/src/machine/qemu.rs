//! The emulator: its monitor, and the line to the agent in the guest.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::fcntl::{Flock, FlockArg};
use tempfile::TempDir;

use super::{PATIENCE, Security};
use crate::Output;
use crate::programs::cached;

const TREE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A running or paused guest. It has no network device, and its disk's changes are thrown away.
pub(super) struct Qemu {
    process: Child,
    monitor: BufReader<UnixStream>,
    agent: BufReader<UnixStream>,
    console: fs::File,
    /// Whether a request to the agent is without its answer.
    is_busy: bool,
}

impl Qemu {
    /// A guest that has just booted. Its state is kept in the cache, so only the first really boots.
    pub(super) fn booted(security: Security) -> Self {
        let mut hasher = DefaultHasher::new();
        format!("{:?}", command(security)).hash(&mut hasher);
        let booted = image().join(format!("booted-{:x}.qcow2", hasher.finish()));
        let lock = fs::File::create(booted.with_extension("lock")).expect("the cache");
        let lock = Flock::lock(lock, FlockArg::LockExclusive).expect("a lock");
        if !booted.exists() {
            Self::boot(security, &booted);
        }
        drop(lock);
        let directory = directory_with_disk(&booted);
        let mut command = command(security);
        command.args(["-loadvm", "booted"]);
        Self::start(command, directory.path())
    }

    fn boot(security: Security, booted: &Path) {
        let directory = directory_with_disk(&image().join("unbooted.qcow2"));
        let mut qemu = Self::start(command(security), directory.path());
        let greeting = qemu.read_line();
        assert_eq!(qemu.or_panic("boot", greeting), "ready\n");
        qemu.run("/usr/local/sbin/prepare.sh", &[]).success();
        // savevm flushes the disk.
        qemu.monitor("stop");
        qemu.monitor("savevm booted");
        drop(qemu);
        let partial = booted.with_extension("partial");
        fs::copy(directory.path().join("disk"), &partial).expect("room in the cache");
        fs::rename(partial, booted).expect("the cache");
    }

    /// Starts qemu in a directory, which may be deleted as soon as this returns.
    fn start(mut command: Command, directory: &Path) -> Self {
        let listen = |name| UnixListener::bind(directory.join(name)).expect("a socket");
        let (monitor, agent) = (listen("monitor"), listen("agent"));
        let console = fs::File::create_new(directory.join("console")).expect("a temporary file");
        command.current_dir(directory);
        let mut process = spawn_until_exit(command);
        let mut qemu = Self {
            monitor: accept(&monitor, &mut process),
            agent: accept(&agent, &mut process),
            process,
            console,
            is_busy: false,
        };
        let banner = qemu.read_to_prompt();
        qemu.or_panic("start", banner);
        qemu.monitor("cont");
        qemu
    }

    /// Gives the monitor a command that prints nothing when it works.
    pub(super) fn monitor(&mut self, command: &str) {
        let sent = writeln!(self.monitor.get_mut(), "{command}");
        let reply = sent.and_then(|()| self.read_to_prompt());
        let reply = self.or_panic(command, reply);
        // The first line echoes the command.
        let complaint: Vec<&str> = reply.lines().skip(1).collect();
        assert!(complaint.is_empty(), "qemu: {command}: {complaint:?}");
    }

    /// Runs a bash script as root, with this on its standard input.
    #[track_caller]
    pub(super) fn run(&mut self, script: &str, input: &[u8]) -> Output {
        self.is_busy = true;
        let output = self.exchange(script, input);
        let output = self.or_panic(script, output);
        self.is_busy = false;
        output
    }

    /// Whether the agent can take another request.
    pub(super) fn is_responsive(&self) -> bool {
        !self.is_busy
    }

    fn exchange(&mut self, script: &str, input: &[u8]) -> io::Result<Output> {
        let header = format!("{} {}\n{script}", script.len(), input.len());
        self.agent.get_mut().write_all(header.as_bytes())?;
        self.agent.get_mut().write_all(input)?;
        let header = self.read_line()?;
        let numbers: Vec<usize> = header.split_whitespace().flat_map(str::parse).collect();
        let [code, stdout_bytes, stderr_bytes] = numbers[..] else {
            return Err(io::Error::other(format!("the agent said {header:?}")));
        };
        Ok(Output {
            command: script.to_owned(),
            code: code as i32,
            stdout: self.read_text(stdout_bytes)?,
            stderr: self.read_text(stderr_bytes)?,
        })
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.agent.read_line(&mut line)?;
        Ok(line)
    }

    fn read_text(&mut self, length: usize) -> io::Result<String> {
        let mut bytes = vec![0; length];
        self.agent.read_exact(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn read_to_prompt(&mut self) -> io::Result<String> {
        let mut reply = Vec::new();
        loop {
            if let Some(text) = reply.strip_suffix(b"(qemu) ") {
                return Ok(String::from_utf8_lossy(text).into_owned());
            }
            if self.monitor.read_until(b' ', &mut reply)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    #[track_caller]
    fn or_panic<T>(&mut self, what: &str, result: io::Result<T>) -> T {
        result.unwrap_or_else(|error| {
            let console = io::read_to_string(&self.console).unwrap_or_default();
            panic!("the virtual machine did not answer ({error}) to: {what}\n{console}")
        })
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The directory with the kernel, the initrd and the disk, which are built if need be.
fn image() -> &'static Path {
    static IMAGE: OnceLock<PathBuf> = OnceLock::new();
    IMAGE.get_or_init(|| {
        let mut build = Command::new(format!("{TREE}/tests/vm/guest/build.sh"));
        let built = build.current_dir(TREE).stderr(Stdio::inherit()).output();
        let built = built.expect("build.sh");
        assert!(built.status.success(), "cannot build the virtual machine");
        PathBuf::from(String::from_utf8_lossy(&built.stdout).trim_end())
    })
}

fn directory_with_disk(original: &Path) -> TempDir {
    let directory = tempfile::tempdir().expect("a temporary directory");
    fs::copy(original, directory.path().join("disk")).expect("room for a copy of the disk");
    directory
}

/// qemu, with its disk, console and sockets in its working directory.
fn command(security: Security) -> Command {
    let image = image().display();
    let share = cached("qemu/root/usr/share", "vm");
    let module = match security {
        Security::SeLinux => "selinux",
        Security::AppArmor => "apparmor",
    };
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]);
    command.arg(cached("qemu/bin/qemu-system-x86_64", "vm"));
    command.arg("-L").arg(share.join("qemu"));
    command.arg("-L").arg(share.join("seabios"));
    command.args(["-no-user-config", "-nodefaults", "-no-reboot"]);
    command.args(["-nic", "none", "-display", "none"]);
    command.args(["-accel", "tcg", "-machine", "q35", "-m", "768"]);
    // The guest's clock counts its instructions, so a starved host makes nothing time out there.
    command.args(["-icount", "shift=0", "-rtc", "clock=vm"]);
    command.args(["-kernel", &format!("{image}/kernel")]);
    command.args(["-initrd", &format!("{image}/initrd")]);
    command.arg("-append").arg(format!(
        "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests init_on_alloc=0 nokaslr \
         norandmaps security={module} systemd.unit=agent.service"
    ));
    command.args(["-device", "virtio-blk-pci,drive=disk"]);
    command.args(["-drive", "id=disk,if=none,cache=unsafe,file=disk"]);
    command.args(["-device", "virtio-serial-pci"]);
    command.args(["-device", "virtserialport,chardev=agent"]);
    command.args(["-chardev", "socket,id=agent,path=agent"]);
    command.args(["-monitor", "unix:monitor"]);
    command.args(["-serial", "file:console"]);
    command.stdin(Stdio::null());
    command
}

/// Starts a command from a thread that lasts as long as this process, since the kernel sends the
/// parent-death signal as soon as the parent thread ends.
fn spawn_until_exit(mut command: Command) -> Child {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        sender.send(command.spawn()).ok();
        loop {
            thread::park();
        }
    });
    let child = receiver.recv().expect("the thread's result");
    child.expect("setpriv, from util-linux")
}

fn accept(listener: &UnixListener, qemu: &mut Child) -> BufReader<UnixStream> {
    listener.set_nonblocking(true).expect("a socket");
    loop {
        if let Ok((stream, _)) = listener.accept() {
            stream.set_read_timeout(Some(PATIENCE)).expect("a socket");
            stream.set_write_timeout(Some(PATIENCE)).expect("a socket");
            return BufReader::new(stream);
        }
        let status = qemu.try_wait().expect("qemu's status");
        assert!(status.is_none(), "qemu did not start; see stderr");
        thread::sleep(Duration::from_millis(20));
    }
}
