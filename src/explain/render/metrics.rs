//! The report in Prometheus's text format.

use super::mask::Author;
use super::vrrp::whereabouts;
use super::{Report, Verdict};
use crate::explain::facts::Facts;
use crate::explain::findings::Finding;
use crate::report::metrics::Page;

pub(crate) fn render(report: &Report) -> String {
    let mut page = Page::new(None);
    let help = "1 for the verdict of the last run, and 0 for the others.";
    page.gauge("explain_verdict", help);
    for verdict in [Verdict::Sound, Verdict::Faulty, Verdict::Unproven] {
        let is_it = verdict == report.verdict();
        page.sample(&[("verdict", verdict.name())], &u8::from(is_it));
    }

    let help = "The number of findings with this id and severity.";
    page.gauge("explain_finding", help);
    let findings = report
        .judgement
        .found
        .iter()
        .flat_map(Finding::with_effects);
    let keys = findings.map(|each| [("id", each.kind.id), ("severity", each.severity.name())]);
    for key in keys.clone() {
        page.sample(&key, &keys.clone().filter(|other| *other == key).count());
    }

    if let Some(facts) = report.facts {
        holders(&mut page, facts, report);
        certificates(&mut page, facts, report);
    }
    let help = "When `apicheck explain` last ran.";
    page.gauge("explain_last_run_timestamp_seconds", help);
    page.sample(&[], &report.time);
    page.finish()
}

fn holders(page: &mut Page, facts: &Facts, report: &Report) {
    let help = "1 for each host that holds the VIP. This node is `self`.";
    page.gauge("explain_vip_holder", help);
    let mut counts = Vec::new();
    for vip in facts
        .instances()
        .iter()
        .flat_map(|it| whereabouts(facts, it))
    {
        let [instance, ip] = [vip.instance, &vip.ip.to_string()]
            .map(|label| report.masker.clean_lines(label, Author::Report));
        let holders = vip.holders("self");
        for holder in &holders {
            let labels = [
                ("vrrp_instance", &*instance),
                ("vip", &ip),
                ("holder", holder),
            ];
            page.sample(&labels, &1);
        }
        // Without listening, other holders are unknown.
        counts.extend(vip.heard.map(|_| (instance, ip, holders.len())));
    }
    let help = "The number of hosts that were seen to hold the VIP.";
    page.gauge("explain_vip_holders", help);
    for (instance, ip, count) in counts {
        page.sample(&[("vrrp_instance", &instance), ("vip", &ip)], &count);
    }
}

fn certificates(page: &mut Page, facts: &Facts, report: &Report) {
    let help = "When each certificate that was seen expires.";
    page.gauge("explain_certificate_expiry_timestamp_seconds", help);
    let mut certificates: Vec<_> = facts.service.certificates.iter().collect();
    // Certificates with one name share a series, which shows the first to expire.
    certificates.sort_by_key(|seen| seen.not_after);
    let masker = &report.masker;
    for seen in certificates {
        let source = masker.clean_lines(&seen.place.to_string(), Author::Quotation);
        let subject = masker.clean_lines(&seen.subject, Author::Report);
        let labels = [("source", &*source), ("subject", &subject)];
        page.sample(&labels, &seen.not_after);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::vrrp::observe::wire::tests::{CONFIG, heard, node_that_hears, packet};

    #[test]
    fn holders_are_counted_only_for_an_instance_that_was_listened_to() {
        let other = CONFIG.replace("api", "web").replace(".100", ".101");
        let mut facts = node_that_hears(CONFIG, &[11, 100], &heard(packet(12, 1)));
        facts.node.config = Facts::with_config(&format!("{CONFIG}{other}")).node.config;
        let metrics = render(&Report::new(Some(&facts), Default::default()));
        let vip = r#"{vrrp_instance="api",vip="192.0.2.100""#;
        for series in [
            format!("_holder{vip},holder=\"self\"}} 1\n"),
            format!("_holder{vip},holder=\"192.0.2.12\"}} 1\n"),
            format!("_holders{vip}}} 2\n"),
        ] {
            assert!(metrics.contains(&series), "no {series} in {metrics}");
        }
        assert!(!metrics.contains("web"), "{metrics}");
    }
}
