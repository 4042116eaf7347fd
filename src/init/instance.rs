//! The lines for the `vrrp_instance`: fast adverts for a new group, and the hook that resets clients.

use std::net::IpAddr;
use std::time::Duration;

use super::remarks::Remarks;
use crate::keepalived::config::{Config, Instance};
use crate::keepalived::notify::Places;
use crate::keepalived::version::Version;
use crate::node::profile::TRACKING;

/// A backup takes over after about 3.6 of these.
const FAST_ADVERTS: Duration = Duration::from_millis(300);

/// What the lines are made from.
pub(super) struct Setting<'a> {
    /// This node's config, if it has one.
    pub(super) config: Option<&'a Config>,
    pub(super) peers: &'a [Config],
    pub(super) version: Version,
    /// `--vip`.
    pub(super) vips: &'a [IpAddr],
    /// The hook's command, up to its `--vip`.
    pub(super) notify: String,
}

impl Setting<'_> {
    /// The instances that tell how the group runs: this node's, or else those of its first peer.
    pub(super) fn instances(&self) -> &[Instance] {
        let configs = self.config.into_iter().chain(self.peers);
        let mut lists = configs.map(|config| config.instances.as_slice());
        lists.find(|list| !list.is_empty()).unwrap_or_default()
    }

    /// One part for each instance, or one for the instance that is yet to be written.
    pub(super) fn parts(&self, remarks: &mut Remarks) -> String {
        if self.instances().is_empty() {
            remarks.add(
                "The `version` and `advert_int` lines are for a new group. If other nodes already \
                 run this VIP, run init again with --peer FILE: nodes that differ in them do not \
                 hear each other, and each takes the VIP.",
            );
            ask_for_priority(remarks);
            let lines = [
                "# This part goes inside the vrrp_instance.".to_owned(),
                adverts(3, FAST_ADVERTS),
                self.tie_breaker(None),
                self.hooks(self.vips, "", remarks),
            ];
            return part(&lines);
        }
        let parts = self.instances().iter().map(|it| self.part_for(it, remarks));
        parts.collect::<Vec<_>>().join("\n")
    }

    fn part_for(&self, instance: &Instance, remarks: &mut Remarks) -> String {
        let (name, interval) = (&instance.name, instance.advert_int.value);
        if interval > FAST_ADVERTS {
            remarks.add(cost_of_keeping(instance));
        } else {
            ask_for_priority(remarks);
        }
        let mut vips: Vec<_> = instance.addresses.iter().map(|vip| vip.ip).collect();
        if vips.is_empty() {
            vips = self.vips.to_vec();
        }
        let lines = [
            format!(
                "# This part goes inside the vrrp_instance {name}, in place of any such lines."
            ),
            adverts(instance.version.value, interval),
            self.tie_breaker(Some(instance)),
            self.hooks(&vips, name, remarks),
        ];
        part(&lines)
    }

    /// Has the loser of a tie make the winner announce the VIP again. Strict mode forbids that.
    fn tie_breaker(&self, instance: Option<&Instance>) -> String {
        let is_strict = instance.is_some_and(|instance| instance.strict.is_some());
        match is_strict || self.version < Version(1, 3, 0) {
            true => String::new(),
            false => "higher_prio_send_advert true".to_owned(),
        }
    }

    fn hooks(&self, vips: &[IpAddr], instance: &str, remarks: &mut Remarks) -> String {
        let addresses: Vec<String> = vips.iter().map(IpAddr::to_string).collect();
        let (mark, addresses) = if addresses.is_empty() {
            remarks.add(
                "The VIP is not known, so the notify lines are comments. Run init again with --vip \
                 ADDRESS. Without those lines, each watch hangs for 30 s when the VIP moves.",
            );
            ("# ", "ADDRESS".to_owned())
        } else {
            ("", addresses.join(" "))
        };
        let command = format!("{} --vip {addresses}", self.notify);
        let hooks = self.config.map_or(&[][..], |config| &config.hooks);
        let Places { free, busy } = Places::among(hooks, instance, self.version);
        if !busy.is_empty() {
            remarks.add_with(
                &format!(
                    "keepalived runs only one program for each hook, and these have one: {}. \
                     Make each of those scripts start with this command, as root",
                    busy.join(", ")
                ),
                &format!("{command} &"),
            );
        }
        let line = |hook| format!("{mark}{hook} \"{command}\" root");
        free.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn part(lines: &[String]) -> String {
    let lines = lines.iter().filter(|line| !line.is_empty());
    lines.map(|line| format!("{line}\n")).collect::<String>() + TRACKING + "\n"
}

fn adverts(version: u8, interval: Duration) -> String {
    format!("version {version}\nadvert_int {}", interval.as_secs_f64())
}

fn ask_for_priority(remarks: &mut Remarks) {
    remarks.add_with(
        "Backups take over after about a second of silence, so a busy node must still run \
         keepalived. Put this in global_defs (a container needs SYS_NICE for it)",
        "vrrp_priority -20",
    );
}

fn cost_of_keeping(instance: &Instance) -> String {
    let takeover = |interval: Duration| {
        let skew = f64::from(256 - u16::from(instance.priority.value)) / 256.0;
        interval.as_secs_f64() * (f64::from(instance.missed_adverts) + skew)
    };
    let interval = instance.advert_int.value;
    format!(
        "The instance `{}` keeps VRRP version {} and advert_int {}, because changing them on one \
         node at a time can split the group. A backup then needs up to {:.1} s to take over. With \
         version 3 and advert_int 0.3 it would need {:.1} s. To change them, stop keepalived on the \
         backups, change and restart the holder, then change and start the backups.",
        instance.name,
        instance.version.value,
        interval.as_secs_f64(),
        takeover(interval),
        takeover(FAST_ADVERTS),
    )
}
