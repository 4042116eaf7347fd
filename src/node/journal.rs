//! The end of a log: the journal's, a pod's or any file's.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::root::{Root, file_name};
use crate::sys::spawn::{self, Context, End, Program};

/// How much of the end of a file is read.
const LOG_TAIL: u64 = 256 << 10;
/// The time that a tool of systemd gets.
const PATIENCE: Duration = Duration::from_secs(3);

/// What `journalctl` prints for these options and matches, each line with its time.
pub(crate) fn read(arguments: &[&str]) -> Option<Vec<u8>> {
    let options = ["--quiet", "--no-pager", "--output=short-iso"];
    run_tool("journalctl", &[&options, arguments].concat())
}

/// The lines of a unit and of its program; empty if the journal cannot be read.
pub(crate) fn of_unit(unit: &str, program: &str, options: &[&str]) -> String {
    // journald loses the unit of a line whose writer has already exited, but not its name.
    let matches =
        format!("_SYSTEMD_UNIT={unit} + _PID=1 UNIT={unit} + SYSLOG_IDENTIFIER={program}");
    let arguments: Vec<&str> = options.iter().copied().chain(matches.split(' ')).collect();
    String::from_utf8_lossy(&read(&arguments).unwrap_or_default()).into_owned()
}

/// The output of one of systemd's tools; `None` if it is absent, fails or takes too long.
pub(crate) fn run_tool(name: &str, arguments: &[&str]) -> Option<Vec<u8>> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/usr/bin", "/bin"].map(PathBuf::from));
    let mut candidates = directories.map(|directory| directory.join(name));
    let path = candidates.find(|path| path.is_absolute() && path.is_file())?;
    let words = [&[name], arguments].concat();
    let program = Program {
        path: Some(path),
        argv: words.into_iter().map(Into::into).collect(),
    };
    let run = spawn::run(&program, &Context::bare(), PATIENCE).ok()?;
    (run.end == End::Exit(0)).then_some(run.output)
}

/// The newest of `/var/log/pods/NAMESPACE_POD-NODE_UID/CONTAINER/N.log`.
pub(crate) fn pod_log(root: &Root, pod: &str, container: &str) -> Option<PathBuf> {
    let infix = format!("_{pod}-");
    let mut newest = None;
    for directory in root.list(Path::new("/var/log/pods")).ok()? {
        if !file_name(&directory).contains(&infix) {
            continue;
        }
        for path in root.list(&directory.join(container)).unwrap_or_default() {
            let written = root.metadata(&path).and_then(|file| file.modified()).ok();
            if file_name(&path).ends_with(".log") {
                newest = newest.max(Some((written, path)));
            }
        }
    }
    newest.map(|(_, path)| path)
}

/// The last [`LOG_TAIL`] bytes of a file; empty if it cannot be read.
pub(crate) fn tail(root: &Root, path: &Path) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (root.open(path)?, Vec::new());
        let start = file.metadata()?.len().saturating_sub(LOG_TAIL);
        file.seek(SeekFrom::Start(start))?;
        file.take(LOG_TAIL).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into_owned()
}
