//! The course of one row: fault, finding, fix, recovery.

use std::thread;
use std::time::{Duration, Instant};

use apicheck_support::{Finding, Report, Severity, Step};

use super::exposure::Exposure;
use super::{Fault, Scene};

/// Far above what a starved machine needs. It only bounds how long a failure takes.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn prove(wanted: &str, fault: &Fault) {
    let scene = (fault.set_up)();
    if fault.is_outage {
        scene
            .node()
            .wait_for("the VIP to break", || !scene.vip_works());
    }

    let is_named = |report: &Report| report.findings.iter().any(|finding| finding.is(wanted));
    let before = explain_until(&scene, &format!("to find {wanted}"), |report| {
        let hides_outage = fault.is_outage && report.exit == 0;
        assert!(!hides_outage, "sound while the client fails:\n{report}");
        is_named(report)
    });
    let finding = with_fix(&before, before.find(wanted));
    assert_printed(finding, &scene.explain(&[]).stdout);
    if fault.is_outage {
        assert_eq!(before.exit, 65, "the VIP is broken:\n{before}");
        assert!(!scene.vip_works(), "the VIP came back with no fix");
    }

    let exposure = scene.is_live().then(|| Exposure::of(scene.node()));
    follow(finding, &scene);
    if let (Some(exposure), None) = (exposure, &scene.by_hand) {
        let excesses = exposure.excesses(&Exposure::of(scene.node()));
        assert!(excesses.is_empty(), "too wide: {excesses:#?}\n{finding}");
    }
    if fault.is_outage {
        scene
            .node()
            .wait_for("the VIP to work", || scene.vip_works());
    }
    for hook in &scene.afterwards {
        hook(&scene);
    }
    let after = explain_until(&scene, "to lose the finding and gain no error", |after| {
        !is_named(after) && !is_worse(&before, after)
    });
    if fault.is_outage && after.exit != 0 {
        explain_until(&scene, "to be sound", |report| report.exit == 0);
    }
}

/// The finding itself, or the nearest cause above it that has the fix.
fn with_fix<'a>(report: &'a Report, mut finding: &'a Finding) -> &'a Finding {
    while let (None, Some(cause)) = (&finding.fix, finding.caused_by) {
        finding = &report.findings[cause];
    }
    finding
}

/// Whether a fix brought an error, or left out the reload that it needs.
fn is_worse(before: &Report, after: &Report) -> bool {
    let known = before.ids_of(Severity::Error);
    let needs_reload =
        |report: &Report| report.ids_of(Severity::Warning).contains(&"reload-needed");
    let has_new_error = after
        .ids_of(Severity::Error)
        .iter()
        .any(|id| !known.contains(id));
    has_new_error || (needs_reload(after) && !needs_reload(before))
}

fn follow(finding: &Finding, scene: &Scene) {
    if let Some(by_hand) = &scene.by_hand {
        assert!(finding.fix().contains(&by_hand.words), "{finding}");
        return (by_hand.act)(scene);
    }
    let steps = finding.way(scene.way);
    assert!(
        steps.iter().any(Step::acts),
        "nothing to paste in {finding}"
    );
    for host in scene.hosts(finding.fix()) {
        for step in steps {
            match step {
                // The lab has no units, so a reload is printed with a process id, which is one node's.
                Step::Run { text } if scene.is_for_every_node && text.starts_with("kill -HUP ") => {
                    host.paste("systemctl reload keepalived");
                }
                Step::Text { .. } => panic!("nothing says where to put the text of {finding}"),
                _ => step.follow(host),
            }
        }
    }
}

/// Asserts that the text report has the same steps, in order, with each line to paste whole.
fn assert_printed(finding: &Finding, printed: &str) {
    let mut rest = printed;
    let mut expect = |piece: &str| match rest.split_once(piece) {
        Some((_, after)) => rest = after,
        None => panic!("the text lacks {piece:?} of {finding}\n{printed}"),
    };
    expect(&finding.id);
    let mut deleted_last = None;
    for step in &finding.fix_steps {
        let deleted_below = deleted_last.take();
        match step {
            Step::Words { .. } | Step::Or { .. } => {}
            Step::Text { text } | Step::Run { text } => {
                text.lines().for_each(|line| expect(&format!("{line}\n")));
            }
            Step::Replace { file, line, text } | Step::Insert { file, line, text } => {
                expect(file);
                if *line > 0 {
                    expect(&format!(":{line}"));
                }
                text.lines().for_each(|line| expect(&format!("{line}\n")));
            }
            Step::Delete { file, line } => {
                // Neighbouring lines are printed as one range, which ends with the first to go.
                if deleted_below != Some(line + 1) {
                    expect(&line.to_string());
                    expect(file);
                }
                deleted_last = Some(*line);
            }
        }
    }
}

/// Runs `explain` until its report is as wanted. Files alone get one run.
fn explain_until(scene: &Scene, what: &str, is_wanted: impl Fn(&Report) -> bool) -> Report {
    let start = Instant::now();
    loop {
        let report = scene.explain(&["--json"]).report();
        if is_wanted(&report) {
            return report;
        }
        let may_change = scene.is_live() && start.elapsed() < PATIENCE;
        assert!(may_change, "explain was {what}, and says:\n{report}");
        thread::sleep(Duration::from_secs(1));
    }
}
