//! Streams, one for each host thread that is in a call, so that no call waits behind another.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUresult};
use parking_lot::Mutex;
use rocshmem_core::Call;

use super::device::{Current, Device, Result, check, driver};
use crate::error::ErrorKind;
use crate::pe::Pe;
use crate::watch::now;

/// The most host threads that can be in calls at once.
const MOST: usize = 1024;
/// The pinned memory of each stream: its result, and after it room to stage small ranges.
const PINNED_BYTES: usize = 4096;
/// A wait for the GPU polls for this many nanoseconds before it starts to sleep.
const POLLING: u64 = 2_000_000;

#[derive(Default)]
struct Pool {
    streams: Vec<usize>,
    idle: Vec<usize>,
}

pub(super) struct Queues {
    device: Arc<Device>,
    pinned: usize,
    /// Stages large ranges. It keeps its memory, because giving any back can wait for running kernels.
    memory_pool: usize,
    pool: Mutex<Pool>,
}

impl Queues {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let _current = device.enter()?;
        let (mut pinned, mut memory_pool, mut keep) = (null_mut(), null_mut(), u64::MAX);
        // SAFETY: zeroed properties are valid. With unified addressing the GPU uses the same pinned pointer.
        unsafe {
            driver!(cuMemHostAlloc(&mut pinned, MOST * PINNED_BYTES, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            let mut queues =
                Self { device: device.clone(), pinned: pinned as usize, memory_pool: 0, pool: Mutex::default() };
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            (properties.allocType, properties.location) =
                (sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED, device.location());
            driver!(cuMemPoolCreate(&mut memory_pool, &properties))?;
            queues.memory_pool = memory_pool as usize;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            driver!(cuMemPoolSetAttribute(memory_pool, threshold, (&raw mut keep).cast()))?;
            Ok(queues)
        }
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
            if self.memory_pool != 0 {
                let _ = sys::cuMemPoolDestroy(self.memory_pool as sys::CUmemoryPool);
            }
            let _ = sys::cuMemFreeHost(self.pinned as *mut _);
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
        self.queues.pinned + self.index * PINNED_BYTES
    }

    /// This stream's pinned room for staging.
    pub fn room(&self) -> std::ops::Range<usize> {
        self.result() + 16..self.result() + PINNED_BYTES
    }

    pub fn memory_pool(&self) -> sys::CUmemoryPool {
        self.queues.memory_pool as sys::CUmemoryPool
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
    pub fn finish(&self, pe: &Pe, call: Call) -> Result<()> {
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
                pe.report(call, now, now - start, format_args!("its kernel has not ended"));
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
