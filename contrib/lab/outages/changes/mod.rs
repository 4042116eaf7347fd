//! Random single changes. Each class combines a few lists of ordinary values, with no thought of
//! what the combination does or of what `explain` knows.

mod config;
mod filters;
mod network;
mod processes;

use std::{fmt, iter};

use apicheck_lab::{Cluster, Node};
use apicheck_support::Host;
use fastrand::Rng;

use super::site::{NODES, Site};

/// The client on the nodes' network.
const NEAR_CLIENT: &str = "192.0.2.19";

/// An address on the nodes' network that no host has.
const UNUSED: &str = "192.0.2.77";

/// Makes a second interface, `side0`, which leads nowhere.
const ADD_SIDE: &str = "ip link add side0 up type veth peer name side1; ip link set side1 up";

/// A name, how many times it is in the draw, and what makes a change.
type Class = (&'static str, usize, fn(&mut Draw<'_>) -> Action);

/// Most faults of a listener or a process only move the VIP. Outages come from the network.
const CLASSES: [Class; 8] = [
    ("link", 3, network::link),
    ("address", 2, network::address),
    ("route", 4, network::route),
    ("sysctl", 1, network::sysctl),
    ("filter", 5, filters::filter),
    ("listener", 1, processes::listener),
    ("config", 2, config::line),
    ("process", 1, processes::process),
];

pub struct Change {
    class: &'static str,
    /// The index of the node that is changed, or whose switch port is: the holder or the next in line.
    pub node: usize,
    action: Action,
}

enum Action {
    /// A shell command on the node.
    Run(String),
    /// The arguments of `ip` on the switch.
    SetPort(String),
    /// An nft expression for frames that the switch drops.
    DropFrames(String),
    /// Another host comes up with this address.
    AddHost(String),
    Edit(config::Edit),
}

/// What a class draws from.
struct Draw<'a> {
    random: &'a mut Rng,
    site: Site,
    node: usize,
}

impl Draw<'_> {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].to_owned()
    }

    fn own_address(&self) -> &'static str {
        NODES[self.node]
    }

    /// The address of the other one of the first two nodes.
    fn peer_address(&self) -> &'static str {
        NODES[1 - self.node]
    }

    /// The name of the node, and of its port on the switch.
    fn name(&self) -> String {
        format!("cp{}", self.node + 1)
    }
}

impl Change {
    pub fn draw(random: &mut Rng, site: Site) -> Self {
        let entries = CLASSES
            .iter()
            .flat_map(|class| iter::repeat_n(class, class.1));
        let entries: Vec<_> = entries.collect();
        let &(class, _, generate) = entries[random.usize(..entries.len())];
        // Only a change to the holder is likely to be an outage, so it gets more of them.
        let node = usize::from(random.u8(..4) == 0);
        let action = generate(&mut Draw { random, site, node });
        Self {
            class,
            node,
            action,
        }
    }

    /// Makes the change. A host that it adds lasts as long as what is returned.
    pub fn apply(&self, cluster: &Cluster) -> Option<Node> {
        let node = &cluster.nodes[self.node];
        match &self.action {
            Action::Run(command) => node.paste(command),
            Action::SetPort(arguments) => cluster.network.ip(arguments),
            Action::DropFrames(matching) => cluster.network.drop_frames(matching),
            Action::AddHost(address) => return Some(cluster.network.host("other", address)),
            Action::Edit(edit) => edit.apply(node),
        }
        None
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of cp{}: ", self.class, self.node + 1)?;
        match &self.action {
            Action::Run(command) => f.write_str(command),
            Action::SetPort(arguments) => write!(f, "on the switch, ip {arguments}"),
            Action::DropFrames(matching) => write!(f, "the switch drops {matching}"),
            Action::AddHost(address) => write!(f, "another host takes {address}"),
            Action::Edit(edit) => edit.fmt(f),
        }
    }
}
