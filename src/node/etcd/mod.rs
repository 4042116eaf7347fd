//! The etcd endpoints that an apiserver's options name, and which etcd serves each.

pub(crate) mod url;

use self::url::{Defaults, UrlUser};
use super::component::Component;
use super::flags::{Flag, Flags};
use super::role::Role;
use super::source::Traced;
use crate::probe::{Target, UrlParts};

/// The most items that are examined in one list.
pub(crate) const MAX_ITEMS: usize = 64;

/// An endpoint that the apiserver can dial.
#[derive(Debug, Clone)]
pub(crate) struct Server {
    /// The URL as it is written.
    pub(crate) url: Traced,
    /// The resource that `--etcd-servers-overrides` keeps there; `None` for the main cluster.
    pub(crate) resource: Option<String>,
    /// Its `/health`; `None` for a Unix socket.
    pub(crate) target: Option<Target>,
}

/// The endpoints of `--etcd-servers`, then those of `--etcd-servers-overrides`.
pub(crate) fn servers(flags: &Flags) -> Vec<Server> {
    let mut servers = Vec::new();
    let mut add = |flag: &Flag, url: &str, resource: Option<&str>| {
        if servers.len() < MAX_ITEMS
            && url::flaw(url, UrlUser::Client, defaults(flags, flag)).is_none()
        {
            servers.push(Server {
                url: flag.value.part(url),
                resource: resource.map(str::to_owned),
                target: health_target(flags, url),
            });
        }
    };
    // Repeating either option adds to it.
    for flag in flags.named("etcd-servers") {
        items(flag).for_each(|url| add(flag, url, None));
    }
    for flag in flags.named("etcd-servers-overrides") {
        for (resource, urls) in items(flag).filter_map(|item| item.split_once('#')) {
            for url in urls.split(';').take(MAX_ITEMS) {
                add(flag, url, Some(resource.trim_start_matches('/')));
            }
        }
    }
    servers
}

/// What the URLs of this option are taken to have where they lack a scheme or a port.
pub(crate) fn defaults(flags: &Flags, flag: &Flag) -> Defaults {
    let by_file = |name| flags.get(name).map_or("http", |_| "https");
    let (scheme, port) = match &*flag.name {
        "etcd-servers" | "etcd-servers-overrides" => (apiservers_scheme(flags), 2379),
        name if name.contains("client") => (by_file("cert-file"), 2379),
        name if name.contains("metrics") => ("http", 2381),
        _ => (by_file("peer-cert-file"), 2380),
    };
    Defaults { scheme, port }
}

/// The TCP URLs in a list among etcd's settings, with etcd's defaults.
pub(crate) fn listed(flags: &Flags, name: &str) -> Vec<Target> {
    let default = match name {
        "listen-client-urls" | "advertise-client-urls" => "http://localhost:2379",
        "listen-peer-urls" => "http://localhost:2380",
        _ => "",
    };
    let urls = flags.get(name).map_or(default, |flag| &flag.value);
    let urls = urls.split(',').take(MAX_ITEMS);
    urls.flat_map(Target::parse).collect()
}

/// etcd's name among the members.
pub(crate) fn member_name(flags: &Flags) -> &str {
    flags.value("name").unwrap_or("default")
}

impl Server {
    /// Whether the endpoint is on the loopback interface, so that only this node can serve it.
    pub(crate) fn is_loopback(&self) -> bool {
        self.target.as_ref().is_some_and(|target| {
            target.host() == "localhost" || target.ip().is_some_and(|ip| ip.is_loopback())
        })
    }

    /// Whether the component is an etcd that this endpoint leads to.
    pub(crate) fn is_served_by(&self, component: &Component) -> bool {
        let (Some(target), Role::Etcd) = (&self.target, component.role) else {
            return false;
        };
        let lists = ["listen-client-urls", "advertise-client-urls"].into_iter();
        let mut urls = lists.flat_map(|name| listed(component.flags(), name));
        urls.any(|url| {
            url.port() == target.port() && (self.is_loopback() || url.host() == target.host())
        })
    }
}

/// The list is read as CSV, which takes double quotes round a single item.
fn items(flag: &Flag) -> impl Iterator<Item = &str> {
    let unquoted = |item| str::strip_prefix(item, '"')?.strip_suffix('"');
    let items = flag.value.split(',').take(MAX_ITEMS);
    items.map(move |item| unquoted(item).unwrap_or(item))
}

/// Without a scheme, the apiserver uses TLS if it has any of the files for it.
fn apiservers_scheme(flags: &Flags) -> &'static str {
    let file = flags.get("etcd-cafile").or(flags.get("etcd-certfile"));
    file.map_or("http", |_| "https")
}

fn health_target(flags: &Flags, url: &str) -> Option<Target> {
    let parts = UrlParts::split(url);
    let scheme = parts.scheme.unwrap_or(apiservers_scheme(flags));
    Target::parse(&format!("{scheme}://{}/health", parts.authority)).ok()
}
