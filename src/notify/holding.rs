//! Which addresses this node no longer holds.

use std::io;
use std::net::IpAddr;

use crate::probe::listeners::is_local;
use crate::probe::netlink::{NetlinkRequest, attribute, field};

/// The size of `struct ifaddrmsg`.
const HEADER: usize = 8;

/// Those of `vips` that no interface has, and that no route delivers to this node.
///
/// The routes alone would miss an address in a VRF, or one that IPv6 is still testing.
pub(super) fn lost(vips: &[IpAddr]) -> io::Result<Vec<IpAddr>> {
    // Having no route at all is an error, which also means that the address is not local.
    let mut lost = vips.to_vec();
    lost.retain(|&vip| !is_local(vip).unwrap_or(false));
    let question = NetlinkRequest {
        protocol: None,
        kind: libc::RTM_GETADDR,
        dump: true,
        payload: &[0; HEADER],
    };
    question.ask(&mut |message| lost.retain(|&vip| Some(vip) != address(message)))?;
    Ok(lost)
}

fn address(message: &[u8]) -> Option<IpAddr> {
    let attributes = message.get(HEADER..)?;
    let octets = attribute(attributes, libc::IFA_LOCAL)
        .or_else(|| attribute(attributes, libc::IFA_ADDRESS))?;
    match i32::from(*message.first()?) {
        libc::AF_INET => field::<4>(octets, 0).map(IpAddr::from),
        libc::AF_INET6 => field::<16>(octets, 0).map(IpAddr::from),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_is_not_here_is_lost() {
        let vips = ["127.0.0.1", "127.0.0.9", "203.0.113.77", "2001:db8::77"];
        let vips = vips.map(|vip| vip.parse().unwrap());
        assert_eq!(lost(&vips).unwrap(), vips[2..]);
    }
}
