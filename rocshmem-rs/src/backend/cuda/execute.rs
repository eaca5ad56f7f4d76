//! The host's calls on a GPU heap: a copy goes to the driver, and all else to the library's kernel.

use rocshmem_core::backend::{Command, Job, Local};
use rocshmem_core::{Call, Entry};
use rocshmem_kernels::Execute;

use super::Cuda;
use super::device::{Result, driver};
use super::queue::Queue;
use crate::module::Grid;
use crate::pe::Pe;

/// Device memory that stands in for a range of pageable memory while a kernel runs.
struct Staged<'a> {
    queue: &'a Queue<'a>,
    original: Local,
    device: u64,
    written: bool,
}

impl<'a> Staged<'a> {
    unsafe fn new(queue: &'a Queue<'a>, original: Local, written: bool) -> Result<Self> {
        let mut device = 0;
        // SAFETY: the caller vouches for the range.
        unsafe {
            // Stream-ordered, because freeing ordinary device memory would wait for every running kernel.
            driver!(cuMemAllocAsync(&mut device, original.bytes.next_multiple_of(16), queue.stream()))?;
            let staged = Self { queue, original, device, written };
            // A written range goes in too: a strided get leaves gaps in it.
            queue.copy(device as usize, original.addr, original.bytes).map(|()| staged)
        }
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is owned, and the stream has finished with it.
        let _ = unsafe { driver!(cuMemFreeAsync(self.device, self.queue.stream())) };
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
        let queue = self.queues.take()?;
        let mut staged = Vec::new();
        command.locals(|local, written| {
            if local.private && local.bytes != 0 {
                // SAFETY: the caller vouches for the range.
                let copy = unsafe { Staged::new(&queue, *local, written) };
                local.addr = copy.as_ref().map_or(0, |copy| copy.device as usize);
                staged.push(copy);
            }
        });
        let staged = staged.into_iter().collect::<Result<Vec<_>>>()?;

        let moves_data = !matches!(
            command,
            Command::Access(_) | Command::Notify(_) | Command::Wait(_) | Command::Locking(_) | Command::Barrier(_)
        );
        let grid = Grid::new(1, if moves_data { self.library.most_threads(Execute::NAME)? } else { 32 });
        // SAFETY: every range is now device memory, and the result is pinned.
        unsafe {
            // The command names its own team, so the kernel never looks at the world's.
            self.library.enqueue(&queue, Default::default(), grid, Execute::new(call, command, queue.result()))?;
            queue.finish(pe)?;
            if pe.control.failure().is_some() {
                return Ok(None);
            }
            for Staged { original, device, .. } in staged.iter().filter(|staged| staged.written) {
                queue.copy(original.addr, *device as usize, original.bytes)?;
            }
            Ok(Some((queue.result() as *const u64).read_volatile()))
        }
    }
}
