//! What other nodes ask of this PE's GPU heap. None of it may depend on room for a new kernel,
//! because the kernels that fill the GPU may be waiting for it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rocshmem_core::Call;
use rocshmem_core::backend::{Access, Command, Errand, Rows, Serve};
use rocshmem_kernels::Then;

use super::Gpu;
use super::driver::Result;
use super::queue::wait;
use crate::pe::Pe;

impl Gpu {
    /// Copies blocks between host memory and a heap, with the driver's copy engine, and waits.
    ///
    /// # Safety
    /// Both sides must be valid, and have the same blocks.
    pub unsafe fn copy_rows(&self, dst: Rows, src: Rows) -> Result<()> {
        let queue = self.queues.take()?;
        // The driver takes only rows that are apart, by a distance that fits in an `int`.
        let regular = dst.count > 1 && [dst, src].iter().all(|rows| (rows.block..1 << 31).contains(&rows.stride));
        // SAFETY: the caller's promise.
        unsafe {
            if regular {
                self.device.copy_rows(queue.stream, dst, src)?;
                return self.device.synchronize(queue.stream);
            }
            (0..dst.count)
                .try_for_each(|row| queue.copy(dst.addr + row * dst.stride, src.addr + row * src.stride, dst.block))
        }
    }

    /// Has the GPU make an access, and returns the old value, or `None` once the job has failed. A
    /// kernel is launched for it, but any thread that waits on this GPU may get there first.
    ///
    /// # Safety
    /// The word must be in this PE's heap, and one thread at a time may call it.
    pub unsafe fn serve(&self, pe: &Pe, access: Access) -> Result<Option<u64>> {
        let stream = self.service.as_ref().expect("the job spans nodes").handle;
        let (call, errand) = (Call::fetch, pe.control.status().ring.errand() as *mut Errand);
        let _current = self.device.enter()?;
        // SAFETY: the errand lies in the control memory, and the last one is done, so no kernel reads its access.
        unsafe {
            let (asked, done) =
                (AtomicU64::from_ptr(&raw mut (*errand).asked), AtomicU64::from_ptr(&raw mut (*errand).done));
            let number = done.load(Acquire) + 1;
            (*errand).access = access;
            // Release: pairs with the acquire in `Ring::serve`.
            asked.store(number, Release);
            let is_done = || done.load(Acquire) == number;
            wait(pe, call, || {
                // A kernel that is still queued from an earlier errand will do.
                if self.device.is_idle(stream)? && !is_done() {
                    let command = Command::Serve(Serve(self.status.ring));
                    self.submit(pe, call, stream, 0, Box::new(()), || self.enqueue(stream, call, command, Then::End))?;
                }
                Ok(is_done() || pe.control.failure().is_some())
            })?;
            Ok(is_done().then(|| (*errand).result))
        }
    }
}
