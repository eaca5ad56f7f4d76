//! Jobs on a GPU heap. A host's copy goes to the driver, and all else to the library's kernel.

use std::ops::Range;

use rocshmem_core::Call;
use rocshmem_core::backend::{Command, Job, Local, Stage, Width};
use rocshmem_kernels::{Execute, Request, Then};

use super::device::Owned;
use super::driver::{Place, Result};
use super::queue::Queue;
use super::{Gpu, gate};
use crate::error::ErrorKind;
use crate::module::Grid;
use crate::pe::Pe;

/// The threads of the library's kernel when it moves data. With its 64 registers that is a quarter
/// of a multiprocessor, which a launch always leaves free.
const THREADS: u32 = 256;
/// The bytes that such a workgroup has in flight.
const SWEEP: usize = THREADS as usize * 64;
/// A collective of fewer bytes is not worth two more launches.
const WORTH_STAGES: usize = 256 << 10;

/// Memory that the GPU can reach, standing in for a range of pageable memory while a kernel runs.
struct Staged<'a> {
    queue: &'a Queue<'a>,
    original: Local,
    addr: usize,
    /// Its device memory, unless it is pinned.
    pooled: Option<Owned>,
    written: bool,
}

impl<'a> Staged<'a> {
    /// A range that fits takes the start of `room`.
    unsafe fn new(queue: &'a Queue<'a>, room: &mut Range<usize>, original: Local, written: bool) -> Result<Self> {
        let bytes = original.bytes.next_multiple_of(16);
        let pooled = (bytes > room.len()).then(|| queue.stage(bytes)).transpose()?;
        let addr = pooled.as_ref().map_or(room.start, |pooled| pooled.handle);
        room.start += if pooled.is_none() { bytes } else { 0 };
        let staged = Self { queue, original, addr, pooled, written };
        // A written range goes in too: a strided get leaves gaps in it.
        // SAFETY: the caller vouches for the range.
        unsafe { staged.copy(addr, original.addr) }.map(|()| staged)
    }

    unsafe fn copy(&self, dst: usize, src: usize) -> Result<()> {
        // SAFETY: the two addresses are those of the original and its stand-in.
        unsafe {
            if self.pooled.is_some() {
                return self.queue.copy(dst, src, self.original.bytes);
            }
            std::ptr::copy_nonoverlapping(src as *const u8, dst as *mut u8, self.original.bytes);
        }
        Ok(())
    }
}

impl Gpu {
    /// Has `command` treat each private range that kernels can reach as it does the heap, and calls
    /// `pageable` with each of the others, and whether it is written.
    pub fn locate(&self, command: &mut Command, mut pageable: impl FnMut(&mut Local, bool)) -> Result<()> {
        let mut outcome = Ok(());
        command.locals(|local, written| {
            if local.private && local.bytes != 0 && outcome.is_ok() {
                outcome = self.reachable(*local).map(|addr| match addr {
                    Some(addr) => *local = Local::heap(addr, local.bytes),
                    None => pageable(local, written),
                });
            }
        });
        outcome
    }

    fn reachable(&self, Local { addr, bytes, .. }: Local) -> Result<Option<usize>> {
        if addr.wrapping_sub(self.heaps.layout.base) < self.heaps.layout.stride {
            return Ok(Some(addr));
        }
        let _current = self.device.enter()?;
        let complaint = match self.device.locate(addr)? {
            Place::Pageable => return Ok(None),
            Place::Reachable(start) if self.device.locate(addr + bytes - 1)? == Place::Reachable(start + bytes - 1) => {
                return Ok(Some(start));
            }
            Place::Reachable(_) => "run past the end of their device or pinned allocation".into(),
            Place::OtherGpu(other) => {
                format!("are on GPU {other}, and this PE is on GPU {}", self.device.facts().ordinal)
            }
        };
        Err(ErrorKind::Invalid(format!("the {bytes} local bytes at {addr:#x} {complaint}")))
    }

    /// Runs a job and waits for it.
    ///
    /// # Safety
    /// Every range in the job must be valid.
    pub unsafe fn execute(&self, pe: &Pe, call: Call, command: Command) -> crate::Result<u64> {
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            match command {
                // Every earlier host call has completed.
                Command::Fence(_) => return Ok(0),
                Command::Transfer(job) if job.src.bytes == 0 || job.dst.addr == job.src.addr => return Ok(0),
                Command::Transfer(job) => self
                    .locate(&mut { command }, |_, _| {})
                    .and_then(|()| self.copy(job.dst.addr, job.src.addr, job.src.bytes))
                    .map(|()| Some(0)),
                _ => self.run_kernel(pe, call, command),
            }
        };
        let value = outcome.map_err(|kind| pe.refuse_or_fail(call, kind))?;
        value.ok_or_else(|| pe.failure(call).expect("a kernel gives up only once the job has failed"))
    }

    /// The job's result, or `None` if the job of the PEs has failed.
    unsafe fn run_kernel(&self, pe: &Pe, call: Call, mut command: Command) -> Result<Option<u64>> {
        let (_running, queue) = (gate::running(), self.queues.take()?);
        let (mut staged, mut room) = (Vec::new(), queue.room());
        self.locate(&mut command, |local, written| {
            // SAFETY: the caller vouches for the range.
            let copy = unsafe { Staged::new(&queue, &mut room, *local, written) };
            local.addr = copy.as_ref().map_or(0, |copy| copy.addr);
            staged.push(copy);
        })?;
        let staged = staged.into_iter().collect::<Result<Vec<_>>>()?;

        // SAFETY: every range is now one that the GPU can reach, and the result is pinned.
        unsafe {
            for (grid, request) in self.launches(call, command, Then::Store(queue.result(), Width::B8)) {
                self.library.enqueue(queue.stream, Default::default(), grid, Execute::new(request))?;
                // Streams share the hardware's queues, so a launch behind a kernel that waits could hold up another PE's.
                self.finish(pe, call, queue.stream)?;
                if pe.control.failure().is_some() {
                    return Ok(None);
                }
            }
            for staged in staged.iter().filter(|staged| staged.written) {
                staged.copy(staged.original.addr, staged.addr)?;
            }
            Ok(Some((queue.result() as *const u64).read_volatile()))
        }
    }

    /// Queues a job, with the GPU selected. Once a kernel of this PE has given up, it does nothing,
    /// so that no peer is signalled about data that never came.
    ///
    /// # Safety
    /// The GPU must be able to reach every address until the stream has run the job.
    pub unsafe fn enqueue(&self, stream: usize, call: Call, command: Command, then: Then) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if let Then::Signal(signal) = then
                && (command.bulk() > SWEEP || command.is_far())
            {
                self.enqueue(stream, call, command, Then::End)?;
                return self.enqueue(stream, call, signal.into(), Then::End);
            }
            self.launches(call, command, then).try_for_each(|(grid, request)| {
                let kernel = Execute::new(Request { unless: self.status.claim, ..request });
                // The command names its own team, so the kernel never looks at the world's.
                self.library.enqueue(stream, Default::default(), grid, kernel)
            })
        }
    }

    /// The launches that run a job, in order.
    fn launches(&self, call: Call, command: Command, then: Then) -> impl Iterator<Item = (Grid, Request)> {
        let bulk = if command.is_far() { 0 } else { command.bulk() };
        let stages: &[Stage] = match command.team() {
            Some(_) if bulk >= WORTH_STAGES => &[Stage::Open, Stage::Data, Stage::Close],
            None if bulk > SWEEP => &[Stage::Data],
            _ => &[Stage::Whole],
        };
        let moves_data = !matches!(
            command,
            Command::Access(_)
                | Command::Notify(_)
                | Command::Wait(_)
                | Command::Locking(_)
                | Command::Barrier(_)
                | Command::Fence(_)
                | Command::Serve(_)
        );
        let whole_gpu = self.device.facts().multiprocessors as usize * 4;
        stages.iter().map(move |&stage| {
            let (grid, then) = match stage {
                Stage::Whole => (Grid::new(1, if moves_data { THREADS } else { 32 }), then),
                Stage::Data => (Grid::new(bulk.div_ceil(SWEEP).min(whole_gpu) as u32, THREADS), then),
                Stage::Open | Stage::Close => (Grid::new(1, 32), Then::End),
            };
            (grid, Request { call, command, stage, then, unless: 0 })
        })
    }
}
