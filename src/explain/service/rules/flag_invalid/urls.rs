//! The URLs of etcd, in the apiserver's options and in etcd's own.

use crate::explain::service::rules::component_faults::{
    Faults, Impact, OptionDefect, Remedy, quote,
};
use crate::node::etcd::url::{self, Defect, UrlUser};
use crate::node::etcd::{self, MAX_ITEMS};
use crate::node::flags::{Flag, Flags};
use crate::node::source::{Traced, UNKNOWN};

/// The items of a list, less those that only the running system knows.
pub(super) fn items(value: &Traced) -> impl Iterator<Item = &str> {
    let items = value.split(',').take(MAX_ITEMS);
    items.filter(|item| !item.contains(UNKNOWN))
}

/// What a bad item does. The apiserver is content with one endpoint that works.
pub(super) fn impact_in_list(flags: &Flags, flag: &Flag) -> Impact {
    let has_other = !flag.value.is_known()
        || etcd::servers(flags)
            .iter()
            .any(|server| server.resource.is_none());
    if flag.name == "etcd-servers" && has_other {
        Impact::Harmless
    } else {
        Impact::Stops
    }
}

pub(super) fn check_list(faults: &mut Faults, flags: &Flags, flag: &Flag, reader: UrlUser) {
    let impact = impact_in_list(flags, flag);
    for item in items(&flag.value) {
        check(faults, impact, flags, flag, item, reader);
    }
}

/// Checks `url`, a slice of the option's value, and says whether it is sound.
pub(super) fn check(
    faults: &mut Faults,
    impact: Impact,
    flags: &Flags,
    flag: &Flag,
    url: &str,
    reader: UrlUser,
) -> bool {
    let defaults = etcd::defaults(flags, flag);
    let Some(flaw) = url::flaw(url, reader, defaults) else {
        return true;
    };
    let (short, why) = words(flaw.defect);
    let detail = format!("has the URL {}, which {why}", quote(url));
    let complaint = OptionDefect::new(short, &detail);
    let gap = url.trim().matches([';', ' ', '\u{ff0c}']).next();
    if let Some(gap) = gap
        && url.matches("://").count() > 1
    {
        let complaint = OptionDefect::new("lacks a comma", "needs commas between its URLs");
        faults.misspelled(impact, flag, gap, complaint, ",");
    } else if url.is_empty() && !flag.value[..flag.value.offset(url)].ends_with('=') {
        let comma = &flag.value[flag.value.offset(url).saturating_sub(1)..][..1];
        faults.misspelled(
            impact,
            flag,
            comma,
            OptionDefect::plain("has a comma too many"),
            "",
        );
    } else if let Some(meant) = flaw.meant {
        faults.misspelled(impact, flag, url, complaint, &meant);
    } else {
        let scheme = if url.starts_with("https") {
            "https"
        } else {
            defaults.scheme
        };
        let advice = format!("write it as {scheme}://ADDRESS:{}", defaults.port);
        faults.in_value(impact, flag, url, complaint, Remedy::advice(advice));
    }
    false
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
