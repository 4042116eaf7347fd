//! Reading the kernel's tables through netlink. Only the firewall's need privilege.

use std::io;
use std::net::IpAddr;

use rustix::net::Protocol;

use crate::probe::netlink::{NetlinkRequest, attribute, field};

/// A table is cut off here. Only a router with the Internet's routes has more entries.
const MAX_ENTRIES: usize = 200_000;

/// One of the kernel's tables.
#[derive(Debug, Clone, Copy)]
pub(super) struct Table {
    protocol: Option<Protocol>,
    request: u16,
    /// The size of the fixed part of an entry, which its attributes follow.
    fixed: usize,
}

pub(super) const LINKS: Table = Table::new(libc::RTM_GETLINK, 16);
pub(super) const ADDRESSES: Table = Table::new(libc::RTM_GETADDR, 8);
pub(super) const ROUTES: Table = Table::new(libc::RTM_GETROUTE, 12);
pub(super) const NEIGHBOURS: Table = Table::new(libc::RTM_GETNEIGH, 12);
pub(super) const CHAINS: Table = Table {
    protocol: Some(rustix::net::netlink::NETFILTER),
    request: (libc::NFNL_SUBSYS_NFTABLES << 8 | libc::NFT_MSG_GETCHAIN) as u16,
    fixed: 4,
};

/// An entry of a table.
pub(super) struct TableEntry<'a> {
    fixed: &'a [u8],
    attributes: &'a [u8],
}

impl Table {
    const fn new(request: u16, fixed: usize) -> Self {
        Self {
            protocol: None,
            request,
            fixed,
        }
    }

    /// The entries for which `parse` gives something.
    pub(super) fn read<T>(self, parse: impl Fn(&TableEntry) -> Option<T>) -> io::Result<Vec<T>> {
        self.ask(&vec![0; self.fixed], true, parse)
    }

    /// The same for the entries that a request picks: all of them for a `dump`, or else one.
    pub(super) fn ask<T>(
        self,
        payload: &[u8],
        dump: bool,
        parse: impl Fn(&TableEntry) -> Option<T>,
    ) -> io::Result<Vec<T>> {
        let question = NetlinkRequest {
            protocol: self.protocol,
            kind: self.request,
            dump,
            payload,
        };
        let mut entries = Vec::new();
        question.ask(&mut |body| {
            let entry = TableEntry::new(body, self.fixed).filter(|_| entries.len() < MAX_ENTRIES);
            entries.extend(entry.and_then(|entry| parse(&entry)));
        })?;
        Ok(entries)
    }
}

impl<'a> TableEntry<'a> {
    /// Splits a message whose fixed part has this size.
    pub(super) fn new(message: &'a [u8], fixed: usize) -> Option<Self> {
        let (fixed, attributes) = message.split_at_checked(fixed)?;
        Some(Self { fixed, attributes })
    }

    /// A byte of the fixed part.
    pub(super) fn byte(&self, offset: usize) -> Option<u8> {
        self.fixed.get(offset).copied()
    }

    /// A 16-bit number of the fixed part.
    pub(super) fn short(&self, offset: usize) -> Option<u16> {
        field(self.fixed, offset).map(u16::from_ne_bytes)
    }

    /// A 32-bit number of the fixed part.
    pub(super) fn word(&self, offset: usize) -> Option<u32> {
        field(self.fixed, offset).map(u32::from_ne_bytes)
    }

    pub(super) fn attribute(&self, kind: u16) -> Option<&[u8]> {
        attribute(self.attributes, kind)
    }

    /// The attributes inside an attribute.
    pub(super) fn nested(&self, kind: u16) -> Option<TableEntry<'_>> {
        TableEntry::new(self.attribute(kind)?, 0)
    }

    pub(super) fn number(&self, kind: u16) -> Option<u32> {
        field(self.attribute(kind)?, 0).map(u32::from_ne_bytes)
    }

    pub(super) fn text(&self, kind: u16) -> Option<String> {
        let text = String::from_utf8_lossy(self.attribute(kind)?);
        Some(text.trim_end_matches('\0').to_owned())
    }

    pub(super) fn address(&self, kind: u16) -> Option<IpAddr> {
        let bytes = self.attribute(kind)?;
        match bytes.len() {
            4 => field::<4>(bytes, 0).map(IpAddr::from),
            _ => <[u8; 16]>::try_from(bytes).ok().map(IpAddr::from),
        }
    }
}

/// The attributes of a request.
pub(super) struct Attributes(pub(super) Vec<u8>);

impl Attributes {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub(super) fn big_endian(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub(super) fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), &[0]].concat())
    }

    pub(super) fn nested(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | libc::NLA_F_NESTED as u16, &inner.0)
    }
}
