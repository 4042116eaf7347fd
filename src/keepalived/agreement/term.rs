//! The settings that every node of a group must share, as a config or an advert has them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::keepalived::config::{Address, AuthType, HmacKey, Instance, Line, Password};
use crate::network::advert::{Authentication, Packet};

/// Older releases of keepalived leave further addresses out of their adverts.
const ALWAYS_ADVERTISED: usize = 20;

/// Something that nodes must agree on. Files, adverts and keepalived's log all speak of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    /// Unicast, or which multicast group.
    Destination,
    RouterId,
    Version,
    AuthType,
    Password,
    Hmac,
    Checksum,
    /// Only in VRRP 2. In VRRP 3 a backup learns the master's.
    AdvertInt,
    Addresses,
    ExcludedAddresses,
    /// Only the log shows this one and the next.
    Ttl,
    UnicastSource,
}

/// What one node has for a [`Term`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum TermValue {
    Number(u64),
    Switch(bool),
    AuthType(Option<AuthType>),
    Password(Password),
    Signing(Signing),
    Addresses(BTreeSet<IpAddr>),
    /// The multicast group; `None` is unicast.
    Destination(Option<IpAddr>),
}

/// What a node does about `auth_hmac`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Signing {
    pub(crate) signs_with: Option<HmacKey>,
    /// The keys that it verifies with; `None` where that is not known.
    pub(crate) keys: Option<Vec<HmacKey>>,
    accepts_unsigned: bool,
}

impl Term {
    /// The terms that configs show.
    pub(crate) const COMPARED: [Self; 10] = [
        Self::Destination,
        Self::RouterId,
        Self::Version,
        Self::AuthType,
        Self::Password,
        Self::Hmac,
        Self::Checksum,
        Self::AdvertInt,
        Self::Addresses,
        Self::ExcludedAddresses,
    ];

    /// Where an advert differs from an instance.
    pub(crate) fn differences(instance: &Instance, packet: &Packet) -> Vec<Self> {
        let is_cut_short = instance.advertised().count() > ALWAYS_ADVERTISED;
        let differs = |term: &Self| match (term.in_config(instance), term.in_advert(packet)) {
            _ if instance.has_unknown_value || *term == Self::Addresses && is_cut_short => false,
            (Some(ours), Some(theirs)) => !ours.agrees_with(&theirs),
            _ => false,
        };
        Self::COMPARED.into_iter().filter(differs).collect()
    }

    /// `None` where the term has no bearing on the instance.
    pub(crate) fn in_config(self, instance: &Instance) -> Option<TermValue> {
        let (version, hmac) = (instance.version.value, instance.hmac.as_ref());
        let authentication = instance.authentication.as_ref();
        Some(match self {
            Self::Destination => TermValue::Destination(
                (!instance.is_unicast()).then_some(instance.multicast_group.value),
            ),
            Self::RouterId => TermValue::Number(instance.vrid()?.into()),
            Self::Version => TermValue::Number(version.into()),
            Self::AuthType if version == 2 => {
                TermValue::AuthType(authentication.map(|block| block.kind.value))
            }
            Self::Password => TermValue::Password(authentication?.password.value),
            Self::Hmac => TermValue::Signing(Signing {
                signs_with: hmac.filter(|it| it.signs).and_then(|it| it.signing_key()),
                keys: Some(hmac.map_or(Vec::new(), |hmac| hmac.keys.clone())),
                accepts_unsigned: hmac.is_none_or(|hmac| hmac.accepts_unsigned),
            }),
            Self::Checksum if version == 3 => TermValue::Switch(instance.has_v2_checksum.value),
            Self::AdvertInt if version == 2 => {
                TermValue::Number(instance.advert_int.value.as_secs())
            }
            Self::Addresses | Self::ExcludedAddresses => {
                TermValue::Addresses(self.listed(instance).map(|address| address.ip).collect())
            }
            _ => return None,
        })
    }

    /// `None` where the advert does not show the term.
    pub(crate) fn in_advert(self, packet: &Packet) -> Option<TermValue> {
        let advert = &packet.advert;
        Some(match (self, advert.authentication) {
            (Self::Destination, _) => {
                TermValue::Destination(Some(packet.destination).filter(IpAddr::is_multicast))
            }
            (Self::RouterId, _) => TermValue::Number(advert.router_id.into()),
            (Self::Version, _) => TermValue::Number(advert.version.into()),
            (Self::AuthType, kind) if advert.version == 2 => match kind {
                Authentication::None => TermValue::AuthType(None),
                Authentication::Password(_) => TermValue::AuthType(Some(AuthType::Pass)),
                Authentication::Ah => TermValue::AuthType(Some(AuthType::Ah)),
                Authentication::Other(number) => TermValue::Number(number.into()),
            },
            (Self::Password, Authentication::Password(password)) => TermValue::Password(password),
            (Self::Hmac, _) => TermValue::Signing(Signing {
                signs_with: advert.hmac_key.map(|id| HmacKey {
                    id,
                    fingerprint: None,
                }),
                keys: None,
                accepts_unsigned: true,
            }),
            (Self::Checksum, _) if advert.version == 3 => TermValue::Switch(packet.has_v2_checksum),
            (Self::AdvertInt, _) if advert.version == 2 => {
                TermValue::Number(advert.interval.as_secs())
            }
            (Self::Addresses, _) => {
                TermValue::Addresses(advert.addresses.iter().copied().collect())
            }
            _ => return None,
        })
    }

    /// The line on which an instance sets the term. In a list it is an entry that `wanted` lacks.
    pub(crate) fn line<'a>(
        self,
        instance: &'a Instance,
        wanted: Option<&TermValue>,
    ) -> Option<&'a Line> {
        let authentication = instance.authentication.as_ref();
        let first_peer = instance.unicast_peers.first().map(|peer| &peer.line);
        match self {
            Self::Destination => first_peer.or(instance.multicast_group.line.as_ref()),
            Self::RouterId => instance.router_id.as_ref().map(|id| &id.line),
            Self::Version => instance.version.line.as_ref(),
            Self::AuthType => authentication.map(|block| &block.kind.line),
            Self::Password => authentication.map(|block| &block.password.line),
            Self::Hmac => instance.hmac.as_ref().map(|hmac| &hmac.line),
            Self::Checksum => instance.has_v2_checksum.line.as_ref(),
            Self::AdvertInt => instance.advert_int.line.as_ref(),
            Self::Addresses | Self::ExcludedAddresses => {
                let is_wanted = |address: &&Address| matches!(wanted, Some(TermValue::Addresses(ips)) if ips.contains(&address.ip));
                Some(&self.listed(instance).min_by_key(is_wanted)?.line)
            }
            Self::UnicastSource => first_peer,
            Self::Ttl => None,
        }
    }

    /// The entries of the list of addresses that this term stands for.
    pub(crate) fn listed(self, instance: &Instance) -> impl Iterator<Item = &Address> {
        let addresses = instance.addresses.iter();
        addresses.filter(move |address| address.excluded == (self == Self::ExcludedAddresses))
    }
}

impl TermValue {
    /// Whether two nodes with these values work together. While keys are rotated they may differ.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Signing(one), Self::Signing(other)) => one.accepts(other) && other.accepts(one),
            _ => self == other,
        }
    }
}

impl Signing {
    fn accepts(&self, sender: &Self) -> bool {
        let (Some(used), Some(keys)) = (sender.signs_with, &self.keys) else {
            return self.accepts_unsigned || sender.signs_with.is_some();
        };
        keys.iter().any(|key| {
            let secrets = key.fingerprint.zip(used.fingerprint);
            key.id == used.id && secrets.is_none_or(|(ours, theirs)| ours == theirs)
        })
    }
}
