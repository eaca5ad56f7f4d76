//! The engine of calls that the host makes.

use std::sync::Arc;

use rocshmem_core::backend::{Command, Job, Members};
use rocshmem_core::{Call, Engine, Fault, Solo};

use crate::error::{Error, ErrorKind, Result};
use crate::heap::Layout;
use crate::pe::{Pe, Space};
use crate::team::Lease;

/// The engine of a host thread. A call returns when it is done, on a GPU heap too.
#[derive(Clone)]
pub struct Host {
    pub(crate) pe: Arc<Pe>,
    pub(crate) layout: Layout,
    pub(crate) on_gpu: bool,
    /// The slot of a team that was split off. Clones of its context keep it too.
    pub(crate) _lease: Option<Arc<Lease>>,
}

impl Host {
    /// Whether the heap is a GPU's.
    #[doc(hidden)]
    #[inline(always)]
    pub fn on_gpu(&self) -> bool {
        self.on_gpu
    }

    #[cold]
    #[inline(never)]
    fn peer_offset_on_gpu(&self, entry: isize) -> isize {
        self.pe.gpu().map_or(entry, |gpu| gpu.heaps.peer_offset(entry))
    }

    #[cold]
    #[inline(never)]
    fn await_turn(&self, call: Call, team: Members) {
        self.pe.gpu().inspect(|gpu| gpu.await_turn(&self.pe, call, &team));
    }

    #[inline(never)]
    unsafe fn run_far(&self, call: Call, mut command: Command) -> Result<u64> {
        if let Some(gpu) = self.pe.gpu().filter(|_| self.on_gpu) {
            // The network takes a private range for host memory.
            gpu.locate(&mut command, |_, _| {}).map_err(|kind| self.pe.refuse_or_fail(call, kind))?;
        }
        let space = if self.layout.base == self.pe.control.layout().base { Space::Control } else { Space::Heap };
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.pe.net().run(&self.pe, space, call, &command) }
    }
}

// SAFETY: `owns` accepts only this PE's heap, and every way of running a job waits for it.
unsafe impl Engine for Host {
    type Error = Error;

    #[cold]
    fn error(&self, fault: Fault) -> Error {
        self.pe.error(fault.call, ErrorKind::Fault(fault.cause))
    }

    #[inline(always)]
    fn owns(&self, _world: &Members, addr: usize) -> bool {
        addr.wrapping_sub(self.layout.base) < self.layout.stride
    }

    #[inline(always)]
    fn peer_offset(&self, entry: isize) -> isize {
        if self.on_gpu { self.peer_offset_on_gpu(entry) } else { entry }
    }

    #[inline(always)]
    unsafe fn run<J: Job>(&self, call: Call, job: J) -> Result<u64> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.on_gpu
                && let Some(&team) = job.team()
            {
                self.await_turn(call, team);
            }
            if job.is_far() {
                std::hint::cold_path();
                return self.run_far(call, job.into());
            }
            self.pe.run(self.on_gpu, call, job)
        }
    }
}

impl Solo for Host {}
