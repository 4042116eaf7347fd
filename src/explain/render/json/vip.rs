//! The members `vips` and `adverts`.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::milliseconds;
use crate::explain::facts::Facts;
use crate::explain::vrrp::observe::wire::holders::Holder;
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
    json!({
        "instance": instance.name.as_str(),
        "address": text(ip),
        "held_here": held_here,
        "seen_on": seen_on.map(text),
        "other_holders": others,
    })
}

fn holder(holder: &Holder) -> Value {
    json!({
        "address": holder.address.map(text),
        "mac": holder.mac.map(text),
        "answers": holder.answers,
    })
}

fn advert(facts: &Facts, stream: &Stream) -> Value {
    let Packet {
        source,
        destination,
        ttl,
        advert,
        ..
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
    json!({
        "interface": link.map(|link| link.name.as_str()),
        "direction": direction,
        "delivered": delivered,
        "count": stream.count,
        "source": text(source),
        "mac": stream.mac.map(text),
        "destination": text(destination),
        "ttl": ttl,
        "version": advert.version,
        "router_id": advert.router_id,
        "priority": advert.priority,
        "interval_ms": milliseconds(advert.interval),
        "auth_type": authentication,
        "addresses": advert.addresses.iter().map(text).collect::<Value>(),
    })
}

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}
