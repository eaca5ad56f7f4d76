//! The library's own GPU entry point, which runs the host's calls on a GPU heap.

#![no_std]

use rocshmem_core::backend::{Command, Width};
use rocshmem_core::{Arch, Arg, Call, Ctx, Engine, Fault, Kernel, kernel};

#[derive(Clone, Copy)]
#[repr(C)]
struct Request {
    command: Command,
    result: usize,
    call: Call,
}

// SAFETY: it is `repr(C)`, and `Execute::new`'s caller vouches for the addresses.
unsafe impl Arg for Request {}

kernel! {
    /// Runs one job with one workgroup.
    pub struct Execute {
        request: Request,
    }
}

impl Execute {
    /// The job's result goes to the `u64` at `result`.
    ///
    /// # Safety
    /// The GPU must be able to reach `result` and every range in `command`.
    pub unsafe fn new(call: Call, command: Command, result: usize) -> Self {
        Self { request: Request { command, result, call } }
    }
}

impl Kernel for Execute {
    #[inline(always)]
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let Request { command, result, call } = self.request;
        let workgroup = ctx.workgroup();
        let (engine, ..) = workgroup.parts();
        // SAFETY: the promise made to `new`.
        unsafe {
            let value = engine.run(call, command)?;
            if workgroup.lane() == 0 {
                engine.arch().store(result, Width::B8, value);
            }
        }
        Ok(())
    }
}
