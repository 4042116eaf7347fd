//! One mismatch in words, with its fix.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::explain::findings::{Finding, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::vrrp::rules::heard;
use crate::keepalived::agreement::{Term, TermValue};
use crate::keepalived::config::{AuthType, Instance, Line};

/// A term on which an instance differs from another node.
pub(super) struct Mismatch<'a> {
    pub(super) term: Term,
    pub(super) instance: &'a Instance,
    /// What to call the instance's node, and the other node.
    pub(super) node: String,
    pub(super) other: String,
    /// The other node's value. The log does not give it.
    pub(super) theirs: Option<TermValue>,
    pub(super) right: Option<WhoIsRight>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WhoIsRight {
    This,
    Other,
}

impl<'a> Mismatch<'a> {
    /// Between this node and a sender of which nothing is known.
    pub(super) fn new(term: Term, instance: &'a Instance) -> Self {
        Self {
            term,
            instance,
            node: "this node".to_owned(),
            other: "the sender".to_owned(),
            theirs: None,
            right: None,
        }
    }

    /// Gives a finding its headline, its place, its evidence and its fix.
    pub(super) fn word(&self, mut finding: Finding) -> Finding {
        let (term, name) = (self.term, &self.instance.name);
        finding.message = match (term, &self.theirs) {
            (Term::Ttl, _) => "adverts arrive with a wrong TTL".to_owned(),
            (Term::Checksum, None) => "adverts arrive with a wrong checksum".to_owned(),
            (Term::UnicastSource, _) => "unicast_peer lacks a peer's address".to_owned(),
            _ => format!("the nodes of `{name}` differ in {}", keyword(term)),
        };
        if let (Some(ours), Some(theirs)) = (term.in_config(self.instance), &self.theirs) {
            let (ours, mut theirs) = (show(&ours), show(theirs));
            if theirs == ours {
                theirs += ", with another secret";
            }
            finding = finding
                .evidence(format!("{} has {ours}", self.node))
                .evidence(format!("{} has {theirs}", self.other));
        }
        if term == Term::ExcludedAddresses {
            finding.severity = Severity::Warning;
            finding = finding
                .harm(Harm::Later)
                .evidence("an address that only some nodes list is lost when the VIP moves");
        }
        let line = self.line().unwrap_or(&self.instance.line);
        finding.at(line).fix(self.fix())
    }

    fn line(&self) -> Option<&Line> {
        self.term.line(self.instance, self.theirs.as_ref())
    }

    fn fix(&self) -> Fix {
        let (keyword, other) = (keyword(self.term), &self.other);
        let is_list = matches!(self.term, Term::Addresses | Term::ExcludedAddresses);
        let words = match (self.right, &self.theirs, self.term) {
            (Some(WhoIsRight::This), ..) => {
                format!("on {other}, set {keyword} as it is here, and reload keepalived")
            }
            (Some(WhoIsRight::Other), Some(theirs), _) => return self.follow(theirs),
            (None, Some(theirs), _) if !is_list => {
                let words = format!(
                    "no majority is known, and either value works if every node has it. To follow {other}:"
                );
                return Fix::new().say(words).then(self.follow(theirs));
            }
            (_, Some(_), _) => {
                "list the addresses that clients use on every node; the configs do not show which list is right"
                    .to_owned()
            }
            (_, None, Term::Addresses) => "if the sender is a node of this cluster, give both the same \
                virtual_ipaddress. If it is not, give this cluster a virtual_router_id of its own"
                .to_owned(),
            (_, None, Term::Ttl) => "put the nodes on one segment, or use unicast_peer".to_owned(),
            (_, None, Term::UnicastSource) => "add the address in the log to unicast_peer".to_owned(),
            (_, None, Term::Checksum) => "set `v3_checksum_as_v2` on every node or on none. If that is \
                so already, keep NAT away from IP protocol 112 on the sender: the checksum covers \
                the source address"
                .to_owned(),
            (_, None, _) => format!(
                "give every node the same {keyword}; `--peer` with their files shows which differs"
            ),
        };
        words.into()
    }

    /// What makes the instance agree with the other node.
    fn follow(&self, theirs: &TermValue) -> Fix {
        let (instance, keyword) = (self.instance, keyword(self.term));
        // A line of `global_defs` is the default of other instances too, so this one gets its own.
        let is_in_block =
            |line: &&Line| instance.line.is_above(line) && line.find(keyword).is_some();
        let line = self.line().filter(is_in_block);
        let set = |value: &str| fixes::set_in_instance(instance, line, keyword, value);
        let other = &self.other;
        let copy = |what: &str| format!("copy {what} from {other}, and reload keepalived").into();
        match theirs {
            TermValue::Number(number) if self.term != Term::AuthType => set(&number.to_string()),
            TermValue::AuthType(Some(_)) if line.is_some() => set(&show(theirs)),
            TermValue::Addresses(ips) => self.list(ips).unwrap_or_else(|| copy("the addresses")),
            TermValue::Password(_) => copy("the password"),
            TermValue::Destination(_) => copy("the choice of `unicast_peer` or multicast group"),
            _ => copy(&format!("the setting or the lack of `{keyword}`")),
        }
    }

    /// `None` unless one address is wrong, missing or too many.
    fn list(&self, wanted: &BTreeSet<IpAddr>) -> Option<Fix> {
        let ours = || self.term.listed(self.instance);
        let surplus: Vec<_> = ours().filter(|own| !wanted.contains(&own.ip)).collect();
        let mut missing: Vec<_> = wanted.iter().collect();
        missing.retain(|ip| !self.instance.has_address(**ip));
        match (surplus.as_slice(), missing.as_slice()) {
            ([wrong], [right]) => Some(put_entry(&wrong.line, Some(wrong.ip), **right)),
            ([], [right]) => Some(put_entry(&ours().last()?.line, None, **right)),
            ([wrong], []) if !wrong.line.code().contains(['{', '}']) => {
                Some(Fix::new().delete(&wrong.line))
            }
            _ => None,
        }
    }
}

/// Puts an address into a list: in place of the `wrong` one at `line`, or else below that line.
pub(super) fn put_entry(line: &Line, wrong: Option<IpAddr>, ip: IpAddr) -> Fix {
    if let Some(wrong) = wrong {
        return fixes::substitute(line, &wrong.to_string(), &ip.to_string());
    }
    if line.code().contains('}') {
        return format!("add {ip} to the list at {line}, on a line of its own").into();
    }
    Fix::new().insert_below(line, &ip.to_string())
}

fn keyword(term: Term) -> &'static str {
    match term {
        Term::Destination => "where adverts go",
        Term::RouterId => "virtual_router_id",
        Term::Version => "version",
        Term::AuthType => "auth_type",
        Term::Password => "auth_pass",
        Term::Hmac => "auth_hmac",
        Term::Checksum => "v3_checksum_as_v2",
        Term::AdvertInt => "advert_int",
        Term::Addresses => "virtual_ipaddress",
        Term::ExcludedAddresses => "excluded addresses",
        Term::Ttl => "TTL",
        Term::UnicastSource => "unicast_peer",
    }
}

/// A secret is never shown.
fn show(value: &TermValue) -> String {
    match value {
        TermValue::Number(number) => number.to_string(),
        TermValue::Switch(true) => "it on".to_owned(),
        TermValue::Switch(false) => "it off".to_owned(),
        TermValue::AuthType(None) => "no authentication that keepalived uses".to_owned(),
        TermValue::AuthType(Some(AuthType::Pass)) => "PASS".to_owned(),
        TermValue::AuthType(Some(AuthType::Ah)) => "AH".to_owned(),
        TermValue::Password(_) => "a password".to_owned(),
        TermValue::Signing(signing) => match signing.signs_with {
            Some(key) => format!("adverts signed with key {}", key.id),
            None => "adverts that are not signed".to_owned(),
        },
        TermValue::Addresses(ips) => heard::list(ips.iter().copied()),
        TermValue::Destination(None) => "unicast_peer".to_owned(),
        TermValue::Destination(Some(group)) => format!("the multicast group {group}"),
    }
}
