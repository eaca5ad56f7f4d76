//! CUDA's virtual memory calls.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use cudarc::driver::sys;

use super::{Cuda, driver};
use crate::backend::gpu::driver::{Mapper, Result};

const DESCRIPTOR: sys::CUmemAllocationHandleType =
    sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// SAFETY (each method): the caller vouches for the handles and ranges, and zeroed flags are valid.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Mapper for Cuda {
    fn reserve(&self, bytes: usize, align: usize) -> Result<usize> {
        Ok(unsafe { driver!(=> cuMemAddressReserve(bytes, align, 0, 0)) }? as usize)
    }

    fn create(&self, bytes: usize) -> Result<usize> {
        let properties = sys::CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: DESCRIPTOR,
            location: self.location(),
            win32HandleMetaData: std::ptr::null_mut(),
            allocFlags: unsafe { std::mem::zeroed() },
        };
        Ok(unsafe { driver!(=> cuMemCreate(bytes, &properties, 0)) }? as usize)
    }

    unsafe fn export(&self, physical: usize) -> Result<OwnedFd> {
        let mut fd = -1;
        unsafe {
            driver!(cuMemExportToShareableHandle((&raw mut fd).cast(), physical as _, DESCRIPTOR, 0))?;
            Ok(OwnedFd::from_raw_fd(fd))
        }
    }

    unsafe fn import(&self, exported: &OwnedFd) -> Result<usize> {
        // The driver takes the descriptor in place of a pointer.
        let fd = exported.as_raw_fd() as usize as *mut _;
        Ok(unsafe { driver!(=> cuMemImportFromShareableHandle(fd, DESCRIPTOR)) }? as usize)
    }

    unsafe fn map(&self, physical: usize, addr: usize, bytes: usize) -> Result<()> {
        unsafe { driver!(cuMemMap(addr as _, bytes, 0, physical as _, 0)) }
    }

    unsafe fn allow(&self, addr: usize, bytes: usize) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: self.location(), flags };
        unsafe { driver!(cuMemSetAccess(addr as _, bytes, &access, 1)) }
    }
}
