//! The buffers of the host's cases, and the ways in which PEs repeat a step.

use std::hint::spin_loop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use rocshmem::{Backend, Buffer, Lock, Packet, Result, Span, Stream, World};

use super::harness::Timer;

pub const MIB: usize = 1 << 20;
pub const BIGGEST: usize = 256 * MIB;
/// `u64`s from one flag to the next.
pub const LINE: usize = 16;

pub struct Buffers {
    pub dst: Buffer<u8>,
    pub src: Buffer<u8>,
    /// Zero at the start of every timing.
    pub words: Buffer<u64>,
    pub mailbox: Buffer<Packet>,
    pub lock: Buffer<Lock>,
    pub spans: Buffer<Span>,
}

impl Buffers {
    pub fn new(world: &World) -> Result<Self> {
        let biggest = if world.info().backend == Backend::Cuda { BIGGEST } else { 64 * MIB };
        // Bytes that are ordinary numbers in every floating-point type.
        let data = b"89:;<=>".repeat(biggest / 7 + 20);
        Ok(Self {
            dst: world.alloc_from(&data[..biggest + 128])?,
            src: world.alloc_from(&data[..biggest + 128])?,
            words: world.alloc(LINE * world.n_pes().max(4))?,
            mailbox: world.alloc(2048)?,
            lock: world.alloc_zeroed(1)?,
            spans: world.alloc(world.n_pes())?,
        })
    }

    /// Clears the flags, and lines the PEs up.
    pub fn reset(&self, world: &World) -> Result<()> {
        self.words.write(&vec![0; self.words.len()])?;
        world.put(self.mailbox.sym().cast()?, &[0u64; 4096], world.my_pe())?;
        world.gather(()).map(drop)
    }
}

#[derive(Clone, Copy)]
pub struct Maker<'a> {
    pub world: &'a World,
    pub buffers: &'a Buffers,
    /// The stream that the steps queue work on. A timing includes the wait for it.
    pub stream: Option<&'a Stream<'a>>,
}

impl<'a> Maker<'a> {
    /// The first `pes` PEs repeat `step`, which gets the count of iterations from 1.
    fn by(self, pes: usize, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        Box::new(move |iterations| {
            self.buffers.reset(self.world)?;
            let start = Instant::now();
            if self.world.my_pe() < pes {
                (1..iterations + 1).try_for_each(&step)?;
            }
            self.stream.map_or(Ok(()), Stream::synchronize)?;
            Ok(start.elapsed())
        })
    }

    pub fn one(self, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        self.by(1, step)
    }

    pub fn every(self, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        self.by(usize::MAX, step)
    }

    /// PEs 0 and 1 take turns to `send` to the other and to `receive`.
    pub fn rally(
        self,
        send: impl Fn(u64, usize) -> Result<()> + 'a,
        receive: impl Fn(u64) -> Result<()> + 'a,
    ) -> Timer<'a> {
        let serves = self.world.my_pe() == 0;
        self.by(2, move |round| {
            if serves {
                send(round, 1).and_then(|()| receive(round))
            } else {
                receive(round).and_then(|()| send(round, 0))
            }
        })
    }

    /// A bare version, which exists only where the heap is the host's.
    pub fn bare(self, timer: Timer<'a>) -> Option<Timer<'a>> {
        (self.world.info().backend == Backend::Cpu).then_some(timer)
    }

    pub fn mapped<T: rocshmem::Element>(self, buffer: &Buffer<T>, pe: usize) -> *mut T {
        self.world.ptr(buffer, pe).ok().flatten().expect("the PE is mapped").as_ptr()
    }

    /// PE `pe`'s word `index`, for a bare version.
    pub fn flag(self, pe: usize, index: usize) -> Flag {
        Flag(self.mapped(&self.buffers.words, pe).wrapping_add(index))
    }
}

/// A word that only a bare version may use, because it may be a GPU's otherwise.
#[derive(Clone, Copy)]
pub struct Flag(*mut u64);

impl Flag {
    #[inline(always)]
    pub fn word(&self) -> &AtomicU64 {
        // SAFETY: the word is mapped, and bare versions access it only atomically.
        unsafe { AtomicU64::from_ptr(self.0) }
    }

    pub fn set(self, round: u64) -> Result<()> {
        self.word().store(round, Release);
        Ok(())
    }

    /// Waits for `round`. With more than two PEs, the awaited one may need this core.
    pub fn wait(self, round: u64, n_pes: usize) -> Result<()> {
        while self.word().load(Acquire) < round {
            if n_pes > 2 { std::thread::yield_now() } else { spin_loop() }
        }
        Ok(())
    }
}
