//! The host's calls on a GPU heap: a copy goes to the driver, and all else to the library's kernel.

use std::ops::Range;

use rocshmem_core::Call;
use rocshmem_core::backend::{Command, Job, Local};

use rocshmem_kernels::Execute;

use super::device::{Result, driver};
use super::queue::Queue;
use super::{Cuda, gate};
use crate::module::Grid;
use crate::pe::Pe;

/// The threads of the library's kernel when it moves data. With its 64 registers that is a quarter
/// of a multiprocessor, which a launch always leaves free.
const THREADS: u32 = 256;

/// Memory that the GPU can reach, standing in for a range of pageable memory while a kernel runs.
struct Staged<'a> {
    queue: &'a Queue<'a>,
    original: Local,
    addr: usize,
    pinned: bool,
    written: bool,
}

impl<'a> Staged<'a> {
    /// A range that fits takes the start of `room`.
    unsafe fn new(queue: &'a Queue<'a>, room: &mut Range<usize>, original: Local, written: bool) -> Result<Self> {
        let (bytes, mut addr) = (original.bytes.next_multiple_of(16), room.start as u64);
        let pinned = bytes <= room.len();
        // SAFETY: the caller vouches for the range.
        unsafe {
            if pinned {
                room.start += bytes;
            } else {
                driver!(cuMemAllocFromPoolAsync(&mut addr, bytes, queue.memory_pool(), queue.stream()))?;
            }
            let staged = Self { queue, original, addr: addr as usize, pinned, written };
            // A written range goes in too: a strided get leaves gaps in it.
            staged.copy(staged.addr, original.addr).map(|()| staged)
        }
    }

    unsafe fn copy(&self, dst: usize, src: usize) -> Result<()> {
        // SAFETY: the two addresses are those of the original and its stand-in.
        unsafe {
            if !self.pinned {
                return self.queue.copy(dst, src, self.original.bytes);
            }
            std::ptr::copy_nonoverlapping(src as *const u8, dst as *mut u8, self.original.bytes);
        }
        Ok(())
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if !self.pinned {
            // SAFETY: the memory is owned, and the stream has finished with it.
            let _ = unsafe { driver!(cuMemFreeAsync(self.addr as u64, self.queue.stream())) };
        }
    }
}

impl Cuda {
    /// Runs a job and waits for it.
    ///
    /// # Safety
    /// Every range in the job must be valid.
    pub(crate) unsafe fn execute(&self, pe: &Pe, call: Call, command: Command) -> crate::Result<u64> {
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            match command {
                // Every earlier host call has completed.
                Command::Fence(_) => return Ok(0),
                Command::Transfer(job) if job.src.bytes == 0 || job.dst.addr == job.src.addr => return Ok(0),
                Command::Transfer(job) => self
                    .queues
                    .take()
                    .and_then(|queue| queue.copy(job.dst.addr, job.src.addr, job.src.bytes))
                    .map(|()| Some(0)),
                _ => self.run_kernel(pe, call, command),
            }
        };
        match outcome {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(pe.failure(call).expect("a kernel gives up only once the job has failed")),
            Err(kind) => Err(pe.fail_with(call, kind)),
        }
    }

    /// The job's result, or `None` if the job of the PEs has failed.
    unsafe fn run_kernel(&self, pe: &Pe, call: Call, mut command: Command) -> Result<Option<u64>> {
        let (_running, queue) = (gate::running(), self.queues.take()?);
        let (mut staged, mut room) = (Vec::new(), queue.room());
        command.locals(|local, written| {
            if local.private && local.bytes != 0 {
                // SAFETY: the caller vouches for the range.
                let copy = unsafe { Staged::new(&queue, &mut room, *local, written) };
                local.addr = copy.as_ref().map_or(0, |copy| copy.addr);
                staged.push(copy);
            }
        });
        let staged = staged.into_iter().collect::<Result<Vec<_>>>()?;

        let moves_data = !matches!(
            command,
            Command::Access(_) | Command::Notify(_) | Command::Wait(_) | Command::Locking(_) | Command::Barrier(_)
        );
        let grid = Grid::new(1, if moves_data { THREADS } else { 32 });
        // SAFETY: every range is now one that the GPU can reach, and the result is pinned.
        unsafe {
            // The command names its own team, so the kernel never looks at the world's.
            self.library.enqueue(&queue, Default::default(), grid, Execute::new(call, command, queue.result()))?;
            queue.finish(pe, call)?;
            if pe.control.failure().is_some() {
                return Ok(None);
            }
            for staged in staged.iter().filter(|staged| staged.written) {
                staged.copy(staged.original.addr, staged.addr)?;
            }
            Ok(Some((queue.result() as *const u64).read_volatile()))
        }
    }
}
