//! Parts of a node that never answer. Each lasts until what it returns is dropped.

use std::net::UdpSocket;
use std::process::Command;

use crate::{Daemon, Node};

impl Node {
    /// Makes each lookup of a name that is not in `/etc/hosts` take a minute or more.
    #[must_use]
    pub fn stall_resolver(&self) -> UdpSocket {
        let patient = "nameserver 127.0.0.1\noptions timeout:60 attempts:5\n";
        self.write("/etc/resolv.conf", patient);
        self.in_network(|| UdpSocket::bind("127.0.0.1:53").expect("the resolver's port"))
    }

    /// Mounts, on a new directory, a FUSE file system whose server never reads a request.
    pub fn hang_mount(&self, directory: &str) -> Daemon {
        let mut mount = Command::new("sh");
        mount.arg("-ec").arg(format!(
            "exec 3<>/dev/fuse
             mkdir {directory}
             mount -ic -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung {directory}
             exec sleep infinity"
        ));
        let mut mount = self.spawn(mount);
        mount.wait_until("the mount", || {
            self.read("/proc/1/mounts")
                .contains(&format!(" {directory} fuse "))
        });
        mount
    }
}
