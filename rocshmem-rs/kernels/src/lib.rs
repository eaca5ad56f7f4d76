//! The library's own GPU entry point, which runs the calls of the host and of streams on a GPU heap.

#![no_std]

use core::sync::atomic::Ordering::Relaxed;

use rocshmem_core::backend::{Command, Job, Lanes, Notify, Stage, Width};
use rocshmem_core::{Arch, Arg, Call, Ctx, Fault, Kernel, kernel};

/// The kernel's code for each AMD architecture.
#[cfg(feature = "amd")]
pub const AMD: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/amd.rs"));

/// What follows a job in the same launch.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum Then {
    /// Nothing.
    End,
    /// The job's result goes to the word at this address.
    Store(usize, Width),
    /// A signal on this node.
    Signal(Notify),
}

/// One launch of the library's kernel.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Request {
    pub call: Call,
    pub command: Command,
    pub stage: Stage,
    pub then: Then,
    /// The address of a 32-bit word that cancels the request unless it is 0, or 0 for none.
    pub unless: usize,
}

// SAFETY: it is `repr(C)`, and `Execute::new`'s caller vouches for the addresses.
unsafe impl Arg for Request {}

kernel! {
    /// Runs one stage of one job: the data with any number of workgroups, and any other with one.
    pub struct Execute {
        request: Request,
    }
}

impl Execute {
    /// # Safety
    /// The GPU must be able to reach every address in the request, and the grid must suit its stage.
    pub unsafe fn new(request: Request) -> Self {
        Self { request }
    }
}

impl Kernel for Execute {
    #[inline(always)]
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let Request { call, command, stage, then, unless } = self.request;
        let arch = ctx.parts().0.arch();
        // SAFETY: the promise made to `new`.
        unsafe {
            if unless != 0 && arch.load(unless, Width::B4, Relaxed) != 0 {
                return Ok(());
            }
            let lanes = Lanes::staged(arch, call, stage);
            let value = lanes.dispatch(command)?;
            match then {
                Then::Store(addr, width) if ctx.index() == 0 => arch.store(addr, width, value),
                Then::Signal(signal) => drop(signal.run(lanes)?),
                _ => {}
            }
        }
        Ok(())
    }
}
