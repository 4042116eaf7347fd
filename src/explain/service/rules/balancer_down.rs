//! A local balancer that is dead, cannot bind, or has a config that it rejects.

use super::balancer_shared::{load_balancer, outage};
use super::complaints;
use super::endpoints::is_apiservers_port;
use super::port_taken::{BALANCER_PORT, moved_off, stop_program};
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Span, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::service::observe::balancer::{BalancerFacts, Port, nonlocal_bind};
use crate::format::output::script_output;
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

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(balancer) = facts.balancer() else {
        return;
    };
    let (name, unknown) = (balancer.service.name, balancer.service.unknown_line());
    if let Some(line) = unknown.filter(|_| balancer.backends.is_empty()) {
        let why = format!("{line} could not be understood");
        findings.skip(format!("the servers behind {name}"), why);
    }
    // Each is a reason why it cannot start, with the steps that remove it.
    let blockers = [
        rejected(balancer),
        unbindable(facts, balancer),
        taken(facts, balancer),
    ];
    let blockers = blockers.into_iter().flatten();
    match &balancer.running {
        _ if balancer.is_listening() => {
            let note = format!("{name} runs now, and may not survive a restart");
            findings.extend(blockers.map(|blocker| blocker.harm(Harm::Later).evidence(&note)));
        }
        Some(running) if balancer.is_frozen() => findings.add(frozen(facts, name, &running.frozen)),
        _ => findings.add(down(facts, balancer, blockers.collect())),
    }
}

fn frozen(facts: &Facts, name: &str, pids: &[u32]) -> Finding {
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    let thaw = format!("kill -CONT {}", pids.join(" "));
    outage(BALANCER_DOWN, facts, format!("{name} is frozen"))
        .breaks([Thing::Balancer])
        .evidence(format!("a signal has stopped process {}", pids.join(", ")))
        .fix(Fix::new().say("let it continue:").run(thaw))
}

fn down(facts: &Facts, balancer: &BalancerFacts, blockers: Vec<Finding>) -> Finding {
    let (name, port) = (balancer.service.name, balancer.front.port);
    let file = balancer.config.file.display();
    let (headline, state) = match balancer.running.as_ref().map(|it| it.oldest.pid) {
        Some(pid) => (
            format!("{name} does not listen on port {port}"),
            format!("process {pid} runs, and has not bound what {file} names"),
        ),
        None => (format!("{name} is not running"), not_running(balancer)),
    };
    let mut finding = outage(BALANCER_DOWN, facts, headline).fix(Fix::new());
    for blocker in blockers {
        if finding.place.is_none() {
            (finding.message, finding.place) = (blocker.message, blocker.place);
        }
        let steps = blocker.fix.unwrap_or_default();
        finding = finding.evidence_from(blocker.evidence).then(steps);
    }
    finding
        .breaks([Thing::Balancer])
        .evidence(state)
        .evidence_from(complaints::of_balancer(balancer))
        .then(load_balancer(balancer))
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

fn rejected(balancer: &BalancerFacts) -> Option<Finding> {
    let (service, rejection) = (&balancer.service, balancer.rejection.as_ref()?);
    let (line, typo) = (rejection.line.as_ref(), rejection.typo.as_ref());
    let typo = typo.and_then(|typo| Some((line?.find(&typo.written)?, &typo.meant)));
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
    let headline = format!("{} rejects its config", service.name);
    let finding = BALANCER_DOWN.warning(Subject::Balancer, headline);
    let finding = finding.at(place.unwrap_or_else(|| Span::file(&balancer.config.file)));
    Some(
        finding
            .evidence(format!("it says:\n> {complaint}"))
            .fix(steps),
    )
}

fn unbindable(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let (name, listener) = (balancer.service.name, balancer.unbindable.as_ref()?);
    let (vip, sysctl) = (listener.address?, facts.network.command("sysctl"));
    let setting = nonlocal_bind(vip);
    let keep = format!("echo {setting}=1 >>/etc/sysctl.d/99-nonlocal-bind.conf");
    let fix = Fix::new().say("on every node, allow it, now and at each boot:");
    let fix = fix.run(keep).run(format!("{sysctl} -w {setting}=1"));
    let headline = format!("{name} can bind the VIP only while this node holds it");
    let evidence = format!("{setting} is 0, so only the holder may bind {vip}");
    let finding = BALANCER_DOWN.warning(Subject::Balancer, headline);
    Some(finding.at(&listener.line).evidence(evidence).fix(fix))
}

fn taken(facts: &Facts, balancer: &BalancerFacts) -> Option<Finding> {
    let Port::Other(taken) = &balancer.port else {
        return None;
    };
    let (name, other, pid) = (
        balancer.service.name,
        &taken.process.name,
        taken.process.pid,
    );
    let (line, port) = (&balancer.front.line, balancer.front.port);
    // k3s and MicroK8s run the apiserver inside a process of another name.
    let is_apiserver = other == "kube-apiserver" || is_apiservers_port(facts, port);
    let fix = match moved_off(&balancer.config, line, port) {
        Some(moved) if is_apiserver => Fix::new()
            .say(format!("move {name} to port {BALANCER_PORT}. Clients reach it once their kubeconfigs name that port"))
            .replace(line, &moved),
        _ if is_apiserver => Fix::new().say(format!("give {name} another port")),
        _ => stop_program(taken),
    };
    let short = format!("{name} cannot bind port {port}");
    let headline = fit([format!("{short}: {other} has it"), short]);
    let evidence = format!("process {pid}, {other}, listens on port {port}");
    let finding = BALANCER_DOWN.warning(Subject::Balancer, headline);
    Some(finding.at(line).evidence(evidence).fix(fix))
}
