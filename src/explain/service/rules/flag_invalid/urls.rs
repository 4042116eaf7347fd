//! The URLs of etcd, in the apiserver's options and in etcd's own.

use super::setting::Setting;
use crate::explain::findings::headline::quote;
use crate::explain::service::rules::component_faults::{Fault, Impact, MAX_FAULTS};
use crate::node::etcd::url::{self, Defect, UrlUser};
use crate::node::etcd::{self, MAX_ITEMS};
use crate::node::source::{Traced, UNKNOWN};

/// The items of a list, less those that only the running system knows.
pub(super) fn items(value: &Traced) -> impl Iterator<Item = &str> {
    let items = value.split(',').take(MAX_ITEMS);
    items.filter(|item| !item.contains(UNKNOWN))
}

/// What a bad item does. The apiserver is content with one endpoint that works.
pub(super) fn impact_in_list(setting: Setting) -> Impact {
    let Setting { flags, flag, .. } = setting;
    let has_other = || etcd::servers(flags).iter().any(|it| it.resource.is_none());
    if flag.name == "etcd-servers" && (!flag.value.is_known() || has_other()) {
        Impact::Harmless
    } else {
        Impact::Stops
    }
}

pub(super) fn check_list(setting: Setting, reader: UrlUser) -> Vec<Fault> {
    let impact = impact_in_list(setting);
    let faults = items(&setting.flag.value).filter_map(|url| check(setting, url, reader));
    let first = faults.take(MAX_FAULTS);
    first.map(|fault| fault.impact(impact)).collect()
}

/// Checks `url`, a slice of the option's value.
pub(super) fn check(setting: Setting, url: &str, reader: UrlUser) -> Option<Fault> {
    let (value, defaults) = (
        &setting.flag.value,
        etcd::defaults(setting.flags, setting.flag),
    );
    let (defect, meant) = url::flaw(url, reader, defaults)?;
    let (short, why) = words(defect);
    let detail = format!("has the URL {}, which {why}", quote(url));
    let gap = url.trim().matches([';', ' ', '\u{ff0c}']).next();
    Some(match (gap, meant) {
        (Some(gap), _) if url.matches("://").count() > 1 => {
            setting.misspelled(gap, ",", "lacks a comma", "needs commas between its URLs")
        }
        _ if url.is_empty() && !value[..value.offset(url)].ends_with('=') => {
            let comma = &value[value.offset(url).saturating_sub(1)..][..1];
            setting.misspelled(comma, "", "has a comma too many", "has a comma too many")
        }
        (_, Some(meant)) => setting.misspelled(url, &meant, short, &detail),
        (_, None) => {
            let is_tls = url.starts_with("https");
            let scheme = if is_tls { "https" } else { defaults.scheme };
            let advice = format!("write it as {scheme}://ADDRESS:{}", defaults.port);
            setting.fault_at(&setting.part(url), short, &detail, advice.into())
        }
    })
}

/// What is said of the option in the headline, and of the URL below it.
fn words(defect: Defect) -> (&'static str, &'static str) {
    match defect {
        Defect::Empty => ("has an empty URL", "is empty"),
        Defect::NoHost => ("has no host", "has no host, as when a variable is not set"),
        Defect::BadHost => (
            "has a bad host",
            "has a host that is neither a name nor an address",
        ),
        Defect::BadPort => (
            "has a bad port",
            "has a port that is not a number up to 65535",
        ),
        Defect::Unbindable => (
            "has no IP address",
            "has a host name, but etcd listens only on an IP address or localhost",
        ),
        Defect::Quote => ("has a stray quote", "has a quote in it"),
        Defect::WhiteSpace => ("has a stray space", "has white space around it"),
        Defect::ThirdSlash => (
            "has no host",
            "has no host: a third slash makes the rest a path",
        ),
        Defect::BadScheme => (
            "has a bad scheme",
            "does not start with http:// or https://",
        ),
        Defect::NoScheme => ("has no scheme", "has no scheme"),
        Defect::NoBrackets => ("lacks brackets", "has an IPv6 address without brackets"),
        Defect::NoPort => ("has no port", "has no port"),
        Defect::Path => ("has a path", "has a path"),
    }
}
