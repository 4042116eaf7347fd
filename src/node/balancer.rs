//! A haproxy or nginx on this node that spreads connections over the apiservers.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::root::Root;

const MAX_CONFIG: usize = 1 << 20;
/// The most groups of apiservers that are looked for in one file.
const MAX_POOLS: usize = 64;
const CONFIGS: [(&str, &str); 5] = [
    ("haproxy", "/etc/haproxy/haproxy.cfg"),
    ("haproxy", "/usr/local/etc/haproxy/haproxy.cfg"),
    ("nginx", "/etc/nginx/nginx.conf"),
    // kubeasz's builds of nginx: the external balancer, and the one on every node's loopback.
    ("nginx", "/etc/l4lb/conf/l4lb.conf"),
    ("nginx", "/etc/kube-lb/conf/kube-lb.conf"),
];
/// The ports that apiservers have by default, which mark a backend as one.
pub const APISERVER_PORTS: [u16; 2] = [6443, 16443];

/// A balancer, as its main configuration file describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Balancer {
    /// `haproxy` or `nginx`.
    pub program: &'static str,
    /// The file.
    pub file: PathBuf,
    /// Where it listens for the apiservers, or serves a monitor.
    pub listeners: Vec<Listener>,
}

/// An address that a balancer listens on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    /// `None` is every address.
    pub address: Option<IpAddr>,
    /// The port.
    pub port: u16,
    /// The path of haproxy's `monitor-uri`, where one is served here.
    pub monitor: Option<String>,
}

impl Balancer {
    /// The first balancer that has two or more apiservers behind it.
    pub fn find(root: &Root) -> Option<Self> {
        CONFIGS.into_iter().find_map(|(program, file)| {
            let bytes = root.read(Path::new(file), MAX_CONFIG).ok()?;
            Some(Self {
                program,
                file: file.into(),
                listeners: listeners(program, &String::from_utf8_lossy(&bytes))?,
            })
        })
    }
}

/// A section of haproxy's configuration, or a block of nginx's.
#[derive(Default)]
struct Section<'a> {
    name: &'a str,
    endpoints: Vec<(Option<IpAddr>, u16)>,
    monitor: Option<&'a str>,
    /// The sections to which it passes connections.
    backends: Vec<&'a str>,
    apiservers: usize,
}

/// The monitors, and the listeners that lead to apiservers: not a statistics page or a web site.
fn listeners(program: &str, config: &str) -> Option<Vec<Listener>> {
    let sections = sections(program, config);
    let pools = sections.iter().filter(|it| it.apiservers >= 2);
    let pools: Vec<&str> = pools.map(|it| it.name).take(MAX_POOLS).collect();
    let mut found = Vec::new();
    for section in &sections {
        let is_front =
            section.apiservers >= 2 || section.backends.iter().any(|it| pools.contains(it));
        if is_front || section.monitor.is_some() {
            found.extend(section.endpoints.iter().map(|&(address, port)| Listener {
                address,
                port,
                monitor: section.monitor.map(str::to_owned),
            }));
        }
    }
    (!pools.is_empty() && !found.is_empty()).then_some(found)
}

fn sections<'a>(program: &str, config: &'a str) -> Vec<Section<'a>> {
    let (mut sections, mut section) = (Vec::new(), Section::default());
    let lines = config.lines().filter_map(|line| line.split('#').next());
    for statement in lines.flat_map(|line| line.split([';', '{', '}'])) {
        let mut words = statement.split_whitespace();
        let (keyword, first) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let mut addresses = "";
        match keyword {
            "bind" => addresses = first,
            "listen" if program == "nginx" => addresses = first,
            "server" if !first.is_empty() => {
                let mut ports = words.chain([first]).filter_map(endpoint);
                section.apiservers += usize::from(ports.any(|it| APISERVER_PORTS.contains(&it.1)));
            }
            "defaults" | "listen" | "frontend" | "backend" | "upstream" | "server" => {
                sections.push(std::mem::take(&mut section));
                (section.name, addresses) = (first, words.next().unwrap_or(""));
            }
            "default_backend" | "use_backend" | "proxy_pass" => {
                section
                    .backends
                    .push(first.trim_start_matches("https://").trim_end_matches('/'));
            }
            "monitor-uri" => section.monitor = Some(first),
            _ => {}
        }
        section
            .endpoints
            .extend(addresses.split(',').filter_map(endpoint));
    }
    sections.push(section);
    sections
}

fn endpoint(word: &str) -> Option<(Option<IpAddr>, u16)> {
    let (host, port) = word.rsplit_once(':').unwrap_or(("", word));
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    Some((
        address.filter(|it| !it.is_unspecified()),
        port.parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_haproxy_has_a_front_and_a_monitor() {
        let found = listeners(
            "haproxy",
            include_str!("../../keepalived/haproxy/haproxy.cfg"),
        )
        .unwrap();
        let outline = |it: &Listener| (it.address.is_some(), it.port, it.monitor.is_some());
        let found: Vec<_> = found.iter().map(outline).collect();
        assert_eq!(found, [(false, 8443, false), (true, 8404, true)]);
    }

    #[test]
    fn only_apiservers_behind_it_make_nginx_count() {
        let config = "stream { upstream k { server a:6443; server b:6443; }\n\
                      server { listen 16443; proxy_pass k; } }";
        assert_eq!(listeners("nginx", config).unwrap()[0].port, 16443);
        assert_eq!(listeners("nginx", &config.replace(":6443", ":80")), None);
    }
}
