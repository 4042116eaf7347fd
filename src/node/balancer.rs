//! A haproxy or nginx on this node that spreads connections over the apiservers.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::root::Root;

const MAX_CONFIG: usize = 1 << 20;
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
    /// Where it listens.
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
                listeners: listeners(&String::from_utf8_lossy(&bytes))?,
            })
        })
    }
}

fn listeners(config: &str) -> Option<Vec<Listener>> {
    let mut found: Vec<Listener> = Vec::new();
    let (mut apiservers, mut section, mut monitor) = (0, 0, None);
    let lines = config.lines().filter_map(|line| line.split('#').next());
    for statement in lines.flat_map(|line| line.split([';', '{'])) {
        let words: Vec<&str> = statement.split_whitespace().collect();
        match words[..] {
            ["server", ref rest @ ..] => {
                let mut ports = rest.iter().filter_map(|word| endpoint(word));
                apiservers += usize::from(ports.any(|it| APISERVER_PORTS.contains(&it.1)));
            }
            ["monitor-uri", path, ..] => {
                monitor = Some(path.to_owned());
                (found[section..].iter_mut()).for_each(|it| it.monitor.clone_from(&monitor));
            }
            [
                keyword @ ("bind" | "listen" | "frontend" | "backend"),
                list,
                ..,
            ] => {
                if keyword != "bind" {
                    (section, monitor) = (found.len(), None);
                }
                let listener = |(address, port)| Listener {
                    address,
                    port,
                    monitor: monitor.clone(),
                };
                found.extend(list.split(',').filter_map(endpoint).map(listener));
            }
            _ => {}
        }
    }
    (apiservers >= 2 && !found.is_empty()).then_some(found)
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
        let found = listeners(include_str!("../../keepalived/haproxy/haproxy.cfg")).unwrap();
        let outline = |it: &Listener| (it.address.is_some(), it.port, it.monitor.is_some());
        let found: Vec<_> = found.iter().map(outline).collect();
        assert_eq!(found, [(false, 8443, false), (true, 8404, true)]);
    }

    #[test]
    fn only_apiservers_behind_it_make_nginx_count() {
        let config = "stream { upstream k { server a:6443; server b:6443; }\n\
                      server { listen 16443; proxy_pass k; } }";
        assert_eq!(listeners(config).unwrap()[0].port, 16443);
        assert_eq!(listeners(&config.replace(":6443", ":80")), None);
    }
}
