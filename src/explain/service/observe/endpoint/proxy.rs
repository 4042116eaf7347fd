//! The proxy variables of whoever runs this program, read as kubectl and kubeadm read them.

use crate::network::interfaces::Subnet;
use crate::probe::Target;

/// The names of the variables that count. Their values may hold a password, and are not kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CallersProxy {
    pub(crate) variable: &'static str,
    /// The list of exceptions, which lacks the endpoint.
    pub(crate) exceptions: &'static str,
}

pub(super) fn of_caller(target: &Target) -> Option<CallersProxy> {
    for_target(target, |name| std::env::var(name).ok())
}

fn for_target(target: &Target, read: impl Fn(&str) -> Option<String>) -> Option<CallersProxy> {
    let set = |name: &'static str| Some((name, read(name).filter(|it| !it.is_empty())?));
    let first_set = |names: [&'static str; 2]| names.into_iter().find_map(set);
    let (variable, _) = first_set(["HTTPS_PROXY", "https_proxy"]).filter(|_| target.is_tls())?;
    let (exceptions, list) =
        first_set(["NO_PROXY", "no_proxy"]).unwrap_or(("no_proxy", String::new()));
    let list = list.to_ascii_lowercase();
    let is_direct = target.host() == "localhost"
        || target.ip().is_some_and(|ip| ip.is_loopback())
        || list.split(',').any(|entry| covers(entry.trim(), target));
    (!is_direct).then_some(CallersProxy {
        variable,
        exceptions,
    })
}

/// An entry is `*`, a network, or an address or a domain with an optional port.
fn covers(entry: &str, target: &Target) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        return match (network.parse(), bits.parse(), target.ip()) {
            (Ok(ip), Ok(prefix), Some(host)) => Subnet { ip, prefix }.contains(host),
            _ => false,
        };
    }
    let port = format!(":{}", target.port());
    let host = entry.strip_suffix(&port).unwrap_or(entry);
    let host = host.trim_matches(['[', ']']);
    let domain = host.trim_start_matches('*').trim_start_matches('.');
    let name = target.host().to_ascii_lowercase();
    match target.ip() {
        _ if entry == "*" => true,
        Some(ip) => host.parse() == Ok(ip),
        None => name == host || !domain.is_empty() && name.ends_with(&format!(".{domain}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_are_matched_as_go_matches_them() {
        for (host, list, is_direct) in [
            ("192.0.2.100", "", false),
            ("192.0.2.100", "localhost, 192.0.2.0/24", true),
            (
                "192.0.2.100",
                "192.0.2.0/26,192.0.2.*,192.0.2.100:80",
                false,
            ),
            ("192.0.2.100", "192.0.2.100:6443", true),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("api.example", "*", true),
            ("api.example", ".Example", true),
            ("api.example", "ample,.api.example", false),
            ("127.0.0.1", "", true),
        ] {
            let target = Target::parse(&format!("https://{host}:6443")).unwrap();
            let read = |name: &str| match name {
                "https_proxy" => Some("http://proxy:3128".to_owned()),
                "no_proxy" => Some(list.to_owned()),
                _ => None,
            };
            assert_eq!(
                for_target(&target, read).is_none(),
                is_direct,
                "{host} in {list}"
            );
        }
    }
}
