//! The report in Prometheus's text format.

use super::mask::{Author, Masker};
use super::vrrp::{Whereabouts, whereabouts};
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
    let causes = report.judgement.found.iter();
    let findings = causes.flat_map(Finding::with_effects);
    let keys = findings.map(|each| [("id", each.kind.id), ("severity", each.severity.name())]);
    for key in keys.clone() {
        page.sample(&key, &keys.clone().filter(|other| *other == key).count());
    }

    if let Some(facts) = report.facts {
        holders(&mut page, facts, &report.masker);
        certificates(&mut page, facts, &report.masker);
    }
    let help = "When `apicheck explain` last ran.";
    page.gauge("explain_last_run_timestamp_seconds", help);
    page.sample(&[], &report.time);
    page.finish()
}

fn holders(page: &mut Page, facts: &Facts, masker: &Masker) {
    let vips = whereabouts(facts);
    let sample = |page: &mut Page, vip: &Whereabouts, holder: Option<&str>, value: usize| {
        let instance = masker.clean_lines(vip.instance, Author::Report);
        let ip = masker.clean_lines(&vip.ip.to_string(), Author::Report);
        let mut labels = vec![("vrrp_instance", &*instance), ("vip", &ip)];
        labels.extend(holder.map(|name| ("holder", name)));
        page.sample(&labels, &value);
    };
    let help = "1 for each host that holds the VIP. This node is `self`.";
    page.gauge("explain_vip_holder", help);
    for vip in &vips {
        for holder in vip.holders("self") {
            sample(page, vip, Some(&holder), 1);
        }
    }
    let help = "The number of hosts that were seen to hold the VIP.";
    page.gauge("explain_vip_holders", help);
    // Without listening, other holders are unknown.
    for vip in vips.iter().filter(|vip| vip.heard.is_some()) {
        sample(page, vip, None, vip.holders("self").len());
    }
}

fn certificates(page: &mut Page, facts: &Facts, masker: &Masker) {
    let help = "When each certificate that was seen expires.";
    page.gauge("explain_certificate_expiry_timestamp_seconds", help);
    let mut certificates: Vec<_> = facts.service.certificates.iter().collect();
    // Certificates with one name share a series, which shows the first to expire.
    certificates.sort_by_key(|seen| seen.not_after);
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
