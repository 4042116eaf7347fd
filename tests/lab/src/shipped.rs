//! The configs in `keepalived/`, as an operator would put them on a node.

use std::fs;

use crate::Node;

/// A file under `keepalived/`, such as `haproxy/haproxy.cfg`.
pub fn shipped(path: &str) -> String {
    let path = format!("{}/../../keepalived/{path}", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

impl Node {
    /// Does what `keepalived/KIND/keepalived.conf` asks of the operator, and returns it with this
    /// node's priority and addresses. Its other values are the lab's already.
    pub fn adopt_shipped_config(&self, kind: &str) -> String {
        self.adopt_config(&shipped(&format!("{kind}/keepalived.conf")))
    }

    /// [`Self::adopt_shipped_config`] for the text of such a config.
    pub fn adopt_config(&self, config: &str) -> String {
        self.sh("install -d /run/apicheck");
        assert!(config.contains("priority 103\n"), "{config}");
        let priority = format!("priority {}\n", 104 - self.number());
        let own = self.address();
        // In the unicast config, this node and the first change places.
        config
            .replace("priority 103\n", &priority)
            .replace(&format!("        {own}\n"), "        192.0.2.11\n")
            .replace("src_ip 192.0.2.11\n", &format!("src_ip {own}\n"))
    }
}
