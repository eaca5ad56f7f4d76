//! One launch of one variant at one size, as a scenario's host side sees it.

use std::fmt::Debug;
use std::time::Instant;

use rocshmem::{Backend, Buffer, Grid, Kernel, Module, Result, World};

use super::Measured;
use super::options::Options;
use crate::probe::{Level, Probe, pattern};

/// What a destination holds where nothing may write. No pattern has an even byte.
pub const GUARD: u8 = 0xaa;

/// The first `len` bytes of PE `pe`'s pattern.
pub fn bytes_of_pe(salt: u64, pe: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len.next_multiple_of(8)];
    for (index, word) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
        *word = pattern(salt, pe, index).to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub world: &'a World,
    pub module: &'a Module<'a>,
    pub options: &'a Options,
    pub grid: Grid,
    pub size: usize,
    /// The last iteration. Iteration 0 is an untimed warm-up.
    pub iterations: u64,
    /// Iterations between two readings of the clock.
    pub batch: u64,
    pub salt: u64,
    /// It is there to find faults: with odd alignments, late PEs and more checks. Its time does not count.
    pub thorough: bool,
}

impl Trial<'_> {
    /// The bytes that one buffer should stay under, so that checking it stays quick.
    pub fn memory(&self) -> usize {
        match self.world.info().backend {
            Backend::Sim => 1 << 20,
            Backend::Cpu => 16 << 20,
            _ => (1 << 20) * (self.grid.workgroups as usize).clamp(16, 1024),
        }
    }

    /// The groups of `level` that the grid really has.
    pub fn groups(&self, level: Level) -> usize {
        let (threads, wave_size) = self.module.shape(self.grid);
        let each = match level {
            Level::Thread => threads,
            Level::Wave => threads.div_ceil(wave_size),
            Level::Workgroup => 1,
        };
        self.grid.workgroups as usize * each as usize
    }

    /// Of those groups, how many take part if each needs `bytes`.
    pub fn active(&self, level: Level, bytes: usize) -> usize {
        (self.memory() / bytes).clamp(1, self.groups(level))
    }

    /// The same, with a partial last wave if it is thorough.
    pub fn ragged(mut self) -> Self {
        if self.thorough && self.grid.threads.is_multiple_of(32) {
            self.grid.threads -= 5;
        }
        self
    }

    /// The same with one workgroup, for a collective.
    pub fn alone(mut self) -> Self {
        self.grid.workgroups = 1;
        self
    }

    /// The same, with enough iterations for `cases` if it is thorough.
    pub fn covering(mut self, cases: usize) -> Self {
        if self.thorough {
            self.iterations = self.iterations.max(cases as u64 - 1);
        }
        self
    }

    /// The same with at most `iterations`, for a scenario that keeps a record of each.
    pub fn limited(mut self, iterations: usize) -> Self {
        self.iterations = self.iterations.min(iterations.max(2) as u64);
        self
    }

    /// How far a source and a destination are put out of alignment.
    pub fn skews(&self) -> (usize, usize) {
        if self.thorough { (self.salt as usize % 16, self.salt as usize / 16 % 16) } else { (0, 0) }
    }

    /// A buffer with the first `len` bytes of this PE's pattern.
    pub fn source(&self, len: usize) -> Result<Buffer<u8>> {
        self.world.alloc_from(&bytes_of_pe(self.salt, self.world.my_pe(), len))
    }

    /// A buffer of guard bytes.
    pub fn guarded(&self, len: usize) -> Result<Buffer<u8>> {
        self.world.alloc_from(&vec![GUARD; len])
    }

    /// Launches the kernel that `make` builds on every PE, and waits for all of them.
    ///
    /// Each iteration counts as `messages` messages.
    pub fn launch<'b, K: Kernel>(
        &self,
        record: &'b Record,
        messages: usize,
        make: impl FnOnce(Probe<'b>) -> K,
    ) -> Result<Measured> {
        let lateness = match self.world.info().backend {
            _ if !self.thorough => 0,
            Backend::Cpu => 200_000,
            _ => 200,
        };
        let Self { iterations, batch, salt, .. } = *self;
        let (stamps, wrong, stamps_each) = (record.stamps.sym(), record.wrong.sym(), self.stamps_each());
        self.module
            .launch_all(self.grid, make(Probe { stamps, wrong, stamps_each, iterations, batch, salt, lateness }))?;
        self.world.gather(())?;

        let mut measured = Measured::new(self, messages, &record.stamps.to_vec()?);
        if let Some(iteration) = record.wrong.to_vec()?[0].checked_sub(1) {
            measured.reject(format!("the kernel saw a wrong value in iteration {iteration}"));
        }
        Ok(measured)
    }

    /// The buffers in which a launch records its times.
    pub fn record(&self) -> Result<Record> {
        let stamps = self.world.alloc(self.grid.workgroups as usize * self.stamps_each())?;
        Ok(Record { stamps, wrong: self.world.alloc_zeroed(1)? })
    }

    /// Times iterations of host calls.
    pub fn time_on_host(&self, mut step: impl FnMut(u64) -> Result<()>) -> Result<Measured> {
        let (start, mut stamps) = (Instant::now(), Vec::new());
        for iteration in 0..=self.iterations {
            step(iteration)?;
            if iteration % self.batch == 0 || iteration == self.iterations {
                stamps.push(start.elapsed().as_nanos() as u64);
            }
        }
        Ok(Measured::new(self, 1, &stamps))
    }

    pub(super) fn stamps_each(&self) -> usize {
        self.iterations.div_ceil(self.batch) as usize + 1
    }
}

/// See [`Trial::record`].
pub struct Record {
    stamps: Buffer<u64>,
    wrong: Buffer<u64>,
}

impl Measured {
    /// Fails the trial unless this PE's copy of `buffer` is `expected`.
    pub fn compare<T: rocshmem::Element + PartialEq + Debug>(
        mut self,
        buffer: &Buffer<T>,
        expected: &[T],
    ) -> Result<Self> {
        let found = buffer.to_vec()?;
        if found != expected {
            let index = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
            self.reject(format!("element {index} is {:x?}, not {:x?}", found.get(index), expected.get(index)));
        }
        Ok(self)
    }
}
