//! Which configs tell how the VIP's group runs.

use std::io::ErrorKind;
use std::net::IpAddr;

use super::Refusal;
use super::remarks::Remarks;
use crate::cli::init::InitOptions;
use crate::keepalived::config::{Config, Instance, ProblemKind, ReadError};
use crate::keepalived::installation::Installation;

/// This node's config and its peers', less those that are for other addresses.
pub(super) fn read(
    keepalived: &Installation,
    options: &InitOptions,
    remarks: &mut Remarks,
) -> Result<(Option<Config>, Vec<Config>), Refusal> {
    let mut config = match keepalived.read_config() {
        Ok(config) => Some(config),
        Err(ReadError::Unreadable(_, error)) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => {
            return Err(Refusal::Unfit(format!(
                "{error}. Without this node's config, the lines could split a running group"
            )));
        }
    };
    let mut peers = Vec::new();
    for path in &options.peers {
        let peer = keepalived.read_peer(path);
        let peer = peer.map_err(|error| Refusal::Usage(format!("--peer: {error}")))?;
        if is_for_others(&peer, &options.vips) {
            let why = "because it has no address of --vip";
            remarks.add(format!("{} is not used, {why}.", path.display()));
        } else {
            peers.push(peer);
        }
    }
    for config in config.iter().chain(&peers) {
        insist_on_instances(config)?;
    }
    let mut vips = options.vips.clone();
    if vips.is_empty() {
        vips.extend(peers.iter().flat_map(Config::vips));
    }
    if config.take_if(|own| is_for_others(own, &vips)).is_some() {
        remarks.add(
            "This node's config is not used, because it has no address of --vip or --peer. Put the \
             lines in a new vrrp_instance, and not in one that it has now.",
        );
    }
    for ours in config.iter().flat_map(|config| &config.instances) {
        let mut theirs = peers.iter().flat_map(|peer| &peer.instances);
        theirs.try_for_each(|theirs| agree(ours, theirs))?;
    }
    Ok((config, peers))
}

/// Refuses a config whose only instances may be in a file that was not read.
fn insist_on_instances(config: &Config) -> Result<(), Refusal> {
    let problems = config.problems.iter();
    let unreadable = problems.filter(|problem| matches!(problem.kind, ProblemKind::Unreadable(..)));
    let lines = unreadable.map(|problem| &problem.line);
    match lines.chain(&config.left_out).next() {
        Some(line) if config.instances.is_empty() => Err(Refusal::Unfit(format!(
            "{line}: what this line names cannot be read here, and no vrrp_instance was found. Run \
             init as root, or give the file that has the instance as --peer"
        ))),
        _ => Ok(()),
    }
}

/// Whether it has addresses and none is wanted, as with the sample that a package installs.
fn is_for_others(config: &Config, wanted: &[IpAddr]) -> bool {
    let vips = config.vips();
    !vips.is_empty() && !wanted.is_empty() && !vips.iter().any(|vip| wanted.contains(vip))
}

fn agree(ours: &Instance, theirs: &Instance) -> Result<(), Refusal> {
    let protocol = |instance: &Instance| {
        let interval = instance.advert_int.value.as_secs_f64();
        let version = instance.version.value;
        format!("version {version} and advert_int {interval}")
    };
    let (here, there) = (protocol(ours), protocol(theirs));
    match ours.addresses.iter().find(|vip| theirs.has_address(vip.ip)) {
        Some(vip) if here != there => Err(Refusal::Unfit(format!(
            "for {}, this node has {here}, but a peer has {there}. Nodes that differ in them can \
             both take the VIP. Make them the same, and run init again",
            vip.ip
        ))),
        _ => Ok(()),
    }
}
