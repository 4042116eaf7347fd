//! The report in Prometheus's text format. It is a view of the JSON document, so it is masked too.

use serde_json::Value;

use super::{Report, json};
use crate::report::metrics::Page;

pub(crate) fn render(report: &Report) -> String {
    let document = json::masked(report);
    let list = |name: &str| document[name].as_array().into_iter().flatten();
    let mut page = Page::new(None);

    page.gauge(
        "explain_verdict",
        "1 for the verdict of the last run, and 0 for the others.",
    );
    for verdict in ["sound", "faulty", "unproven"] {
        page.sample(
            &[("verdict", verdict)],
            &u8::from(document["verdict"] == verdict),
        );
    }
    page.gauge(
        "explain_finding",
        "The number of findings with this id and severity.",
    );
    for finding in list("findings") {
        let key = |finding| ["id", "severity"].map(|name| (name, text(finding, name)));
        let alike = list("findings").filter(|other| key(other) == key(finding));
        page.sample(&key(finding), &alike.count());
    }

    let labels = |vip| {
        [
            ("vrrp_instance", text(vip, "instance")),
            ("vip", text(vip, "address")),
        ]
    };
    page.gauge(
        "explain_vip_holder",
        "1 for each host that holds the VIP. This node is `self`.",
    );
    for vip in list("vips") {
        let [instance, address] = labels(vip);
        for holder in holders(vip) {
            page.sample(&[instance, address, ("holder", holder)], &1);
        }
    }
    page.gauge(
        "explain_vip_holders",
        "The number of hosts that were seen to hold the VIP.",
    );
    // Without listening, other holders are unknown.
    for vip in list("vips").filter(|_| !document["adverts"].is_null()) {
        page.sample(&labels(vip), &holders(vip).len());
    }

    page.gauge(
        "explain_certificate_expiry_timestamp_seconds",
        "When each certificate that was seen expires.",
    );
    let mut certificates: Vec<_> = list("certificates").collect();
    // Certificates with one name share a series, which shows the first to expire.
    certificates.sort_by_key(|certificate| certificate["not_after"].as_u64());
    for certificate in certificates {
        let labels = ["source", "subject"].map(|name| (name, text(certificate, name)));
        page.sample(&labels, &certificate["not_after"]);
    }
    page.gauge(
        "explain_last_run_timestamp_seconds",
        "When `apicheck explain` last ran.",
    );
    page.sample(&[], &report.heading.time);
    page.finish()
}

fn holders(vip: &Value) -> Vec<&str> {
    let here = (vip["held_here"] == true).then_some("self");
    let others = vip["other_holders"].as_array().into_iter().flatten();
    let others = others.filter_map(|other| other["address"].as_str().or(other["mac"].as_str()));
    here.into_iter().chain(others).collect()
}

fn text<'a>(object: &'a Value, member: &str) -> &'a str {
    object[member].as_str().unwrap_or_default()
}
