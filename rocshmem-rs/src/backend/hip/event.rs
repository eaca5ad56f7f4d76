//! Events that can be asked after without touching their stream.
//!
//! `hipEventQuery` looks at the stream that an event was recorded on. By then the program may have
//! destroyed that, or be capturing on it, which the query would spoil. So a callback sets a flag.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hip_sys::hiprt::{self as sys, hipError_t};

use super::{check, hip};
use crate::backend::gpu::driver::Result;

const PENDING: u32 = u32::MAX;

// hip-sys has no binding for it.
unsafe extern "C" {
    fn hipStreamAddCallback(
        stream: usize,
        callback: unsafe extern "C" fn(usize, u32, *const c_void),
        data: *const c_void,
        flags: u32,
    ) -> hipError_t;
}

pub(super) struct Event {
    handle: sys::hipEvent_t,
    /// The stream's status once it has reached the event.
    status: Arc<AtomicU32>,
}

impl Event {
    pub fn new() -> Result<Self> {
        // SAFETY: it only creates an event.
        let handle = unsafe { hip!(=> hipEventCreateWithFlags(sys::hipEventDisableTiming)) }?;
        Ok(Self { handle, status: Arc::default() })
    }

    /// # Safety
    /// The stream must be alive.
    pub unsafe fn record(&self, stream: usize) -> Result<()> {
        unsafe extern "C" fn reached(_stream: usize, status: u32, data: *const c_void) {
            // SAFETY: it is the reference that `record` gave up.
            unsafe { Arc::<AtomicU32>::from_raw(data.cast()) }.store(status, Release);
        }
        self.status.store(PENDING, Relaxed);
        // SAFETY: the caller's promise, and the callback runs once.
        unsafe {
            hip!(hipEventRecord(self.handle, stream as _))?;
            check(
                "hipStreamAddCallback",
                hipStreamAddCallback(stream, reached, Arc::into_raw(self.status.clone()).cast(), 0),
            )
        }
    }

    /// Has `stream` wait for it.
    ///
    /// # Safety
    /// The stream must be alive.
    pub unsafe fn hold_up(&self, stream: usize) -> Result<()> {
        // SAFETY: the caller's promise. The event's own stream has work to do, so it has not been destroyed.
        if self.has_happened()? { Ok(()) } else { unsafe { hip!(hipStreamWaitEvent(stream as _, self.handle, 0)) } }
    }

    pub fn has_happened(&self) -> Result<bool> {
        match self.status.load(Acquire) {
            PENDING => Ok(false),
            0 => Ok(true),
            code => Err(crate::error::ErrorKind::Driver { function: "a kernel", name: format!("error {code}"), code }),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is owned.
        let _ = unsafe { sys::hipEventDestroy(self.handle) };
    }
}
