//! What the user should know or do, beside the block.

use crate::node::balancer::Balancer;
use crate::node::profile::{
    CLIENT_CERTIFICATE, CaState, CertificateFault, CheckPlan, MONITOR_URL, Profile, Route, TOKEN,
    monitor_section,
};
use crate::probe::Target;

#[derive(Default)]
pub(super) struct Remarks(pub(super) Vec<String>);

impl Remarks {
    pub(super) fn add(&mut self, remark: impl Into<String>) {
        self.0.push(remark.into());
    }

    /// Adds a remark with lines to paste, which are indented below it.
    pub(super) fn add_with(&mut self, remark: &str, to_paste: &str) {
        let indented = to_paste.replace('\n', "\n    ");
        self.add(format!("{remark}:\n    {indented}"));
    }

    /// Says how the check was chosen, and what it still needs.
    pub(super) fn about_check(&mut self, profile: &Profile, plan: &CheckPlan) {
        if plan.route == Route::ApiServer {
            self.about_apiserver(profile);
            self.about_ca(profile);
            self.about_identity(profile);
            return;
        }
        let Some(balancer) = &profile.balancer else {
            return self.add_with(
                "No balancer in front of the apiservers was found. The check expects a haproxy \
                 with a backend named `apiservers`, and with this section",
                &monitor_section(None),
            );
        };
        self.about_balancer(balancer, plan.route);
        if plan.files.contains(&profile.trust.ca) {
            self.about_ca(profile);
        } else if plan.options.iter().any(|option| option == "--insecure") {
            self.add(
                "The check uses --insecure because the balancer's CA is not known. It sends no \
                 secret. To verify the balancer, replace --insecure with --ca FILE.",
            );
        }
    }

    fn about_apiserver(&mut self, profile: &Profile) {
        let server = &profile.server;
        let name = server.distribution.name();
        self.add(match &server.source {
            _ if !profile.has_apiserver => {
                "No apiserver was found, so the check is for the one that kubeadm will set up."
                    .to_owned()
            }
            Some(source) => format!("This node runs {name}. Its settings were read from {source}."),
            None => format!("This node runs {name}. Its default settings were assumed."),
        });
        let flags = &server.flags;
        let is_unknown = |name| flags.get(name).is_some_and(|flag| !flag.value.is_known());
        if flags.is_partial || is_unknown("bind-address") || is_unknown("secure-port") {
            self.add(
                "Some of the apiserver's settings could not be read. Run init again as root while \
                 the apiserver is running.",
            );
        }
        if let Some(readyz) = &profile.readyz {
            self.about_address(readyz, profile.balancer.as_ref());
        }
        if let Some(supervisor) = &profile.supervisor {
            let port = supervisor.port();
            self.add(format!(
                "Nodes join RKE2 through port {port} of the VIP, so that port is checked too."
            ));
        }
    }

    fn about_address(&mut self, readyz: &Target, balancer: Option<&Balancer>) {
        if readyz.ip().is_some_and(|ip| ip.is_loopback()) {
            return;
        }
        self.add(format!(
            "The apiserver listens only on {}, so run init on each node. It does not answer on \
             the VIP unless you add a balancer or set --bind-address=0.0.0.0.",
            readyz.host()
        ));
        let mut listeners = balancer.iter().flat_map(|balancer| &balancer.listeners);
        if listeners.any(|listener| {
            listener.port == readyz.port() && listener.address.is_some_and(|ip| ip.is_loopback())
        }) {
            self.add(
                "The check avoids loopback. A balancer listens there, and would answer even when \
                 this node's apiserver is down.",
            );
        }
    }

    fn about_ca(&mut self, profile: &Profile) {
        let ca = profile.trust.ca.display();
        match &profile.trust.state {
            CaState::Present => {}
            CaState::NotYetMade => self.add(format!(
                "{ca} does not exist yet. The check fails until it does, but one node will still \
                 hold the VIP."
            )),
            CaState::Unreadable { error } => {
                self.add(format!("{ca} cannot be read: {error}. Run init again as root."));
            }
            CaState::ToBeCopied { issuer, served } => self.add(format!(
                "The certificate of {issuer}, which signed {}, is not on this node: copy it to {ca}",
                served.display()
            )),
        }
    }

    fn about_identity(&mut self, profile: &Profile) {
        let identity = &profile.identity;
        let Some(need) = identity.need else {
            return;
        };
        let needs = format!(
            "The apiserver does not answer anonymous probes ({}), so the check needs",
            need.cause()
        );
        let Some(signer) = &identity.signer else {
            return self.add(format!(
                "{needs} a token, because the apiserver takes no client certificates. Put a token \
                 that is bound to no role in {TOKEN}"
            ));
        };
        let Some(fault) = identity.fault else {
            return self.add(format!(
                "{needs} the certificate that is in {CLIENT_CERTIFICATE}"
            ));
        };
        let and_it = |is| format!(", and {CLIENT_CERTIFICATE} {is}");
        let present = match fault {
            CertificateFault::Absent => String::new(),
            CertificateFault::Unusable => and_it("holds none that can be read"),
            CertificateFault::OtherIssuer => and_it("is from another CA"),
            CertificateFault::Expired => and_it("has expired"),
            CertificateFault::Expiring => and_it("expires soon"),
        };
        let place = match signer.has_key {
            true => "",
            false => ", on a node that has the CA's key",
        };
        self.add_with(
            &format!("{needs} a certificate{present}. Make one with no groups, as root{place}"),
            &identity.certificate_commands().join("\n"),
        );
        if identity.allows_all {
            self.add(
                "With AlwaysAllow every certificate may do everything, so protect this key like \
                 an administrator's.",
            );
        }
    }

    fn about_balancer(&mut self, balancer: &Balancer, route: Route) {
        let (program, file) = (balancer.program, balancer.file.display());
        self.add(format!(
            "{file} puts {program} in front of the apiservers, so the check asks {program}. To \
             check the local apiserver instead, give --target apiserver."
        ));
        let (remark, advice) = match route {
            Route::ApiServer | Route::Monitor => return,
            Route::ThroughBalancer => (
                format!(
                    "The check goes through {program} to any apiserver, and any answer passes. An \
                     apiserver that hangs on another node can still fail the check, so the VIP \
                     moves only after 12 s of failures"
                ),
                format!(
                    "A monitor is better and faster. Add this to {file}, reload {program} and run \
                     init again"
                ),
            ),
            Route::MonitorToAdd => (
                format!(
                    "{program} listens only on the VIP or only for certain clients, so the check \
                     cannot ask it on every node. Make it answer {MONITOR_URL}"
                ),
                format!("Add this to {file} and reload {program}"),
            ),
        };
        if program == "haproxy" {
            let section = monitor_section(Some(balancer));
            self.add_with(&format!("{remark}. {advice}"), &section);
        } else if route == Route::MonitorToAdd {
            let server = "server { listen 127.0.0.1:8404; location = /apiservers { return 200; } }";
            self.add_with(&format!("{remark}, with this in its http block"), server);
        } else {
            self.add(remark);
        }
    }
}
