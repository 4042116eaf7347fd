//! How to check a balancer on this node.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::{Draft, apiserver};
use crate::keepalived::config::Config;
use crate::node::balancer::{Balancer, Listener};
use crate::node::distribution::ApiServer;
use crate::probe::Target;

/// The monitor of the shipped haproxy.cfg.
const MONITOR: &str = "http://127.0.0.1:8404/apiservers";
const ADD_MONITOR: &str = "
    frontend monitor
        mode http
        bind 127.0.0.1:8404
        monitor-uri /apiservers
        monitor fail if { nbsrv(YOUR_BACKEND) eq 0 }";

/// Whether clients of the VIP reach this balancer.
pub fn fronts_vip(balancer: &Balancer, config: Option<&Config>) -> bool {
    let serves =
        |it: &Listener| it.monitor.is_none() && it.address.is_none_or(|it| is_vip(it, config));
    balancer.listeners.iter().any(serves)
}

fn is_vip(address: IpAddr, config: Option<&Config>) -> bool {
    let instances = config.iter().flat_map(|config| &config.instances);
    instances
        .flat_map(|it| &it.addresses)
        .any(|vip| vip.ip == address)
}

/// Adds the options that ask the balancer's monitor, or else an apiserver through it.
pub fn choose(
    draft: &mut Draft,
    balancer: Option<&Balancer>,
    server: Option<&ApiServer>,
    config: Option<&Config>,
) {
    let Some(Balancer {
        program,
        file,
        listeners,
    }) = balancer
    else {
        draft.remark(format!("found no balancer over apiservers, so this is for a haproxy with this in its config:{ADD_MONITOR}"));
        return draft.option("--url", MONITOR);
    };
    draft.remark(format!(
        "found {program} in front of the apiservers, in {}; this checks it, and --target apiserver would check the local apiserver",
        file.display()
    ));
    // Only the holder could reach a listener on the VIP.
    let usable = || {
        listeners
            .iter()
            .filter(|it| !it.address.is_some_and(|it| is_vip(it, config)))
    };
    let socket =
        |it: &Listener| SocketAddr::new(it.address.unwrap_or(Ipv4Addr::LOCALHOST.into()), it.port);
    if let Some((listener, path)) = usable().find_map(|it| Some((it, it.monitor.as_ref()?))) {
        return draft.option("--url", &format!("http://{}{path}", socket(listener)));
    }
    let Some(target) =
        usable().find_map(|it| Target::parse(&format!("https://{}", socket(it))).ok())
    else {
        draft.remark(format!(
            "{program} listens only on the VIP, which a backup cannot ask. Make it answer {MONITOR}; for haproxy:{ADD_MONITOR}"
        ));
        return draft.option("--url", MONITOR);
    };
    draft.option("--url", &target.to_string());
    match server {
        Some(server) => drop(apiserver::add_trust(draft, server, &target)),
        None => {
            draft.options.push("--insecure".to_owned());
            draft.remark("this node has no cluster CA, and the probe sends no secret; to verify it, copy the CA here and put --ca for --insecure");
        }
    }
    // A refusal from an apiserver has come through the balancer, which is all that is asked.
    draft.option("--tolerate", "unauthorized");
    draft.option("--tolerate", "forbidden");
    let better = if *program == "haproxy" {
        format!(". A monitor is better; add this and run init again:{ADD_MONITOR}")
    } else {
        String::new()
    };
    draft.remark(format!("the probe goes through {program} to any apiserver, so another node's fault can count against this one{better}"));
}
