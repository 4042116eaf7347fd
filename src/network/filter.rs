//! The socket filter that keeps a busy node's other traffic in the kernel.

use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

use super::advert::{AH, IPV6_HEADER, VRRP};
use super::neighbour::{
    ETHERTYPE_ARP, ETHERTYPE_IPV4, ETHERTYPE_IPV6, ICMPV6, NEIGHBOUR_ADVERTISEMENT,
};
use crate::sys::packet::Instruction;

/// Enough for an advert with 255 IPv6 addresses.
pub(super) const MAX_PACKET: usize = 4352;

// Offsets at which the kernel offers facts about the frame instead of its bytes.
const ETHERTYPE: u32 = libc::SKF_AD_OFF.cast_unsigned();
const VLAN_TAG: u32 = ETHERTYPE + libc::SKF_AD_VLAN_TAG.cast_unsigned();
const VLAN_TAG_PRESENT: u32 = ETHERTYPE + libc::SKF_AD_VLAN_TAG_PRESENT.cast_unsigned();

/// Passes VRRP, ARP and neighbour advertisements. Offsets count from the IP header.
///
/// A frame with a VLAN's tag belongs to another segment, where the same router id is no collision.
/// A jump says how many instructions to skip if its test holds, and how many if not.
pub(super) const PROGRAM: [Instruction; 20] = [
    /*  0 */ load(BPF_W, VLAN_TAG_PRESENT),
    /*  1 */ jump(BPF_JEQ, 0, 2, 0),
    /*  2 */ load(BPF_W, VLAN_TAG),
    /*  3 */ jump(BPF_JSET, 0x0fff, 15, 0),
    /*  4 */ load(BPF_W, ETHERTYPE),
    /*  5 */ jump(BPF_JEQ, ETHERTYPE_ARP as u32, 12, 0),
    /*  6 */ jump(BPF_JEQ, ETHERTYPE_IPV4 as u32, 0, 5),
    /*  7 */ load(BPF_B, 9),
    /*  8 */ jump(BPF_JEQ, VRRP as u32, 9, 0),
    /*  9 */ jump(BPF_JEQ, AH as u32, 0, 9),
    /* 10 */ load(BPF_B, 20),
    /* 11 */ jump(BPF_JEQ, VRRP as u32, 6, 7),
    /* 12 */ jump(BPF_JEQ, ETHERTYPE_IPV6 as u32, 0, 6),
    /* 13 */ load(BPF_B, 6),
    /* 14 */ jump(BPF_JEQ, VRRP as u32, 3, 0),
    /* 15 */ jump(BPF_JEQ, ICMPV6 as u32, 0, 3),
    /* 16 */ load(BPF_B, IPV6_HEADER as u32),
    /* 17 */ jump(BPF_JEQ, NEIGHBOUR_ADVERTISEMENT as u32, 0, 1),
    /* 18 */ keep(MAX_PACKET as u32),
    /* 19 */ keep(0),
];

pub(super) const fn load(size: u32, offset: u32) -> Instruction {
    instruction(BPF_LD | size | BPF_ABS, offset, 0, 0)
}

pub(super) const fn jump(test: u32, value: u32, if_so: u8, if_not: u8) -> Instruction {
    instruction(BPF_JMP | test, value, if_so, if_not)
}

pub(super) const fn keep(bytes: u32) -> Instruction {
    instruction(BPF_RET, bytes, 0, 0)
}

pub(super) const fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> Instruction {
    let code = code as u16;
    Instruction { code, jt, jf, k }
}
