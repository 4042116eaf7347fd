//! `make hot-code`: lists the functions that a check runs, for the linker to put side by side.
//!
//! The kernel maps a program 64 KiB at a time, so functions that lie apart make every run map, and
//! then unmap, most of the file. They are listed in the order of their first calls, so that a line
//! or a page that the processor has fetched also holds what runs next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use apicheck_lab::{CA, Node, binary};
use nix::sys::ptrace::{self, Event};
use nix::sys::signal::Signal;
use nix::sys::wait::WaitStatus;
use nix::unistd::Pid;

use crate::{in_tree, measure, trace};

const LIST: &str = "contrib/build/hot-code.txt";
const BREAKPOINT: u8 = 0xcc;

/// Writes the list. `map` is the linker's map of the binary under test.
pub fn run(map: &str) -> bool {
    let map = fs::read_to_string(in_tree(map)).expect("the linker's map");
    let functions = functions(&map);
    let node = Node::new();
    let _etcd = node.etcd(&[]);
    let _apiserver = node.apiserver(&[]);
    let on_node = |path| node.path(path).display().to_string();
    let (program, ca) = (binary().display().to_string(), on_node(CA));
    let (state, syslog) = (on_node("/run/hot.state"), on_node("/dev/log"));
    let passing = [&program, "--ca", &ca, "--timeout", "60s"];
    let refused = [
        "--url",
        "https://127.0.0.1:6444",
        "--syslog-socket",
        &syslog,
    ];

    let (mut listed, mut text) = (BTreeSet::new(), String::new());
    for (more, code) in [(&[][..], 0), (&["--state-file", &state], 0), (&refused, 21)] {
        let argv: Vec<String> = passing
            .iter()
            .chain(more)
            .map(|&word| word.into())
            .collect();
        let entered = node.in_network(|| {
            let (exit, said) = measure::outcome(&argv);
            assert_eq!(exit, Some(code), "{said}");
            entered(&argv, &functions)
        });
        for pattern in entered.into_iter().map(pattern) {
            if listed.insert(pattern.clone()) {
                text += &(pattern + "\n");
            }
        }
    }
    fs::write(in_tree(LIST), text).expect("writing the list");
    println!("{LIST}: {} of {} functions", listed.len(), functions.len());
    true
}

/// The sections that hold one function each, by address.
fn functions(map: &str) -> BTreeMap<u64, &str> {
    let function = |line| {
        let (address, _) = str::trim_start(line).split_once(' ')?;
        let (_, section) = str::strip_suffix(line, ')')?.rsplit_once(":(")?;
        let name = section.strip_prefix(".text.")?;
        Some((u64::from_str_radix(address, 16).ok()?, name))
    };
    // Outlined pieces are numbered afresh by every build, so the linker keeps them all together.
    let lines = map
        .lines()
        .filter(|line| !line.contains("OUTLINED_FUNCTION"));
    lines.filter_map(function).collect()
}

/// Runs the command with a breakpoint on each function, and names those that it entered.
fn entered<'a>(argv: &[String], functions: &BTreeMap<u64, &'a str>) -> Vec<&'a str> {
    let (mut first_bytes, mut entered) = (BTreeMap::new(), Vec::new());
    let resume = |pid, signal| match signal {
        Some(Signal::SIGTRAP) => ptrace::cont(pid, None),
        signal => ptrace::cont(pid, signal),
    };
    trace::follow(argv, resume, |status| match status {
        WaitStatus::PtraceEvent(pid, _, event)
            if event == Event::PTRACE_EVENT_EXEC as i32 && is_apicheck(pid) =>
        {
            let memory = memory(pid);
            for &address in functions.keys() {
                let mut byte = [0];
                memory.read_exact_at(&mut byte, address).expect("code");
                memory.write_all_at(&[BREAKPOINT], address).expect("code");
                first_bytes.insert(address, byte);
            }
        }
        WaitStatus::Stopped(pid, Signal::SIGTRAP) => {
            let mut registers = ptrace::getregs(pid).expect("registers");
            registers.rip -= 1;
            let address = registers.rip;
            memory(pid)
                .write_all_at(&first_bytes[&address], address)
                .expect("code");
            ptrace::setregs(pid, registers).expect("registers");
            entered.push(functions[&address]);
        }
        _ => {}
    });
    entered
}

fn is_apicheck(pid: Pid) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program == binary())
}

fn memory(pid: Pid) -> File {
    let path = format!("/proc/{pid}/mem");
    let file = File::options().read(true).write(true).open(path);
    file.expect("the process's memory")
}

/// A mangled name with a wildcard for all that another build may change: the hash of a crate and
/// the number of an `impl` or a closure (`s..._`), offsets into the name (`B..._`), and a suffix.
fn pattern(name: &str) -> String {
    let Some((before, mangled)) = name.split_once("_R") else {
        return name.to_owned();
    };
    let mut pattern = format!("{before}_R");
    let mut rest = mangled.split('.').next().unwrap_or_default();
    while let Some(tag) = rest.chars().next() {
        let digits = rest
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len());
        let length = match rest[..digits].parse::<usize>() {
            Ok(_) if tag == '0' => 1,
            Ok(identifier) => rest.len().min(digits + identifier),
            Err(_) => 1,
        };
        pattern += &rest[..length];
        rest = &rest[length..];
        if let ('s' | 'B', Some(end)) = (tag, rest.find('_')) {
            pattern.push('*');
            rest = &rest[end..];
        }
    }
    if mangled.contains('.') {
        pattern += ".*";
    }
    pattern
}
