//! What a check needs to know of this node, and the check that would work here.
//!
//! `init` prints that check, and `explain` makes its fixes from it.

mod identity;
mod plan;
mod program;
mod trust;

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

pub(crate) use self::identity::{CLIENT_CERTIFICATE, CertificateFault, ClientIdentity, TOKEN};
pub(crate) use self::plan::{CheckPlan, MONITOR_URL, Route, TRACKING, monitor_section};
pub(crate) use self::program::{ApicheckProgram, PROGRAM_HOME};
pub(crate) use self::trust::{CaState, Trust, certificates};
use super::balancer::Balancer;
use super::distribution::{ApiServer, Distribution};
use super::inventory::Inventory;
use super::root::Root;
use crate::probe::{self, Target};

/// The port on which an RKE2 server lets other nodes join.
const RKE2_SUPERVISOR_PORT: u16 = 9345;
const LOOKUP_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) struct Profile {
    /// The apiserver that runs or is set up here; else the one that kubeadm would set up.
    pub(crate) server: ApiServer,
    /// Whether `server` was found, and not assumed.
    pub(crate) has_apiserver: bool,
    /// Where `server` answers `/readyz` on this node; `None` if its address is not valid.
    pub(crate) readyz: Option<Target>,
    /// RKE2's second port, which the VIP must serve too.
    pub(crate) supervisor: Option<Target>,
    pub(crate) trust: Trust,
    pub(crate) identity: ClientIdentity,
    pub(crate) balancer: Option<Balancer>,
    pub(crate) program: ApicheckProgram,
    vips: Vec<IpAddr>,
}

impl Profile {
    /// What the node's files say. It opens no socket.
    pub(crate) fn read(root: &Root, inventory: &Inventory, vips: &[IpAddr]) -> Self {
        let found = inventory.apiserver.clone();
        let has_apiserver = found.is_some();
        let server = found.unwrap_or_else(|| trust::assumed_server(root));
        let readyz = server.flags.apiserver_target();
        Self {
            has_apiserver,
            supervisor: supervisor(&server),
            readyz,
            trust: Trust::read(root, &server),
            identity: ClientIdentity::read(root, &server),
            balancer: inventory.balancer.clone(),
            program: ApicheckProgram::find(root),
            vips: vips.to_vec(),
            server,
        }
    }

    /// Asks the local apiserver whether it answers with no identity, and the resolver for the
    /// names that the balancer binds, each for at most two seconds. Only for the host's own files.
    pub(crate) fn confirm(&mut self) {
        if let Some(readyz) = &self.readyz {
            self.identity.confirm(&self.trust, readyz);
        }
        let deadline = Instant::now() + LOOKUP_WAIT;
        for listener in self.balancer.iter_mut().flat_map(|it| &mut it.listeners) {
            if let (None, Some(name)) = (listener.address, &listener.name) {
                listener.address = look_up(name, deadline);
            }
        }
    }

    /// The port of this node's apiserver, if it has one.
    pub(crate) fn apiserver_port(&self) -> Option<u16> {
        let port = self.readyz.as_ref()?.port();
        self.has_apiserver.then_some(port)
    }

    /// Whether the VIP leads to a balancer on this node, which is then the thing to check.
    pub(crate) fn is_behind_balancer(&self) -> bool {
        self.balancer
            .as_ref()
            .is_some_and(|balancer| !self.has_apiserver || balancer.front(&self.vips).is_some())
    }

    /// The check of whatever the VIP leads to; `None` if the apiserver's address is not valid.
    pub(crate) fn check(&self) -> Option<CheckPlan> {
        if self.is_behind_balancer() {
            return Some(self.balancer_check());
        }
        self.apiserver_check()
    }
}

fn look_up(name: &str, deadline: Instant) -> Option<IpAddr> {
    let target = Target::parse(&format!("http://{name}")).ok()?;
    probe::resolve(&target, deadline).ok()?.first().copied()
}

fn supervisor(server: &ApiServer) -> Option<Target> {
    let socket = SocketAddr::new(server.flags.apiserver_target()?.ip()?, RKE2_SUPERVISOR_PORT);
    let target = Target::parse(&format!("https://{socket}/ping")).ok()?;
    (server.distribution == Distribution::Rke2).then_some(target)
}
