//! Streams, one for each host thread that is in a call, so that no call waits behind another.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUresult};
use parking_lot::Mutex;

use super::device::{Current, Device, Result, check, driver};
use crate::error::ErrorKind;
use crate::pe::Pe;
use crate::watch::now;

/// The most host threads that can be in calls at once.
const MOST: usize = 4096;
/// A wait for the GPU polls for this many nanoseconds before it starts to sleep.
const POLLING: u64 = 2_000_000;

#[derive(Default)]
struct Pool {
    streams: Vec<usize>,
    idle: Vec<usize>,
}

pub(super) struct Queues {
    device: Arc<Device>,
    /// One word of pinned memory for each stream's result.
    results: usize,
    pool: Mutex<Pool>,
}

impl Queues {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let _current = device.enter()?;
        let mut results = null_mut();
        // SAFETY: it only allocates. With unified addressing the GPU uses the same pointer.
        unsafe { driver!(cuMemHostAlloc(&mut results, MOST * 8, sys::CU_MEMHOSTALLOC_DEVICEMAP)) }?;
        Ok(Self { device: device.clone(), results: results as usize, pool: Mutex::default() })
    }

    /// An idle stream, with the context current for as long as it is held.
    pub fn take(&self) -> Result<Queue<'_>> {
        let current = self.device.enter()?;
        let mut pool = self.pool.lock();
        let index = pool.idle.pop().unwrap_or(pool.streams.len());
        if index == MOST {
            return Err(ErrorKind::Invalid(format!("more than {MOST} threads of this PE are in calls at once")));
        }
        if index == pool.streams.len() {
            let mut stream = null_mut();
            // SAFETY: it only creates a stream, which does not wait for the program's default stream.
            unsafe { driver!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
            pool.streams.push(stream as usize);
        }
        Ok(Queue { queues: self, index, stream: pool.streams[index], _current: current })
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: the streams and the memory are owned, and idle.
        unsafe {
            for &stream in &self.pool.get_mut().streams {
                let _ = sys::cuStreamDestroy_v2(stream as sys::CUstream);
            }
            let _ = sys::cuMemFreeHost(self.results as *mut _);
        }
    }
}

pub(super) struct Queue<'a> {
    queues: &'a Queues,
    index: usize,
    stream: usize,
    _current: Current,
}

impl Queue<'_> {
    pub fn stream(&self) -> sys::CUstream {
        self.stream as sys::CUstream
    }

    /// The address of this stream's result.
    pub fn result(&self) -> usize {
        self.queues.results + self.index * 8
    }

    /// Copies between any two kinds of memory, and waits.
    pub unsafe fn copy(&self, dst: usize, src: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            driver!(cuMemcpyAsync(dst as u64, src as u64, bytes, self.stream()))?;
            driver!(cuStreamSynchronize(self.stream()))
        }
    }

    /// Waits for a kernel. It tells the kernel of dead PEs meanwhile, which a GPU cannot see.
    pub fn finish(&self, pe: &Pe) -> Result<()> {
        let start = now();
        loop {
            // SAFETY: the stream is alive.
            match unsafe { sys::cuStreamQuery(self.stream()) } {
                CUresult::CUDA_ERROR_NOT_READY => {}
                status => return check("a kernel", status),
            }
            let now = now();
            if now - start < POLLING {
                std::thread::yield_now();
            } else {
                pe.look(now);
                std::thread::sleep(Duration::from_micros(50));
            }
        }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        self.queues.pool.lock().idle.push(self.index);
    }
}
