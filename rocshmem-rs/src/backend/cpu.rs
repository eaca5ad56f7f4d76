//! Kernels on the CPU: one host thread for each workgroup.

use std::thread;

use rocshmem_core::backend::{Members, Watch, run_kernel};
use rocshmem_core::{Call, Cause, Kernel};

use crate::error::{ErrorKind, Result};
use crate::module::Grid;
use crate::pe::Pe;

/// The most workgroups that run at once.
pub(crate) const CAPACITY: u32 = 1024;

/// Fails the job if a workgroup panics, so that those who wait for it stop.
struct PanicGuard<'a>(&'a Pe);

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.raise(Call::launch.fault(Cause::Panicked));
        }
    }
}

/// Runs the grid. A fault goes on the board.
///
/// # Safety
/// `world` and the kernel's arguments must belong to `pe`.
pub(crate) unsafe fn launch(pe: &Pe, world: Members, Grid { workgroups, .. }: Grid, kernel: impl Kernel) -> Result<()> {
    let threads = workgroups.min(CAPACITY);
    let work = move |first: u32| {
        let _guard = PanicGuard(pe);
        let cpu = pe.cpu(threads as usize);
        // SAFETY: the caller's promise.
        let run = |index| unsafe { run_kernel(cpu.in_grid(index, workgroups), world, kernel) };
        if let Err(fault) = (first..workgroups).step_by(threads as usize).try_for_each(run) {
            pe.raise(fault);
        }
    };
    thread::scope(|scope| {
        for first in 1..threads {
            thread::Builder::new()
                .spawn_scoped(scope, move || work(first))
                .map_err(|error| pe.fail_with(Call::launch, ErrorKind::system("start a workgroup's thread")(error)))?;
        }
        work(0);
        Ok(())
    })
}
