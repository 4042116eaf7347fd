//! A local balancer that is dead, cannot bind, or has a config that it rejects.

use super::balancer_fixes::load_balancer;
use super::component_faults::fit;
use super::endpoints::{balancer_severity, is_apiservers_port};
use super::port_taken::{BALANCER_PORT, moved_off, stop_program};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::config_test::Rejection;
use crate::explain::service::observe::balancer::{BalancerFacts, Port, nonlocal_bind};
use crate::explain::service::observe::control_plane::taken::TakenPort;
use crate::format::output::script_output;
use crate::node::balancer::Bind;
use crate::node::systemd::units::Boot;

pub(crate) const BALANCER_DOWN: &FindingKind = &FindingKind {
    id: "balancer-down",
    harm: Harm::Now,
    meaning: "The haproxy or nginx to which the VIP leads is not running, cannot bind its address \
        or rejects its config. It is a warning if it still runs and would fail to restart.",
    advice: "Fix the cause that is quoted, and start it. One that binds the VIP needs \
        `net.ipv4.ip_nonlocal_bind=1`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[BALANCER_DOWN],
    judge,
};

/// One reason why a balancer cannot start, with the steps that remove it.
struct StartBlocker {
    headline: String,
    place: Span,
    evidence: String,
    steps: Fix,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(balancer) = &facts.service.balancer else {
        return;
    };
    if let Some(line) = balancer
        .service
        .unknown_line()
        .filter(|_| balancer.backends.is_empty())
    {
        findings.skip(
            format!("the servers behind {}", balancer.service.name),
            format!("{line} could not be understood"),
        );
    }
    let mut blockers = Vec::new();
    blockers.extend(
        balancer
            .rejection
            .as_ref()
            .map(|rejection| rejected(balancer, rejection)),
    );
    blockers.extend(
        balancer
            .unbindable
            .as_ref()
            .and_then(|listener| unbindable(facts, balancer, listener)),
    );
    if let Port::Other(port) = &balancer.port {
        blockers.push(taken(facts, balancer, port));
    }
    if balancer.is_listening() {
        findings.extend(
            blockers
                .into_iter()
                .map(|blocker| latent(balancer, blocker)),
        );
    } else if let Some(running) = &balancer.running
        && balancer.is_frozen()
    {
        findings.add(frozen(facts, balancer, &running.frozen));
    } else {
        findings.add(super::complaints::of_balancer(
            facts,
            down(facts, balancer, blockers),
        ));
    }
}

fn latent(balancer: &BalancerFacts, blocker: StartBlocker) -> Finding {
    let name = &balancer.service.name;
    Finding::new(
        BALANCER_DOWN,
        Subject::Balancer,
        Severity::Warning,
        blocker.headline,
    )
    .harm(Harm::Later)
    .at(blocker.place)
    .evidence(blocker.evidence)
    .evidence(format!("{name} runs now, and may not survive a restart"))
    .fix(blocker.steps)
}

fn frozen(facts: &Facts, balancer: &BalancerFacts, pids: &[u32]) -> Finding {
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    let headline = format!("{} is frozen", balancer.service.name);
    let severity = balancer_severity(facts, balancer);
    let thaw = format!("kill -CONT {}", pids.join(" "));
    Finding::new(BALANCER_DOWN, Subject::Balancer, severity, headline)
        .breaks([Thing::Balancer])
        .evidence(format!("a signal has stopped process {}", pids.join(", ")))
        .fix(Fix::new().say("let it continue:").run(thaw))
}

fn down(facts: &Facts, balancer: &BalancerFacts, blockers: Vec<StartBlocker>) -> Finding {
    let (name, port) = (&balancer.service.name, balancer.front.port);
    let (headline, state) = match &balancer.running {
        Some(running) => (
            format!("{name} does not listen on port {port}"),
            format!(
                "process {} runs, and has not bound what {} names",
                running.oldest.pid,
                balancer.config.file.display()
            ),
        ),
        None => (format!("{name} is not running"), not_running(balancer)),
    };
    let severity = balancer_severity(facts, balancer);
    let mut finding = Finding::new(BALANCER_DOWN, Subject::Balancer, severity, headline);
    let mut fix = Fix::new();
    for blocker in blockers {
        if finding.place.is_none() {
            finding.message = blocker.headline;
            finding.place = Some(blocker.place);
        }
        finding.evidence.push(blocker.evidence);
        fix = fix.then(blocker.steps);
    }
    finding
        .breaks([Thing::Balancer])
        .evidence(state)
        .fix(fix.then(load_balancer(balancer)))
}

fn not_running(balancer: &BalancerFacts) -> String {
    let (name, port) = (&balancer.service.name, balancer.front.port);
    let boot = match balancer.service.unit.as_ref().map(|unit| unit.boot) {
        _ if balancer.service.manifest.is_some() => "",
        Some(Boot::Disabled) => "; its unit is not enabled",
        Some(Boot::Masked) => "; its unit is masked",
        _ => "",
    };
    format!("there is no {name} process to serve port {port}{boot}")
}

fn rejected(balancer: &BalancerFacts, rejection: &Rejection) -> StartBlocker {
    let service = &balancer.service;
    let line = rejection.line.as_ref();
    let typo = rejection
        .typo
        .as_ref()
        .and_then(|typo| Some((line?.find(&typo.written)?, &typo.meant)));
    let steps = match &typo {
        Some((written, meant)) => Fix::new().substitute(written, meant),
        None if line.is_some_and(|line| line.code().trim_start().starts_with("stream")) => Fix::new().say(
            "put `stream` outside `http`, and install its module: libnginx-mod-stream on Debian, nginx-mod-stream on Red Hat",
        ),
        None => Fix::new().say("correct what it complains of"),
    };
    // Debian's unit has the config's path in a variable, and the complaint must keep that path.
    let mut private = service.environment.clone();
    private.retain(|variable| {
        let variable = variable.to_string_lossy();
        let (_, value) = variable.split_once('=').unwrap_or_default();
        !service.files.iter().any(|file| file.starts_with(value))
    });
    let complaint = script_output(rejection.complaint.as_bytes(), &private);
    let place = typo.map(|(written, _)| written).or(line.map(Span::from));
    StartBlocker {
        headline: format!("{} rejects its config", service.name),
        evidence: format!("it says:\n> {complaint}"),
        place: place.unwrap_or_else(|| Span::file(&balancer.config.file)),
        steps,
    }
}

fn unbindable(facts: &Facts, balancer: &BalancerFacts, listener: &Bind) -> Option<StartBlocker> {
    let (name, vip) = (&balancer.service.name, listener.address?);
    let setting = nonlocal_bind(vip);
    Some(StartBlocker {
        headline: format!("{name} can bind the VIP only while this node holds it"),
        place: Span::from(&listener.line),
        evidence: format!("{setting} is 0, so only the holder may bind {vip}"),
        steps: Fix::new()
            .say("on every node, allow it, now and at each boot:")
            .run(format!(
                "echo {setting}=1 >>/etc/sysctl.d/99-nonlocal-bind.conf"
            ))
            .run(format!(
                "{} -w {setting}=1",
                facts.network.command("sysctl")
            )),
    })
}

fn taken(facts: &Facts, balancer: &BalancerFacts, taken: &TakenPort) -> StartBlocker {
    let process = &taken.process;
    let (name, front, other) = (&balancer.service.name, &balancer.front, &process.name);
    let port = front.port;
    // k3s and MicroK8s run the apiserver inside a process of another name.
    let is_apiserver = other == "kube-apiserver" || is_apiservers_port(facts, port);
    let steps = match moved_off(&balancer.config, &front.line, port) {
        Some(moved) if is_apiserver => Fix::new()
            .say(format!("move {name} to port {BALANCER_PORT}. Clients reach it once their kubeconfigs name that port"))
            .replace(Span::from(&front.line), &moved),
        _ if is_apiserver => Fix::new().say(format!("give {name} another port")),
        _ => stop_program(taken),
    };
    StartBlocker {
        headline: fit([
            format!("{name} cannot bind port {port}: {other} has it"),
            format!("{name} cannot bind port {port}"),
        ]),
        place: Span::from(&front.line),
        evidence: format!("process {}, {other}, listens on port {port}", process.pid),
        steps,
    }
}
