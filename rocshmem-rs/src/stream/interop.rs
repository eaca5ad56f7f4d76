//! cudarc's streams and device memory in the library's calls, and symmetric memory in cudarc's.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg,
    SyncOnDrop,
};
use rocshmem_core::backend::Local;
use rocshmem_core::{Call, Cause, Element, Sym};

use super::holds::Hold;
use super::local::{Lent, Readable, Writable};
use super::{Owner, Stream};
use crate::config::Backend;
use crate::error::{ErrorKind, Result};
use crate::world::World;

impl World {
    /// A stream of cudarc's, in the primary context of this PE's GPU.
    pub fn stream_from_cudarc(&self, stream: &Arc<CudaStream>) -> Result<Stream<'_>> {
        let backend = self.info().backend;
        if backend != Backend::Cuda || self.info().ordinal != Some(stream.context().ordinal()) {
            let own = self.info().ordinal.map_or(String::new(), |ordinal| format!(" GPU {ordinal}"));
            let message =
                format!("the stream is on cuda GPU {}, and this PE on {backend}{own}", stream.context().ordinal());
            return Err(self.error(Call::stream, ErrorKind::Invalid(message)));
        }
        // SAFETY: the owner keeps the stream alive.
        unsafe { self.adopt(stream.cu_stream() as usize, Owner::Cudarc(stream.clone())) }
    }
}

impl Stream<'_> {
    fn cudarc(&self, call: Call) -> Result<&Arc<CudaStream>> {
        let Owner::Cudarc(stream) = &self.shared.owner else {
            let message = "cudarc's types need a stream from World::stream_from_cudarc";
            return Err(self.pe().error(call, ErrorKind::Invalid(message.into())));
        };
        Ok(stream)
    }

    /// This PE's copy of `sym`, for cudarc's copies and launches on this stream.
    pub fn cuda_view<'a, T: Element>(&'a self, sym: impl Into<Sym<'a, T>>) -> Result<CudaSym<'a, T>> {
        let (cuda, sym) = (self.cudarc(Call::ptr)?, sym.into());
        let addr = sym.as_ptr() as usize;
        if !self.world.owns(addr) {
            return Err(self.pe().error(Call::ptr, ErrorKind::Fault(Cause::Foreign)));
        }
        Ok(CudaSym { stream: self, cuda, sym, addr: addr as CUdeviceptr, _hold: self.pe().holds.take(vec![addr]) })
    }
}

macro_rules! device_memory {
    ($($trait:ident, $pointer:ident: $($type:ty),+;)+) => {$($(
        // SAFETY: once the guard has told it of the use, cudarc frees the memory only after the call has run.
        unsafe impl<T: Element> $trait<T> for $type {
            fn lend<'s>(self, stream: &'s Stream<'_>, call: Call) -> Result<Lent<'s>>
            where
                Self: 's,
            {
                stream.refuse_capture(call, "cudarc's memory, which could be freed first; pass a Pointer")?;
                let (bytes, (addr, guard)) = (self.len() * size_of::<T>(), self.$pointer(stream.cudarc(call)?));
                Ok(Lent { local: Local { addr: addr as usize, bytes, private: true }, brief: false, _guard: Some(guard) })
            }
        }
    )+)+};
}

device_memory! {
    Readable, device_ptr: &CudaSlice<T>, &CudaView<'_, T>;
    Writable, device_ptr_mut: &mut CudaSlice<T>, &mut CudaViewMut<'_, T>;
}

/// Symmetric memory as cudarc's `DevicePtr`, `DevicePtrMut` and kernel argument.
///
/// A copy on another stream than the view's waits for that stream.
pub struct CudaSym<'a, T> {
    stream: &'a Stream<'a>,
    cuda: &'a Arc<CudaStream>,
    sym: Sym<'a, T>,
    addr: CUdeviceptr,
    /// Keeps the memory from reuse even if the view is never dropped.
    _hold: Hold,
}

impl<T> CudaSym<'_, T> {
    /// The address, for one use by cudarc. A graph that is being captured holds it from now on.
    fn used(&self) -> &CUdeviceptr {
        if let Some(recording) = &mut *self.stream.shared.recording.lock() {
            recording.note(self.stream.pe().holds.take(vec![self.addr as usize]), 0);
        }
        &self.addr
    }
}

impl<T> Drop for CudaSym<'_, T> {
    /// Passes the hold on to whatever cudarc has queued. A failure here has failed the job.
    fn drop(&mut self) {
        let _ = self.stream.submit(Call::ptr, vec![self.addr as usize], 0, |_| Ok(()), |_, _| Ok(()));
    }
}

impl<T: Element> DeviceSlice<T> for CudaSym<'_, T> {
    fn len(&self) -> usize {
        self.sym.len()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.cuda
    }
}

impl<T: Element> DevicePtr<T> for CudaSym<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (*self.used(), SyncOnDrop::Sync((*stream != **self.cuda).then_some(stream)))
    }
}

impl<T: Element> DevicePtrMut<T> for CudaSym<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}

// SAFETY: the argument is the address, which lives in the view.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b CudaSym<'_, T>> for LaunchArgs<'a> {
    fn arg(&mut self, view: &'b CudaSym<'_, T>) -> &mut Self {
        self.arg(view.used())
    }
}
