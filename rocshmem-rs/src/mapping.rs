//! Host memory that all PEs share. It has no name, and takes pages only as they are touched.

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};

use crate::bootstrap::Hub;
use crate::error::ErrorKind;
use crate::heap::HOST_ALIGN;

/// A mapping whose start is aligned to [`HOST_ALIGN`].
pub(crate) struct Mapping {
    reserved: usize,
    reserved_bytes: usize,
    file: OwnedFd,
}

impl Mapping {
    /// Maps the same `bytes` of zeroed memory on every PE. Collective.
    pub fn share(hub: &Hub, is_root: bool, bytes: usize) -> Result<Self, ErrorKind> {
        let create = || {
            let file = memfd_create("rocshmem", MemfdFlags::CLOEXEC)?;
            ftruncate(&file, bytes as u64).map(|()| file)
        };
        let own = is_root.then(create).transpose().map_err(ErrorKind::system("create shared memory"))?;
        Self::map(hub.broadcast(0, own)?, bytes)
            .map_err(ErrorKind::system("reserve addresses for the heaps (a lower ROCSHMEM_HEAP_SIZE needs fewer)"))
    }

    fn map(file: OwnedFd, bytes: usize) -> rustix::io::Result<Self> {
        let reserved_bytes = bytes + HOST_ALIGN;
        // SAFETY: the kernel picks the reservation, and the file replaces only a part of it.
        unsafe {
            let reserved = mmap_anonymous(null_mut(), reserved_bytes, ProtFlags::empty(), MapFlags::PRIVATE)?;
            let mapping = Self { reserved: reserved as usize, reserved_bytes, file };
            let (start, file) = (mapping.start() as *mut c_void, &mapping.file);
            mmap(start, bytes, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED, file, 0)?;
            // A core dump would touch, and so allocate, every page.
            madvise(start, bytes, Advice::LinuxDontDump)?;
            Ok(mapping)
        }
    }

    pub fn start(&self) -> usize {
        self.reserved.next_multiple_of(HOST_ALIGN)
    }

    /// The file, and the addresses at which it is mapped.
    pub fn file(&self) -> (BorrowedFd<'_>, Range<usize>) {
        (self.file.as_fd(), self.start()..self.start() + self.reserved_bytes - HOST_ALIGN)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever holds an address in the mapping also keeps it alive. Unmapping a whole mapping cannot fail.
        let _ = unsafe { munmap(self.reserved as *mut c_void, self.reserved_bytes) };
    }
}
