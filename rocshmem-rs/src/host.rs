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
    #[inline(never)]
    unsafe fn run_far(&self, call: Call, command: Command) -> Result<u64> {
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
        entry
    }

    #[inline(always)]
    unsafe fn run<J: Job>(&self, call: Call, job: J) -> Result<u64> {
        // SAFETY: the caller's promise.
        unsafe {
            if job.is_far() {
                std::hint::cold_path();
                return self.run_far(call, job.into());
            }
            self.pe.run(self.on_gpu, call, job)
        }
    }
}

impl Solo for Host {}
