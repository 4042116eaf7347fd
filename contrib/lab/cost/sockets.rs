//! A network as full of TCP sockets as a busy control-plane node's.

use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::thread;

use nix::sched::{CloneFlags, unshare};

/// Stays under the usual limit of 1,024 descriptors.
const CONNECTIONS_PER_THREAD: usize = 250;

/// Runs `work` while this thread's network has at least `count` connected sockets.
pub fn beside<T>(count: usize, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let mut holders: Vec<Sender<()>> = Vec::new();
        for _ in 0..count.div_ceil(2 * CONNECTIONS_PER_THREAD) {
            let (opened, is_open) = mpsc::channel();
            let (holder, released) = mpsc::channel();
            scope.spawn(move || {
                // In our own table, every measured child would pay for closing them as it starts.
                unshare(CloneFlags::CLONE_FILES).expect("a descriptor table");
                let _sockets = connections();
                opened.send(()).expect("the measuring thread");
                let _ = released.recv();
            });
            is_open.recv().expect("the sockets");
            holders.push(holder);
        }
        work()
    })
}

fn connections() -> Vec<[TcpStream; 2]> {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let address = listener.local_addr().expect("an address");
    let connect = |_| {
        let client = TcpStream::connect(address).expect("a connection");
        let (server, _) = listener.accept().expect("a connection");
        [client, server]
    };
    (0..CONNECTIONS_PER_THREAD).map(connect).collect()
}
