//! A stand-in for the syslog daemon that keeps what it receives, and writes it as rsyslog would.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::SystemTime;

const FILE: &str = "/var/log/syslog";

pub(crate) struct Syslog {
    socket: UnixDatagram,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Syslog {
    pub(crate) fn listen(path: &Path) -> Self {
        let socket = UnixDatagram::bind(path).expect("binding the syslog socket");
        fs::set_permissions(path, Permissions::from_mode(0o666)).expect("opening it to all");
        let lines = Arc::new(Mutex::new(Vec::new()));
        let (receiver, sink) = (socket.try_clone().expect("a descriptor"), lines.clone());
        let mut file = File::create(FILE).expect("the syslog file");
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = receiver.recv(&mut buffer) {
                let line = String::from_utf8_lossy(&buffer[..length]);
                let time = humantime::format_rfc3339_micros(SystemTime::now());
                let stored = format!("{time} node {}\n", message(&line).trim_end());
                let _ = file.write_all(stored.as_bytes());
                sink.lock().expect("lock").push(line.trim_end().to_owned());
            }
        });
        Self { socket, lines }
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.lines.lock().expect("lock").clone()
    }

    pub(crate) fn clear(&self) {
        self.lines.lock().expect("lock").clear();
    }
}

/// What follows `<PRIORITY>` and `Mmm dd hh:mm:ss `. keepalived sends that time; the check does not.
fn message(line: &str) -> &str {
    let rest = line.split_once('>').map_or(line, |(_, rest)| rest);
    match rest.as_bytes().get(..16) {
        Some([_, _, _, b' ', .., b':', _, _, b' ']) => &rest[16..],
        _ => rest,
    }
}

impl Drop for Syslog {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
