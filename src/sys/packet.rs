//! Packet sockets: their addresses and filters.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, mem, ptr};

/// One instruction of a classic BPF program.
pub(crate) type Instruction = libc::sock_filter;

const ADDRESS_SIZE: libc::socklen_t = mem::size_of::<libc::sockaddr_ll>() as libc::socklen_t;

/// What the kernel says about a frame whose link-layer header it has removed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Frame {
    pub(crate) length: usize,
    pub(crate) ethertype: u16,
    /// The interface's index.
    pub(crate) link: u32,
    pub(crate) is_outgoing: bool,
    /// Whether it was sent to another hardware address than the interface's.
    pub(crate) is_for_another: bool,
    /// The sender's hardware address, on links that have Ethernet's.
    pub(crate) sender: Option<[u8; 6]>,
}

/// Has the kernel drop every packet for which `program` returns 0.
pub(crate) fn attach_filter(socket: BorrowedFd<'_>, program: &[Instruction]) -> io::Result<()> {
    let program = libc::sock_fprog {
        len: u16::try_from(program.len()).map_err(io::Error::other)?,
        filter: program.as_ptr().cast_mut(),
    };
    // SAFETY: the option is a sock_fprog, and the kernel only reads and copies the `len`
    // instructions that it points to.
    unsafe { set_option(socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program) }
}

/// Lets a socket use a source address that this node does not have.
pub(crate) fn allow_any_source(socket: BorrowedFd<'_>, is_ipv6: bool) -> io::Result<()> {
    let (level, name) = if is_ipv6 {
        (libc::SOL_IPV6, libc::IPV6_TRANSPARENT)
    } else {
        (libc::SOL_IP, libc::IP_TRANSPARENT)
    };
    // SAFETY: both options are an int.
    unsafe { set_option::<libc::c_int>(socket, level, name, &1) }
}

/// # Safety
///
/// `value` must be of the type that the option has, and any pointer in it must be valid.
unsafe fn set_option<T>(
    socket: BorrowedFd<'_>,
    level: i32,
    name: i32,
    value: &T,
) -> io::Result<()> {
    let (fd, size) = (socket.as_raw_fd(), mem::size_of::<T>() as libc::socklen_t);
    // SAFETY: `value` is valid for reads of `size` bytes.
    let result = unsafe { libc::setsockopt(fd, level, name, ptr::from_ref(value).cast(), size) };
    checked(result as isize).map(drop)
}

/// How many frames found the socket's buffer full, since this was last asked.
pub(crate) fn dropped(socket: BorrowedFd<'_>) -> io::Result<u32> {
    let (mut counts, mut size) = ([0_u32; 2], 8);
    let (fd, place) = (socket.as_raw_fd(), counts.as_mut_ptr().cast());
    // SAFETY: `place` is valid for writes of `size` bytes, which is a `struct tpacket_stats`.
    let result = unsafe {
        libc::getsockopt(
            fd,
            libc::SOL_PACKET,
            libc::PACKET_STATISTICS,
            place,
            &mut size,
        )
    };
    checked(result as isize).map(|_| counts[1])
}

/// Starts receiving the frames that one interface sends and receives, or all do for 0.
pub(crate) fn bind(socket: BorrowedFd<'_>, interface: u32) -> io::Result<()> {
    let address = link_address(interface, libc::ETH_P_ALL as u16, [0; 6]);
    let address = ptr::from_ref(&address).cast();
    // SAFETY: `address` points to a sockaddr_ll of the stated size.
    checked(unsafe { libc::bind(socket.as_raw_fd(), address, ADDRESS_SIZE) } as isize).map(drop)
}

/// Sends `payload` in one frame from the interface's own hardware address.
pub(crate) fn send(
    socket: BorrowedFd<'_>,
    interface: u32,
    ethertype: u16,
    to: [u8; 6],
    payload: &[u8],
) -> io::Result<()> {
    let address = link_address(interface, ethertype, to);
    // SAFETY: both pointers are valid for the lengths that go with them.
    let sent = unsafe {
        libc::sendto(
            socket.as_raw_fd(),
            payload.as_ptr().cast(),
            payload.len(),
            0,
            ptr::from_ref(&address).cast(),
            ADDRESS_SIZE,
        )
    };
    checked(sent).map(drop)
}

/// Reads one frame's payload into `buffer`, cutting it short if need be.
pub(crate) fn receive(socket: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<Frame> {
    let mut address = link_address(0, 0, [0; 6]);
    let mut size = ADDRESS_SIZE;
    // SAFETY: both pointers are valid for writes of the lengths that go with them.
    let length = checked(unsafe {
        libc::recvfrom(
            socket.as_raw_fd(),
            buffer.as_mut_ptr().cast(),
            buffer.len(),
            0,
            ptr::from_mut(&mut address).cast(),
            &mut size,
        )
    })?;
    let hardware = address.sll_addr.get(..usize::from(address.sll_halen));
    Ok(Frame {
        length,
        ethertype: u16::from_be(address.sll_protocol),
        link: address.sll_ifindex.cast_unsigned(),
        is_for_another: address.sll_pkttype == libc::PACKET_OTHERHOST,
        is_outgoing: address.sll_pkttype == libc::PACKET_OUTGOING,
        sender: hardware.and_then(|bytes| bytes.try_into().ok()),
    })
}

fn link_address(interface: u32, ethertype: u16, hardware: [u8; 6]) -> libc::sockaddr_ll {
    let mut padded = [0; 8];
    padded[..6].copy_from_slice(&hardware);
    libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: ethertype.to_be(),
        sll_ifindex: interface.cast_signed(),
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 6,
        sll_addr: padded,
    }
}

fn checked(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
