//! Other groups on the segment that use our router id.

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Span};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};

pub(crate) const VRID_COLLISION: &Kind = &Kind {
    id: "vrid-collision",
    harm: Harm::Now,
    meaning: "Another group on this segment advertises other addresses under our \
        `virtual_router_id`. Each of them delays our master's next advert, so a backup may take \
        the VIP too, and with `use_vmac` both groups share one hardware address.",
    advice: "Give this instance a router id that is free on the segment, on every node at once.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VRID_COLLISION],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        let mut masters = group.masters.iter();
        if let Some(stranger) =
            masters.find(|master| !heard::is_peer(facts, &group.instance, master))
        {
            findings.extend(collision(facts, group, stranger));
        }
    }
}

fn collision(facts: &Facts, group: &HeardGroup, stranger: &Master) -> Option<Finding> {
    let id = group.instance.router_id.as_ref()?;
    let message = format!(
        "another group on {} uses router id {}",
        group.link.name, id.value
    );
    let is_taken = |id: u8| {
        let mut streams = facts.vrrp.wire.recording.streams();
        streams.any(|stream| stream.packet.advert.router_id == id)
            || heard::instances(facts).any(|instance| instance.vrid() == Some(id))
    };
    let free = (id.value..=u8::MAX)
        .chain(1..id.value)
        .find(|id| !is_taken(*id))?;
    let fix = Fix::new()
        .say(format!(
            "on every node at once, move to an id that nobody was heard to use, such as {free}"
        ))
        .then(fixes::set_value(
            &id.line,
            "virtual_router_id",
            &free.to_string(),
        ));
    let subject = heard::subject(&group.instance);
    Some(
        Finding::new(VRID_COLLISION, subject, facts.node_severity(), message)
            .breaks(heard::vips(&group.instance))
            .at(Span::marked(&id.line, &id.value.to_string()))
            .evidence(heard::describe(stranger))
            .evidence("if that is one of your nodes, it is its virtual_ipaddress that is wrong")
            .fix(fix.then(fixes::reload(facts))),
    )
}
