//! The members `vips` and `adverts`.

use std::net::IpAddr;

use serde_json::Value;

use super::milliseconds;
use crate::explain::facts::Facts;
use crate::explain::vrrp::observe::wire::holders::Holder;
use crate::format::json::object;
use crate::keepalived::config::Instance;
use crate::network::advert::{Authentication, Packet};
use crate::network::recording::Stream;

pub(super) fn vips(facts: &Facts) -> Value {
    let mut vips = Vec::new();
    for instance in facts.config().iter().flat_map(|config| &config.instances) {
        let addresses = instance.addresses.iter();
        vips.extend(addresses.map(|address| vip(facts, instance, address.ip)));
    }
    vips.into()
}

/// Null where there was no listening, which is not the same as hearing nothing.
pub(super) fn adverts(facts: &Facts) -> Value {
    if facts.vrrp.wire.groups.is_empty() {
        return Value::Null;
    }
    let streams = facts.vrrp.wire.recording.streams();
    streams.map(|stream| advert(facts, stream)).collect()
}

fn vip(facts: &Facts, instance: &Instance, ip: IpAddr) -> Value {
    let heard = facts.vrrp.wire.vip(instance, ip);
    let held_here = heard
        .map(|vip| vip.is_here)
        .or_else(|| facts.network.holds(instance, ip));
    let seen_on = match (heard, held_here) {
        (Some(vip), _) => vip.others.iter().find_map(|holder| holder.address),
        (None, Some(false)) => facts.network.last_seen_on(ip),
        (None, _) => None,
    };
    let others = heard.map(|vip| vip.others.iter().map(holder).collect::<Value>());
    object(vec![
        ("instance", instance.name.as_str().into()),
        ("address", text(ip)),
        ("held_here", held_here.into()),
        ("seen_on", seen_on.map(text).into()),
        ("other_holders", others.into()),
    ])
}

fn holder(holder: &Holder) -> Value {
    object(vec![
        ("address", holder.address.map(text).into()),
        ("mac", holder.mac.map(text).into()),
        ("answers", holder.answers.into()),
    ])
}

fn advert(facts: &Facts, stream: &Stream) -> Value {
    let Packet {
        source,
        destination,
        ttl,
        advert,
    } = &stream.packet;
    let link = facts.vrrp.wire.interfaces.link(stream.link);
    let authentication = match advert.authentication {
        Authentication::None => "none",
        Authentication::Password(_) => "PASS",
        Authentication::Ah => "AH",
        Authentication::Other(_) => "other",
    };
    let (direction, delivered) = if stream.is_outgoing {
        ("out", None)
    } else {
        (
            "in",
            Some(facts.vrrp.wire.recording.last_delivery(stream).is_some()),
        )
    };
    object(vec![
        ("interface", link.map(|link| link.name.as_str()).into()),
        ("direction", direction.into()),
        ("delivered", delivered.into()),
        ("count", stream.count.into()),
        ("source", text(source)),
        ("mac", stream.mac.map(text).into()),
        ("destination", text(destination)),
        ("ttl", (*ttl).into()),
        ("version", advert.version.into()),
        ("router_id", advert.router_id.into()),
        ("priority", advert.priority.into()),
        ("interval_ms", milliseconds(advert.interval)),
        ("auth_type", authentication.into()),
        ("addresses", advert.addresses.iter().map(text).collect()),
    ])
}

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}
