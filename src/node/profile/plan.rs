//! The options of the check that would work on this node.

use std::path::{Path, PathBuf};

use super::identity::{CLIENT_CERTIFICATE, CLIENT_KEY, TOKEN};
use super::{CaState, PROGRAM_HOME, Profile};
use crate::format::text::shell_word;
use crate::node::balancer::{Balancer, Bind, Protocol};
use crate::reason::Reason;

/// Where [`monitor_section`] answers.
pub(crate) const MONITOR_URL: &str = "http://127.0.0.1:8404/apiservers";
/// What makes an instance track [`CheckPlan::block`].
pub(crate) const TRACKING: &str = "track_script {\n    apicheck\n}";
const RETRY: &str = "--retry";
/// What one apiserver may answer through a balancer that works.
const ANSWERS: [Reason; 6] = [
    Reason::Unauthorized,
    Reason::Forbidden,
    Reason::NotReady,
    Reason::ShuttingDown,
    Reason::EtcdUnavailable,
    Reason::Overloaded,
];

#[derive(Debug, Clone)]
pub(crate) struct CheckPlan {
    pub(crate) route: Route,
    /// The check's arguments.
    pub(crate) options: Vec<String>,
    /// The files that they name and the check reads.
    pub(crate) files: Vec<PathBuf>,
    /// What root has to run before the check can pass.
    pub(crate) preparations: Vec<String>,
}

/// What a check asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    ApiServer,
    /// haproxy's `monitor-uri`.
    Monitor,
    /// Any apiserver, by way of the balancer.
    ThroughBalancer,
    /// [`MONITOR_URL`], which answers only once [`monitor_section`] has been added.
    MonitorToAdd,
}

impl Profile {
    /// The check of this node's own apiserver; `None` if its address is not valid.
    pub(crate) fn apiserver_check(&self) -> Option<CheckPlan> {
        let readyz = self.readyz.as_ref()?;
        let mut plan = self.plan(Route::ApiServer, &readyz.to_string());
        if let Some(supervisor) = &self.supervisor {
            plan.add("--url", &supervisor.to_string());
        }
        plan.add_file("--ca", &self.trust.ca);
        if let Some(name) = self.trust.server_name(readyz) {
            plan.add("--server-name", name);
        }
        match (self.identity.need, &self.identity.signer) {
            (None, _) => {}
            (Some(_), None) => plan.add_file("--token-file", Path::new(TOKEN)),
            (Some(_), Some(_)) => {
                plan.add_file("--cert", Path::new(CLIENT_CERTIFICATE));
                plan.add_file("--key", Path::new(CLIENT_KEY));
                if self.identity.fault.is_some() {
                    plan.preparations
                        .extend(self.identity.certificate_commands());
                }
            }
        }
        Some(plan)
    }

    /// The check of this node's balancer, which no single apiserver's answer can fail.
    pub(crate) fn balancer_check(&self) -> CheckPlan {
        let listeners = self.balancer.iter().flat_map(|it| &it.listeners);
        // Only the holder could reach a listener on the VIP.
        let is_on_vip = |bind: &Bind| bind.address.is_some_and(|ip| self.vips.contains(&ip));
        // A name that was not resolved may stand for the VIP, so it is the last resort.
        let asked = listeners
            .filter(|bind| !bind.is_restricted && !bind.is_uncertain && !is_on_vip(bind))
            .filter_map(|bind| Some((bind, bind.local_target(bind.monitor.as_deref())?)))
            .min_by_key(|(bind, _)| (bind.is_unresolved(), bind.monitor.is_none()));
        let Some((listener, target)) = asked else {
            return self.plan(Route::MonitorToAdd, MONITOR_URL);
        };
        let route = match listener.monitor {
            Some(_) => Route::Monitor,
            None => Route::ThroughBalancer,
        };
        let mut plan = self.plan(route, &target.to_string());
        match listener.protocol {
            Protocol::PlainHttp => {}
            Protocol::PassedThrough
                if self.has_apiserver || self.trust.state == CaState::Present =>
            {
                plan.add_file("--ca", &self.trust.ca);
                if let Some(name) = self.trust.shared_name(&target) {
                    plan.add("--server-name", name);
                }
            }
            Protocol::PassedThrough | Protocol::OwnTls => {
                plan.options.push("--insecure".to_owned())
            }
        }
        if route == Route::ThroughBalancer {
            for answer in ANSWERS {
                plan.add("--tolerate", answer.id());
            }
        }
        plan
    }

    /// Whether a plan's preparations can be run here, and leave nothing for a person to do.
    pub(crate) fn can_prepare(&self, plan: &CheckPlan) -> bool {
        let names = |path: &Path| plan.files.iter().any(|file| file == path);
        let lacks_ca = names(&self.trust.ca) && self.trust.state != CaState::Present;
        let lacks_certificate = names(Path::new(CLIENT_CERTIFICATE))
            && self.identity.fault.is_some()
            && !self.identity.can_sign();
        plan.route != Route::MonitorToAdd
            && !lacks_ca
            && !lacks_certificate
            && !names(Path::new(TOKEN))
    }

    fn plan(&self, route: Route, url: &str) -> CheckPlan {
        let mut plan = CheckPlan {
            route,
            options: Vec::new(),
            files: Vec::new(),
            preparations: Vec::new(),
        };
        plan.add("--url", url);
        if !self.program.is_at_home {
            plan.preparations.push(self.program.install_command());
        }
        plan
    }
}

impl CheckPlan {
    /// The whole command, for the quotes of a `script` line, once the preparations are made.
    pub(crate) fn command(&self) -> String {
        self.command_at(PROGRAM_HOME)
    }

    /// The same for a copy of the program in another place.
    pub(crate) fn command_at(&self, program: &str) -> String {
        let mut words = vec![shell_word(program)];
        words.extend(self.options.iter().map(|option| shell_word(option)));
        words.join(" ")
    }

    /// Has the check wait out a stall by itself, so that one failure may move the VIP.
    ///
    /// A probe through a balancer stays slow: it fails for another node's fault for some seconds.
    pub(crate) fn make_fast(&mut self) {
        if self.route != Route::ThroughBalancer {
            self.options.push(RETRY.to_owned());
            self.add("--timeout", "3500ms");
        }
    }

    /// The block's `interval`, `timeout`, `fall` and `rise`.
    fn timers(&self) -> [u8; 4] {
        match self.route {
            _ if self.options.iter().any(|option| option == RETRY) => [1, 4, 1, 5],
            // By default haproxy sends connections to a server for 6 seconds after it has gone.
            Route::ThroughBalancer => [3, 3, 4, 2],
            _ => [3, 3, 2, 2],
        }
    }

    /// The `vrrp_script` block that runs this command.
    ///
    /// `user` follows `script`, since keepalived 1.3.5 loses one that comes first.
    pub(crate) fn block(&self, command: &str, weight: i32) -> String {
        let [interval, timeout, fall, rise] = self.timers();
        format!(
            "\
vrrp_script apicheck {{
    script \"{command}\"
    user root
    interval {interval}
    timeout {timeout}
    fall {fall}
    rise {rise}
    weight {weight}
}}"
        )
    }

    pub(crate) fn add(&mut self, option: &str, value: &str) {
        self.options.extend([option.to_owned(), value.to_owned()]);
    }

    fn add_file(&mut self, option: &str, path: &Path) {
        self.add(option, &path.to_string_lossy());
        self.files.push(path.to_owned());
    }
}

/// The section that makes haproxy answer [`MONITOR_URL`] for as long as one apiserver is up.
pub(crate) fn monitor_section(balancer: Option<&Balancer>) -> String {
    let mut listeners = balancer.iter().flat_map(|it| &it.listeners);
    let front = listeners.find_map(|listener| listener.pool.as_deref());
    format!(
        "\
frontend apicheck
    mode http
    bind 127.0.0.1:8404
    timeout client 5s
    monitor-uri /apiservers
    monitor fail if {{ nbsrv({}) eq 0 }}",
        front.unwrap_or("apiservers")
    )
}
