//! An open connection on which nothing waits past the deadline.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::Instant;

use rustls::{ClientConnection, Stream};

use super::trace::Tracer;
use crate::sys::fd::{self, Ready};

/// How much of a reply's start is kept, to show what answered if it is not HTTP.
const OPENING: usize = 48;

pub(crate) type Callback = Box<dyn FnOnce() + Send + Sync>;

/// A non-blocking stream that behaves as a blocking one until its deadline.
pub(crate) struct TimedStream {
    stream: TcpStream,
    pub(crate) deadline: Instant,
    alarm: Option<(Instant, Callback)>,
}

impl TimedStream {
    pub(crate) fn new(stream: TcpStream, deadline: Instant) -> Self {
        Self {
            stream,
            deadline,
            alarm: None,
        }
    }

    /// Runs `callback` if a read is still waiting at `time`.
    pub(crate) fn call_at(&mut self, time: Instant, callback: Callback) {
        self.alarm = Some((time, callback));
    }

    fn wait_to_read(&mut self) -> io::Result<()> {
        if let Some((time, _)) = &self.alarm
            && fd::wait(self.stream.as_fd(), Ready::Read, *time).is_ok()
        {
            return Ok(());
        }
        if let Some((_, callback)) = self.alarm.take() {
            callback();
        }
        fd::wait(self.stream.as_fd(), Ready::Read, self.deadline)
    }
}

impl Read for TimedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.wait_to_read()?;
            match self.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}

impl Write for TimedStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        loop {
            match self.stream.write_vectored(slices) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    fd::wait(self.stream.as_fd(), Ready::Write, self.deadline)?;
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The socket with its TLS session, if any, ready for HTTP.
pub(crate) struct Wire {
    pub(crate) socket: TimedStream,
    pub(crate) session: Option<Box<ClientConnection>>,
    pub(crate) tracer: Tracer,
}

impl Wire {
    pub(crate) fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(session) = &mut self.session else {
            return self.socket.write_all(bytes);
        };
        session.writer().write_all(bytes)?;
        let sent = Stream::new(&mut **session, &mut self.socket).flush();
        // Under TLS 1.3 a server that rejects our certificate has by now sent its alert and hung
        // up. The alert says more than the broken pipe.
        if sent
            .as_ref()
            .is_err_and(|error| error.kind() != ErrorKind::TimedOut)
            && session.read_tls(&mut self.socket).is_ok()
            && let Err(alert) = session.process_new_packets()
        {
            return Err(io::Error::new(ErrorKind::InvalidData, alert));
        }
        sent
    }

    /// Reads some of the reply; zero bytes at its end.
    pub(crate) fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = match &mut self.session {
            Some(session) => Stream::new(&mut **session, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        };
        let count = match result {
            // Many servers skip close_notify. HTTP's own framing shows whether anything is missing.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => 0,
            result => result?,
        };
        let mut trace = self.tracer.edit();
        let wanted = OPENING.saturating_sub(trace.received).min(count);
        trace.opening.extend_from_slice(&buffer[..wanted]);
        trace.received += count;
        Ok(count)
    }
}
