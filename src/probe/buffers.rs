//! ureq's buffers, grown as the reply arrives.
//!
//! Its own zero the whole limit a byte at a time, which is a sixth of the instructions of a run.

use ureq::unversioned::transport::Buffers;

/// The least room offered to a read.
const STEP: usize = 2048;

pub(super) struct Growing {
    output: Vec<u8>,
    input: Vec<u8>,
    /// The part of `input` that has arrived and is not yet consumed.
    start: usize,
    end: usize,
    /// The most unconsumed input; past it there is no room, which reads as the end.
    limit: usize,
    progressed: bool,
}

impl Growing {
    pub(super) fn new(limit: usize, output: usize) -> Self {
        Self {
            output: vec![0; output],
            input: Vec::new(),
            start: 0,
            end: 0,
            limit,
            progressed: false,
        }
    }

    fn make_room(&mut self) {
        self.input.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let wanted = self.limit.min(self.end * 2 + STEP);
        self.input.resize(wanted.max(self.input.len()), 0);
    }
}

impl Buffers for Growing {
    fn output(&mut self) -> &mut [u8] {
        &mut self.output
    }

    fn input(&self) -> &[u8] {
        &self.input[self.start..self.end]
    }

    fn input_append_buf(&mut self) -> &mut [u8] {
        self.tmp_and_output().0
    }

    fn input_appended(&mut self, amount: usize) {
        self.end += amount;
    }

    fn input_consume(&mut self, amount: usize) {
        self.progressed = amount > 0;
        self.start += amount;
    }

    fn tmp_and_output(&mut self) -> (&mut [u8], &mut [u8]) {
        self.make_room();
        (&mut self.input[self.end..], &mut self.output)
    }

    fn can_use_input(&self) -> bool {
        self.progressed && self.start < self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unconsumed_input_survives_growth_up_to_the_limit() {
        let mut buffers = Growing::new(10_000, 1);
        buffers.input_append_buf()[..4].copy_from_slice(b"abcd");
        buffers.input_appended(4);
        buffers.input_consume(2);
        while let room @ 1.. = buffers.input_append_buf().len() {
            buffers.input_appended(room);
        }
        assert!(buffers.input().starts_with(b"cd"));
        assert_eq!(buffers.input().len(), 10_000);
    }
}
