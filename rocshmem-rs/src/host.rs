//! The engine of calls that the host makes.

use std::sync::Arc;

use rocshmem_core::backend::{Command, Job, Lanes, Members};
use rocshmem_core::{Call, Engine, Fault, Solo, Thread};

use crate::error::{Error, ErrorKind, Result};
use crate::heap::Layout;
use crate::pe::Pe;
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
    unsafe fn run_on_gpu(&self, call: Call, command: Command) -> Result<u64> {
        let cuda = self.pe.cuda().expect("a GPU heap has a GPU");
        // SAFETY: the caller vouches for the ranges.
        unsafe { cuda.execute(&self.pe, call, command) }
    }
}

// SAFETY: `owns` accepts only this PE's heap, and both ways of running a job wait for it.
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
        // SAFETY: the caller vouches for the ranges, and a lone thread is a whole group.
        unsafe {
            if self.on_gpu {
                // Not rare, but a launch costs far more than the jump.
                std::hint::cold_path();
                return self.run_on_gpu(call, job.into());
            }
            job.run(Lanes::<_, Thread>::new(self.pe.cpu(1), call)).map_err(|fault| self.pe.fail(fault))
        }
    }
}

impl Solo for Host {}
