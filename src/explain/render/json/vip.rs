//! The member `vips`.

use serde_json::Value;

use crate::explain::facts::Facts;
use crate::format::json::object;

pub(super) fn vips(facts: &Facts) -> Value {
    let mut vips = Vec::new();
    for instance in facts.config().iter().flat_map(|config| &config.instances) {
        for address in &instance.addresses {
            let held_here = facts.network.holds(instance, address.ip);
            let seen_on = match held_here {
                Some(false) => facts.network.last_seen_on(address.ip),
                _ => None,
            };
            vips.push(object(vec![
                ("instance", instance.name.as_str().into()),
                ("address", address.ip.to_string().into()),
                ("held_here", held_here.into()),
                ("seen_on", seen_on.map(|other| other.to_string()).into()),
            ]));
        }
    }
    vips.into()
}
