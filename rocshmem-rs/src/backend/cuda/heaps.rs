//! All PEs' device heaps, mapped at a fixed stride in one address range that they grow into.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use cudarc::driver::sys;
use parking_lot::Mutex;
use rocshmem_core::Call;

use super::device::{Device, Result, driver};
use crate::council::Council;
use crate::heap::{Layout, MAX_ALIGN};

const DESCRIPTOR: sys::CUmemAllocationHandleType =
    sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
/// A heap doubles as it grows, but by no more than this beyond what is asked for.
const MOST_SPARE: usize = 256 << 20;

/// A reference to physical memory. A mapping of it keeps the memory alive by itself.
struct Handle(sys::CUmemGenericAllocationHandle);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is owned.
        let _ = unsafe { sys::cuMemRelease(self.0) };
    }
}

/// One mapped piece of one PE's heap.
struct Piece {
    addr: u64,
    bytes: usize,
}

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: the piece is mapped, and is dropped only when nothing uses it.
        let _ = unsafe { sys::cuMemUnmap(self.addr, self.bytes) };
    }
}

#[derive(Default)]
struct Mapped {
    pieces: Vec<Piece>,
    /// How much of each heap is mapped.
    bytes: usize,
}

pub(super) struct Heaps {
    device: Arc<Device>,
    start: u64,
    n_pes: usize,
    pub layout: Layout,
    mapped: Mutex<Mapped>,
}

impl Heaps {
    pub fn reserve(device: Arc<Device>, pe: usize, n_pes: usize, stride: usize) -> Result<Self> {
        let _current = device.enter()?;
        let mut start = 0;
        // SAFETY: it only reserves addresses.
        unsafe { driver!(cuMemAddressReserve(&mut start, n_pes * stride, MAX_ALIGN, 0, 0)) }?;
        let layout = Layout { base: start as usize + pe * stride, stride };
        Ok(Self { device: device.clone(), start, n_pes, layout, mapped: Mutex::default() })
    }

    /// Maps every heap up to offset `end`, on all PEs or on none. Collective.
    pub fn grow(&self, council: &Council, call: Call, end: usize) -> crate::Result<()> {
        let mut mapped = self.mapped.lock();
        if end <= mapped.bytes {
            return Ok(());
        }
        // The driver's granularity is 2 MiB on every GPU that this runs on; it would refuse another.
        let needed = (end - mapped.bytes).next_multiple_of(MAX_ALIGN);
        let roomy = needed.max(mapped.bytes.min(MOST_SPARE)).min(self.layout.stride - mapped.bytes);
        match self.extend(council, call, &mut mapped, roomy) {
            Err(_) if roomy > needed => self.extend(council, call, &mut mapped, needed),
            outcome => outcome,
        }
    }

    fn extend(&self, council: &Council, call: Call, mapped: &mut Mapped, bytes: usize) -> crate::Result<()> {
        let pe = council.pe();
        let created = self.device.enter().and_then(|current| Ok((current, self.create(bytes)?)));
        let (_current, (own, exported)) = council.all_ok(call, created)?;
        let mut exported = Some(exported);
        let mut pieces = Ok(Vec::new());
        for owner in 0..self.n_pes {
            let is_own = owner == pe.number();
            // A PE that cannot map a piece still takes part in passing the rest.
            let passed = pe.hub.broadcast(owner, exported.take_if(|_| is_own)).inspect_err(|_| pe.hub.hang_up());
            let addr = self.start + (owner * self.layout.stride + mapped.bytes) as u64;
            pieces = pieces.and_then(|mut pieces: Vec<Piece>| {
                let passed = passed?;
                pieces.push(if is_own {
                    self.map(&own, addr, bytes)
                } else {
                    self.map(&import(&passed)?, addr, bytes)
                }?);
                Ok(pieces)
            });
        }
        mapped.pieces.extend(council.all_ok(call, pieces)?);
        mapped.bytes += bytes;
        Ok(())
    }

    fn create(&self, bytes: usize) -> Result<(Handle, OwnedFd)> {
        let (mut handle, mut fd) = (0, -1);
        // SAFETY: zeroed flags are valid, and a successful export hands over a new descriptor.
        unsafe {
            let properties = sys::CUmemAllocationProp {
                type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                requestedHandleTypes: DESCRIPTOR,
                location: self.device.location(),
                win32HandleMetaData: std::ptr::null_mut(),
                allocFlags: std::mem::zeroed(),
            };
            driver!(cuMemCreate(&mut handle, bytes, &properties, 0))?;
            let handle = Handle(handle);
            driver!(cuMemExportToShareableHandle((&raw mut fd).cast(), handle.0, DESCRIPTOR, 0))?;
            Ok((handle, OwnedFd::from_raw_fd(fd)))
        }
    }

    fn map(&self, handle: &Handle, addr: u64, bytes: usize) -> Result<Piece> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        // SAFETY: the range is an unmapped part of the reservation.
        unsafe {
            driver!(cuMemMap(addr, bytes, 0, handle.0, 0))?;
            let piece = Piece { addr, bytes };
            driver!(cuMemSetAccess(addr, bytes, &sys::CUmemAccessDesc { location: self.device.location(), flags }, 1))?;
            Ok(piece)
        }
    }
}

fn import(fd: &OwnedFd) -> Result<Handle> {
    let mut handle = 0;
    // SAFETY: the descriptor is a peer's export. The driver takes it in place of a pointer.
    unsafe { driver!(cuMemImportFromShareableHandle(&mut handle, fd.as_raw_fd() as usize as *mut _, DESCRIPTOR)) }?;
    Ok(Handle(handle))
}

impl Drop for Heaps {
    fn drop(&mut self) {
        let _current = self.device.enter();
        self.mapped.get_mut().pieces.clear();
        // SAFETY: the reservation is owned, and now empty.
        let _ = unsafe { sys::cuMemAddressFree(self.start, self.n_pes * self.layout.stride) };
    }
}
