//! A `unicast_src_ip` that this node does not have.

use super::Placement;
use crate::explain::findings::{Finding, Severity, Span};
use crate::explain::fixes;
use crate::explain::model::network::link_of;
use crate::keepalived::config::Setting;
use crate::network::interfaces::is_link_local;

impl Placement<'_> {
    pub(super) fn foreign_source(&self) -> Option<Finding> {
        let Setting {
            value: source,
            line,
        } = self.instance.source.as_ref()?;
        if self.interfaces.is_local(*source) {
            return None;
        }
        let link = link_of(self.interfaces, self.instance).or_else(|| self.carrier());
        let own = link.and_then(|link| {
            let mut own = self.own_addresses(link).map(|subnet| subnet.ip);
            own.find(|ip| {
                ip.is_ipv6() == source.is_ipv6() && is_link_local(*ip) == is_link_local(*source)
            })
        });
        // A config that was copied from a peer lists this node, and has the peer as its source.
        let mut peers = self.instance.unicast_peers.iter();
        let listed = peers.find(|peer| Some(peer.value) == own);
        let (wrong, reload) = (source.to_string(), fixes::reload(self.facts));
        let fix = match (own, listed) {
            (Some(own), Some(peer)) => fixes::substitute(line, &wrong, &own.to_string())
                .then(fixes::substitute(&peer.line, &own.to_string(), &wrong))
                .then(reload),
            (Some(own), None) => fixes::substitute(line, &wrong, &own.to_string()).then(reload),
            (None, _) => "write an address of this node there".into(),
        };
        let finding = self
            .new_finding(
                Severity::Error,
                format!("{source} is not an address of this node"),
            )
            .at(Span::marked(line, &wrong))
            .breaks(super::work_of(self.instance))
            .evidence("adverts cannot be sent from it, and those sent to it go elsewhere")
            .evidence(self.working_interfaces());
        Some(finding.fix(fix))
    }
}
